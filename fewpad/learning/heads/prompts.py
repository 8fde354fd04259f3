"""CLIP zero-shot: a photo's likeness to one prompt for each class."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from fewpad.data.photos import in_class_order
from fewpad.learning.backbones import Encoder
from fewpad.learning.backbones.from_open_clip import ClipEncoder
from fewpad.learning.config import HeadConfig
from fewpad.learning.heads import Head


class Prompts(Head):
    is_episodic = False
    reads_support = False

    def __init__(self, config: HeadConfig, encoder: Encoder, classes: Sequence[str]) -> None:
        super().__init__(config, encoder, classes)
        assert isinstance(encoder, ClipEncoder)
        self.prompts = nn.Buffer(encoder.embed_prompts([config.prompts[c] for c in in_class_order(config.prompts)]))

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        return functional.normalize(queries, dim=1) @ self.prompts.T
