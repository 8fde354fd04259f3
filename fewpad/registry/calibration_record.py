"""A country's threshold from labelled photos, with a bound on one of its error rates."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field

from fewpad.classes import BONA_FIDE
from fewpad.detector.settings import Section
from fewpad.errors import CalibrationError
from fewpad.results import Calibration

Fraction = Annotated[float, Field(gt=0, lt=1)]

STEPS = 100_000  # thresholds are rounded to the safe side, so that none is a photo's own score


class Scored(NamedTuple):
    label: str
    subject: str | None  # a digest
    score: Annotated[float, Field(ge=0, lt=1)]  # 0 if vetoed


class CalibrationRecord(Section):
    measure: Literal["apcer", "bpcer"]
    target: Fraction
    confidence: Fraction
    basis: str  # a digest of the shots and the prior that gave the scores
    photos: tuple[Scored, ...]
    least: float = Field(default=0, ge=0, le=1)  # the threshold goes no lower
    threshold: float = Field(default=1, ge=0, le=1)

    def solved(self) -> Self:
        """With the most convenient threshold that keeps the bound. An APCER bound holds for every species given."""
        from fewpad.evaluation.bounds import effective_size, errors_allowed, photos_needed

        classes = {c: own for c, own in self._by_class().items() if (c == BONA_FIDE) == (self.measure == "bpcer")}
        needed, limits, shortages = photos_needed(self.target, self.confidence), [], []
        for label, own in (classes or {BONA_FIDE if self.measure == "bpcer" else "attack": []}).items():
            scores = [photo.score for photo in own]
            subjects = [photo.subject or str(number) for number, photo in enumerate(own)]
            worth = effective_size(scores, subjects, self.confidence) if own else 0
            if (allowed := errors_allowed(len(own), worth, self.target, self.confidence) if own else None) is None:
                alike = f", but of only {len(set(subjects))} subjects" if worth < len(own) else ""
                more = max(1, math.ceil(needed - worth))
                shortages.append(f"{more} more {label} photos, each of a new subject (there are {len(own)}{alike})")
            else:
                limits.append(sorted(scores, reverse=label != BONA_FIDE)[allowed])
        if shortages:
            raise CalibrationError(f"{self._promise()} needs at least {'; and '.join(shortages)}.")
        threshold = (math.floor(max(limits) * STEPS) + (self.measure == "apcer")) / STEPS
        return self.model_copy(update={"threshold": max(threshold, self.least)})

    def without(self, subject: str) -> Self:
        """If the other photos are too few: stale, with a threshold too coarse to be the subject's score."""
        rest = self.model_copy(update={"photos": tuple(photo for photo in self.photos if photo.subject != subject)})
        try:
            return rest.solved()
        except CalibrationError:
            return rest.model_copy(update={"basis": "", "threshold": math.ceil(self.threshold * 20) / 20})

    def applied(self, basis: str, usual: float) -> tuple[float, str, Calibration]:
        """The threshold, its source and a summary. A stale calibration never loosens a country."""
        classes, is_stale = self._by_class(), basis != self.basis
        summary = Calibration(
            self.measure,
            self.target,
            self.confidence,
            self.threshold,
            {label: len(own) for label, own in classes.items()},
            {c: fmean((p.score >= self.threshold) != (c == BONA_FIDE) for p in own) for c, own in classes.items()},
            is_stale,
        )
        if is_stale:
            source = "the stricter of its shots' threshold and a stale calibration; calibrate it again"
            return max(usual, self.threshold), source, summary
        return self.threshold, f"a calibration on {len(self.photos)} photos: {self._promise()}", summary

    def _promise(self) -> str:
        return f"{self.measure.upper()} of at most {100 * self.target:g}% with {100 * self.confidence:g}% confidence"

    def _by_class(self) -> dict[str, Sequence[Scored]]:
        labels = sorted({photo.label for photo in self.photos})
        return {label: [photo for photo in self.photos if photo.label == label] for label in labels}
