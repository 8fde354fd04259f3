"""What a user has chosen for a country beyond its shots: a threshold, calibrated or by hand, and a band for review."""

import math
from typing import NamedTuple

from pydantic import Field, model_validator

from fewpad.classes import is_attack
from fewpad.decision import score_of
from fewpad.detector.enrolment import Enrolment
from fewpad.detector.settings import Section
from fewpad.imaging.quality import Framing
from fewpad.registry.calibration_record import CalibrationRecord

MAX_REVIEW_BAND = 0.5
# The safe floor of a threshold that is set by hand, in deviations:
MAX_LOWERING = 0.5  # below the shots' own threshold
MIN_CLEARANCE = 1.0  # above the typical shot of each species


class ManualThreshold(Section):
    threshold: float = Field(gt=0, le=1)
    basis: str  # of the scores that it was chosen for
    kind: Framing


class Threshold(NamedTuple):
    value: float
    kind: Framing  # that it is for. Other kinds of photo get the stricter of it and their own
    source: str


class OperatingPoint(Section):
    calibration: CalibrationRecord | None = None
    manual: ManualThreshold | None = None
    review_band: float = Field(default=0, ge=0, le=MAX_REVIEW_BAND)

    @model_validator(mode="before")
    @classmethod
    def _from_first_formats(cls, stored: object) -> object:
        """Registry format 2 and export format 1 hold a calibration or nothing."""
        return {"calibration": stored} if isinstance(stored, dict) and "measure" in stored else stored or {}

    def is_stale(self, basis: str) -> bool:
        return any(chosen.basis != basis for chosen in (self.calibration, self.manual) if chosen)

    def threshold(self, head: Enrolment, basis: str) -> Threshold:
        """One that was chosen for other scores never loosens a country."""
        if not (chosen := self.calibration or self.manual):
            return Threshold(own_threshold(head, head.framing), head.framing, head.threshold_source)
        kind, record = chosen.kind or head.framing, self.calibration
        if self.is_stale(basis):
            stale = "calibration; calibrate it again" if record else "one set by hand; set it again"
            source = f"the stricter of its shots' threshold and a stale {stale}"
            return Threshold(max(chosen.threshold, own_threshold(head, kind)), kind, source)
        source = f"a calibration on {len(record.photos)} photos: {record.promise}" if record else "a setting by hand"
        if kind != head.framing:
            source = f"the stricter of its shots' threshold and, for a {kind}, {source}"
        return Threshold(chosen.threshold, kind, source)


def own_threshold(head: Enrolment, kind: Framing) -> float:
    return score_of(-head.margins[kind])


def safe_floor(head: Enrolment) -> float:
    """Rounded up, so that the figure which `show` prints is allowed."""
    cleared = (evidence + MIN_CLEARANCE for label, evidence in head.expected.items() if is_attack(label))
    floor = score_of(max([-head.margins[head.framing] - MAX_LOWERING, *cleared]))
    return min(math.ceil(1000 * floor) / 1000, own_threshold(head, head.framing))
