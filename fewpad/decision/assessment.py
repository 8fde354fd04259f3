"""What the detector found in one photo: plain values, and no judgement yet."""

import math
from dataclasses import dataclass, field

from fewpad.imaging.quality import Measures
from fewpad.results import Corners

TYPICAL_EVIDENCE = 2.0  # how far above a score of one half the typical bona fide photo lies


def score_of(evidence: float) -> float:
    """From deviations to 0..1. The arctangent's tails are slow, so extreme photos do not tie."""
    return 0.5 + math.atan((evidence + TYPICAL_EVIDENCE) / 2) / math.pi


@dataclass(frozen=True)
class Assessment:
    quad: Corners | None = None  # None if no card was found
    measures: Measures = field(default_factory=Measures)
    is_mirrored: bool = False

    shows: str | None = None  # the registered design that it was seen to be, whatever was claimed
    doubts: dict[str, str] = field(default_factory=dict)  # why it is not of a claimed or a registered design

    country: str | None = None  # that it was scored against. Without one, the rest is empty
    usual: Measures = field(default_factory=Measures)  # the medians of the country's bona fide shots
    cues: dict[str, float] = field(default_factory=dict)  # each one's share of the evidence, in deviations
    threshold: float = 1.0  # for this kind of photo
    leeway: float = 0.0  # deviations below the threshold in which a photo fails, but is not accused
    review_band: float = 0.0
    species: str | None = None  # the likeliest, were it an attack
    regions: dict[str, Corners] = field(default_factory=dict)  # by veto: where in the photo its measure was taken
