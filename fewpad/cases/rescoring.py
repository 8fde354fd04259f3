"""Score kept cases again, with a country's shots as they are or as they might be."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fewpad.calibration.record import Scored
from fewpad.classes import BONA_FIDE, StoredSubject
from fewpad.decision.rules import SCORE_RULES
from fewpad.detector.assessor import Assessor
from fewpad.detector.embedding import Embedding
from fewpad.progress import tracked
from fewpad.results import Verdict
from fewpad.storage.cases import CaseRow
from fewpad.storage.store import Store
from fewpad.storage.twins import case_key


class EmbeddedCase(NamedTuple):
    row: CaseRow
    photo: Embedding


def with_embeddings(store: Store, rows: Sequence[CaseRow]) -> Iterator[EmbeddedCase]:
    """Each row with its stored embedding, if it has one. A transaction reads only one, so checks are not blocked."""
    for row in tracked(rows, "Scoring cases", "case"):
        with store.reading():
            features, fingerprint = store.cases.features(row.id), store.header().fingerprint
        if features:
            subject = StoredSubject(row.subject)
            yield EmbeddedCase(
                row, Embedding(f"case {row.reference}", fingerprint, row.verdict.quad, {}, features, subject)
            )


def new_to(assessor: Assessor, cases: Iterable[EmbeddedCase]) -> Iterator[EmbeddedCase]:
    """Without the photos that are its shots. Those may have been registered with no subject, or another."""
    shots = {case_key(shot) for class_shots in assessor.support.values() for shot in class_shots}
    return (case for case in cases if case_key(case.photo.features) not in shots)


def scored(assessor: Assessor, case: EmbeddedCase, verdict: Verdict) -> Scored | None:
    """As a calibration counts a labelled case. None for a bona fide photo that is sent back at any score."""
    is_judged = verdict.rule in SCORE_RULES and not verdict.reasons.keys() - {"below_threshold"}
    causes = [] if is_judged else assessor.unscorable_reasons(case.photo)
    if causes and case.row.label == BONA_FIDE:
        return None
    return Scored(str(case.row.label), case.row.subject, verdict.score or 0, bool(causes) or not verdict.score)
