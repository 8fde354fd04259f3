"""Choose shots from labelled cases. No unlabelled case is ever read here, so traffic cannot poison a country."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Literal

from fewpad.cases.leave_one_out import MISLABEL_MARGIN, left_out_margins
from fewpad.cases.rescoring import EmbeddedCase, with_embeddings
from fewpad.classes import BONA_FIDE
from fewpad.detector.assessor import Assessor
from fewpad.detector.features import LAYOUT
from fewpad.storage import twins
from fewpad.storage.cases import IS_LABELLED, IS_SCORABLE, CaseRow, CaseTable
from fewpad.storage.shots import StoredShot
from fewpad.storage.store import Store

Reason = Literal["mislabelled", "repeat", "poor_photo", "other_design"]

MAX_READ = 200  # cases of a class
SPARES = 8  # of a class, to take the places of those that prove mislabelled


@dataclass
class Selection:
    chosen: dict[CaseRow, StoredShot] = field(default_factory=dict)
    left_out: dict[CaseRow, Reason] = field(default_factory=dict)


def labelled_rows(table: CaseTable, condition: str, *values: object) -> list[CaseRow]:
    """Candidates for shots, best first: wrong verdicts, then those nearest the threshold, then the random sample.

    The sample stays in its random order. A shot's subject leaves the sample, so taking its hardest cases first would
    leave an easy remainder, and an optimistic calibration.
    """
    is_wrong = f"(outcome = '{BONA_FIDE}') <> (label = '{BONA_FIDE}')"
    order = f"ORDER BY is_sampled, is_sampled * draw, {is_wrong} DESC, coalesce(distance, 1), id"
    counts, ids = Counter[str](), []
    labelled = f"{condition} AND {IS_LABELLED} AND {IS_SCORABLE}"
    for number, label in table.select("id, label", labelled, *values, then=order):
        counts[label] += 1
        if counts[label] <= MAX_READ:
            ids.append(number)
    return table.by_id(ids)


def relabelled(store: Store, held: Sequence[StoredShot]) -> list[int]:
    """The ids of the shots that were made from cases which have lost that label since."""
    with store.reading():
        subjects = {shot.subject for shot in held if shot.subject}
        rows = [row for subject in sorted(subjects) for row in store.cases.rows("subject = $1", subject)]
    labels: dict[bytes, set[str | None]] = {}
    for case in with_embeddings(store, rows):
        labels.setdefault(twins.photo_key(case.photo.features), set()).add(case.row.label)
    return [shot.id for shot in held if shot.label not in labels.get(twins.photo_key(shot.features), {shot.label})]


def select(
    store: Store, rows: Sequence[CaseRow], judge: Assessor, held: Sequence[StoredShot], per_class: int
) -> Selection:
    """`judge` tells poor photos and other designs. A class gets shots until it has `per_class`, one of a subject."""
    selection, shots = Selection(), list(held)
    is_held = {twins.photo_key(shot.features) for shot in held}
    counts = Counter(shot.label for shot in held)
    for case in with_embeddings(store, [row for row in rows if counts[str(row.label)] < per_class]):
        label = str(case.row.label)
        if counts[label] >= per_class + SPARES or twins.photo_key(case.photo.features) in is_held:
            continue
        if reason := _objection(judge, case, shots):
            selection.left_out[case.row] = reason
        else:
            selection.chosen[case.row] = shot = StoredShot.of(label, case.photo)
            shots.append(shot)
            counts[label] += 1
    doubted, counts = _doubted(judge, shots) if selection.chosen else set(), Counter(shot.label for shot in held)
    for row, shot in list(selection.chosen.items()):
        if shot.digest in doubted:
            selection.left_out[row] = "mislabelled"
        if shot.digest in doubted or counts[shot.label] >= per_class:
            del selection.chosen[row]
        else:
            counts[shot.label] += 1
    return selection


def _objection(judge: Assessor, case: EmbeddedCase, shots: Sequence[StoredShot]) -> Reason | None:
    label, features = case.row.label, case.photo.features
    if judge.design.is_one_design and not judge.design.fits(features[LAYOUT]):
        return "other_design"
    if judge.unscorable_reasons(case.photo):
        return "poor_photo"
    if label == BONA_FIDE and (judge.design.would_veto(features) or judge.verdict(case.photo).rule == "composite"):
        return "mislabelled"
    if any((shot.subject, shot.label) == (case.row.subject, label) for shot in shots):
        return "repeat"
    apart = twins.distances(judge.model, [features], [shot.features for shot in shots])
    return "repeat" if (apart < judge.model.settings.scoring.resaving_distance).any() else None


def _doubted(judge: Assessor, shots: Sequence[StoredShot]) -> set[str]:
    """The digests of the shots that are probably mislabelled, going by their leave-one-out scores.

    A shot must lie over `MISLABEL_MARGIN` on the wrong side of the threshold, and nearer the opposite class's median
    than its own. Say screens lie 2 above the threshold, and bona fide shots 6. A screen at 3 is then hard but typical,
    and teaches the most, so it stays. One at 5 is left out.
    """
    margins = [
        (shot, margin if shot.label == BONA_FIDE else -margin)
        for shot, margin in left_out_margins(judge.model, shots)
        if not judge.design.is_grey_copy([shot.features])  # the veto stops it, whatever it scores
    ]

    def limit(is_bona_fide: bool) -> float:
        own, other = (
            [m for s, m in margins if (s.label == BONA_FIDE) == side] for side in (is_bona_fide, not is_bona_fide)
        )
        return min(-MISLABEL_MARGIN, (median(own) - median(other)) / 2 if own and other else 0)

    limits = {side: limit(side) for side in (True, False)}
    return {shot.digest for shot, margin in margins if margin < limits[shot.label == BONA_FIDE]}
