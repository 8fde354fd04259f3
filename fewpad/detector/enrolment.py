"""A model conditioned on one country's support set: it scores queries, and knows its default thresholds."""

from collections import Counter

from fewpad.classes import BONA_FIDE, COMPOSITE
from fewpad.detector.composite_networks import REGIONS
from fewpad.detector.features import Features, Support
from fewpad.detector.model import Model
from fewpad.imaging.quality import FRAMINGS, Framing


def is_for_composite_check(model: Model, label: str, shot: Features) -> bool:
    """Whether only the composite check may use this shot. Being mostly a real card, it would mislead the head."""
    return label == COMPOSITE and REGIONS in shot and COMPOSITE not in model.settings.species


class Enrolment:
    """`margins` says how far below 0 the evidence of each framing may lie. `framing` is the shots' commonest."""

    def __init__(self, model: Model, support: Support) -> None:
        taught = {
            c: shots for c, shots in support.items() if not any(is_for_composite_check(model, c, s) for s in shots)
        }
        self._scorer = model.settings.scoring.enrolled(model.weights, taught)
        counts = Counter(map(self._scorer.framing_of, taught.get(BONA_FIDE, [])))
        self.framing: Framing = max(FRAMINGS, key=counts.__getitem__)
        self.margins: dict[Framing, float] = {framing: self._scorer.margin(framing)[0] for framing in FRAMINGS}
        self.threshold_source: str = self._scorer.margin(self.framing)[1]

    @property
    def expected(self) -> dict[str, float]:
        """The evidence that new photos of each class are expected to have."""
        return self._scorer.expected

    def shares(self, features: Features) -> dict[str, float]:
        """What each cue adds to the evidence."""
        return self._scorer.shares(features)

    def evidence(self, features: Features) -> float:
        """A z-score: 0 for the typical bona fide photo, and -3 for one that lies 3 standard deviations lower."""
        return sum(self.shares(features).values())
