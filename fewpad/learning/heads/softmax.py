"""The few-shot paper's baseline: one hidden layer and a softmax. It ignores the support set."""

from collections.abc import Sequence

from torch import Tensor, nn

from fewpad.learning.backbones import Encoder
from fewpad.learning.config import HeadConfig
from fewpad.learning.heads import Head


class Softmax(Head):
    is_episodic = False
    reads_support = False

    def __init__(self, config: HeadConfig, encoder: Encoder, classes: Sequence[str]) -> None:
        super().__init__(config, encoder, classes)
        self.layers = nn.Sequential(
            nn.Linear(encoder.width, config.hidden),
            nn.ReLU(),
            nn.Dropout(config.dropout),
            nn.Linear(config.hidden, len(classes)),
        )

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        return self.layers(queries)
