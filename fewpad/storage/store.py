"""The queries on a registry's database. Call them within `reading()`, and the changes within `writing()`."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Annotated

from pydantic import Field, TypeAdapter

from fewpad.calibration.operating_point import OperatingPoint
from fewpad.classes import is_attack
from fewpad.detector.model import Model
from fewpad.errors import ModelError, SupportError, UnknownCountryError, shortened
from fewpad.legacy.exports import upgraded_settings
from fewpad.loading import model_from_files
from fewpad.locations import RegistryLocation
from fewpad.results import Country, Version
from fewpad.storage.backend import Backend, among
from fewpad.storage.cases import CaseTable
from fewpad.storage.database import Database, backend_of
from fewpad.storage.shots import StoredShot, counted

MAX_NAME_LENGTH = 200
SUMMARY = TypeAdapter(Country)
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]


class CountrySettings(OperatingPoint):
    """All that a user has chosen for a country, beyond its name and its shots."""

    document: Name | None = None  # the document that this country is, or is one side of
    side: Name | None = None

    def changed_fields(self) -> dict[str, object]:
        """The fields that an import overwrites. The threshold, band and document each count only if they are set."""
        groups = (("calibration", "manual"), ("review_band",), ("document", "side"))
        values = dict(self)
        return {name: values[name] for group in groups if any(map(values.get, group)) for name in group}


@dataclass(frozen=True)
class CountryRow:
    id: int
    revision: int  # the registry's, when anything about this country last changed
    summary: Country
    release: str | None  # the version of fewpad, and the scoring version, that computed the summary


@dataclass(frozen=True)
class Contents:
    """What a version of a country consists of."""

    name: str
    shots: tuple[int, ...]
    settings: int | None = None  # their id in the table `calibrations`


def normal_name(name: object) -> str:
    """In Unicode's NFC, since macOS writes the é of a folder's name as two characters and a keyboard as one."""
    return unicodedata.normalize("NFC", str(name)).strip().encode(errors="replace").decode()


def valid_name(name: str, of: str = "country") -> str:
    name = normal_name(name)
    if not 0 < len(name) <= MAX_NAME_LENGTH or any(unicodedata.category(letter) == "Cc" for letter in name):
        raise SupportError(f"A {of}'s name needs 1 to {MAX_NAME_LENGTH} printable characters, unlike {name[:80]!r}.")
    return name


def create_store(location: RegistryLocation, preset: str | None, model: Model) -> None:
    """Does nothing if another process has just made it."""
    backend_of(location).create(lambda new: _put_model(new, preset, model, is_first=True))


class Store(Database):
    @cached_property
    def cases(self) -> CaseTable:
        return CaseTable(self)

    def model(self) -> Model:
        try:
            model = model_from_files(dict(self.sql.execute("SELECT * FROM model_files")), self.sql.name)
        except ModelError as error:
            raise ModelError(f"{error} The registry has been left as it is.") from error
        if model.fingerprint != self.header().fingerprint:
            raise self.damage("its copy of the model has changed")
        return model

    def replace_model(self, preset: str | None, model: Model) -> None:
        """Everything that the old model embedded goes with it. Cases keep verdicts, labels and fingerprints."""
        for table in ("model_files", "shots", "refits", "case_features"):
            self.sql.execute(f"DELETE FROM {table}")
        self.sql.execute("UPDATE cases SET is_queued = 0")
        self.sql.execute("UPDATE case_sketches SET layout = $1", (b"",))
        _put_model(self.sql, preset, model)
        self._header = None

    def countries(self) -> list[CountryRow]:
        return sorted(self._countries(""), key=lambda row: row.summary.name)  # a server's collation may differ

    def names(self) -> dict[int, str]:
        return dict(self.sql.execute("SELECT id, name FROM countries"))

    def find(self, name: str) -> CountryRow | None:
        name = normal_name(name)
        rows = [] if "\0" in name else self._countries("WHERE name = $1", name)  # PostgreSQL's text cannot hold NUL
        return rows[0] if rows else None

    def country(self, name: str) -> CountryRow:
        if not (row := self.find(name)):
            raise UnknownCountryError(
                f"No country named {shortened(normal_name(name))!r} is registered in {self.location}."
            )
        return row

    def add_country(self, name: str) -> int:
        return self.sql.insert("INSERT INTO countries (name, revision, summary) VALUES ($1, 0, '')", name)

    def put_summary(self, country: int, summary: Country, release: str) -> None:
        text = json.dumps(SUMMARY.dump_python(summary, mode="json") | {"code": release})
        values = (summary.name, self.header().revision, text, country)
        self.sql.execute("UPDATE countries SET name = $1, revision = $2, summary = $3 WHERE id = $4", values)

    def delete_country(self, country: int) -> None:
        self.sql.execute("DELETE FROM countries WHERE id = $1", (country,))

    def contents(self, country: int, number: int | None = None) -> Contents:
        """Of the latest version unless one is named, and without the shots that were erased since."""
        condition, values = ("AND number = $2", (country, number)) if number else ("", (country,))
        query = f"SELECT name, shots, calibration FROM versions WHERE country = $1 {condition} ORDER BY number DESC"
        if not (row := self.sql.execute(f"{query} LIMIT 1", values).fetchone()):
            raise self.damage("a country has no history")
        kept = self.sql.execute(f"SELECT id FROM shots WHERE id {among(json.loads(row[1]))} ORDER BY id")
        return Contents(row[0], tuple(shot for (shot,) in kept), row[2])

    def latest_version(self, country: int) -> int:
        return self.sql.execute("SELECT max(number) FROM versions WHERE country = $1", (country,)).fetchone()[0] or 0

    def add_version(self, country: int, change: str, contents: Contents) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        values = (self.latest_version(country) + 1, now, change, contents.name, json.dumps(contents.shots))
        self.sql.execute(
            "INSERT INTO versions VALUES ($1, $2, $3, $4, $5, $6, $7)", (country, *values, contents.settings)
        )

    def history(self, country: int) -> list[Version]:
        labels = dict(self.sql.execute("SELECT id, class FROM shots WHERE country = $1", (country,)))
        query = "SELECT number, time, change, name, shots, calibration FROM versions WHERE country = $1 ORDER BY number"
        versions = []
        for number, time, change, name, ids, settings in self.sql.execute(query, (country,)).fetchall():
            shots, point = counted(labels[n] for n in json.loads(ids) if n in labels), self.settings(settings)
            threshold = point.chosen.threshold if point.chosen else None
            versions.append(Version(number, time, change, name, shots, threshold, point.review_band))
        return versions

    def shots(self, ids: Sequence[int]) -> list[StoredShot]:
        shots = []
        query = f"SELECT class, subject, features, id, digest FROM shots WHERE id {among(ids)} ORDER BY id"
        for *fields, digest in self.sql.execute(query):
            shots.append(shot := StoredShot(*fields))
            if not isinstance(shot.content, bytes) or shot.digest != digest:
                raise self.damage(f"shot {shot.id} does not match its digest")
        return shots

    def current_shots(self, country: int) -> list[StoredShot]:
        return self.shots(self.contents(country).shots)

    def is_usable(self, contents: Contents) -> bool:
        """Whether it has a bona fide shot or a specimen."""
        return not all(is_attack(shot.label) for shot in self.shots(contents.shots))

    def shot_ids(self, country: int) -> list[int]:
        """Of all its versions, not only the latest."""
        rows = self.sql.execute("SELECT id FROM shots WHERE country = $1 ORDER BY id", (country,))
        return [number for (number,) in rows]

    def shots_of_subject(self, subject: str | None) -> dict[int, int]:
        """From shot id to country id. None gives the shots that have no subject."""
        condition, values = ("= $1", (subject,)) if subject else ("IS NULL", ())
        return dict(self.sql.execute(f"SELECT id, country FROM shots WHERE subject {condition}", values))

    def set_subject(self, shot: int, subject: str) -> None:
        self.sql.execute("UPDATE shots SET subject = $1 WHERE id = $2", (subject, shot))

    def add_shots(self, country: int, shots: Iterable[StoredShot]) -> tuple[int, ...]:
        query = "INSERT INTO shots (country, class, subject, digest, features) VALUES ($1, $2, $3, $4, $5)"
        return tuple(self.sql.insert(query, country, s.label, s.subject, s.digest, s.content) for s in shots)

    def delete_shots(self, ids: Sequence[int]) -> None:
        self.sql.execute(f"DELETE FROM shots WHERE id {among(ids)}")

    def settings(self, number: int | None) -> CountrySettings:
        found = self._settings("id = $1", number) if number else []
        return found[0][2] if found else CountrySettings()

    def settings_with_subject(self, subject: str) -> list[tuple[int, int, CountrySettings]]:
        """`(id, country, settings)` for all settings whose calibration holds a score of the subject."""
        return self._settings("record LIKE $1", f"%{subject}%")

    def add_settings(self, country: int, settings: CountrySettings) -> int | None:
        """The defaults need no row."""
        query = "INSERT INTO calibrations (country, record) VALUES ($1, $2)"
        is_default = settings == CountrySettings()
        return None if is_default else self.sql.insert(query, country, settings.model_dump_json(by_alias=True))

    def replace_settings(self, number: int, settings: CountrySettings) -> None:
        query = "UPDATE calibrations SET record = $1 WHERE id = $2"
        self.sql.execute(query, (settings.model_dump_json(by_alias=True), number))

    def latest_refit(self) -> tuple[int, str] | None:
        """Its id and digest."""
        return self.sql.execute("SELECT id, digest FROM refits ORDER BY id DESC LIMIT 1").fetchone()

    def refit_priors(self, digest: str) -> bytes:
        return self.sql.execute("SELECT priors FROM refits WHERE digest = $1", (digest,)).fetchone()[0]

    def refit_sources(self) -> dict[int, list[list[int]]]:
        """For each refit, and each country in it: the ids of its shots."""
        return {number: json.loads(text) for number, text in self.sql.execute("SELECT id, sources FROM refits")}

    def put_refit(self, digest: str, sources: list[list[int]], priors: bytes, number: int | None) -> None:
        """In place of refit `number`, or else as the latest."""
        if not number:
            latest = self.latest_refit()
            number = latest[0] + 1 if latest else 1
        self.delete_refit(number)
        self.sql.execute("INSERT INTO refits VALUES ($1, $2, $3, $4)", (number, digest, json.dumps(sources), priors))

    def delete_refit(self, number: int) -> None:
        self.sql.execute("DELETE FROM refits WHERE id = $1", (number,))

    def _countries(self, clause: str, *values: str) -> list[CountryRow]:
        rows = self.sql.execute(f"SELECT id, revision, summary FROM countries {clause}", values)
        try:
            read = ((number, revision, json.loads(text)) for number, revision, text in rows)
            return [
                CountryRow(number, revision, SUMMARY.validate_python(summary), summary.get("code"))
                for number, revision, summary in read
            ]
        except ValueError as error:
            raise self.damage("a country's summary cannot be read") from error

    def _settings(self, condition: str, value: object) -> list[tuple[int, int, CountrySettings]]:
        rows = self.sql.execute(f"SELECT * FROM calibrations WHERE {condition}", (value,)).fetchall()
        try:
            read = ((number, country, upgraded_settings(json.loads(text))) for number, country, text in rows)
            return [(number, country, CountrySettings.model_validate(stored)) for number, country, stored in read]
        except ValueError as error:
            raise self.damage("a calibration cannot be read") from error


def _put_model(sql: Backend, preset: str | None, model: Model, *, is_first: bool = False) -> None:
    """The registry's row is never deleted, since writers wait on it."""
    query = "INSERT INTO registry VALUES ($1, $2, 0)" if is_first else "UPDATE registry SET preset = $1, model = $2"
    sql.execute(query, (preset, model.fingerprint))
    for file in model.files().items():
        sql.execute("INSERT INTO model_files VALUES ($1, $2)", file)
