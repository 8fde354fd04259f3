"""From labelled photos, or stored verdicts with their later labels, to a country's calibration."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from fewpad.classes import BONA_FIDE, SPECIMEN, class_named, is_attack
from fewpad.decision import score_of
from fewpad.detector.features import framing_of
from fewpad.errors import CalibrationError, DataError
from fewpad.imaging.quality import Framing
from fewpad.registry.calibration_record import CalibrationRecord, Scored
from fewpad.registry.operating_point import own_threshold
from fewpad.registry.shots import subject_digest
from fewpad.registry.state import State
from fewpad.registry.twins import photo_key
from fewpad.registry.vetting import Embedded
from fewpad.results import Outcome

Sample = list[tuple[Scored, Framing]]
Calibrated = tuple[CalibrationRecord, list[str]]  # with remarks on what deserves a look


@dataclass(frozen=True)
class Target:
    measure: Literal["apcer", "bpcer"]
    rate: float
    confidence: float
    is_forced: bool

    @classmethod
    def of(cls, apcer: float | None, bpcer: float | None, confidence: float, force: bool) -> "Target":
        rate = bpcer if apcer is None else apcer
        if rate is None or None not in (apcer, bpcer) or not (0 < rate <= 0.5 and 0.5 <= confidence < 1):
            raise CalibrationError(
                "Give one target, APCER or BPCER, as a fraction up to 0.5, and a confidence from 0.5 to below 1."
            )
        return cls("bpcer" if apcer is None else "apcer", rate, confidence, force)


class StoredProvenance(BaseModel):
    basis: str | None
    images: tuple[str, ...]
    kind: Framing | None


class LabelledVerdict(BaseModel):
    label: str
    subject: str | int | None = Field(None, validation_alias=AliasChoices("subject", "subject_id"))
    outcome: Outcome
    score: float | None = Field(ge=0, lt=1)
    country: str | None
    provenance: StoredProvenance | None


def from_photos(state: State, name: str, embedded: Embedded, target: Target) -> Calibrated:
    """A repeated photo counts once."""
    judge, shots = state.assessor(name), state.store.current_shots(state.store.country(name).id)
    taken = {key for shot in shots for key in (photo_key(shot.features), shot.subject) if key}
    photos: dict[bytes, tuple[Scored, Framing]] = {}
    remarks = []
    for label, photo in ((label, photo) for label, own in embedded.items() for photo in own):
        # One stray among the bona fide photos would drag the threshold down to its own score.
        causes = list(photo.flaws) if photo.quad is None else judge.would_not_judge(photo)
        if causes and (photo.quad is None or label == BONA_FIDE):
            remarks.append(f"{photo.name}: left out, since a check would not judge it ({', '.join(causes)}).")
            continue
        key, subject = photo_key(photo.features), subject_digest(photo.subject)
        if taken & {key, subject}:
            raise CalibrationError(f"{photo.name}: this photo, or its subject, is in the support set. Take it out.")
        score = judge.verdict(photo).score or 0.0
        scored = Scored(label, subject, score, is_stopped=bool(causes) or not score)
        if photos.setdefault(key, (scored, framing_of(photo.features)))[0].label != label:
            raise CalibrationError(f"{photo.name}: this photo is in two classes.")
    return _solved(state, name, list(photos.values()), target, remarks)


def labelled_verdicts(rows: Iterable[Mapping[str, Any]]) -> list[LabelledVerdict]:
    verdicts = []
    for number, row in enumerate(rows, 1):
        try:
            verdicts.append(verdict := LabelledVerdict.model_validate(row))
            verdict.label = class_named(verdict.label)
        except DataError as error:
            raise CalibrationError(f"Verdict {number}: {error}") from None
        except ValidationError as error:  # its own text would quote the row
            fault = error.errors()[0]
            raise CalibrationError(
                f"Verdict {number}: {'.'.join(map(str, fault['loc'])) or 'the row'}: {fault['msg']}. "
                "Each needs the fields of verdict.to_dict(), and a label."
            ) from None
    return verdicts


def from_verdicts(state: State, name: str, verdicts: Iterable[LabelledVerdict], target: Target) -> Calibrated:
    """Only scores that the same photos would get today count. A repeated photo counts once."""
    basis, shots = state.basis_of(name), state.store.current_shots(state.store.country(name).id)
    taken = {shot.subject for shot in shots if shot.subject}
    photos: dict[object, tuple[Scored, Framing]] = {}
    left_out = Counter[str]()
    for number, verdict in enumerate(verdicts, 1):
        subject = subject_digest(None if verdict.subject is None else str(verdict.subject))
        made, is_judged = verdict.provenance, verdict.outcome in ("bona_fide", "attack")
        if verdict.score is None or not (made and made.kind) or not (is_judged or is_attack(verdict.label)):
            left_out["were not judged"] += 1
        elif made.basis != basis:
            cause = (
                "were scored with other shots, priors or code" if verdict.country == name else "are of other countries"
            )
            left_out[cause] += 1
        elif subject in taken or verdict.label == SPECIMEN:
            left_out["are of the support set's subjects, or of a specimen"] += 1
        else:
            scored = Scored(verdict.label, subject, verdict.score, is_stopped=not (is_judged and verdict.score))
            key = made.images if any(made.images) else number
            if photos.setdefault(key, (scored, made.kind))[0].label != verdict.label:
                raise CalibrationError(f"Verdict {number}: its photo has another label in an earlier row.")
    remarks = [f"Left out {count} verdicts that {cause}." for cause, count in left_out.items()]
    return _solved(state, name, list(photos.values()), target, remarks)


def _solved(state: State, name: str, sample: Sample, target: Target, remarks: list[str]) -> Calibrated:
    """Each kind of photo has its own threshold, so a calibration is of the commonest kind alone."""
    head = state.assessor(name).head
    kinds = Counter(kind for photo, kind in sample if is_attack(photo.label) == (target.measure == "apcer"))
    kind = kinds.most_common(1)[0][0] if kinds else head.framing
    photos = tuple(photo for photo, own in sample if own == kind)
    if len(photos) < len(sample):
        remarks = [*remarks, f"Left out {len(sample) - len(photos)} photos that are not a {kind}, as most are."]
    own, typical = own_threshold(head, kind), {c: score_of(e) for c, e in head.expected.items() if is_attack(c)}
    try:
        record = CalibrationRecord(
            measure=target.measure,
            target=target.rate,
            confidence=target.confidence,
            basis=state.basis_of(name),
            photos=photos,
            kind=kind,
            least=0 if target.is_forced else own,
            species=tuple(sorted({*typical, *state.model.settings.species})),
        ).solved()
    except CalibrationError as error:
        raise CalibrationError("\n  ".join([str(error), *remarks[:10]])) from None
    if record.threshold == own and (unmeasured := " or ".join(record.unmeasured_species())):
        remarks.append(f"The threshold stays at {own:.3f}, since too few {unmeasured} photos put it to the test.")
    opened = (label for label, score in typical.items() if record.threshold <= score < own)
    return record, remarks + [f"At this threshold its typical {label} shot would pass." for label in opened]
