"""What a registry answers."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from fewpad.messages import message_for

Outcome = Literal["bona_fide", "attack", "retry", "unknown_type"]
Corners = tuple[tuple[float, ...], ...]  # four (x, y) pairs


@dataclass(frozen=True)
class Provenance:
    """What gave a verdict, for an audit. No score depends on it."""

    release: str  # of fewpad
    model: str  # its fingerprint
    policy: str  # a digest
    refit: str | None  # a digest of the refit in use
    country_version: int | None  # its number in the country's history
    images: tuple[str, ...]  # the SHA-256 of each file, or of the pixels of an image in memory
    kind: str | None  # of the first photo with a card: frame, crop or patch
    basis: str | None = None  # a digest of all that scores depend on: scoring version, model, refit and shots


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
    rule: str = "unreadable"  # the rule that decided. An unreadable file gets no further than this one
    region: Corners | None = None  # where a veto found its evidence, like `quad`
    review: bool = False  # a person should look: the score is in the review band, or a new photo would not help
    source: str | None = field(default=None, compare=False)  # from `check_many`: the input's name
    position: int | None = field(default=None, compare=False)  # from `check_many`: the input's index
    provenance: Provenance | None = field(default=None, compare=False)
    message: str = field(default="", compare=False)  # safe to show to the customer; follows from the other fields
    earlier_cases: tuple[str, ...] = ()  # the references under which others sent this photo, or this card

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", message_for(self.outcome, self.rule, self.reasons, self.review))

    def __bool__(self) -> bool:
        return self.outcome == "bona_fide"

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        return json.loads(json.dumps(asdict(self)))


@dataclass(frozen=True)
class DocumentVerdict:
    """The judgement of a document's sides together. It is true only if the outcome is `"bona_fide"`."""

    outcome: Outcome
    document: str | None
    rule: str
    reasons: dict[str, str]
    sides: tuple[Verdict, ...]  # one for each image, or for each card of a PDF, in their order
    message: str = field(default="", compare=False)  # as a `Verdict`'s
    review: bool = False  # a person should look at one of the sides

    def __post_init__(self) -> None:
        object.__setattr__(self, "review", any(side.review for side in self.sides))
        is_cause = any(side.review and side.rule == self.rule for side in self.sides)
        object.__setattr__(self, "message", message_for(self.outcome, self.rule, self.reasons, is_cause))

    def __bool__(self) -> bool:
        return self.outcome == "bona_fide"

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        return json.loads(json.dumps(asdict(self)))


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
class Calibration:
    """With this confidence, the error rate at the threshold is at most the target."""

    measure: Literal["apcer", "bpcer"]
    target: float
    confidence: float
    threshold: float
    photos: dict[str, int]  # by class
    errors: dict[str, float]  # of those photos, by class
    is_stale: bool  # the shots, priors, model or scoring version have changed since, so the bound no longer holds
    promise: str = ""  # the bound in words, with the photos that it covers
    from_cases: bool = False  # and so it is redone whenever the country's scores change


@dataclass(frozen=True)
class Country:
    """One registered document design."""

    name: str
    shots: dict[str, int]  # by class
    threshold: float
    threshold_source: str
    uncovered_species: tuple[str, ...]  # seen by neither the shots nor the model
    calibration: Calibration | None = None
    min_threshold: float = 0.0  # the safe floor: a lower one can be set by hand only with force
    review_band: float = 0.0  # scores this close to the threshold are marked for review
    refit: str | None = None  # a digest of the refit in use
    is_stale: bool = False  # its scores have changed since its threshold was calibrated or set by hand
    document: str | None = None  # the document that it is, or is one side of, if that was stated
    side: str | None = None


@dataclass(frozen=True)
class Shot:
    """One photo of a country's support set."""

    id: int
    label: str
    subject: str | None  # a digest of the subject's id


@dataclass(frozen=True)
class Version:
    """One state in a country's history."""

    number: int
    time: str  # UTC, in ISO 8601
    change: str
    name: str
    shots: dict[str, int]  # by class, without those erased since
    threshold: float | None = None  # if it was calibrated or set by hand
    review_band: float = 0.0


@dataclass(frozen=True)
class Erasure:
    """What was erased of a subject."""

    shots: dict[str, int]  # by country, history included
    calibrations: tuple[str, ...]  # the countries whose calibrations held its photos
    refits: int  # priors that were fitted again without it
    removed_countries: tuple[str, ...]  # those whose only bona fide photos were the subject's
    # For each country that held the subject: how many shots remain with no subject id. They could be anyone's.
    anonymous_shots: dict[str, int] = field(default_factory=dict)
    backups: int = 0  # those from before a new model, which were deleted
    cases: int = 0
    sessions: int = 0  # of guided capture

    def __bool__(self) -> bool:
        return bool(self.shots or self.calibrations or self.refits or self.backups or self.cases or self.sessions)


@dataclass(frozen=True)
class Refit:
    """The EER of the registry's own shots, with each country left out of the prior that scores it."""

    countries: int
    eer_before: float
    eer_after: float
    applied: bool


@dataclass(frozen=True)
class Case:
    """One try of one card, kept under the caller's reference."""

    reference: str
    attempt: int  # from 1
    side: int  # the card's place among a document's; otherwise 0
    time: str  # UTC, in ISO 8601
    kept_until: str
    country: str | None  # today's name. None for an unknown design, or if its country was removed
    subject: str | None  # a digest of the subject's id
    verdict: Verdict  # as it was given
    label: str | None
    is_sampled: bool  # it is in the random sample, which alone counts towards a promised rate
    document_outcome: Outcome | None = None  # of the whole document, if it is a side

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        return json.loads(json.dumps(asdict(self)))


@dataclass(frozen=True)
class Retention:
    """How long after its check a case is deleted."""

    days: float = 30
    labelled_days: float = 365

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        return asdict(self)


@dataclass(frozen=True)
class Rate:
    """An error rate, with its counts and its 95% interval."""

    errors: int
    count: int
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.errors} of {self.count}; {self.low:.1%} to {self.high:.1%})"


@dataclass(frozen=True)
class Finding:
    """Something that `doctor` suggests a look at."""

    code: Literal[
        "duplicate",
        "mislabelled",
        "swapped_classes",
        "other_design",
        "confusable",
        "thin_support",
        "stale_calibration",
        "outdated_model",
    ]
    country: str  # empty if it is about the whole registry
    message: str
    shots: tuple[int, ...] = ()
