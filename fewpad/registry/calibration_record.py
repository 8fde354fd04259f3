"""A country's threshold from labelled photos, with a bound on one of its error rates."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field

from fewpad.classes import BONA_FIDE
from fewpad.detector.settings import Section
from fewpad.errors import CalibrationError
from fewpad.evaluation.bounds import effective_size, errors_allowed, photos_needed
from fewpad.imaging.quality import Framing
from fewpad.results import Calibration

Fraction = Annotated[float, Field(gt=0, lt=1)]

STEPS = 100_000  # thresholds are rounded to the safe side, so that none is a photo's own score


class Scored(NamedTuple):
    label: str
    subject: str | None  # a digest
    score: Annotated[float, Field(ge=0, lt=1)]  # 0 if vetoed
    is_stopped: bool = False  # by a veto, a flaw or its design, at any threshold


class CalibrationRecord(Section):
    measure: Literal["apcer", "bpcer"]
    target: Fraction
    confidence: Fraction
    basis: str  # of the scores
    photos: tuple[Scored, ...]
    kind: Framing | None = None  # of the photos. Registry format 2 did not note it
    least: float = Field(default=0, ge=0, le=1)  # the threshold goes no lower, unless the photos measure all of:
    species: tuple[str, ...] = ()
    threshold: float = Field(default=1, ge=0, le=1)

    @property
    def promise(self) -> str:
        return f"{self.measure.upper()} of at most {100 * self.target:g}% with {100 * self.confidence:g}% confidence"

    def solved(self) -> Self:
        """With the most convenient threshold that keeps the bound. An APCER bound holds for every species given."""
        classes = {c: own for c, own in self._by_class().items() if (c == BONA_FIDE) == (self.measure == "bpcer")}
        classes = classes or {BONA_FIDE if self.measure == "bpcer" else "attack": []}
        limits = {label: self._limit(own) for label, own in classes.items()}
        if shortages := [self._shortage(label, classes[label]) for label, limit in limits.items() if limit is None]:
            raise CalibrationError(f"{self.promise} needs at least {'; and '.join(shortages)}.")
        if not (threshold := max(limit or 0 for limit in limits.values())):
            raise CalibrationError(f"No threshold gives {self.promise}: a veto refuses too many bona fide photos.")
        if threshold < self.least:
            threshold = self._lowered_to(threshold)
        return self.model_copy(update={"threshold": threshold})

    def unmeasured_species(self) -> list[str]:
        return sorted(set(self.species) - self._species_limits().keys())

    def without(self, subject: str) -> Self:
        """If the other photos are too few: stale, with a threshold too coarse to be the subject's score."""
        rest = self.model_copy(update={"photos": tuple(photo for photo in self.photos if photo.subject != subject)})
        try:
            return rest.solved()
        except CalibrationError:
            return rest.model_copy(update={"basis": "", "threshold": math.ceil(self.threshold * 20) / 20})

    def summary(self, basis: str) -> Calibration:
        classes = self._by_class()
        return Calibration(
            self.measure,
            self.target,
            self.confidence,
            self.threshold,
            {label: len(own) for label, own in classes.items()},
            {c: fmean((p.score >= self.threshold) != (c == BONA_FIDE) for p in own) for c, own in classes.items()},
            is_stale=basis != self.basis,
        )

    def _lowered_to(self, threshold: float) -> float:
        unmeasured = self.unmeasured_species()
        if self.measure == "apcer":
            limits = self._species_limits().values()
            return self.least if unmeasured else max(threshold, min(self.least, max(limits, default=1)))
        if unmeasured:
            raise CalibrationError(
                f"{self.promise} needs the threshold lowered from {self.least:.3f} to {threshold:.3f}, and nothing "
                f"shows what that lets in. Add {photos_needed(self.target, self.confidence)} photos each of "
                f"{' and '.join(unmeasured)} attacks, in colour and sharp, or pass force=True (--force)."
            )
        return threshold

    def _species_limits(self) -> dict[str, float]:
        """From the attacks that only the threshold stops. Grey prints say nothing about prints in colour."""
        attacks = {c: [p for p in own if not p.is_stopped] for c, own in self._by_class().items() if c != BONA_FIDE}
        return {label: limit for label, own in attacks.items() if (limit := self._limit(own)) is not None}

    def _limit(self, photos: Sequence[Scored]) -> float | None:
        """The threshold at which one class just keeps the bound. None if its photos are too few."""
        allowed = errors_allowed(len(photos), self._worth(photos), self.target, self.confidence) if photos else None
        if allowed is None:
            return None
        are_attacks = photos[0].label != BONA_FIDE
        score = sorted((photo.score for photo in photos), reverse=are_attacks)[allowed]
        return (math.floor(score * STEPS) + are_attacks) / STEPS

    def _worth(self, photos: Sequence[Scored]) -> float:
        subjects = [photo.subject or str(number) for number, photo in enumerate(photos)]
        return effective_size([photo.score for photo in photos], subjects, self.confidence) if photos else 0

    def _shortage(self, label: str, photos: Sequence[Scored]) -> str:
        worth, subjects = self._worth(photos), {photo.subject or number for number, photo in enumerate(photos)}
        alike = f", but of only {len(subjects)} subjects" if worth < len(photos) else ""
        more = max(1, math.ceil(photos_needed(self.target, self.confidence) - worth))
        return f"{more} more {label} photos, each of a new subject (there are {len(photos)}{alike})"

    def _by_class(self) -> dict[str, Sequence[Scored]]:
        labels = sorted({photo.label for photo in self.photos})
        return {label: [photo for photo in self.photos if photo.label == label] for label in labels}
