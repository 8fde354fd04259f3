"""The registry's SQLite file: its schema, and transactions on it. `docs/formats.md` describes the tables."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from fewpad.errors import RegistryError
from fewpad.files import drafted

FILE_NAME = "registry.sqlite"
FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"fpad")
LOCK_WAIT_SECONDS = 600
# A rollback journal, not a write-ahead log: that would keep erased bytes, and fails on shared and read-only disks.
PRAGMAS = "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA cache_spill = 50000"
OF_A_COUNTRY = "country INTEGER NOT NULL REFERENCES countries ON DELETE CASCADE"
DESIGNS = f"""CREATE TABLE IF NOT EXISTS designs (
    {OF_A_COUNTRY} PRIMARY KEY, checksums TEXT NOT NULL, sketches BLOB NOT NULL, vectors BLOB NOT NULL)"""
SCHEMA = f"""
    CREATE TABLE registry (preset TEXT, model TEXT NOT NULL, revision INTEGER NOT NULL);
    CREATE TABLE model_files (name TEXT PRIMARY KEY, content BLOB NOT NULL);
    CREATE TABLE countries (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,
        revision INTEGER NOT NULL, summary TEXT NOT NULL);
    CREATE INDEX countries_by_revision ON countries (revision);
    CREATE TABLE versions (
        {OF_A_COUNTRY}, number INTEGER NOT NULL, time TEXT NOT NULL, change TEXT NOT NULL, name TEXT NOT NULL,
        shots TEXT NOT NULL, calibration INTEGER, PRIMARY KEY (country, number));
    CREATE TABLE shots (
        id INTEGER PRIMARY KEY AUTOINCREMENT, {OF_A_COUNTRY}, class TEXT NOT NULL, subject TEXT,
        digest TEXT NOT NULL, features BLOB NOT NULL);
    CREATE INDEX shots_by_country ON shots (country);
    CREATE INDEX shots_by_subject ON shots (subject);
    CREATE TABLE calibrations (id INTEGER PRIMARY KEY AUTOINCREMENT, {OF_A_COUNTRY}, record TEXT NOT NULL);
    CREATE INDEX calibrations_by_country ON calibrations (country);
    CREATE TABLE refits (id INTEGER PRIMARY KEY, digest TEXT NOT NULL, sources TEXT NOT NULL, priors BLOB NOT NULL);
    {DESIGNS};
    PRAGMA application_id = {APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
"""


class Database:
    """Threads may share it. A transaction that is begun within another is part of it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self._lock = threading.RLock()
        try:
            self._file = self.path.stat()
            self.sql = _connected(self.path)
        except (OSError, sqlite3.Error) as error:
            raise RegistryError(f"Cannot open {self.path}: {error}") from error
        try:
            self._check_format()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self.sql.close()

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._transaction("BEGIN"):
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._transaction("BEGIN IMMEDIATE"):
            self.sql.execute("UPDATE registry SET revision = revision + 1")
            yield

    def require_sound(self) -> None:
        faults = [*self.sql.execute("PRAGMA integrity_check(3)"), *self.sql.execute("PRAGMA foreign_key_check")]
        if faults != [("ok",)]:
            raise self.damage(" ".join(" ".join(map(str, fault)) for fault in faults[:3] if fault != ("ok",)))

    def damage(self, cause: object) -> RegistryError:
        return RegistryError(f"{self.path} is damaged: {cause}. Restore it from a backup.")

    def copy_to(self, folder: Path) -> None:
        """One moment's state. It has a connection of its own, so this process's checks go on."""
        make_private(folder)
        try:
            with (
                drafted(folder / FILE_NAME) as draft,
                closing(_connected(self.path)) as source,
                closing(sqlite3.connect(draft)) as copy,
            ):
                source.backup(copy)
                if copy.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                    raise self.damage("its copy fails SQLite's check")
        except sqlite3.Error as error:
            raise RegistryError(f"Cannot copy {self.path} to {folder}: {error}") from error

    def drop_free_space(self) -> None:
        """Deleted rows are overwritten anyway. This also clears what SQLite left behind when it moved rows about."""
        with self._lock:
            try:
                self.sql.executescript("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY")
            except sqlite3.Error as error:
                raise RegistryError(
                    f"{self.path}: the rows are erased, but the file is not rewritten: {error}"
                ) from error

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self._lock:
            try:
                if self.sql.in_transaction:
                    yield
                    return
                if not (self.path.exists() and os.path.samestat(self._file, self.path.stat())):
                    raise RegistryError(f"{self.path} was replaced or deleted while it was open. Open it again.")
                self.sql.execute(begin)
                with self.sql:
                    yield
            except sqlite3.Error as error:
                is_damaged = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
                raise self.damage(error) if is_damaged else RegistryError(f"{self.path}: {error}") from error

    def _check_format(self) -> None:
        with self.reading():
            application, version = self.sql.execute(
                "SELECT * FROM pragma_application_id, pragma_user_version"
            ).fetchone()
            has_designs = self.sql.execute("SELECT 1 FROM sqlite_master WHERE name = 'designs'").fetchone()
        if application != APPLICATION_ID:
            raise RegistryError(f"{self.path} is not a fewpad registry, or has been emptied.")
        if version > FORMAT_VERSION:
            raise RegistryError(f"{self.path} has format {version}, from a newer fewpad. Upgrade fewpad to open it.")
        if version < FORMAT_VERSION:
            raise RegistryError(
                f"{self.path} is from before the first release. Register its countries in a new folder."
            )
        if not has_designs:
            with self.writing():
                self.sql.execute(DESIGNS)


def make_private(folder: Path) -> None:
    """A folder with other things in it is not ours to close."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not any(folder.iterdir()) and (os.name != "posix" or folder.stat().st_uid == os.getuid()):
        folder.chmod(0o700)


def _connected(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        connection.executescript(PRAGMAS)
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def create(folder: Path, fill: Callable[[sqlite3.Connection], None]) -> None:
    """The file appears whole, so an empty one is always damage. SQLite gives its journal the file's mode."""
    try:
        make_private(folder)
        with FileLock(folder / ".lock", mode=0o600):
            if not (folder / FILE_NAME).exists():  # unless another process got here first
                with drafted(folder / FILE_NAME) as draft, closing(sqlite3.connect(draft)) as connection, connection:
                    connection.executescript(f"BEGIN; {SCHEMA}")
                    fill(connection)
    except (OSError, sqlite3.Error) as error:
        raise RegistryError(f"Cannot create a registry in {folder}: {error}") from error
