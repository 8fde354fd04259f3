"""Dropout and two units, bona fide and attack, as on the multimodal paper's DenseNet."""

from collections.abc import Sequence

from torch import Tensor, nn

from fewpad.learning.backbones import Encoder
from fewpad.learning.config import HeadConfig
from fewpad.learning.heads import BinaryClassifier


class TwoUnits(BinaryClassifier):
    def __init__(self, config: HeadConfig, encoder: Encoder, classes: Sequence[str]) -> None:
        super().__init__(config, encoder, classes)
        self.layers = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(encoder.width, 2))

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        return self.layers(queries)
