"""The queries on a registry's database. Call them within `reading()`, and the changes within `writing()`."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import TypeAdapter, ValidationError

from fewpad.detector.model import Model
from fewpad.errors import ModelError, UnknownCountryError, shortened
from fewpad.locations import RegistryLocation
from fewpad.registry.backends import AMONG, Backend, backend_of
from fewpad.registry.database import Database
from fewpad.registry.operating_point import OperatingPoint
from fewpad.registry.shots import StoredShot
from fewpad.results import Country, Version

SUMMARY = TypeAdapter(Country)


@dataclass(frozen=True)
class CountryRow:
    id: int
    revision: int  # the registry's, when anything about this country last changed
    summary: Country
    code: str | None  # a digest of the code that worked the summary out


@dataclass(frozen=True)
class Contents:
    """What a version of a country consists of."""

    name: str
    shots: tuple[int, ...]
    operating_point: int | None = None  # its id in the table `calibrations`


class Store(Database):
    def __init__(self, location: RegistryLocation, first_model: Callable[[], tuple[str | None, Model]]) -> None:
        """`first_model` gives the preset's name and the model, and is called only for a new registry."""
        if not (backend := backend_of(location)).exists():
            preset, model = first_model()
            backend.create(lambda new: _put_model(new, preset, model, is_first=True))
        super().__init__(location)

    def model(self) -> Model:
        try:
            model = Model.from_files(dict(self.sql.execute("SELECT * FROM model_files")), self.sql.name)
        except ModelError as error:
            raise ModelError(f"{error} The registry has been left as it is.") from error
        if model.fingerprint != self.header().fingerprint:
            raise self.damage("its copy of the model has changed")
        return model

    def replace_model(self, preset: str | None, model: Model) -> None:
        """Everything that the old model embedded goes with it."""
        for table in ("model_files", "shots", "refits"):
            self.sql.execute(f"DELETE FROM {table}")
        _put_model(self.sql, preset, model)
        self._header = None

    def countries(self) -> list[CountryRow]:
        return sorted(self._countries(""), key=lambda row: row.summary.name)  # a server has its own alphabet

    def names(self) -> dict[int, str]:
        return dict(self.sql.execute("SELECT id, name FROM countries"))

    def find(self, name: str) -> CountryRow | None:
        return None if "\0" in name else next(iter(self._countries("WHERE name = ?", name)), None)

    def country(self, name: str) -> CountryRow:
        if not (row := self.find(name)):
            raise UnknownCountryError(f"No country named {shortened(name)!r} is registered in {self.location}.")
        return row

    def add_country(self, name: str) -> int:
        return self.sql.insert("INSERT INTO countries (name, revision, summary) VALUES (?, 0, '')", name)

    def describe(self, country: int, summary: Country, code: str) -> None:
        text = json.dumps(SUMMARY.dump_python(summary, mode="json") | {"code": code})
        values = (summary.name, self.header().revision, text, country)
        self.sql.execute("UPDATE countries SET name = ?, revision = ?, summary = ? WHERE id = ?", values)

    def delete_country(self, country: int) -> None:
        self.sql.execute("DELETE FROM countries WHERE id = ?", (country,))

    def contents(self, country: int, number: int | None = None) -> Contents:
        """Of the latest version unless one is named, and without the shots that were erased since."""
        query = f"SELECT name, shots, calibration FROM versions WHERE country = ? {'AND number = ?' if number else ''}"
        values = (country, number) if number else (country,)
        if not (row := self.sql.execute(f"{query} ORDER BY number DESC LIMIT 1", values).fetchone()):
            raise self.damage("a country has no history")
        kept = self.sql.execute(f"SELECT id FROM shots WHERE id {AMONG} ORDER BY id", (row[1],))
        return Contents(row[0], tuple(shot for (shot,) in kept), row[2])

    def latest_version(self, country: int) -> int:
        return self.sql.execute("SELECT max(number) FROM versions WHERE country = ?", (country,)).fetchone()[0] or 0

    def add_version(self, country: int, change: str, contents: Contents) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        values = (self.latest_version(country) + 1, now, change, contents.name, json.dumps(contents.shots))
        self.sql.execute(
            "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?)", (country, *values, contents.operating_point)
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
        return [
            number for (number,) in self.sql.execute("SELECT id FROM shots WHERE country = ? ORDER BY id", (country,))
        ]

    def shots_of_subject(self, subject: str | None) -> dict[int, int]:
        """Each one's country, by its id. None gives the shots that have no subject."""
        condition, values = ("= ?", (subject,)) if subject else ("IS NULL", ())
        return dict(self.sql.execute(f"SELECT id, country FROM shots WHERE subject {condition}", values))

    def set_subject(self, shot: int, subject: str) -> None:
        self.sql.execute("UPDATE shots SET subject = ? WHERE id = ?", (subject, shot))

    def add_shots(self, country: int, shots: Iterable[StoredShot]) -> tuple[int, ...]:
        query = "INSERT INTO shots (country, class, subject, digest, features) VALUES (?, ?, ?, ?, ?)"
        return tuple(self.sql.insert(query, country, s.label, s.subject, s.digest, s.content) for s in shots)

    def delete_shots(self, ids: Sequence[int]) -> None:
        self.sql.execute(f"DELETE FROM shots WHERE id {AMONG}", (json.dumps(ids),))

    def operating_point(self, number: int | None) -> OperatingPoint:
        found = self._operating_points("id = ?", number) if number else []
        return found[0][2] if found else OperatingPoint()

    def operating_points_of_subject(self, subject: str) -> list[tuple[int, int, OperatingPoint]]:
        """Each with its id and its country."""
        return self._operating_points("record LIKE ?", f"%{subject}%")

    def add_operating_point(self, country: int, point: OperatingPoint) -> int | None:
        """One with nothing chosen needs no row."""
        query = "INSERT INTO calibrations (country, record) VALUES (?, ?)"
        return None if point == OperatingPoint() else self.sql.insert(query, country, point.model_dump_json())

    def replace_operating_point(self, number: int, point: OperatingPoint) -> None:
        self.sql.execute("UPDATE calibrations SET record = ? WHERE id = ?", (point.model_dump_json(), number))

    def latest_refit(self) -> tuple[int, str] | None:
        """Its id and digest."""
        return self.sql.execute("SELECT id, digest FROM refits ORDER BY id DESC LIMIT 1").fetchone()

    def refit_priors(self, digest: str) -> bytes:
        return self.sql.execute("SELECT priors FROM refits WHERE digest = ?", (digest,)).fetchone()[0]

    def refit_sources(self) -> dict[int, list[list[int]]]:
        """For each refit, and each country in it: the ids of its shots."""
        return {number: json.loads(text) for number, text in self.sql.execute("SELECT id, sources FROM refits")}

    def put_refit(self, digest: str, sources: list[list[int]], priors: bytes, number: int | None) -> None:
        """In place of refit `number`, or else as the latest."""
        self.delete_refit(number := number or (self.latest_refit() or (0,))[0] + 1)
        self.sql.execute("INSERT INTO refits VALUES (?, ?, ?, ?)", (number, digest, json.dumps(sources), priors))

    def delete_refit(self, number: int) -> None:
        self.sql.execute("DELETE FROM refits WHERE id = ?", (number,))

    def _countries(self, clause: str, *values: str) -> list[CountryRow]:
        rows = self.sql.execute(f"SELECT id, revision, summary FROM countries {clause}", values)
        try:
            read = ((number, revision, json.loads(text)) for number, revision, text in rows)
            return [CountryRow(n, revision, SUMMARY.validate_python(own), own.get("code")) for n, revision, own in read]
        except ValueError as error:
            raise self.damage("a country's summary cannot be read") from error

    def _operating_points(self, condition: str, value: object) -> list[tuple[int, int, OperatingPoint]]:
        rows = self.sql.execute(f"SELECT * FROM calibrations WHERE {condition}", (value,)).fetchall()
        try:
            return [(number, country, OperatingPoint.model_validate_json(text)) for number, country, text in rows]
        except ValidationError as error:
            raise self.damage("a calibration cannot be read") from error


def counted(labels: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(labels).items()))


def _put_model(sql: Backend, preset: str | None, model: Model, *, is_first: bool = False) -> None:
    """The registry's row is never deleted, since writers wait on it."""
    query = "INSERT INTO registry VALUES (?, ?, 0)" if is_first else "UPDATE registry SET preset = ?, model = ?"
    sql.execute(query, (preset, model.fingerprint))
    for file in model.files().items():
        sql.execute("INSERT INTO model_files VALUES (?, ?)", file)
