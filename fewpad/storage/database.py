"""Transactions on a registry's database, in SQLite or PostgreSQL."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from typing import NamedTuple

from fewpad.errors import RegistryError
from fewpad.extras import require
from fewpad.locations import DatabaseUrl, RegistryLocation
from fewpad.runtime.parallel import delaying_forks
from fewpad.storage.backend import CASE_TABLES, FORMAT_VERSION, OLDEST_FORMAT, TABLES, TRAFFIC_TABLES, Backend, among
from fewpad.storage.sqlite import Sqlite

CASES_AT_ONCE = 500


def backend_of(location: RegistryLocation) -> Backend:
    if not isinstance(location, DatabaseUrl):
        return Sqlite(location)
    require("A registry in PostgreSQL", "psycopg")
    from fewpad.storage.postgres import Postgres

    return Postgres(location)


class Header(NamedTuple):
    preset: str | None
    fingerprint: str  # the model's
    revision: int  # rises with every change of a country or of the model


class Database:
    """Threads may share it. A nested transaction joins the outer one."""

    def __init__(self, location: RegistryLocation) -> None:
        self.location, self.sql = location, backend_of(location)
        self.damage = self.sql.damage
        self._lock = threading.RLock()
        self._is_open, self._is_within, self._format = True, False, FORMAT_VERSION
        self._header: Header | None = None
        try:
            with self.reading():
                has_designs = self.sql.has_table("designs")
            if not has_designs:
                with self.writing():
                    self.sql.create_table("designs")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with delaying_forks(), self._lock:
            self._is_open = False
            self.sql.close()

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction(is_writing=False)

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._transaction(is_writing=True):
            # Revisions follow the clock, so none repeats after a backup is restored. Running hosts cache by revision.
            query = "UPDATE registry SET revision = CASE WHEN revision < $1 THEN $1 ELSE revision + 1 END"
            self.sql.execute(query, (time.time_ns() // 1000,))
            self._header = None
            self._upgrade()
            yield

    @contextmanager
    def recording(self) -> Iterator[None]:
        """For writing down traffic. No country changes, so the revision stays. Writers still take turns."""
        with self._transaction(is_writing=True):
            self.sql.execute("UPDATE registry SET revision = revision")
            self._upgrade()
            yield

    @property
    def has_traffic_tables(self) -> bool:
        """Within a transaction. Opening an older registry adds none, since its disk may be read-only."""
        return self._format == FORMAT_VERSION

    def header(self) -> Header:
        if not self._header:
            if not (row := self.sql.execute("SELECT preset, model, revision FROM registry").fetchone()):
                raise self.damage("its first table is empty")
            self._header = Header(*row)
        return self._header

    def require_sound(self) -> None:
        if faults := self.sql.faults():
            raise self.damage(" ".join(faults[:3]))

    def copy_to(self, location: RegistryLocation, *, with_traffic: bool = True) -> None:
        """Copy a consistent snapshot. It uses a second connection, so that this process's checks go on."""
        with closing(Database(self.location)) as source, source.reading():
            source.require_sound()
            if not backend_of(location).create(lambda copy: source._fill(copy, with_traffic)):
                raise RegistryError(f"{location} holds a registry already. Choose another.")

    def drop_free_space(self) -> None:
        with delaying_forks(), self._lock:
            try:
                self.sql.drop_free_space()
            except self.sql.errors as error:
                cause = self.sql.explained(error)
                raise RegistryError(f"The rows are erased, but their bytes stay in the files. {cause}") from error

    def _upgrade(self) -> None:
        if self._format < FORMAT_VERSION:
            for table in TRAFFIC_TABLES:
                self.sql.create_table(table)
            self.sql.set_format()
            self._format = FORMAT_VERSION

    def _fill(self, copy: Backend, with_traffic: bool) -> None:
        left_out = () if with_traffic else ("sessions", *CASE_TABLES)
        for table in (name for name in TABLES if name not in (left_out if self.has_traffic_tables else TRAFFIC_TABLES)):
            for part in self._parts(table):
                for row in self.sql.execute(f"SELECT * FROM {table} {part}"):
                    parameters = ", ".join(f"${number + 1}" for number in range(len(row)))
                    copy.execute(f"INSERT INTO {table} VALUES ({parameters})", row)
        for table, number in self.sql.last_ids().items():
            copy.set_last_id(table, number)

    def _parts(self, table: str) -> list[str]:
        """Clauses that split a table, since a driver may hold a whole answer in memory."""
        if table in CASE_TABLES:
            ids = [number for (number,) in self.sql.execute("SELECT id FROM cases ORDER BY id")]
            return [f"WHERE id {among(ids[n : n + CASES_AT_ONCE])}" for n in range(0, len(ids), CASES_AT_ONCE)]
        countries = self.sql.execute("SELECT id FROM countries").fetchall()
        return [f"WHERE country = {number:d}" for (number,) in countries] if "{country}" in TABLES[table] else [""]

    @contextmanager
    def _transaction(self, *, is_writing: bool) -> Iterator[None]:
        with delaying_forks(), self._lock:
            if not self._is_open:
                raise RegistryError(f"The registry in {self.location} has been closed.")
            if self._is_within:
                yield
                return
            try:
                self._is_within, self._header = True, None
                self._format = self.sql.begin(is_writing=is_writing)
                self._require_known_format()
                yield
                self.sql.end(commits=True)
            except BaseException as error:
                with suppress(*self.sql.errors):
                    self.sql.end(commits=False)
                if isinstance(error, self.sql.errors):
                    raise self.sql.explained(error) from error
                raise
            finally:
                self._is_within = False

    def _require_known_format(self) -> None:
        name = self.sql.name
        if self._format > FORMAT_VERSION:
            raise RegistryError(f"{name} has format {self._format}, from a newer fewpad. Upgrade fewpad to open it.")
        if self._format < OLDEST_FORMAT:
            raise RegistryError(f"{name} is from before the first release. Register its countries in a new folder.")
