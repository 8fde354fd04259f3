"""The side of a registry that sets operating points: thresholds, and bands for manual review."""

from collections.abc import Iterable, Mapping
from typing import Any

from fewpad.classes import SPECIMEN
from fewpad.detector.model import Model
from fewpad.errors import RefusedChangeError
from fewpad.registry import calibrating
from fewpad.registry.calibration_record import CalibrationRecord
from fewpad.registry.checker import Checker
from fewpad.registry.editing import change_operating_point
from fewpad.registry.operating_point import MAX_REVIEW_BAND, ManualThreshold
from fewpad.registry.support import OnRemarks, SupportImages, embedded_classes, images_by_class, normal_name, report
from fewpad.results import Country


class Calibrator(Checker):
    def calibrate(
        self,
        name: str,
        images: SupportImages,
        *,
        apcer: float | None = None,
        bpcer: float | None = None,
        confidence: float = 0.95,
        cropped: bool = False,
        force: bool = False,
        on_remarks: OnRemarks = None,
    ) -> Country:
        """Set the threshold so that one error rate, a fraction, is at most its target with this confidence.

        The photos come as a support set does, and must be of other subjects.
        Unless forced, the threshold is lowered only if they measure every species that the country or the model knows.
        """
        target = calibrating.Target.of(apcer, bpcer, confidence, force)
        name, classes = self.country(name).name, images_by_class(images)
        classes.pop(SPECIMEN, None)

        def calibrate(model: Model) -> Country:
            embedded = embedded_classes(model, classes, cropped=cropped)
            with self._state.reading():
                self._state.require_model(model)
                record, remarks = calibrating.from_photos(self._state, name, embedded, target)
            report(f"Calibrating {name}:", remarks, on_remarks)
            return self._set_threshold(name, "calibrated", calibration=record)

        return self._on_one_model(calibrate)

    def calibrate_from_verdicts(
        self,
        name: str,
        rows: Iterable[Mapping[str, Any]],
        *,
        apcer: float | None = None,
        bpcer: float | None = None,
        confidence: float = 0.95,
        force: bool = False,
        on_remarks: OnRemarks = None,
    ) -> Country:
        """Like `calibrate`, with no photos. A row is a `verdict.to_dict()` with a `label`, and any `subject`."""
        target = calibrating.Target.of(apcer, bpcer, confidence, force)
        name, verdicts = self.country(name).name, calibrating.labelled_verdicts(rows)
        with self._state.reading():
            record, remarks = calibrating.from_verdicts(self._state, name, verdicts, target)
        report(f"Calibrating {name}:", remarks, on_remarks, stacklevel=3)
        return self._set_threshold(name, "calibrated from verdicts", calibration=record)

    def set_threshold(self, name: str, threshold: float, *, force: bool = False) -> Country:
        """By hand, in place of any calibration. It promises no error rate. Below `min_threshold` it needs `force`."""
        if not 0 < threshold <= 1:
            raise RefusedChangeError(f"A threshold is a score above 0 and up to 1, unlike {threshold}.")
        with self._store.writing():
            country = self.country(name)
            if (is_unsafe := threshold < country.min_threshold) and not force:
                raise RefusedChangeError(
                    f"{threshold:g} is below the safe floor of {country.name}, {country.min_threshold:.3f}, and may "
                    "let attacks in. Calibrate with attack photos, or pass force=True (--force)."
                )
            kind, basis = self._state.assessor(country.name).framing, self._state.basis_of(country.name)
            change = f"set its threshold to {threshold:g}" + (", below the safe floor" if is_unsafe else "")
            return self._set_threshold(
                name, change, manual=ManualThreshold(threshold=threshold, basis=basis, kind=kind)
            )

    def reset_threshold(self, name: str) -> Country:
        """Drop the calibration or the setting by hand, and go back to the threshold that the shots give."""
        return self._set_threshold(name, "reset its threshold")

    def set_review_band(self, name: str, band: float) -> Country:
        """Mark verdicts whose score lies this close to the threshold with `review`. No outcome changes. 0 is off."""
        if not 0 <= band <= MAX_REVIEW_BAND:
            raise RefusedChangeError(f"A review band is from 0 to {MAX_REVIEW_BAND}, unlike {band}.")
        with self._store.writing():
            change = f"set its review band to {band:g}"
            return change_operating_point(self._state, normal_name(name), change, review_band=float(band))

    def _set_threshold(
        self,
        name: str,
        change: str,
        calibration: CalibrationRecord | None = None,
        manual: ManualThreshold | None = None,
    ) -> Country:
        with self._store.writing():
            return change_operating_point(
                self._state, normal_name(name), change, calibration=calibration, manual=manual
            )
