"""SmolVLM2 zero-shot: the likelihood of each whole answer, however many tokens it has."""

from collections.abc import Sequence

from torch import Tensor

from fewpad.learning.backbones import Encoder
from fewpad.learning.backbones.from_smolvlm import SmolVlm
from fewpad.learning.config import HeadConfig
from fewpad.learning.heads import BinaryClassifier

ANSWERS = (" bona fide", " attack")  # the chat template ends in a colon


class LabelLikelihood(BinaryClassifier):
    def __init__(self, config: HeadConfig, encoder: Encoder, classes: Sequence[str]) -> None:
        super().__init__(config, encoder, classes)
        assert isinstance(encoder, SmolVlm)
        encoder.answers, encoder.width = ANSWERS, len(ANSWERS)

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        return queries
