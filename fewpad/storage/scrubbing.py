"""Clear PostgreSQL's files of deleted rows, and verify it. PostgreSQL reports success for a rewrite that keeps them.

A deleted row stays in its table's file until the table is rewritten, and a rewrite copies it for as long as any
transaction could still see it. `ANALYZE` may also have copied its values into the catalog `pg_statistic`.
"""

import time
from collections.abc import Callable
from functools import partial

from psycopg.errors import LockNotAvailable

from fewpad.errors import RegistryError
from fewpad.storage.backend import CASE_TABLES, Backend

PERSONAL_TABLES = ["shots", "calibrations", "refits", "designs", "versions", "countries", "sessions", *CASE_TABLES]
MAX_WAIT_SECONDS = 60.0  # in all, for other transactions
# Every reader queues behind a request for a table's exclusive lock, so each request is brief and followed by a pause.
# It outlasts the second after which PostgreSQL cancels an autovacuum that is in the way.
LOCK_SECONDS = 1.5

# Whether a transaction up to $1 is still open anywhere on the server, or one of this database could see rows from then.
OLDER_TRANSACTION = """SELECT 1 WHERE pg_snapshot_xmin(pg_current_snapshot()) <= $1::text::xid8 OR EXISTS (
    SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
    AND usesysid IS NOT NULL AND age(backend_xmin) >= age($1::text::xid8::xid))"""
# A rewrite sets `relfrozenxid` to the oldest transaction whose deleted rows it had to keep.
KEPT_DELETED_ROWS = "SELECT 1 FROM pg_class WHERE oid = $1::regclass AND age(relfrozenxid) >= age($2::text::xid8::xid)"
SAMPLED_COLUMNS = """SELECT relname, attname, format_type(atttypid, NULL), EXISTS (
        SELECT FROM pg_stats WHERE (schemaname, tablename, pg_stats.attname) = ('fewpad', relname, a.attname))
    FROM pg_attribute a JOIN pg_class ON pg_class.oid = attrelid
    WHERE relnamespace = 'fewpad'::regnamespace AND relname = ANY ($1)
    AND atttypid IN ('text'::regtype, 'bytea'::regtype) AND attstattarget IS DISTINCT FROM 0"""
NOTE = "'Samples remain in file ' || pg_relation_filenode('pg_statistic')"
SAMPLES_REMAIN = f"""SELECT 1 FROM pg_description note, pg_class
    WHERE (objoid, objsubid) = ('fewpad.shots'::regclass, 0) AND pg_class.oid = 'pg_statistic'::regclass
    AND description LIKE 'Samples remain%' AND (description = {NOTE} OR age(relfrozenxid) >= age(note.xmin))"""


def stop_sampling(sql: Backend) -> None:
    """Within a transaction. Keep `ANALYZE` away from personal values, and drop the samples that it has taken.

    Only registries from before format 4 have any. Dropped samples stay in the catalog's file, so a comment on the
    table `shots` notes that file's number, which a rewrite changes.
    """
    for table, column, column_type, is_sampled in sql.execute(SAMPLED_COLUMNS, (PERSONAL_TABLES,)).fetchall():
        sql.execute(f"ALTER TABLE fewpad.{table} ALTER {column} SET STATISTICS 0")
        if is_sampled:  # a change of type, even to the same one, drops a column's statistics
            sql.execute(f"ALTER TABLE fewpad.{table} ALTER {column} TYPE {column_type}")
            sql.execute(f"COMMENT ON TABLE fewpad.shots IS '{_value(sql, f'SELECT {NOTE}')}'")


def scrub(sql: Backend) -> None:
    """Outside a transaction. It raises unless all that was deleted before this call is gone from the live files."""
    deadline = time.monotonic() + MAX_WAIT_SECONDS

    def wait_for(step: Callable[[], object], pause: float, obstacle: str) -> None:
        while not step():
            if time.monotonic() > deadline:
                raise _bytes_stay(sql, obstacle)
            time.sleep(pause)

    locked = "another session, such as a dump, holds a lock on its tables"
    wait_for(partial(_with_brief_locks, sql, partial(stop_sampling, sql)), LOCK_SECONDS, locked)
    now = _value(sql, "SELECT pg_current_xact_id()::text")
    older = "an older transaction is open on the server, in any of its databases"
    wait_for(lambda: not _value(sql, OLDER_TRANSACTION, now), 0.02, older)
    held_back = "a replica or a replication slot holds back their cleanup"
    for table in PERSONAL_TABLES:
        # The rewrite of VACUUM FULL. That command cannot have a local lock timeout, and skips others' tables silently.
        rewrite = partial(sql.execute, f"CLUSTER fewpad.{table} USING {table}_pkey")
        wait_for(partial(_with_brief_locks, sql, rewrite), LOCK_SECONDS, locked)
        if _value(sql, KEPT_DELETED_ROWS, f"fewpad.{table}", now):
            raise _bytes_stay(sql, held_back)
    if _value(sql, SAMPLES_REMAIN):
        sql.execute("VACUUM (FULL, SKIP_LOCKED) pg_statistic")
        if _value(sql, SAMPLES_REMAIN):
            raise _bytes_stay(sql, "their samples wait for the database's owner to run VACUUM FULL pg_statistic")
    if _value(sql, "SELECT obj_description('fewpad.shots'::regclass) LIKE 'Samples remain%'"):
        sql.execute("COMMENT ON TABLE fewpad.shots IS NULL")  # in time, transaction numbers wrap around


def _with_brief_locks(sql: Backend, work: Callable[[], object]) -> bool:
    """In a transaction. False if it gave up waiting for a lock."""
    sql.execute(f"BEGIN; SET LOCAL lock_timeout = '{LOCK_SECONDS}s'")
    try:
        work()
        sql.end(commits=True)
    except LockNotAvailable:
        return False
    finally:
        sql.end(commits=False)
    return True


def _value(sql: Backend, query: str, *values: object) -> str:
    return (sql.execute(query, values).fetchone() or ("",))[0]


def _bytes_stay(sql: Backend, obstacle: str) -> RegistryError:
    return RegistryError(
        f"The rows are erased, but their bytes stay in the files of {sql.name} while {obstacle}. "
        "Once that has changed, run `fewpad erase` again, with any subject."
    )
