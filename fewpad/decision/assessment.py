"""What the detector found in one photo: plain values, and no judgement yet."""

import math
from dataclasses import dataclass, field

from fewpad.imaging.quality import Measures
from fewpad.results import Corners

TYPICAL_EVIDENCE = 2.0  # is added to the evidence, so that the typical bona fide photo, at 0, scores 0.75


def score_of(evidence: float) -> float:
    """From evidence to a score in 0..1: 0 gives 0.75, and -2 gives 0.5. Unlike a sigmoid, it never saturates.

    Evidence is a z-score: how many standard deviations ("deviations") a photo lies above the typical bona fide one.
    """
    return 0.5 + math.atan((evidence + TYPICAL_EVIDENCE) / 2) / math.pi


@dataclass(frozen=True)
class Assessment:
    quad: Corners | None = None  # None if no card was found
    measures: Measures = field(default_factory=Measures)
    is_mirrored: bool = False

    # The type check, as in `claims.Match`.
    shows: str | None = None  # the registered country that the card looks like, whatever was claimed
    doubts: dict[str, str] = field(default_factory=dict)  # why the type check failed, by code. Empty if it passed

    country: str | None = None  # the one it was scored against. If None, the fields below are empty
    usual: Measures = field(default_factory=Measures)  # the medians of the country's bona fide shots
    cues: dict[str, float] = field(default_factory=dict)  # the terms that add up to the evidence, by name
    threshold: float = 1.0  # for this photo's framing
    leeway: float = 0.0  # a photo up to this many deviations below the threshold gets `retry`, not `attack`
    review_band: float = 0.0  # a score this near the threshold, on either side, sets `review`
    species: str | None = None  # the likeliest attack species, if it is an attack
    regions: dict[str, Corners] = field(default_factory=dict)  # by veto name: the suspect part's corners in the photo
