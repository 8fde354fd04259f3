"""A country's operating point: its threshold, calibrated or set by hand, and its band for manual review."""

import math
from collections.abc import Mapping

from pydantic import Field

from fewpad.calibration.record import CalibrationRecord, StoredRecord
from fewpad.classes import is_attack
from fewpad.decision import score_of
from fewpad.imaging.quality import Framing

MAX_REVIEW_BAND = 0.5
# The safe floor of a threshold that is set by hand, in deviations:
MAX_LOWERING = 0.5  # below the default threshold
MIN_CLEARANCE = 1.0  # above the typical shot of each attack species


class ManualThreshold(StoredRecord):
    threshold: float = Field(gt=0, le=1)
    basis: str  # of the scores that it was chosen for
    framing: Framing = Field(alias="kind")


class OperatingPoint(StoredRecord):
    calibration: CalibrationRecord | None = None
    manual: ManualThreshold | None = None
    review_band: float = Field(default=0, ge=0, le=MAX_REVIEW_BAND)

    @property
    def chosen(self) -> CalibrationRecord | ManualThreshold | None:
        return self.calibration or self.manual

    def threshold(self, framing: Framing, margin: float, basis: str) -> float:
        """The score from which a photo is accepted. Every threshold in fewpad comes from here.

        By default it lies `margin` deviations below the typical bona fide photo. A chosen threshold replaces that for
        the framing and basis that it was chosen for. Anywhere else it can only raise it. With a default of 0.45,
        a calibration to 0.30 on frames leaves crops at 0.45, and one to 0.60 raises them too.
        """
        default = score_of(-margin)
        if not (chosen := self.chosen):
            return default
        return (
            chosen.threshold if (chosen.framing, chosen.basis) == (framing, basis) else max(chosen.threshold, default)
        )

    def is_stale(self, basis: str) -> bool:
        return self.chosen is not None and self.chosen.basis != basis

    def source(self, framing: Framing, basis: str) -> str | None:
        """What the threshold rests on, in words. None for the default one."""
        if not (chosen := self.chosen):
            return None
        record = self.calibration
        if self.is_stale(basis):
            stale = "calibration; calibrate it again" if record else "one set by hand; set it again"
            return f"the stricter of its shots' threshold and a stale {stale}"
        source = f"a calibration on {len(record.photos)} photos: {record.promise}" if record else "a setting by hand"
        if chosen.framing == framing:
            return source
        return f"the stricter of its shots' threshold and, for a {chosen.framing}, {source}"


DEFAULT_POINT = OperatingPoint()


def safe_floor(margin: float, expected: Mapping[str, float]) -> float:
    """The lowest threshold that can be set by hand without force. `expected` is each class's typical evidence.

    It is rounded up, so that the figure which `fewpad show` prints is allowed.
    """
    cleared = (evidence + MIN_CLEARANCE for label, evidence in expected.items() if is_attack(label))
    floor = score_of(max([-margin - MAX_LOWERING, *cleared]))
    return min(math.ceil(1000 * floor) / 1000, score_of(-margin))
