"""The schema, which `docs/formats.md` describes, and what a database must offer to hold it.

Queries are written once, in SQL that SQLite and PostgreSQL both run as it is, with the parameters $1, $2 and so on.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from fewpad.errors import RegistryError

FORMAT_VERSION, OLDEST_FORMAT = 4, 2  # each format only adds: tables, or keys in their JSON
LOCK_WAIT_SECONDS = 600

# Parent tables come before their children. Each back end supplies its own types for {serial} and {blob}.
OF_A_COUNTRY = "country BIGINT NOT NULL REFERENCES countries ON DELETE CASCADE"
TABLES = {
    "registry": "preset TEXT, model TEXT NOT NULL, revision BIGINT NOT NULL",
    "model_files": "name TEXT PRIMARY KEY, content {blob} NOT NULL",
    "countries": "id {serial}, name TEXT NOT NULL UNIQUE, revision BIGINT NOT NULL, summary TEXT NOT NULL",
    "versions": """{country}, number BIGINT NOT NULL, time TEXT NOT NULL, change TEXT NOT NULL,
        name TEXT NOT NULL, shots TEXT NOT NULL, calibration BIGINT, PRIMARY KEY (country, number)""",
    "shots": """id {serial}, {country}, class TEXT NOT NULL, subject TEXT,
        digest TEXT NOT NULL, features {blob} NOT NULL""",
    "calibrations": "id {serial}, {country}, record TEXT NOT NULL",
    "refits": "id BIGINT PRIMARY KEY, digest TEXT NOT NULL, sources TEXT NOT NULL, priors {blob} NOT NULL",
    "designs": "{country} PRIMARY KEY, checksums TEXT NOT NULL, sketches {blob} NOT NULL, vectors {blob} NOT NULL",
    "sessions": "id TEXT PRIMARY KEY, subject TEXT, kept_until BIGINT NOT NULL, record TEXT NOT NULL",
    "retention": "days DOUBLE PRECISION NOT NULL, labelled_days DOUBLE PRECISION NOT NULL",
    # A case outlives its country, so `country` is no foreign key. No country's id is given out twice.
    "cases": """id {serial}, reference TEXT NOT NULL, attempt BIGINT NOT NULL, side BIGINT NOT NULL,
        subject TEXT NOT NULL, upload TEXT NOT NULL, time BIGINT NOT NULL, kept_until BIGINT NOT NULL, country BIGINT,
        outcome TEXT NOT NULL, review BIGINT NOT NULL, distance DOUBLE PRECISION, draw BIGINT NOT NULL,
        is_queued BIGINT NOT NULL, is_sampled BIGINT NOT NULL, label TEXT, record TEXT NOT NULL""",
    "case_features": "id BIGINT PRIMARY KEY REFERENCES cases ON DELETE CASCADE, features {blob} NOT NULL",
    "case_sketches": """id BIGINT PRIMARY KEY REFERENCES cases ON DELETE CASCADE,
        photos {blob} NOT NULL, layout {blob} NOT NULL""",
}
CASE_TABLES = ("cases", "case_features", "case_sketches")
TRAFFIC_TABLES = ("sessions", "retention", *CASE_TABLES)  # a registry from before format 4 gets them when first written
INDICES = {
    "shots": ("country", "subject"),
    "calibrations": ("country",),
    "sessions": ("subject", "kept_until"),
    "cases": ("reference", "subject", "kept_until", "draw"),
}


def among(ids: Iterable[int]) -> str:
    """A condition on an id. The numbers are written out, since the databases share no way to bind a list."""
    return f"IN ({', '.join(f'{number:d}' for number in ids) or 'NULL'})"


class Backend(ABC):
    """One connection, for one thread at a time."""

    name: str  # for messages
    errors: tuple[type[Exception], ...]  # that its driver raises
    serial: str  # the SQL type of an auto-incrementing key that never reuses an id
    blob: str
    overwrites_deleted_rows = False

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def create(self, fill: Callable[["Backend"], object]) -> bool:
        """The registry appears whole or not at all. False if another process made it first."""

    @abstractmethod
    def begin(self, *, is_writing: bool) -> int:
        """Start a transaction on a consistent snapshot, connecting if need be. Returns the format version."""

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
    def explained(self, error: Exception) -> RegistryError:
        """The driver's error, as a message for the user."""

    def faults(self) -> list[str]:
        """Damage that the database can find in itself."""
        return []

    def damage(self, cause: object) -> RegistryError:
        return RegistryError(f"{self.name} is damaged: {cause}. Restore it from a backup.")

    def create_table(self, name: str) -> None:
        columns = TABLES[name].format(country=OF_A_COUNTRY, serial=self.serial, blob=self.blob)
        self.execute(f"CREATE TABLE IF NOT EXISTS {name} ({columns})")
        for column in INDICES.get(name, ()):
            self.execute(f"CREATE INDEX IF NOT EXISTS {name}_by_{column} ON {name} ({column})")

    def create_schema(self) -> None:
        for name in TABLES:
            self.create_table(name)
        self.set_format()
