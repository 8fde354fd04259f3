"""What the service takes on at once: bounded in bytes, pixels, time and waiting work."""

import asyncio
import io
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from fewpad.errors import ImageTooLargeError
from fewpad.imaging.decode import format_and_size
from fewpad.runtime.parallel import usable_cores, worker_pool
from fewpad.server.uploads import JSON, Photo, media_type, parsed_json, photos_in

Result = TypeVar("Result")
Body = TypeVar("Body", bound=BaseModel)

SET_BYTES_FACTOR = 6  # a request with several photos may be this many times the limit for one
BASE64_FACTOR = 1.4  # four characters for three bytes, and line breaks


@dataclass(frozen=True)
class Limits:
    queue: int = 4
    photo_bytes: int = 25_000_000
    photo_pixels: int = 52_000_000
    upload_seconds: float = 60
    silence_seconds: float = 10

    def admit(self, photo: Photo) -> Photo:
        if photo.length > self.photo_bytes:
            raise ImageTooLargeError(f"{photo.name}: the file is larger than {self.photo_bytes / 10**6:g} MB")
        width, height = format_and_size(photo)[1]
        if width * height > self.photo_pixels:
            raise ImageTooLargeError(f"{photo.name}: {width} x {height} is past {self.photo_pixels / 10**6:g} MP")
        return photo


class Intake:
    """The queue of requests. An upload joins it only once it is whole, so slow callers keep nobody waiting.

    The counts change only on the event loop, so they need no lock.
    """

    def __init__(self, limits: Limits) -> None:
        self.pool, self.in_progress, self.held_bytes = worker_pool(), 0, 0
        self._limits, self._places = limits, usable_cores() + limits.queue
        self._max_held_bytes = BASE64_FACTOR * (self._places + SET_BYTES_FACTOR) * limits.photo_bytes

    async def run(self, request: Request, work: Callable[[list[Photo]], Result], max_photos: int = 1) -> Result:
        """Do `work` on the request's photos, on a core of its own."""
        content_type = request.headers.get("content-type", "")
        factor = min(max_photos, SET_BYTES_FACTOR) * (BASE64_FACTOR if media_type(content_type) == JSON else 1)

        def on_photos(body: bytes) -> Result:
            return work([self._limits.admit(photo) for photo in photos_in(body, content_type, max_photos)])

        return await self._run(request, factor * self._limits.photo_bytes, on_photos)

    async def run_on_json(self, request: Request, schema: type[Body], work: Callable[[Body], Result]) -> Result:
        """FastAPI would read a body of any size, and before it asks for the token."""

        def on_json(body: bytes) -> Result:
            try:
                parsed = schema.model_validate_json(body)
                parsed_json(body)  # refuses a repeated key
            except ValidationError as error:
                raise RequestValidationError(error.errors()) from None
            return work(parsed)

        return await self.run_on_body(request, lambda body: on_json(body or b"{}"))

    async def run_on_body(self, request: Request, work: Callable[[bytes], Result]) -> Result:
        return await self._run(request, self._limits.photo_bytes, work)

    async def _run(self, request: Request, max_bytes: float, work: Callable[[bytes], Result]) -> Result:
        _require_room(
            self.in_progress < self._places
        )  # before the upload too, so that the caller sends nothing in vain
        async with self._body(request, max_bytes) as body:
            _require_room(self.in_progress < self._places)
            self.in_progress += 1
            try:
                return await asyncio.wrap_future(self.pool.submit(work, body))
            finally:
                self.in_progress -= 1

    @asynccontextmanager
    async def _body(self, request: Request, max_bytes: float) -> AsyncIterator[bytes]:
        too_large = HTTPException(413, f"The upload is larger than {max_bytes / 10**6:g} MB.")
        if int(request.headers.get("content-length", 0)) > max_bytes:
            raise too_large
        body, received, clock = io.BytesIO(), 0, asyncio.get_running_loop().time
        try:
            try:
                async with (
                    asyncio.timeout(self._limits.upload_seconds),
                    asyncio.timeout(self._limits.silence_seconds) as silence,
                ):
                    async for chunk in request.stream():
                        received += len(chunk)
                        self.held_bytes += len(chunk)
                        if received > max_bytes:
                            raise too_large
                        _require_room(self.held_bytes <= self._max_held_bytes)
                        body.write(chunk)
                        silence.reschedule(clock() + self._limits.silence_seconds)
            except (TimeoutError, ClientDisconnect):
                raise HTTPException(408, "The upload stalled or took too long.", {"Connection": "close"}) from None
            yield body.getvalue()
        finally:
            self.held_bytes -= received


def _require_room(has_room: bool) -> None:
    if not has_room:
        raise HTTPException(429, "The service is busy. Try again shortly.", {"Retry-After": "1"})
