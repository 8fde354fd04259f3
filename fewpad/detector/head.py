"""One country's scorer, for any kind of model."""

from collections import Counter

from fewpad.classes import BONA_FIDE
from fewpad.decision.assessment import TYPICAL_EVIDENCE, score_of
from fewpad.detector.cue_head import CueHead
from fewpad.detector.features import Features, Support
from fewpad.detector.model import Cues, Model
from fewpad.detector.trained_head import TrainedHead
from fewpad.imaging.quality import KINDS, Kind

__all__ = ["TYPICAL_EVIDENCE", "Head", "score_of"]


class Head:
    """`expected` is the evidence that new photos of each class are expected to have.

    `margins` says how far below 0 each kind of photo is accepted. `allowance` is that of the shots' commonest `kind`.
    """

    def __init__(self, model: Model, support: Support) -> None:
        part = model.detector
        self._head = CueHead(part, support) if isinstance(part, Cues) else TrainedHead(part, support, TYPICAL_EVIDENCE)
        counts = Counter(map(self._head.kind_of, support.get(BONA_FIDE, [])))
        self.kind: Kind = max(KINDS, key=counts.__getitem__)
        self.margins = {kind: self._head.margin(kind)[0] for kind in KINDS}
        self.allowance, self.threshold_source = self._head.margin(self.kind)
        self.expected = self._head.expected

    def shares(self, features: Features) -> dict[str, float]:
        """What each cue adds to the evidence."""
        return self._head.shares(features)

    def evidence(self, features: Features) -> float:
        """Deviations from the country's typical bona fide photo. Attacks lie below."""
        return sum(self.shares(features).values())
