"""CLIP zero-shot: a photo's likeness to one prompt for each class."""

from torch import Tensor, nn
from torch.nn import functional

from fewpad.classes import BONA_FIDE
from fewpad.data.photos import in_class_order
from fewpad.errors import ConfigError
from fewpad.learning.encoders import Encoder
from fewpad.learning.heads import Head


class Prompts(Head):
    is_episodic = False
    reads_support = False

    def __init__(self, prompts: dict[str, str] | None = None) -> None:
        super().__init__()
        if not prompts or BONA_FIDE not in prompts or len(prompts) < 2:
            raise ConfigError(f"head.prompts needs a prompt for {BONA_FIDE} and for at least one attack.")
        self._texts = [prompts[label] for label in in_class_order(prompts)]

    def attach(self, encoder: Encoder) -> None:
        if not encoder.embed_text:
            raise ConfigError("The head prompts needs an open_clip backbone with native pooling.")
        self.prompts, encoder.embed_text = nn.Buffer(encoder.embed_text(self._texts)), None  # lets the text tower go

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        return functional.normalize(queries, dim=1) @ self.prompts.T
