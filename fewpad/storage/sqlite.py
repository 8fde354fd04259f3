"""A registry as one SQLite file in a folder."""

import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from fewpad.errors import RegistryError
from fewpad.files import drafted
from fewpad.storage.backend import FORMAT_VERSION, LOCK_WAIT_SECONDS, Backend

FILE_NAME, LOCK_NAME = "registry.sqlite", ".lock"
APPLICATION_ID = int.from_bytes(b"fpad")
# A rollback journal, not a write-ahead log: that would keep erased bytes, and fails on shared and read-only disks.
PRAGMAS = "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA cache_spill = 50000"


class Sqlite(Backend):
    errors = (sqlite3.Error,)
    serial, blob = "INTEGER PRIMARY KEY AUTOINCREMENT", "BLOB"
    overwrites_deleted_rows = True

    def __init__(self, folder: Path, file_name: str = FILE_NAME) -> None:
        self._path = folder / file_name
        self.name = str(self._path)
        self._file: os.stat_result | None = None
        self._process: int | None = None  # the id of the process that connected. A forked child must reconnect

    def exists(self) -> bool:
        try:
            self._path.stat()
        except PermissionError as error:
            raise RegistryError(f"Cannot read {self._path}: this user has no permission.") from error
        except (OSError, ValueError):
            return False
        return True

    def create(self, fill: Callable[[Backend], object]) -> bool:
        folder = self._path.parent
        try:
            make_private(folder)
            with FileLock(folder / LOCK_NAME, mode=0o600):
                if self.exists():
                    return False
                with drafted(self._path) as draft, closing(Sqlite(folder, draft.name)) as new:
                    new._connect()
                    new._connection.executescript(
                        f"PRAGMA journal_mode = MEMORY; PRAGMA application_id = {APPLICATION_ID}"
                    )
                    new.execute("BEGIN")
                    new.create_schema()
                    fill(new)
                    new.end(commits=True)
        except (OSError, sqlite3.Error) as error:
            raise RegistryError(f"Cannot create a registry in {folder}: {error}") from error
        return True

    def begin(self, *, is_writing: bool) -> int:
        self._connect()
        self.execute("BEGIN IMMEDIATE" if is_writing else "BEGIN")
        application, version = self.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
        if application != APPLICATION_ID:
            raise RegistryError(f"{self._path} is not a fewpad registry, or has been emptied.")
        return version

    def execute(self, query: str, values: Sequence[object] = ()) -> sqlite3.Cursor:
        return self._connection.execute(query, {str(number): value for number, value in enumerate(values, 1)})

    def insert(self, query: str, *values: object) -> int:
        return self.execute(query, values).lastrowid or 0

    def end(self, *, commits: bool) -> None:
        if self._process == os.getpid():
            (self._connection.commit if commits else self._connection.rollback)()

    def close(self) -> None:
        if self._process == os.getpid():
            self._connection.close()

    def has_table(self, name: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = $1", (name,)).fetchone())

    def set_format(self) -> None:
        self.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def last_ids(self) -> dict[str, int]:
        return dict(self.execute("SELECT name, seq FROM sqlite_sequence"))

    def set_last_id(self, table: str, number: int) -> None:
        self.execute("DELETE FROM sqlite_sequence WHERE name = $1", (table,))
        self.execute("INSERT INTO sqlite_sequence VALUES ($1, $2)", (table, number))

    def drop_free_space(self) -> None:
        """Deleted rows are overwritten anyway. This also clears what SQLite left behind when it moved rows about."""
        self._connection.executescript("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY")

    def faults(self) -> list[str]:
        rows = [*self.execute("PRAGMA integrity_check(3)"), *self.execute("PRAGMA foreign_key_check")]
        return [" ".join(map(str, row)) for row in rows if row != ("ok",)]

    def explained(self, error: Exception) -> RegistryError:
        is_damaged = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
        return self.damage(error) if is_damaged else RegistryError(f"{self._path}: {error}")

    def _connect(self) -> None:
        if not self.exists() or not os.path.samestat(file := self._path.stat(), self._file or file):
            raise RegistryError(f"{self._path} was replaced or deleted while it was open. Open it again.")
        if self._process != os.getpid():
            if not os.access(self._path, os.R_OK):
                raise RegistryError(f"Cannot read {self._path}: this user has no permission.")
            self._connection = sqlite3.connect(
                self._path, LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._file, self._process = file, os.getpid()
            self._connection.executescript(PRAGMAS)


def make_private(folder: Path) -> None:
    """Only an empty folder is closed to other users: one with files in it may be meant to be shared."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not any(folder.iterdir()) and (os.name != "posix" or folder.stat().st_uid == os.getuid()):
        folder.chmod(0o700)
