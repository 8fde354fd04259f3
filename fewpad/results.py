"""What a registry answers."""

from dataclasses import dataclass, field
from typing import Literal

Outcome = Literal["bona_fide", "attack", "retry", "unknown_type"]
Corners = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Verdict:
    """The judgement of one presentation. It is true only if the outcome is `"bona_fide"`."""

    outcome: Outcome
    score: float | None = None  # 0 to 1, higher is bona fide
    threshold: float | None = None  # the score from which the country accepts
    country: str | None = None
    attack: str | None = None  # the likeliest species, if the score is below the threshold
    quad: Corners | None = None  # clockwise, in the upright image's pixels
    reasons: dict[str, str] = field(default_factory=dict)  # stable codes, with a sentence each
    cues: dict[str, float] = field(default_factory=dict)  # each cue's share of the evidence; below 0 is suspect

    def __bool__(self) -> bool:
        return self.outcome == "bona_fide"


@dataclass(frozen=True)
class Identification:
    """The design of a card. It is true only if that design is registered."""

    country: str | None
    similarities: dict[str, float] = field(default_factory=dict)  # the nearest countries, best first
    quad: Corners | None = None
    reasons: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.country is not None


@dataclass(frozen=True)
class Country:
    """One registered document design."""

    name: str
    shots: dict[str, int]  # by class
    threshold: float
    threshold_source: str
    uncovered_species: tuple[str, ...]  # seen by neither the shots nor the model
