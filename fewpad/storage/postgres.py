"""A registry as the schema `fewpad` of a PostgreSQL database, which many hosts share."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from fewpad.errors import RegistryError
from fewpad.locations import DatabaseUrl
from fewpad.storage.backend import FORMAT_VERSION, LOCK_WAIT_SECONDS, TABLES, Backend
from fewpad.storage.scrubbing import scrub, stop_sampling

SCHEMA = "fewpad"
CREATION_LOCK = int.from_bytes(b"fpad")
# So that a server that has vanished is an error within seconds. The URL may set others.
DEFAULTS = {"connect_timeout": 5, "tcp_user_timeout": 10_000, "keepalives_idle": 5, "keepalives_interval": 2}
# SET LOCAL lasts for one transaction, since a connection pooler may run the next one in another session.
SETTINGS = f"""SET LOCAL search_path = {SCHEMA}; SET LOCAL lock_timeout = '{LOCK_WAIT_SECONDS}s';
    SET LOCAL idle_in_transaction_session_timeout = '{LOCK_WAIT_SECONDS}s'"""


class Postgres(Backend):
    errors = (psycopg.Error,)
    serial, blob = "BIGSERIAL PRIMARY KEY", "BYTEA"

    def __init__(self, url: DatabaseUrl) -> None:
        self.name = str(url)
        self._process: int | None = None  # the id of the process that connected. A forked child must reconnect
        try:
            self._options: dict[str, Any] = DEFAULTS | conninfo_to_dict(url.with_password)
            self._options["client_encoding"] = "utf8"
        except psycopg.Error:  # its message quotes the URL
            raise RegistryError(f"The URL of {url} is not valid. Check its options and its percent-encoding.") from None

    def exists(self) -> bool:
        with self._briefly():
            return self.has_table("format")

    def create(self, fill: Callable[[Backend], object]) -> bool:
        with self._briefly():
            self.execute(f"BEGIN ISOLATION LEVEL READ COMMITTED; {SETTINGS}")
            self.execute("SELECT pg_advisory_xact_lock($1)", (CREATION_LOCK,))
            if self.has_table("format"):
                return False
            # A role that was given the schema may lack the right to create one, even "if not exists".
            if not self.execute("SELECT 1 FROM pg_namespace WHERE nspname = $1", (SCHEMA,)).fetchone():
                self.execute(f"CREATE SCHEMA {SCHEMA}")
            self.execute("CREATE TABLE format (version BIGINT NOT NULL); INSERT INTO format VALUES (0)")
            self.create_schema()
            stop_sampling(self)
            fill(self)
            self.end(commits=True)
        return True

    def begin(self, *, is_writing: bool) -> int:
        # Writers take turns by a row lock, and must then see what the one before them wrote.
        level = "READ COMMITTED" if is_writing else "REPEATABLE READ"
        start = f"BEGIN ISOLATION LEVEL {level}; {SETTINGS}; SELECT version FROM format"
        cursor = None
        if self._process == os.getpid():
            with suppress(psycopg.OperationalError):  # the server may have restarted since
                cursor = self.execute(start)
        if cursor is None:
            self._connect()
            cursor = self.execute(start)
        while cursor.nextset():
            pass
        return (cursor.fetchone() or (0,))[0]

    def execute(self, query: str, values: Sequence[object] = ()) -> psycopg.Cursor[Any]:
        return psycopg.RawCursor(self._connection).execute(query, values or None)

    def insert(self, query: str, *values: object) -> int:
        return self.execute(f"{query} RETURNING id", values).fetchall()[0][0]

    def end(self, *, commits: bool) -> None:
        if self._process == os.getpid():
            (self._connection.commit if commits else self._connection.rollback)()

    def close(self) -> None:
        if self._process == os.getpid():
            self._connection.close()
        self._process = None

    def has_table(self, name: str) -> bool:
        query = "SELECT 1 FROM pg_tables WHERE schemaname = $1 AND tablename = $2"
        return bool(self.execute(query, (SCHEMA, name)).fetchone())

    def set_format(self) -> None:
        self.execute("UPDATE format SET version = $1", (FORMAT_VERSION,))

    def last_ids(self) -> dict[str, int]:
        serial = (table for table, columns in TABLES.items() if "{serial}" in columns and self.has_table(table))
        return {table: self.execute(f"SELECT last_value FROM {table}_id_seq").fetchall()[0][0] for table in serial}

    def set_last_id(self, table: str, number: int) -> None:
        self.execute("SELECT setval($1::regclass, $2)", (f"{table}_id_seq", number))

    def drop_free_space(self) -> None:
        scrub(self)

    def explained(self, error: Exception) -> RegistryError:
        """The first line alone: the rest can quote rows."""
        cause = str(error).partition("\n")[0]
        is_unreachable = isinstance(error, psycopg.OperationalError)
        return RegistryError(f"Cannot reach {self.name}: {cause}" if is_unreachable else f"{self.name}: {cause}")

    def _connect(self) -> None:
        self.close()
        self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **self._options)
        self._process = os.getpid()

    @contextmanager
    def _briefly(self) -> Iterator[None]:
        try:
            self._connect()
            yield
        except psycopg.Error as error:
            raise self.explained(error) from error
        finally:
            self.close()
