"""The schema, which `docs/formats.md` describes, and what a database must offer to hold it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from fewpad.errors import RegistryError

FORMAT_VERSION, OLDEST_FORMAT = 3, 2  # they have the same tables, and format 3 adds to their JSON
LOCK_WAIT_SECONDS = 600
AMONG = "IN (SELECT value FROM json_each(?))"  # takes a JSON list of ids

# In SQLite's words, and in an order in which they can be filled.
SERIAL = "INTEGER PRIMARY KEY AUTOINCREMENT"
OF_A_COUNTRY = "country INTEGER NOT NULL REFERENCES countries ON DELETE CASCADE"
TABLES = {
    "registry": "preset TEXT, model TEXT NOT NULL, revision INTEGER NOT NULL",
    "model_files": "name TEXT PRIMARY KEY, content BLOB NOT NULL",
    "countries": f"id {SERIAL}, name TEXT NOT NULL UNIQUE, revision INTEGER NOT NULL, summary TEXT NOT NULL",
    "versions": f"""{OF_A_COUNTRY}, number INTEGER NOT NULL, time TEXT NOT NULL, change TEXT NOT NULL,
        name TEXT NOT NULL, shots TEXT NOT NULL, calibration INTEGER, PRIMARY KEY (country, number)""",
    "shots": f"""id {SERIAL}, {OF_A_COUNTRY}, class TEXT NOT NULL, subject TEXT,
        digest TEXT NOT NULL, features BLOB NOT NULL""",
    "calibrations": f"id {SERIAL}, {OF_A_COUNTRY}, record TEXT NOT NULL",
    "refits": "id INTEGER PRIMARY KEY, digest TEXT NOT NULL, sources TEXT NOT NULL, priors BLOB NOT NULL",
    "designs": f"{OF_A_COUNTRY} PRIMARY KEY, checksums TEXT NOT NULL, sketches BLOB NOT NULL, vectors BLOB NOT NULL",
}
INDICES = (("shots", "country"), ("shots", "subject"), ("calibrations", "country"))


class Backend(ABC):
    """One connection, for one thread at a time."""

    name: str  # for messages
    errors: tuple[type[Exception], ...]  # its driver's
    overwrites_deleted_rows = False

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def create(self, fill: Callable[["Backend"], object]) -> bool:
        """The registry appears whole or not at all. False if another process made it first."""

    @abstractmethod
    def begin(self, *, is_writing: bool) -> int:
        """Start a transaction that sees one moment, connecting if need be. Gives the format version."""

    @abstractmethod
    def execute(self, query: str, values: Sequence[object] = ()) -> Any:
        """Gives a cursor."""

    @abstractmethod
    def insert(self, query: str, *values: object) -> int:
        """Gives the new row's id."""

    @abstractmethod
    def end(self, *, commits: bool) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def set_format(self) -> None: ...

    @abstractmethod
    def last_ids(self) -> dict[str, int]:
        """By table. Histories still name erased shots, so a copy must never give their ids out again."""

    @abstractmethod
    def set_last_id(self, table: str, number: int) -> None: ...

    @abstractmethod
    def drop_free_space(self) -> None:
        """Rewrite the files without what was deleted. Call it outside a transaction."""

    @abstractmethod
    def explained(self, error: Exception) -> RegistryError: ...

    def faults(self) -> list[str]:
        """Damage that the database can find in itself."""
        return []

    def damage(self, cause: object) -> RegistryError:
        return RegistryError(f"{self.name} is damaged: {cause}. Restore it from a backup.")

    def create_table(self, name: str) -> None:
        self.execute(f"CREATE TABLE IF NOT EXISTS {name} ({TABLES[name]})")

    def create_schema(self) -> None:
        for name in TABLES:
            self.create_table(name)
        for table, column in INDICES:
            self.execute(f"CREATE INDEX {table}_by_{column} ON {table} ({column})")
        self.set_format()
