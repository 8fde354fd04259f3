"""Take photos out of a request: bounded in bytes, pixels and time, and never on disk."""

import asyncio
import io
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from fastapi import HTTPException, Request
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from fewpad.errors import ImageTooLargeError
from fewpad.imaging.decode import format_and_size

UPLOAD_SECONDS = 60
MOST_SUPPORT_PHOTOS, SUPPORT_BYTES_FACTOR = 64, 6


@dataclass(frozen=True)
class Limits:
    queue: int = 4
    photo_bytes: int = 25_000_000
    photo_pixels: int = 52_000_000


class Photo(io.BytesIO):
    """Messages call it by its field and number. The caller's own file name is never kept."""

    def __init__(self, content: bytes, field: str, number: int) -> None:
        super().__init__(content)
        self.field, self.name = field, f"{field} {number}"

    def require_within(self, limits: Limits) -> None:
        width, height = format_and_size(self)[1]
        if width * height > limits.photo_pixels:
            raise ImageTooLargeError(f"{self.name}: {width} x {height} is past {limits.photo_pixels // 10**6} MP")


class Admission:
    """Counts the requests that hold photos. It is used only from the event loop."""

    def __init__(self, places: int) -> None:
        self._places, self.taken = places, 0

    @contextmanager
    def place(self) -> Iterator[None]:
        if self.taken >= self._places:
            raise HTTPException(429, "The service is busy. Try again shortly.", {"Retry-After": "1"})
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1


async def photos_in(request: Request, most_bytes: int, most_photos: int) -> list[Photo]:
    """The files of a multipart body, or else the body itself."""
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            chunks = _bounded(request, most_bytes)
            if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                return [Photo(b"".join([chunk async for chunk in chunks]), "photo", 1)]
            parser = MultiPartParser(request.headers, chunks, max_files=most_photos, max_fields=0)
            parser.spool_max_size = most_bytes + 1  # past this, Starlette would write the photo to disk
            form, photos = await parser.parse(), list[Photo]()
            for field, upload in form.multi_items():
                if isinstance(upload, UploadFile):
                    photos.append(Photo(await upload.read(), field, 1 + sum(p.field == field for p in photos)))
                    await upload.close()
    except TimeoutError:
        raise HTTPException(408, f"The upload took over {UPLOAD_SECONDS} seconds.") from None
    except (MultiPartException, FormParserError, ClientDisconnect, UnicodeError) as error:
        raise HTTPException(422, f"Send 1 to {most_photos} files and no other fields. {error}") from None
    if not photos:
        raise HTTPException(422, "The request holds no photo.")
    return photos


async def _bounded(request: Request, most_bytes: int) -> AsyncGenerator[bytes, None]:
    too_large, received = HTTPException(413, f"The body is larger than {most_bytes // 10**6} MB."), 0
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    async for chunk in request.stream():
        if (received := received + len(chunk)) > most_bytes:
            raise too_large
        yield chunk
