"""The queries on capture sessions. Call them within `reading()`, and the changes within `recording()`.

A session is one JSON record. Times are in seconds since 1970, and a subject is a digest.
"""

import json

from fewpad.storage.database import Database


def add(store: Database, session_id: str, subject: str | None, kept_until: int, record: str) -> None:
    store.sql.execute("INSERT INTO sessions VALUES ($1, $2, $3, $4)", (session_id, subject, kept_until, record))


def update(store: Database, session_id: str, record: str) -> None:
    store.sql.execute("UPDATE sessions SET record = $2 WHERE id = $1", (session_id, record))


def find(store: Database, session_id: str, now: int) -> str | None:
    if not store.has_traffic_tables:
        return None
    query = "SELECT record FROM sessions WHERE id = $1 AND kept_until > $2"
    row = store.sql.execute(query, (session_id, now)).fetchone()
    return row[0] if row else None


def of_subject(store: Database, subject: str) -> list[str]:
    return [record for (record,) in store.sql.execute("SELECT record FROM sessions WHERE subject = $1", (subject,))]


def delete_old(store: Database, now: int) -> None:
    store.sql.execute("DELETE FROM sessions WHERE kept_until <= $1", (now,))


def erase(store: Database, subject: str | None, case: str | None) -> int:
    """Delete the sessions of a subject or of a case, and count them."""
    field = None if case is None else f'"case":{json.dumps(case, ensure_ascii=False)}'
    # `replace` finds it in both databases, where LIKE would read wildcards and, in SQLite, ignore letter case.
    query = "DELETE FROM sessions WHERE subject = $1 OR replace(record, $2, '') <> record"
    return store.sql.execute(query, (subject, field)).rowcount
