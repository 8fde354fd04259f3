"""From labelled photos to a country's calibration."""

from typing import Any

from fewpad.classes import BONA_FIDE, is_attack
from fewpad.detector.features import TEXTURE
from fewpad.detector.head import Head, score_of
from fewpad.errors import CalibrationError
from fewpad.registry.calibration_record import CalibrationRecord, Scored
from fewpad.registry.editing import Embedded
from fewpad.registry.shots import subject_digest, support_of
from fewpad.registry.state import State


def calibration_of(state: State, name: str, embedded: Embedded, **promise: Any) -> tuple[CalibrationRecord, list[str]]:
    """With remarks on what deserves a look. A repeated photo counts once."""
    judge, shots = state.assessor(name), state.store.current_shots(state.store.country(name).id)
    taken = {key for shot in shots for key in (shot.features[TEXTURE].tobytes(), shot.subject) if key}
    photos: dict[bytes, Scored] = {}
    remarks = []
    for label, photo in ((label, photo) for label, own in embedded.items() for photo in own):
        # One stray among the bona fide photos would drag the threshold down to its own score.
        causes = list(photo.flaws) if photo.quad is None else judge.would_not_judge(photo) if label == BONA_FIDE else []
        if causes:
            remarks.append(f"{photo.name}: left out, since a check would not judge it ({', '.join(causes)}).")
            continue
        key, subject = photo.features[TEXTURE].tobytes(), subject_digest(photo.subject)
        if taken & {key, subject}:
            raise CalibrationError(f"{photo.name}: this photo, or its subject, is in the support set. Take it out.")
        score = judge.verdict(photo).score or 0.0
        if photos.setdefault(key, Scored(label, subject, score)).label != label:
            raise CalibrationError(f"{photo.name}: this photo is in two classes.")

    head = Head(state.scorer, support_of(shots))
    species = {label: score_of(evidence) for label, evidence in head.expected.items() if is_attack(label)}
    # An APCER measured on some of the country's species must not open the door to the others.
    is_partial = promise["measure"] == "apcer" and not species.keys() <= embedded.keys()
    least = score_of(-head.allowance) if is_partial else 0
    try:
        record = CalibrationRecord(
            **promise, basis=state.basis(shots), photos=tuple(photos.values()), least=least
        ).solved()
    except CalibrationError as error:
        raise CalibrationError("\n  ".join([str(error), *remarks[:10]])) from None
    opened = (label for label, score in species.items() if record.threshold <= score < score_of(-head.allowance))
    return record, remarks + [f"At this threshold its typical {label} shot would pass." for label in opened]
