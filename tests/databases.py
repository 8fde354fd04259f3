"""Import `location` from here to run a module's tests on SQLite and on PostgreSQL."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)
on_postgres = pytest.mark.parametrize("location", ["postgres"], indirect=True)


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path, monkeypatch):
    if request.param == "sqlite":
        return tmp_path / "registry"
    url = request.getfixturevalue("postgres").url
    run_on_postgres(url, "DROP SCHEMA IF EXISTS fewpad CASCADE")
    monkeypatch.setenv("FEWPAD_REGISTRY", url)
    return url


def run_on_postgres(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True, options="-c search_path=fewpad") as database:
        cursor = database.execute(statement)
        return cursor.fetchall() if cursor.description else []


def sql(registry, statement):
    if not isinstance(registry.path, Path):
        return run_on_postgres(registry.path.with_password, statement)
    with closing(sqlite3.connect(registry.path / "registry.sqlite")) as database, database:
        return database.execute(statement).fetchall()


def all_bytes(registry):
    """Of the folder, or of the tables' files. PostgreSQL's write-ahead log is beyond an erasure's reach."""
    if isinstance(registry.path, Path):
        return b"".join(path.read_bytes() for path in registry.path.rglob("*") if path.is_file())
    sql(registry, "CHECKPOINT")
    tables = "SELECT oid, reltoastrelid FROM pg_class WHERE relnamespace = 'fewpad'::regnamespace AND relkind <> 'S'"
    query = f"""SELECT pg_read_binary_file(pg_relation_filepath(file))
        FROM ({tables}) AS tables, unnest(ARRAY[oid, reltoastrelid]) AS file WHERE file <> 0"""
    return b"".join(content for (content,) in sql(registry, query))
