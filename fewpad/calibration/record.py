"""A calibration as it is stored: labelled scores, a target error rate, and the threshold that meets it."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field

from fewpad.calibration.bounds import effective_size, errors_allowed, photos_needed
from fewpad.classes import BONA_FIDE
from fewpad.errors import CalibrationError
from fewpad.imaging.quality import Framing
from fewpad.results import Calibration

Fraction = Annotated[float, Field(gt=0, lt=1)]

PLURALS = {"frame": "frames", "crop": "crops", "patch": "patches", None: "photos"}
STEPS = 100_000  # thresholds are rounded to the safe side, so that none gives away a photo's exact score


class StoredRecord(BaseModel):
    """A field's alias is its key in the stored JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, populate_by_name=True)


class Scored(NamedTuple):
    label: str
    subject: str | None  # a digest
    score: Annotated[float, Field(ge=0, lt=1)]  # 0 if vetoed
    is_stopped: bool = False  # it fails at any threshold: by a veto, a flaw or its design


class CalibrationRecord(StoredRecord):
    measure: Literal["apcer", "bpcer"]
    target: Fraction
    confidence: Fraction
    basis: str  # of the scores
    photos: tuple[Scored, ...]
    framing: Framing | None = Field(default=None, alias="kind")  # of the photos. Registry format 2 did not note it
    # The default threshold, or 0 if forced. A lower one needs enough attack photos of each of `species`.
    least: float = Field(default=0, ge=0, le=1)
    species: tuple[str, ...] = ()
    threshold: float = Field(default=1, ge=0, le=1)
    from_cases: bool = False  # the photos are the random sample of cases, which can be scored again

    @property
    def goal(self) -> str:
        return f"{self.measure.upper()} of at most {100 * self.target:g}% with {100 * self.confidence:g}% confidence"

    @property
    def promise(self) -> str:
        """The goal, with the photos that it holds for and the attacks that it does not."""
        covered, uncovered = [], [name for name in self.species if name not in self._by_class()]
        for label, photos in self._bounded_classes().items():
            stopped = sum(photo.is_stopped for photo in photos)
            note = f" ({stopped} of which fail at any threshold, as grey or poor photos do)" if stopped else ""
            covered.append(f"its {len(photos)} {label} photos{note}")
            if stopped and label != BONA_FIDE and label not in self._species_limits():
                uncovered.append(f"better {label}")
        scope = f"{self.goal}, for {PLURALS[self.framing]} like {' and '.join(covered) or 'those that were erased'}"
        if self.measure == "bpcer":
            return f"{scope}; it promises nothing for attacks"
        return f"{scope}; it promises nothing for {' or '.join([*uncovered, 'other'])} attacks"

    def solved(self) -> Self:
        """A copy with the threshold that just meets the target. An APCER target must hold for each species."""
        classes = self._bounded_classes() or {BONA_FIDE if self.measure == "bpcer" else "attack": []}
        limits = {label: self._limit(photos) for label, photos in classes.items()}
        if shortages := [self._shortage(label, classes[label]) for label, limit in limits.items() if limit is None]:
            raise CalibrationError(f"{self.goal} needs at least {'; and '.join(shortages)}.")
        if not (threshold := max(limit or 0 for limit in limits.values())):
            raise CalibrationError(f"No threshold gives {self.goal}: a veto refuses too many bona fide photos.")
        if threshold < (lowest := self._lowest_safe()) and self.measure == "bpcer":
            raise CalibrationError(self._refusal(threshold))
        return self.model_copy(update={"threshold": max(threshold, lowest)})

    def unmeasured_species(self) -> list[str]:
        return sorted(set(self.species) - self._species_limits().keys())

    def without(self, subject: str) -> Self:
        """For an erasure: solve again. If that fails it turns stale, and is rounded up to hide the subject's score."""
        rest = self.model_copy(update={"photos": tuple(photo for photo in self.photos if photo.subject != subject)})
        try:
            return rest.solved()
        except CalibrationError:
            return rest.model_copy(update={"basis": "", "threshold": math.ceil(self.threshold * 20) / 20})

    def summary(self, basis: str) -> Calibration:
        classes = self._by_class()
        errors = {
            label: fmean((photo.score >= self.threshold) != (label == BONA_FIDE) for photo in photos)
            for label, photos in classes.items()
        }
        counts = {label: len(photos) for label, photos in classes.items()}
        return Calibration(
            self.measure,
            self.target,
            self.confidence,
            self.threshold,
            counts,
            errors,
            basis != self.basis,
            self.promise,
            self.from_cases,
        )

    def _lowest_safe(self) -> float:
        """The threshold may fall below the default only while each species' APCER stays within the target.

        If one of `species` has too few photos to show that, it cannot fall at all. If another species has too few,
        it stays above all of that species' photos.
        """
        highest = {
            c: max(p.score for p in photos) + 1 / STEPS for c, photos in self._unstopped_attacks().items() if photos
        }
        limits = (highest | self._species_limits()).values()
        return self.least if self.unmeasured_species() else min(self.least, max(limits, default=1))

    def _refusal(self, threshold: float) -> str:
        opening = f"{self.goal} needs the threshold lowered from {self.least:.3f} to {threshold:.3f}"
        if unmeasured := self.unmeasured_species():
            return (
                f"{opening}, and nothing shows what that lets in. Add {photos_needed(self.target, self.confidence)} "
                f"photos each of {' and '.join(unmeasured)} attacks, in colour and sharp, or pass force=True (--force)."
            )
        passing = (
            f"{sum(photo.score >= threshold for photo in photos)} of {len(photos)} {label}"
            for label, photos in self._unstopped_attacks().items()
        )
        return (
            f"{opening}, where these attack photos would pass: {', '.join(passing)}. Look for wrong labels or poor "
            "photos among the bona fide ones, choose a higher target, or pass force=True (--force)."
        )

    def _species_limits(self) -> dict[str, float]:
        """The lowest threshold that meets the target, for each species with enough photos to tell."""
        limits = {label: self._limit(photos) for label, photos in self._unstopped_attacks().items()}
        return {label: limit for label, limit in limits.items() if limit is not None}

    def _unstopped_attacks(self) -> dict[str, list[Scored]]:
        """The attack photos that only the threshold can stop. A vetoed grey print says nothing about colour prints."""
        attacks = {label: photos for label, photos in self._by_class().items() if label != BONA_FIDE}
        return {label: [photo for photo in photos if not photo.is_stopped] for label, photos in attacks.items()}

    def _limit(self, photos: Sequence[Scored]) -> float | None:
        """The threshold at which one class just keeps the bound. None if its photos are too few."""
        if not photos:
            return None
        allowed = errors_allowed(len(photos), self._effective_size(photos), self.target, self.confidence)
        if allowed is None:
            return None
        are_attacks = photos[0].label != BONA_FIDE
        score = sorted((photo.score for photo in photos), reverse=are_attacks)[allowed]
        return (math.floor(score * STEPS) + are_attacks) / STEPS

    def _effective_size(self, photos: Sequence[Scored]) -> float:
        subjects = [photo.subject or str(number) for number, photo in enumerate(photos)]
        return effective_size([photo.score for photo in photos], subjects, self.confidence) if photos else 0

    def _shortage(self, label: str, photos: Sequence[Scored]) -> str:
        effective_count = self._effective_size(photos)
        subjects = {photo.subject or number for number, photo in enumerate(photos)}
        alike = f", but of only {len(subjects)} subjects" if effective_count < len(photos) else ""
        more = max(1, math.ceil(photos_needed(self.target, self.confidence) - effective_count))
        return f"{more} more {label} photos, each of a new subject (there are {len(photos)}{alike})"

    def _bounded_classes(self) -> dict[str, list[Scored]]:
        """Bona fide for a BPCER target, and the attack species for an APCER target."""
        is_bpcer = self.measure == "bpcer"
        return {label: photos for label, photos in self._by_class().items() if (label == BONA_FIDE) == is_bpcer}

    def _by_class(self) -> dict[str, list[Scored]]:
        labels = sorted({photo.label for photo in self.photos})
        return {label: [photo for photo in self.photos if photo.label == label] for label in labels}
