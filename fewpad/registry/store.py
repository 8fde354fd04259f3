"""The queries on a registry's database. Call them within `reading()`, and the changes within `writing()`."""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from fewpad.detector.model import Model
from fewpad.errors import ModelError, UnknownCountryError
from fewpad.registry.calibration_record import CalibrationRecord
from fewpad.registry.database import FILE_NAME, Database, create
from fewpad.registry.shots import StoredShot
from fewpad.results import Country, Version

SUMMARY = TypeAdapter(Country)
AMONG = "IN (SELECT value FROM json_each(?))"


class Header(NamedTuple):
    preset: str | None
    fingerprint: str  # the model's
    revision: int  # a counter of writes


@dataclass(frozen=True)
class CountryRow:
    id: int
    revision: int  # the registry's, when anything about this country last changed
    summary: Country


@dataclass(frozen=True)
class Contents:
    """What a version of a country consists of."""

    name: str
    shots: tuple[int, ...]
    calibration: int | None = None


class Store(Database):
    def __init__(self, folder: Path, first_model: Callable[[], tuple[str | None, Model]]) -> None:
        """`first_model` gives the preset's name and the model, and is called only for a new registry."""
        if not os.path.exists(folder / FILE_NAME):
            preset, model = first_model()
            create(folder, lambda sql: _put_model(sql, preset, model, revision=0))
        super().__init__(folder)

    def header(self) -> Header:
        if not (row := self.sql.execute("SELECT preset, model, revision FROM registry").fetchone()):
            raise self.damage("its first table is empty")
        return Header(*row)

    def model(self) -> Model:
        try:
            model = Model.from_files(dict(self.sql.execute("SELECT * FROM model_files")), str(self.path))
        except ModelError as error:
            raise ModelError(f"{error} The registry has been left as it is.") from error
        if model.fingerprint != self.header().fingerprint:
            raise self.damage("its copy of the model has changed")
        return model

    def replace_model(self, preset: str | None, model: Model) -> None:
        """Everything that the old model embedded goes with it."""
        revision = self.header().revision
        for table in ("registry", "model_files", "shots", "versions", "refits"):
            self.sql.execute(f"DELETE FROM {table}")
        _put_model(self.sql, preset, model, revision)

    def countries(self) -> list[CountryRow]:
        return self._countries("ORDER BY name")

    def find(self, name: str) -> CountryRow | None:
        return next(iter(self._countries("WHERE name = ?", name)), None)

    def country(self, name: str) -> CountryRow:
        if not (row := self.find(name)):
            raise UnknownCountryError(f"No country named {name!r} is registered in {self.path.parent}.")
        return row

    def add_country(self, name: str) -> int:
        return self._inserted("INSERT INTO countries (name, revision, summary) VALUES (?, 0, '')", name)

    def describe(self, country: int, summary: Country) -> None:
        values = (summary.name, self.header().revision, SUMMARY.dump_json(summary).decode(), country)
        self.sql.execute("UPDATE countries SET name = ?, revision = ?, summary = ? WHERE id = ?", values)

    def delete_country(self, country: int) -> None:
        self.sql.execute("DELETE FROM countries WHERE id = ?", (country,))

    def contents(self, country: int, number: int | None = None) -> Contents:
        """Of the latest version unless one is named, and without the shots that were erased since."""
        query = f"""SELECT name, calibration,
            (SELECT json_group_array(id) FROM shots WHERE id IN (SELECT value FROM json_each(versions.shots)))
            FROM versions WHERE country = ? {"AND number = ?" if number else ""} ORDER BY number DESC LIMIT 1"""
        if not (row := self.sql.execute(query, (country, number) if number else (country,)).fetchone()):
            raise self.damage("a country has no history")
        return Contents(row[0], tuple(sorted(json.loads(row[2]))), row[1])

    def add_version(self, country: int, change: str, contents: Contents) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self.sql.execute(
            """INSERT INTO versions
            SELECT ?, coalesce(max(number), 0) + 1, ?, ?, ?, ?, ? FROM versions WHERE country = ?""",
            (country, now, change, contents.name, json.dumps(contents.shots), contents.calibration, country),
        )

    def history(self, country: int) -> list[Version]:
        labels = dict(self.sql.execute("SELECT id, class FROM shots WHERE country = ?", (country,)))
        query = "SELECT number, time, change, name, shots FROM versions WHERE country = ? ORDER BY number"
        return [
            Version(number, time, change, name, counted(labels[n] for n in json.loads(shots) if n in labels))
            for number, time, change, name, shots in self.sql.execute(query, (country,))
        ]

    def shots(self, ids: Sequence[int]) -> list[StoredShot]:
        shots = []
        query = f"SELECT class, subject, features, id, digest FROM shots WHERE id {AMONG} ORDER BY id"
        for *fields, digest in self.sql.execute(query, (json.dumps(ids),)):
            shots.append(shot := StoredShot(*fields))
            if not isinstance(shot.content, bytes) or shot.digest != digest:
                raise self.damage(f"shot {shot.id} does not match its digest")
        return shots

    def current_shots(self, country: int) -> list[StoredShot]:
        return self.shots(self.contents(country).shots)

    def shot_ids(self, country: int) -> list[int]:
        """History included."""
        return [number for (number,) in self.sql.execute("SELECT id FROM shots WHERE country = ?", (country,))]

    def shots_of_subject(self, subject: str) -> list[tuple[int, int]]:
        """Each one's country and id."""
        return self.sql.execute("SELECT country, id FROM shots WHERE subject = ?", (subject,)).fetchall()

    def add_shots(self, country: int, shots: Iterable[StoredShot]) -> tuple[int, ...]:
        query = "INSERT INTO shots (country, class, subject, digest, features) VALUES (?, ?, ?, ?, ?)"
        return tuple(self._inserted(query, country, s.label, s.subject, s.digest, s.content) for s in shots)

    def delete_shots(self, ids: Sequence[int]) -> None:
        self.sql.execute(f"DELETE FROM shots WHERE id {AMONG}", (json.dumps(ids),))

    def calibration(self, number: int | None) -> CalibrationRecord | None:
        return next((record for _, _, record in self._calibrations("id = ?", number)), None)

    def calibrations_of_subject(self, subject: str) -> list[tuple[int, int, CalibrationRecord]]:
        """Each with its id and its country."""
        return self._calibrations("instr(record, ?)", subject)

    def put_calibration(self, country: int, record: CalibrationRecord, number: int | None = None) -> int:
        return self._inserted("REPLACE INTO calibrations VALUES (?, ?, ?)", number, country, record.model_dump_json())

    def latest_refit(self) -> tuple[int, str] | None:
        """Its id and digest."""
        return self.sql.execute("SELECT id, digest FROM refits ORDER BY id DESC LIMIT 1").fetchone()

    def refit_priors(self, digest: str) -> bytes:
        return self.sql.execute("SELECT priors FROM refits WHERE digest = ?", (digest,)).fetchone()[0]

    def refit_sources(self) -> dict[int, list[list[int]]]:
        """For each refit, and each country in it: the ids of its shots."""
        return {number: json.loads(text) for number, text in self.sql.execute("SELECT id, sources FROM refits")}

    def put_refit(self, digest: str, sources: list[list[int]], priors: bytes, number: int | None) -> None:
        self.sql.execute("REPLACE INTO refits VALUES (?, ?, ?, ?)", (number, digest, json.dumps(sources), priors))

    def delete_refit(self, number: int) -> None:
        self.sql.execute("DELETE FROM refits WHERE id = ?", (number,))

    def _inserted(self, statement: str, *values: object) -> int:
        return self.sql.execute(statement, values).lastrowid or 0

    def _countries(self, clause: str, *values: str) -> list[CountryRow]:
        rows = self.sql.execute(f"SELECT id, revision, summary FROM countries {clause}", values)
        try:
            return [CountryRow(number, revision, SUMMARY.validate_json(text)) for number, revision, text in rows]
        except ValidationError as error:
            raise self.damage("a country's summary cannot be read") from error

    def _calibrations(self, condition: str, value: object) -> list[tuple[int, int, CalibrationRecord]]:
        rows = self.sql.execute(f"SELECT * FROM calibrations WHERE {condition}", (value,)).fetchall()
        try:
            return [(number, country, CalibrationRecord.model_validate_json(text)) for number, country, text in rows]
        except ValidationError as error:
            raise self.damage("a calibration cannot be read") from error


def counted(labels: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(labels).items()))


def _put_model(sql: sqlite3.Connection, preset: str | None, model: Model, revision: int) -> None:
    sql.execute("INSERT INTO registry VALUES (?, ?, ?)", (preset, model.fingerprint, revision))
    sql.executemany("INSERT INTO model_files VALUES (?, ?)", model.files().items())
