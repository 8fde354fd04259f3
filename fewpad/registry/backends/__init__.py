"""What differs between SQLite and PostgreSQL. The queries are written once, in SQL that both understand."""

from fewpad.extras import require
from fewpad.locations import DatabaseUrl, RegistryLocation
from fewpad.registry.backends.base import AMONG, FORMAT_VERSION, OLDEST_FORMAT, TABLES, Backend
from fewpad.registry.backends.sqlite import Sqlite

__all__ = ["AMONG", "FORMAT_VERSION", "OLDEST_FORMAT", "TABLES", "Backend", "backend_of"]


def backend_of(location: RegistryLocation) -> Backend:
    if not isinstance(location, DatabaseUrl):
        return Sqlite(location)
    require("A registry in PostgreSQL", "psycopg")
    from fewpad.registry.backends.postgres import Postgres

    return Postgres(location)
