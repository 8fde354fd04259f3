"""The methods of a registry that set an operating point: a threshold, and a band for manual review."""

from collections.abc import Iterable, Mapping
from typing import Any

from fewpad.calibration.operating_point import MAX_REVIEW_BAND, ManualThreshold
from fewpad.calibration.record import CalibrationRecord, Scored
from fewpad.calibration.target import LabelledScores, Target
from fewpad.calibration.verdicts import labelled_verdicts, sample_of
from fewpad.cases.sample import sampled_scores, solved
from fewpad.classes import BONA_FIDE, SPECIMEN, subject_digest
from fewpad.detector.features import framing_of
from fewpad.detector.model import Model
from fewpad.errors import CalibrationError, RefusedChangeError
from fewpad.registry.editing import change_settings, country
from fewpad.registry.state import State
from fewpad.registry.support import OnRemarks, SupportImages, embedded_classes, images_by_class, report
from fewpad.registry.vetting import Embedded
from fewpad.results import Country
from fewpad.storage.twins import photo_key


def calibrate(
    state: State,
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
    Unless forced, the threshold falls below the default only as far as the attack photos show to be safe.
    """
    target = Target.of(apcer, bpcer, confidence, force)
    name, classes = country(state, name).name, images_by_class(images)
    classes.pop(SPECIMEN, None)

    def calibrated(model: Model) -> Country:
        embedded = embedded_classes(model, classes, cropped=cropped)
        with state.reading(model):
            record, remarks = _solved(state, name, _scored(state, name, embedded), target)
        report(f"Calibrating {name}:", remarks, on_remarks)
        return change_settings(state, name, "calibrated", calibration=record, manual=None)

    return state.on_one_model(calibrated)


def calibrate_from_verdicts(
    state: State,
    name: str,
    rows: Iterable[Mapping[str, Any]],
    *,
    apcer: float | None = None,
    bpcer: float | None = None,
    confidence: float = 0.95,
    force: bool = False,
    on_remarks: OnRemarks = None,
) -> Country:
    """Like `calibrate`, with no photos. A row is a stored verdict with a `label`, and any `subject`.

    That is a `verdict.to_dict()`, or a row of the CSV that `fewpad check --out` writes.
    """
    target = Target.of(apcer, bpcer, confidence, force)
    with state.store.reading():
        current, model_species = country(state, name), state.model.settings.species
    name, verdicts = current.name, labelled_verdicts(rows, {*current.shots, *model_species})
    with state.reading():
        shots = state.store.current_shots(state.store.country(name).id)
        sample = sample_of(verdicts, name, state.loaded(name).basis, {shot.subject for shot in shots if shot.subject})
        record, remarks = _solved(state, name, sample, target)
    report(f"Calibrating {name}:", remarks, on_remarks)
    return change_settings(state, name, "calibrated from verdicts", calibration=record, manual=None)


def calibrate_from_cases(
    state: State,
    name: str,
    *,
    apcer: float | None = None,
    bpcer: float | None = None,
    confidence: float = 0.95,
    force: bool = False,
    on_remarks: OnRemarks = None,
) -> Country:
    """Like `calibrate`, on the labelled random sample of the country's cases. It is redone when the shots change."""
    target, store = Target.of(apcer, bpcer, confidence, force), state.store
    with store.writing():  # no erasure can come between the scores and their record
        row = store.country(name)
        subjects = {shot.subject for shot in store.current_shots(row.id) if shot.subject}
        sample = sampled_scores(store, row.id, state.assessor(name), subjects, target)
        try:
            record, remarks = _solved(state, name, sample, target)
        except CalibrationError as error:
            raise CalibrationError(
                f"{error}\n  Only the random sample counts. Label more of the review queue."
            ) from None
        report(f"Calibrating {row.summary.name}:", remarks, on_remarks)
        record = record.model_copy(update={"from_cases": True})
        return change_settings(state, name, "calibrated on its cases", calibration=record, manual=None)


def set_threshold(state: State, name: str, threshold: float, *, force: bool = False) -> Country:
    """By hand, in place of any calibration. It promises no error rate. Below `min_threshold` it needs `force`."""
    with state.store.writing():
        current = country(state, name)
        require_safe(current.name, current.min_threshold, threshold, force)
        is_unsafe = threshold < current.min_threshold
        loaded = state.loaded(name)
        manual = ManualThreshold(threshold=threshold, basis=loaded.basis, kind=loaded.assessor.enrolment.framing)
        change = f"set its threshold to {threshold:g}" + (", below the safe floor" if is_unsafe else "")
        return change_settings(state, name, change, calibration=None, manual=manual)


def require_safe(name: str, floor: float, threshold: float, force: bool) -> None:
    if not 0 < threshold <= 1:
        raise RefusedChangeError(f"A threshold is a score above 0 and up to 1, unlike {threshold}.")
    if threshold < floor and not force:
        raise RefusedChangeError(
            f"{threshold:g} is below the safe floor of {name}, {floor:.3f}, and may let attacks in. "
            "Calibrate with attack photos, or pass force=True (--force)."
        )


def reset_threshold(state: State, name: str) -> Country:
    """Drop the calibration or the setting by hand, and go back to the threshold that the shots give."""
    return change_settings(state, name, "reset its threshold", calibration=None, manual=None)


def set_review_band(state: State, name: str, band: float) -> Country:
    """Mark verdicts whose score lies this close to the threshold with `review`. No outcome changes. 0 is off."""
    if not 0 <= band <= MAX_REVIEW_BAND:
        raise RefusedChangeError(f"A review band is from 0 to {MAX_REVIEW_BAND}, unlike {band}.")
    return change_settings(state, name, f"set its review band to {band:g}", review_band=float(band))


def _scored(state: State, name: str, embedded: Embedded) -> LabelledScores:
    assessor, shots = state.assessor(name), state.store.current_shots(state.store.country(name).id)
    in_support = {key for shot in shots for key in (photo_key(shot.features), shot.subject) if key}
    sample = LabelledScores()
    for label, photo in ((label, photo) for label, photos in embedded.items() for photo in photos):
        # A bona fide photo that a check would send back is left out: it would drag the threshold down to its score.
        causes = list(photo.flaws) if photo.quad is None else assessor.unscorable_reasons(photo)
        if causes and (photo.quad is None or label == BONA_FIDE):
            sample.remarks.append(f"{photo.name}: left out, since a check would not judge it ({', '.join(causes)}).")
            continue
        key, subject = photo_key(photo.features), subject_digest(photo.subject)
        if in_support & {key, subject}:
            raise CalibrationError(f"{photo.name}: this photo, or its subject, is in the support set. Take it out.")
        score = assessor.verdict(photo).score or 0.0
        scored = Scored(label, subject, score, is_stopped=bool(causes) or not score)
        if not sample.add(key, scored, framing_of(photo.features)):
            raise CalibrationError(f"{photo.name}: this photo is in two classes.")
    return sample


def _solved(state: State, name: str, sample: LabelledScores, target: Target) -> tuple[CalibrationRecord, list[str]]:
    return solved(state.assessor(name), state.loaded(name).basis, sample, target)
