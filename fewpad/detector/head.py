"""One country's scorer, for any kind of model."""

import math

from fewpad.detector.cue_head import CueHead
from fewpad.detector.features import Features, Support
from fewpad.detector.model import Cues, Model
from fewpad.detector.trained_head import TrainedHead

TYPICAL_EVIDENCE = 2.0  # how far above a score of one half the typical bona fide photo lies


def score_of(evidence: float) -> float:
    """From deviations to 0..1. The arctangent's tails are slow, so extreme photos do not tie."""
    return 0.5 + math.atan((evidence + TYPICAL_EVIDENCE) / 2) / math.pi


class Head:
    """`expected` is the evidence that new photos of each class are expected to have."""

    def __init__(self, model: Model, support: Support) -> None:
        part = model.detector
        self._head = CueHead(part, support) if isinstance(part, Cues) else TrainedHead(part, support, TYPICAL_EVIDENCE)
        self.allowance, self.threshold_source = self._head.allowance, self._head.threshold_source
        self.expected = self._head.expected

    def shares(self, features: Features) -> dict[str, float]:
        """What each cue adds to the evidence."""
        return self._head.shares(features)

    def evidence(self, features: Features) -> float:
        """Deviations from the country's typical bona fide photo. Attacks lie below."""
        return sum(self.shares(features).values())
