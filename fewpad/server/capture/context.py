"""What the routes of sessions are handed: guided capture's part of the service, and the customer's session."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Annotated

from cachetools import TTLCache
from fastapi import Depends, HTTPException, Request

from fewpad.registry.registry import Registry
from fewpad.runtime.parallel import usable_cores
from fewpad.server.capture.guidance import Guide
from fewpad.server.capture.sessions import Session, Sessions
from fewpad.server.capture.settings import CaptureSettings
from fewpad.server.context import Bearer
from fewpad.server.limits import Intake, Limits
from fewpad.storage.database import Database

PREVIEW_RATE = (5, 1.0)  # previews, in seconds
MAX_PACED = 100_000
SLOW_UPLINK = 10  # a phone may take this many times as long over an upload as a back end


class RateLimiter:
    """A fixed-window rate limiter for each session on this host: one request at a time, and `most` in `seconds`.

    There is no minimum gap between requests, since a mobile network bunches those that were sent evenly.
    """

    def __init__(self, most: int = 1, seconds: float = 0) -> None:
        self._most, self._running = most, set[str]()
        self._counts: TTLCache[str, Iterator[int]] = TTLCache(MAX_PACED, seconds)

    @contextmanager
    def turn(self, session: Session) -> Iterator[None]:
        if session.id in self._running or next(self._counts.setdefault(session.id, count())) >= self._most:
            raise HTTPException(429, "This session sends too much. Try again shortly.", {"Retry-After": "1"})
        self._running.add(session.id)
        try:
            yield
        finally:
            self._running.remove(session.id)


class Capture:
    """Previews and tries each have a queue and threads of their own, so neither can take the places of `/check`."""

    def __init__(self, registry: Registry, settings: CaptureSettings, limits: Limits) -> None:
        self.settings, self.guide = settings, Guide(registry)
        self.sessions = Sessions(Database(registry.path), settings.subject_tries)
        small = Limits(queue=4 * usable_cores(), photo_bytes=500_000, photo_pixels=1_500_000, upload_seconds=10)
        self.previews, self.preview_pace = Intake(small), RateLimiter(*PREVIEW_RATE)
        patient = replace(limits, upload_seconds=SLOW_UPLINK * limits.upload_seconds)
        self.tries, self.try_pace = Intake(patient), RateLimiter()
        self.openings = Intake(Limits(queue=200, photo_bytes=100_000))  # quick work, which need not wait for checks

    def close(self) -> None:
        for intake in (self.previews, self.tries, self.openings):
            intake.pool.shutdown()
        self.sessions.store.close()


async def _capture(request: Request) -> Capture:
    return request.app.state.capture


Capturing = Annotated[Capture, Depends(_capture)]


async def _customer(capture: Capturing, session_id: str, bearer: Bearer) -> Session:
    """Not in FastAPI's own threads, which `/health` and the staff's routes need."""
    return await asyncio.to_thread(capture.sessions.admit, session_id, bearer.credentials if bearer else "")


Customer = Annotated[Session, Depends(_customer)]
