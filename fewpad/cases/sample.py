"""The labelled random sample of a country's cases, and the calibration on it."""

from collections.abc import Collection, Sequence

from fewpad.calibration.bounds import photos_needed
from fewpad.calibration.operating_point import DEFAULT_POINT
from fewpad.calibration.record import CalibrationRecord
from fewpad.calibration.target import LabelledScores, Target
from fewpad.cases.rescoring import new_to, scored, with_embeddings
from fewpad.detector.assessor import Assessor
from fewpad.detector.features import framing_of
from fewpad.detector.model import Model
from fewpad.errors import CalibrationError
from fewpad.storage.cases import IS_LABELLED, IS_SCORABLE
from fewpad.storage.shots import StoredShot, support_of
from fewpad.storage.store import CountrySettings, Store
from fewpad.storage.twins import photo_key

# The sample is scored again whenever the shots change, so only a class's latest 300 cases count, or 4 times the
# minimum for the target if that is more. A target of 1% needs 299 cases, and so takes up to 1,196.
ENOUGH_CASES, ENOUGH_MULTIPLE = 300, 4


def sampled_scores(
    store: Store, country: int, assessor: Assessor, shot_subjects: Collection[str], target: Target
) -> LabelledScores:
    enough = max(ENOUGH_CASES, ENOUGH_MULTIPLE * photos_needed(target.rate, target.confidence))
    with store.reading():
        condition = f"country = $1 AND is_sampled = 1 AND {IS_LABELLED} AND {IS_SCORABLE}"
        by_class: dict[str, list[int]] = {}
        for number, label, subject in store.cases.select("id, label, subject", condition, country, then="ORDER BY id"):
            if subject not in shot_subjects:
                by_class.setdefault(label, []).append(number)
        rows = store.cases.by_id([number for ids in by_class.values() for number in ids[-enough:]])
    sample = LabelledScores()
    for case in new_to(assessor, with_embeddings(store, rows)):
        if score := scored(assessor, case, assessor.verdict(case.photo)):
            sample.add(photo_key(case.photo.features), score, framing_of(case.photo.features))
    return sample


def recalibrated(
    store: Store, country: int, model: Model, shots: Sequence[StoredShot], settings: CountrySettings, basis: str
) -> CountrySettings:
    """Settings whose calibration on cases is redone for these shots. If the sample is too small now, it goes stale."""
    record = settings.calibration
    if not (record and record.from_cases and record.basis != basis):
        return settings
    assessor = Assessor(model, support_of(shots))
    target = Target(record.measure, record.target, record.confidence, is_forced=not record.least)
    sample = sampled_scores(store, country, assessor, {shot.subject for shot in shots if shot.subject}, target)
    try:
        fresh, _ = solved(assessor, basis, sample, target)
    except CalibrationError:
        return settings
    return settings.model_copy(update={"calibration": fresh.model_copy(update={"from_cases": True})})


def solved(
    assessor: Assessor, basis: str, sample: LabelledScores, target: Target
) -> tuple[CalibrationRecord, list[str]]:
    enrolment = assessor.enrolment
    defaults = {
        framing: DEFAULT_POINT.threshold(framing, margin, basis) for framing, margin in enrolment.margins.items()
    }
    return target.met_on(sample, basis, defaults, enrolment.expected, assessor.model.settings.species)
