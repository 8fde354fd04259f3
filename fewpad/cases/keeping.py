"""Write a check down as a case, and delete the cases that have expired."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from fewpad.cases.references import Sender, draw_of
from fewpad.cases.reuse import Earlier
from fewpad.cases.reuse_index import sketches_of
from fewpad.decision.reuse import REUSED_PHOTO, SAME_CARD, with_earlier_cases
from fewpad.detector.features import Features
from fewpad.errors import RegistryError
from fewpad.results import Outcome, Verdict
from fewpad.storage.backend import among
from fewpad.storage.case_features import packed
from fewpad.storage.cases import DAY, RECORD, CaseTable, Record, now, stand_in_subject
from fewpad.storage.database import CASES_AT_ONCE
from fewpad.storage.store import Store

EXPIRED_PER_CHECK = 4  # expired cases that each check deletes: more than it adds, but too few to slow it down


@dataclass(frozen=True)
class Judged:
    """One card of an upload."""

    own_verdict: Verdict  # before any earlier case is known
    frames: Sequence[Features]  # those with a card. Only the first is kept whole
    country: int | None = None  # the design that it showed
    earlier: Earlier | None = None

    @property
    def verdict(self) -> Verdict:
        if not self.earlier:
            return self.own_verdict
        references = dict.fromkeys(row.reference for row in self.earlier.cases)
        return with_earlier_cases(self.own_verdict, self.earlier.reason, references)


def stored_verdicts(table: CaseTable, reference: str, upload: str) -> list[Verdict]:
    """Those of an earlier check of this very upload, if there was one."""
    rows = table.rows("reference = $1", reference)
    same = set(table.ids("reference = $1 AND upload = $2", reference, upload)) if rows else set()
    return [case.verdict for case in table.public(row for row in rows if row.id in same)]


def keep(table: CaseTable, sender: Sender, upload: str, cards: Sequence[Judged], document: Outcome | None) -> None:
    """As the reference's latest try, which takes the place of earlier ones in the queue."""
    reference, time = str(sender.reference), now()
    tries = table.rows("reference = $1", reference)
    table.update([row.id for row in tries], "is_queued = 0")
    for side, card in enumerate(cards):
        verdict, earlier = replace(card.verdict, earlier_cases=()), card.earlier
        record = Record(verdict, tuple(row.id for row in earlier.cases) if earlier else (), document)
        is_scored = card.country is not None and verdict.score is not None
        columns = {
            "reference": reference,
            "attempt": max((row.attempt for row in tries), default=0) + 1,
            "side": side,
            "subject": sender.subject or stand_in_subject(reference),
            "upload": upload,
            "time": time,
            "kept_until": time + round(table.retention().days * DAY),
            "country": card.country,
            "outcome": verdict.outcome,
            "review": int(verdict.review),
            "distance": abs((verdict.score or 0) - (verdict.threshold or 0)) if is_scored else None,
            "draw": draw_of(reference),
            "is_queued": int(bool(card.frames) and (not earlier or earlier.reason == SAME_CARD)),
            "is_sampled": 0,
            "record": RECORD.dump_json(record).decode(),
        }
        # A reused photo is kept out of the index, or many tries with it could push its first case off the shortlist.
        is_original = bool(card.frames) and verdict.rule != REUSED_PHOTO
        features, sketches = (packed(card.frames[0]), sketches_of(card.frames)) if is_original else (None, None)
        table.add(columns, features, sketches)
    if expired := table.expired(EXPIRED_PER_CHECK):
        table.delete(f"id {among(expired)}")


def delete_expired(store: Store) -> int:
    """A few at a time, so that checks go on."""
    deleted = 0
    while True:
        with store.reading():
            if not store.cases.expired(1):
                return deleted
        with store.recording():
            deleted += store.cases.delete(f"id {among(store.cases.expired(CASES_AT_ONCE))}")


def tidy_up(store: Store) -> None:
    """Before a read. On a read-only disk the expired cases stay, unseen."""
    with suppress(RegistryError):
        delete_expired(store)
