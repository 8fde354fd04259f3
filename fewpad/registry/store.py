"""The registry's SQLite file. It is the truth; every index is derived from it."""

import json
import os
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from fewpad.detector.features import Features, Support
from fewpad.errors import RegistryError, UnknownCountryError
from fewpad.imaging.geometry import Floats

FILE_NAME = "registry.sqlite"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"fpad")
LOCK_WAIT_SECONDS = 60
SCHEMA = (
    "CREATE TABLE registry (preset TEXT, revision INTEGER NOT NULL)",
    "CREATE TABLE model_files (name TEXT PRIMARY KEY, content BLOB NOT NULL)",
    """CREATE TABLE countries (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL UNIQUE,
        threshold REAL NOT NULL,
        threshold_source TEXT NOT NULL)""",
    """CREATE TABLE shots (
        id INTEGER PRIMARY KEY,
        country INTEGER NOT NULL REFERENCES countries ON DELETE CASCADE,
        class TEXT NOT NULL,
        features BLOB NOT NULL)""",
    "CREATE INDEX shots_by_country ON shots (country, class)",
    "CREATE TABLE layouts (country INTEGER NOT NULL REFERENCES countries ON DELETE CASCADE, vector BLOB NOT NULL)",
    "CREATE INDEX layouts_by_country ON layouts (country)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


@dataclass(frozen=True)
class CountryRow:
    id: int  # never used again, even by a replacement of the same name
    name: str
    threshold: float
    threshold_source: str
    shots: dict[str, int]


class Store:
    """Call the queries within `reading()` and the changes within `writing()`."""

    def __init__(self, folder: Path, first_model: Callable[[], tuple[str | None, dict[str, bytes]]]) -> None:
        """`first_model` gives the preset's name and the model's files, and is called only for a new registry."""
        self.path = folder / FILE_NAME
        self._lock = threading.RLock()
        try:
            if not self.path.exists():
                first_model()  # so that a bad model leaves no file behind
                _create_private(self.path)
            self._database = sqlite3.connect(
                self.path, LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._database.execute("PRAGMA foreign_keys = ON")
            self._database.execute("PRAGMA secure_delete = ON")
        except (OSError, sqlite3.Error) as error:
            raise RegistryError(f"Cannot open a registry in {folder}: {error}") from error
        try:
            self._prepare(first_model)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._transaction("BEGIN"):
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._transaction("BEGIN IMMEDIATE"):
            yield
            self._database.execute("UPDATE registry SET revision = revision + 1")

    def revision(self) -> int:
        return int(self._database.execute("SELECT revision FROM registry").fetchone()[0])

    def preset(self) -> str | None:
        name: str | None = self._database.execute("SELECT preset FROM registry").fetchone()[0]
        return name

    def model_files(self) -> dict[str, bytes]:
        return dict(self._database.execute("SELECT name, content FROM model_files"))

    def countries(self) -> list[CountryRow]:
        return self._countries("ORDER BY name")

    def has(self, name: str) -> bool:
        return bool(self._countries("WHERE name = ?", name))

    def country(self, name: str) -> CountryRow:
        if not (rows := self._countries("WHERE name = ?", name)):
            raise UnknownCountryError(f"No country named {name!r} is registered in {self.path.parent}.")
        return rows[0]

    def support(self, country: int) -> Support:
        support: dict[str, list[Features]] = defaultdict(list)
        query = "SELECT class, features FROM shots WHERE country = ? ORDER BY id"
        for label, features in self._database.execute(query, (country,)):
            support[label].append(load(features))
        return dict(support)

    def layouts(self) -> list[tuple[str, Floats]]:
        query = "SELECT name, vector FROM layouts JOIN countries ON countries.id = country ORDER BY name, layouts.rowid"
        return [(name, np.frombuffer(vector, "<f4")) for name, vector in self._database.execute(query)]

    def insert(self, name: str, threshold: float, threshold_source: str, support: Support, layouts: Floats) -> None:
        country = self._database.execute(
            "INSERT INTO countries (name, threshold, threshold_source) VALUES (?, ?, ?)",
            (name, threshold, threshold_source),
        ).lastrowid
        self._database.executemany(
            "INSERT INTO shots (country, class, features) VALUES (?, ?, ?)",
            [(country, label, save(features)) for label, shots in support.items() for features in shots],
        )
        vectors = [(country, layout.astype("<f4").tobytes()) for layout in layouts]
        self._database.executemany("INSERT INTO layouts VALUES (?, ?)", vectors)

    def delete(self, name: str) -> None:
        self._database.execute("DELETE FROM countries WHERE name = ?", (name,))

    def _countries(self, clause: str, *values: str) -> list[CountryRow]:
        query = f"""SELECT id, name, threshold, threshold_source,
            (SELECT json_group_object(class, count) FROM
                (SELECT class, count(*) AS count FROM shots WHERE country = countries.id GROUP BY class))
            FROM countries {clause}"""
        return [
            CountryRow(number, name, threshold, source, json.loads(shots))
            for number, name, threshold, source, shots in self._database.execute(query, values)
        ]

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self._lock:
            try:
                self._database.execute(begin)
                with self._database:
                    yield
            except (sqlite3.Error, SafetensorError) as error:
                raise RegistryError(f"{self.path}: {error}") from error

    def _is_blank(self) -> bool:
        return self._database.execute("SELECT 1 FROM sqlite_master").fetchone() is None

    def _prepare(self, first_model: Callable[[], tuple[str | None, dict[str, bytes]]]) -> None:
        with self.reading():
            is_blank = self._is_blank()
        if is_blank:
            preset, files = first_model()
            with self._transaction("BEGIN IMMEDIATE"):
                if self._is_blank():  # unless another process got here first
                    for statement in SCHEMA:
                        self._database.execute(statement)
                    self._database.execute("INSERT INTO registry VALUES (?, 0)", (preset,))
                    self._database.executemany("INSERT INTO model_files VALUES (?, ?)", files.items())
        with self.reading():
            application, version = self._database.execute(
                "SELECT * FROM pragma_application_id, pragma_user_version"
            ).fetchone()
        if application != APPLICATION_ID:
            raise RegistryError(f"{self.path} is not a fewpad registry.")
        if version > FORMAT_VERSION:
            raise RegistryError(f"{self.path} has format {version}, from a newer fewpad. Upgrade fewpad to open it.")


def _create_private(path: Path) -> None:
    """SQLite gives its journal the mode of the file. A folder with other things in it is not ours to close."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not any(path.parent.iterdir()) and (os.name != "posix" or path.parent.stat().st_uid == os.getuid()):
        path.parent.chmod(0o700)
    path.touch(mode=0o600)
