"""A session's life: opened, tried, and ended. It lives in the store, so that every host of a registry agrees on it."""

import hashlib
import hmac
import math
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from fastapi import HTTPException
from pydantic import BaseModel

from fewpad.results import DocumentVerdict
from fewpad.storage import sessions as queries
from fewpad.storage.database import Database

DAY = 86_400
KEPT_DAYS = 30
LEASE_SECONDS = 120  # a try locks its session for at most this long, in case its host crashes
STEP_SECONDS = 1.0  # a try lasts a multiple of this, so that its time does not tell which rule decided

TakenWith = Literal["camera", "file"]


@dataclass(frozen=True, kw_only=True)
class SessionVerdict(DocumentVerdict):
    """The verdict on one try."""

    photos: tuple[str, ...]  # the SHA-256 of each file, in the order in which they were sent
    passed_photos: tuple[str, ...]  # those that would pass alone, if the try passed. A poor frame may show anything
    taken_with: TakenWith | None  # as the sender says. The viewfinder always says


class Session(BaseModel):
    id: str
    token_digest: str
    claims: list[str]
    subject: str | None  # a digest
    case: str | None
    allow_upload: bool
    max_tries: int
    expires: float
    try_times: list[float] = []  # when each began
    verdicts: list[SessionVerdict] = []
    advice: dict[str, str] = {}  # what each try was asked to mend, by the digest of its files
    is_closed: bool = False  # the customer has been told `done`
    lease: float = 0  # until then a try is being judged, and no other may begin

    @property
    def verdict(self) -> SessionVerdict | None:
        """The latest, except that nothing overturns an attack."""
        attacks = [verdict for verdict in self.verdicts if verdict.outcome == "attack"]
        return next(iter(attacks or reversed(self.verdicts)), None)

    @property
    def is_attack(self) -> bool:
        return self.verdict is not None and self.verdict.outcome == "attack"


class Sessions:
    def __init__(self, store: Database, subject_tries: int) -> None:
        self.store, self._subject_tries = store, subject_tries

    def open(
        self, claims: list[str], subject: str | None, case: str | None, allow_upload: bool, tries: int, minutes: int
    ) -> tuple[Session, str]:
        """Gives the token too, for the only time."""
        token, now = secrets.token_urlsafe(32), int(time.time())
        session = Session(
            id=secrets.token_hex(16),
            token_digest=_digest(token),
            claims=claims,
            subject=subject,
            case=case,
            allow_upload=allow_upload,
            max_tries=tries,
            expires=now + 60 * minutes,
        )
        with self.store.recording():
            if not self.tries_left(session):
                raise HTTPException(409, f"This subject has had {self._subject_tries} tries within a day.")
            queries.delete_old(self.store, now)
            queries.add(self.store, session.id, subject, now + KEPT_DAYS * DAY, session.model_dump_json())
        return session, token

    def find(self, session_id: str) -> Session | None:
        with self.store.reading():
            record = queries.find(self.store, session_id, int(time.time())) if session_id.isalnum() else None
        return Session.model_validate_json(record) if record else None

    def admit(self, session_id: str, token: str) -> Session:
        """The customer's session, if it is still open."""
        session = self.find(session_id)
        if session is None or not hmac.compare_digest(_digest(token), session.token_digest):
            raise HTTPException(401, "Send the session's token.", {"WWW-Authenticate": "Bearer"})
        return self._require_open(session)

    def tries_left(self, session: Session) -> int:
        """Every try counts, whatever its verdict, so that the count tells nothing."""
        left = session.max_tries - len(session.try_times)
        if session.subject:
            with self.store.reading():
                siblings = map(Session.model_validate_json, queries.of_subject(self.store, session.subject))
            recent = sum(began > time.time() - DAY for sibling in siblings for began in sibling.try_times)
            left = min(left, self._subject_tries - recent)
        return max(0, left)

    def state(self, session: Session) -> Literal["open", "done", "expired"]:
        """As the customer may know it. `expired` also stands for a session whose subject has no try left."""
        if (now := time.time()) < session.lease:
            return "open"
        if session.is_closed:
            return "done"
        return "open" if now < session.expires and self.tries_left(session) else "expired"

    def advice_on(self, session_id: str, upload: str) -> str | None:
        """What an earlier try with these very files was asked to mend."""
        return self._between_tries(session_id).advice.get(upload)

    @contextmanager
    def trying(self, session_id: str) -> Iterator[Session]:
        """Count a try, and store what the block makes of the session. If the block raises, the try is given back.

        `lease` is a lock with a timeout, so one try runs at a time. Otherwise three that were sent together would all
        be scored before the first had ended the session. Afterwards it pads the try's time against a timing side
        channel: a check of 0.3 s keeps the session locked, and looking open, until a full second has passed.
        """
        with self.store.recording():
            before, now = self._between_tries(session_id), time.time()
            changes = {"try_times": [*before.try_times, now], "lease": now + LEASE_SECONDS}
            session = before.model_copy(update=changes, deep=True)
            queries.update(self.store, session_id, session.model_dump_json())
        after = before
        try:
            yield session
            after = session
        finally:
            with self.store.recording():
                if self._current(session_id).lease != session.lease:
                    raise HTTPException(408, "This try took so long that another has begun.")
                if session.is_attack and not after.is_attack:  # the try is given back, but the attack stands
                    after.verdicts = session.verdicts
                after.lease = session.lease = now + STEP_SECONDS * math.ceil((time.time() - now) / STEP_SECONDS)
                queries.update(self.store, session_id, after.model_dump_json())

    def _between_tries(self, session_id: str) -> Session:
        now, session = time.time(), self._require_open(self._current(session_id))
        if now < session.lease:
            raise HTTPException(429, "An earlier try is being checked.", {"Retry-After": "1"})
        return session

    def _current(self, session_id: str) -> Session:
        if (session := self.find(session_id)) is None:  # its subject has just been erased
            raise HTTPException(410, "This link no longer works.")
        return session

    def _require_open(self, session: Session) -> Session:
        if (state := self.state(session)) == "done":
            raise HTTPException(409, "This session has ended.")
        if state == "expired":
            raise HTTPException(410, "This link no longer works.")
        return session


def _digest(token: str) -> str:
    """The token is 32 random bytes, so it needs no salt."""
    return hashlib.sha256(token.encode()).hexdigest()
