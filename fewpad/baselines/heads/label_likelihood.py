"""SmolVLM2 zero-shot: the likelihood of each whole answer, however many tokens it has."""

from torch import Tensor

from fewpad.baselines.encoders.smolvlm import SmolVlm
from fewpad.learning.heads import BinaryClassifier

ANSWERS = (" bona fide", " attack")  # the chat template ends in a colon


class LabelLikelihood(BinaryClassifier):
    def attach(self, encoder: SmolVlm) -> None:
        encoder.answers, encoder.width = ANSWERS, len(ANSWERS)

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        return queries
