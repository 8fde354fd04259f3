"""What a change of shots or threshold would do to a country's cases."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import islice, zip_longest
from typing import NamedTuple

from fewpad.cases.rates import Trial, rates
from fewpad.cases.rescoring import new_to, scored, with_embeddings
from fewpad.classes import BONA_FIDE, UNCLEAR
from fewpad.detector.assessor import Assessor
from fewpad.results import Outcome, Rate
from fewpad.storage.cases import IS_LABELLED, IS_SCORABLE, CaseRow
from fewpad.storage.shots import StoredShot
from fewpad.storage.store import Store

MAX_LABELLED, MAX_UNLABELLED = 300, 150  # the latest cases. With 3 labels, each gets 100 if it has them
FOLDS = 8


class Comparison(NamedTuple):
    before: dict[str, Rate]
    after: dict[str, Rate]
    compared: int
    flips: list[tuple[CaseRow, Outcome, Outcome]]


def compare(
    store: Store,
    country: int,
    before: Assessor,
    old_subjects: Collection[str],
    shots: Sequence[StoredShot],
    assessor_with: Callable[[Sequence[StoredShot]], Assessor],
) -> Comparison:
    """`shots` are those after the change. No case is scored with its subject's shots, if that can be helped.

    So the cases of `old_subjects`, who have shots today, are left out. The new shots' subjects are dealt into folds,
    and the cases of each fold are scored without that fold's shots.
    """
    new_subjects = dict.fromkeys(shot.subject for shot in shots if shot.subject and shot.subject not in old_subjects)
    folds = {subject: number % FOLDS for number, subject in enumerate(new_subjects)}

    @cache
    def after(fold: int | None) -> Assessor:
        return assessor_with([shot for shot in shots if fold is None or folds.get(shot.subject or "") != fold])

    trials: tuple[list[Trial], list[Trial]] = [], []
    compared, flips = 0, []
    rows = [row for row in _rows(store, country) if row.subject not in old_subjects]
    for case in new_to(before, with_embeddings(store, rows)):
        assessors = before, after(folds.get(case.row.subject))
        old, new = verdicts = [assessor.verdict(case.photo) for assessor in assessors]
        compared += 1
        if old.outcome != new.outcome:
            flips.append((case.row, old.outcome, new.outcome))
        if case.row.label not in (None, UNCLEAR) and (photo := scored(before, case, old)):
            for found, verdict in zip(trials, verdicts, strict=True):
                is_above = (score := verdict.score or 0) >= (verdict.threshold or 1)
                found.append(Trial(photo.label, case.row.subject, score, is_above != (photo.label == BONA_FIDE)))
    return Comparison(rates(trials[0]), rates(trials[1]), compared, flips)


def _rows(store: Store, country: int) -> list[CaseRow]:
    with store.reading():
        by_label: dict[str, list[int]] = {}
        condition = f"country = $1 AND {IS_LABELLED} AND {IS_SCORABLE}"
        for number, label in store.cases.select("id, label", condition, country, then="ORDER BY id DESC"):
            by_label.setdefault(label, []).append(number)
        order = f"ORDER BY id DESC LIMIT {MAX_UNLABELLED}"
        unlabelled = store.cases.ids("country = $1 AND label IS NULL AND is_queued = 1", country, then=order)
        in_turns = (number for turn in zip_longest(*by_label.values()) for number in turn if number)
        return store.cases.by_id(sorted([*unlabelled, *islice(in_turns, MAX_LABELLED)]))
