"""The queries on a registry's cases. Call them within `reading()`, and the changes within `recording()`."""

import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from fewpad.classes import UNCLEAR, subject_digest
from fewpad.detector.features import Features
from fewpad.results import Case, Outcome, Retention, Verdict
from fewpad.storage.backend import among
from fewpad.storage.case_features import unpacked
from fewpad.storage.database import CASES_AT_ONCE, Database

DAY = 86_400
IS_LABELLED = f"label <> '{UNCLEAR}'"  # false for no label too
IS_SCORABLE = "id IN (SELECT id FROM case_features)"


@dataclass(frozen=True)
class Record:
    verdict: Verdict
    # `verdict.earlier_cases`, as ids. A reference stored here would survive the erasure of the case that it names.
    earlier: tuple[int, ...] = ()
    document_outcome: Outcome | None = None


RECORD = TypeAdapter(Record)


class CaseRow(NamedTuple):
    id: int
    reference: str
    attempt: int
    side: int
    subject: str  # a digest, or `stand_in_subject`
    time: int
    kept_until: int
    country: int | None
    is_sampled: int
    label: str | None
    record: str

    @property
    def verdict(self) -> Verdict:
        return RECORD.validate_json(self.record).verdict


def stand_in_subject(reference: str) -> str:
    """For a case with no subject. Its shots and scores get it too, so that erasing the case finds them."""
    return str(subject_digest(f"\0case {reference.encode(errors='replace').hex()}"))


def now() -> int:
    return int(time.time())


class CaseTable:
    """A case that has expired is not seen, whether or not it has been deleted yet."""

    def __init__(self, database: Database) -> None:
        self._database, self._sql = database, database.sql

    def select(self, columns: str, condition: str, *values: object, then: str = "") -> list[Any]:
        """`then` follows the condition, as an ORDER BY or a GROUP BY does."""
        # `+ 0` keeps the planner off the index on `kept_until`, where nearly every row meets the condition.
        query = f"SELECT {columns} FROM cases WHERE kept_until + 0 > {now():d} AND ({condition}) {then}"
        return self._sql.execute(query, values).fetchall() if self._database.has_traffic_tables else []

    def ids(self, condition: str, *values: object, then: str = "") -> list[int]:
        return [number for (number,) in self.select("id", condition, *values, then=then)]

    def rows(self, condition: str, *values: object, then: str = "ORDER BY id") -> list[CaseRow]:
        return [CaseRow(*row) for row in self.select(", ".join(CaseRow._fields), condition, *values, then=then)]

    def by_id(self, ids: Sequence[int]) -> list[CaseRow]:
        """In the order of `ids`, less those that are gone."""
        found = {row.id: row for part in parts(ids) for row in self.rows(f"id {among(part)}")}
        return [found[number] for number in ids if number in found]

    def of_sender(self, subject: str | None, reference: str | None) -> list[CaseRow]:
        """For an erasure, so with those that have expired."""
        query = f"SELECT {', '.join(CaseRow._fields)} FROM cases WHERE subject = $1 OR reference = $2"
        return [CaseRow(*row) for row in self._sql.execute(query, (subject, reference))]

    def features(self, number: int) -> Features | None:
        """None if it showed no card, is gone, or was embedded by an earlier model."""
        row = self._sql.execute("SELECT features FROM case_features WHERE id = $1", (number,)).fetchone()
        try:
            return unpacked(row[0]) if row else None
        except (zlib.error, TypeError) as error:
            raise self._database.damage(f"the features of case {number} cannot be read") from error

    def sketches(self, column: str, ids: Sequence[int]) -> Iterator[tuple[int, bytes]]:
        for part in parts(ids):
            yield from self._sql.execute(f"SELECT id, {column} FROM case_sketches WHERE id {among(part)} ORDER BY id")

    def public(self, rows: Iterable[CaseRow]) -> list[Case]:
        names = dict(self._sql.execute("SELECT id, name FROM countries"))
        return [self._public(row, names) for row in rows]

    def add(self, columns: Mapping[str, object], features: bytes | None, sketches: Sequence[bytes] | None) -> None:
        parameters = ", ".join(f"${number + 1}" for number in range(len(columns)))
        number = self._sql.insert(f"INSERT INTO cases ({', '.join(columns)}) VALUES ({parameters})", *columns.values())
        if features:
            self._sql.execute("INSERT INTO case_features VALUES ($1, $2)", (number, features))
        if sketches:
            self._sql.execute("INSERT INTO case_sketches VALUES ($1, $2, $3)", (number, *sketches))

    def update(self, ids: Sequence[int], changes: str, *values: object) -> None:
        for part in parts(ids):
            self._sql.execute(f"UPDATE cases SET {changes} WHERE id {among(part)}", values)

    def delete(self, condition: str, *values: object) -> int:
        return self._sql.execute(f"DELETE FROM cases WHERE {condition}", values).rowcount

    def expired(self, limit: int) -> list[int]:
        query = f"SELECT id FROM cases WHERE kept_until <= {now():d} ORDER BY kept_until LIMIT {limit:d}"
        return [number for (number,) in self._sql.execute(query)] if self._database.has_traffic_tables else []

    def retention(self) -> Retention:
        row = self._database.has_traffic_tables and self._sql.execute("SELECT * FROM retention").fetchone()
        return Retention(*row) if row else Retention()

    def set_retention(self, retention: Retention) -> None:
        self._sql.execute("DELETE FROM retention")
        self._sql.execute("INSERT INTO retention VALUES ($1, $2)", (retention.days, retention.labelled_days))
        short, long = round(retention.days * DAY), round(retention.labelled_days * DAY)
        self.update(self.ids("TRUE"), f"kept_until = time + CASE WHEN {IS_LABELLED} THEN {long:d} ELSE {short:d} END")

    def set_label(self, ids: Sequence[int], label: str | None) -> None:
        """A case that loses its label gets the shorter retention from now.

        Counted from its check, it could be gone at once: before it is labelled anew, or a proposal removes its shot.
        """
        retention = self.retention()
        if label in (None, UNCLEAR):
            latest = now() + round(retention.days * DAY)
            kept_until = f"CASE WHEN kept_until < {latest:d} THEN kept_until ELSE {latest:d} END"
        else:
            kept_until = f"time + {round(retention.labelled_days * DAY):d}"
        self.update(ids, f"label = $1, kept_until = {kept_until}", label)

    def _public(self, row: CaseRow, names: Mapping[int | None, str]) -> Case:
        try:
            record = RECORD.validate_json(row.record)
        except ValueError:  # its message would quote the record
            raise self._database.damage(f"the verdict of case {row.id} cannot be read") from None
        verdict = record.verdict
        if record.earlier:
            references = dict.fromkeys(earlier.reference for earlier in self.by_id(record.earlier))
            verdict = replace(verdict, earlier_cases=tuple(references))
        return Case(
            *(row.reference, row.attempt, row.side, iso_time(row.time), iso_time(row.kept_until)),
            country=names.get(row.country),
            subject=None if row.subject == stand_in_subject(row.reference) else row.subject,
            verdict=verdict,
            label=row.label,
            is_sampled=bool(row.is_sampled),
            document_outcome=record.document_outcome,
        )


def parts(ids: Sequence[int]) -> list[Sequence[int]]:
    return [ids[start : start + CASES_AT_ONCE] for start in range(0, len(ids), CASES_AT_ONCE)]


def iso_time(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
