"""One country's scorer, for any kind of model."""

import math
from statistics import fmean

from fewpad.classes import SPECIMEN
from fewpad.detector.cue_head import PATCH, CueHead
from fewpad.detector.features import ENCODED, Features, Support
from fewpad.detector.model import Model
from fewpad.detector.trained_head import TrainedHead

TYPICAL_EVIDENCE = 2.0  # how far above a score of one half the typical bona fide photo lies


def score_of(evidence: float) -> float:
    """From deviations to 0..1. The arctangent's tails are slow, so extreme photos do not tie."""
    return 0.5 + math.atan((evidence + TYPICAL_EVIDENCE) / 2) / math.pi


class Head:
    def __init__(self, model: Model, support: Support) -> None:
        self._model, self._support = model, support
        self._cues = model.cues and CueHead(model.cues, support)
        self._trained: TrainedHead | None = None
        # `expected` is the evidence that new photos of each class are expected to have.
        if self._cues and not all(ENCODED in shot for shots in support.values() for shot in shots):
            self.allowance, self.threshold_source = self._cues.allowance, self._cues.threshold_source
            self.expected = self._cues.expected
        else:
            self.allowance, self.threshold_source = TYPICAL_EVIDENCE, "even odds under the model's trained head"
            self.expected = {
                label: fmean(map(self.evidence, shots)) for label, shots in support.items() if label != SPECIMEN
            }

    def shares(self, features: Features) -> dict[str, float]:
        """What each cue adds to the evidence."""
        if (trained := self._model.trained) and ENCODED in features:
            self._trained = self._trained or TrainedHead(trained, self._support)
            deviations = self._trained.log_odds(features) / trained.settings.deviation
            return {PATCH if self._cues else "network": deviations - self.allowance}
        assert self._cues
        return self._cues.shares(features)

    def evidence(self, features: Features) -> float:
        """Deviations from the country's typical bona fide photo. Attacks lie below."""
        return sum(self.shares(features).values())
