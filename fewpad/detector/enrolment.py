"""One country's scorer, under whichever head the model has."""

from collections import Counter

from fewpad.classes import BONA_FIDE, COMPOSITE
from fewpad.detector.composite.networks import REGIONS
from fewpad.detector.features import Features, Support
from fewpad.detector.heads.graph import GraphHead
from fewpad.detector.heads.prototypical import PrototypicalHead
from fewpad.detector.heads.shrinkage_lda import ShrinkageLdaHead
from fewpad.detector.model import Model
from fewpad.imaging.quality import FRAMINGS, Framing

HEADS = {"prototypical": PrototypicalHead, "graph": GraphHead, "shrinkage_lda": ShrinkageLdaHead}


def is_left_to_seams(model: Model, label: str, shot: Features) -> bool:
    """A composite is mostly a real card. Cues that never saw one would learn from it only to refuse real cards."""
    return label == COMPOSITE and REGIONS in shot and COMPOSITE not in model.settings.species


class Enrolment:
    """`expected` is the evidence that new photos of each class are expected to have.

    `margins` says how far below 0 each framing is accepted, and `framing` is the shots' commonest.
    """

    def __init__(self, model: Model, support: Support) -> None:
        support = {c: own for c, own in support.items() if not any(is_left_to_seams(model, c, shot) for shot in own)}
        self._head = HEADS[model.settings.head.kind](model, model.settings.head, support)
        counts = Counter(map(self._head.framing_of, support.get(BONA_FIDE, [])))
        self.framing: Framing = max(FRAMINGS, key=counts.__getitem__)
        self.margins: dict[Framing, float] = {name: self._head.margin(name)[0] for name in FRAMINGS}
        self.threshold_source: str = self._head.margin(self.framing)[1]
        self.expected: dict[str, float] = self._head.expected

    def shares(self, features: Features) -> dict[str, float]:
        """What each cue adds to the evidence."""
        return self._head.shares(features)

    def evidence(self, features: Features) -> float:
        """Deviations from the country's typical bona fide photo. Attacks lie below."""
        return sum(self.shares(features).values())
