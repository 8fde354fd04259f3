"""Which cases a person should label next."""

import math
from itertools import islice

from fewpad.cases.rescoring import EmbeddedCase, with_embeddings
from fewpad.decision import score_of
from fewpad.detector.assessor import Assessor
from fewpad.detector.features import framing_of
from fewpad.storage.cases import CaseRow
from fewpad.storage.store import Store

RANDOM_SHARE = 0.25
SHORTLIST = 400  # only `count` plus this many are scored again: those nearest the threshold when they were checked


def queue(store: Store, country: int, assessor: Assessor, count: int) -> list[CaseRow]:
    """The next of the random sample, and those nearest today's threshold, where a label corrects the most.

    They come in the order of their ids, so that a reviewer cannot tell which are which.
    """
    unlabelled = "country = $1 AND is_queued = 1 AND label IS NULL"
    with store.reading():
        drawn = store.cases.rows(unlabelled, country, then=f"ORDER BY draw, id LIMIT {count:d}")
        order = f"ORDER BY coalesce(distance, 1), id DESC LIMIT {count + SHORTLIST:d}"
        near = store.cases.by_id(store.cases.ids(unlabelled, country, then=order))
    chosen = drawn[: math.ceil(RANDOM_SHARE * count)]
    subjects = {row.subject for row in chosen}
    for case in sorted(with_embeddings(store, near), key=lambda case: _distance(assessor, case)):
        if len(chosen) == count:
            break
        if case.row.subject not in subjects and not assessor.unscorable_reasons(case.photo):
            chosen.append(case.row)
            subjects.add(case.row.subject)
    return sorted([*chosen, *islice((row for row in drawn if row not in chosen), count - len(chosen))])


def _distance(assessor: Assessor, case: EmbeddedCase) -> float:
    features = case.photo.features
    return abs(score_of(assessor.enrolment.evidence(features)) - assessor.thresholds[framing_of(features)])
