"""Read a path, stream, data URL or array once, into bytes or pixels. Errors name the input, but never quote it."""

import base64
import binascii
import hashlib
import inspect
import io
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Protocol
from urllib.parse import unquote_to_bytes

from PIL import Image

from fewpad.arrays import Floats, Pixels
from fewpad.errors import MAX_QUOTED, FewpadError, ImageError, ImageTooLargeError, MissingExtraError, shortened
from fewpad.inputs.arrays import array_pixels, is_array
from fewpad.inputs.stills import still_pixels

MAX_BYTES = 1_000_000_000
# A browser's recording has a comma in its media type: data:video/webm;codecs=vp8,opus;base64,...
DATA_URL = re.compile(r"\s*data:(?:[ -~]{0,200}?;base64|[^,]{0,200}),", re.IGNORECASE)
WEB_ADDRESS = re.compile(r"(\w{2,10}:/+)(?:[^/]*@)?([^?#]*)")  # without the parts that hold secrets
BASE64 = re.compile(r"[\w+/=\s-]+")
SOURCE_TYPES = "a path, bytes, a data URL, a binary file, a Pillow image, an array or a tensor"


@dataclass(frozen=True, eq=False)
class Source:
    """An upload that has been read: a file's bytes, or pixels."""

    name: str
    content: bytes | Pixels = field(repr=False)
    seed: int = field(default_factory=lambda: secrets.randbits(64), repr=False)  # picks the frames of a clip
    whole: "Source | None" = None  # the PDF that these pixels are from
    quad: Floats | None = None  # which card is meant, if they show several

    @property
    def digest(self) -> str:
        """For a file, what `sha256sum` prints."""
        return hashlib.sha256(memoryview((self.whole or self).content)).hexdigest()  # type: ignore[arg-type]


class SupportsArray(Protocol):
    def __array__(self) -> Any: ...


ImageSource = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Image.Image | SupportsArray | Source


def name_of(source: object) -> str:
    """What messages call an image. Text that names no file may be the image itself, so only its start is given."""
    if not isinstance(source, str | os.PathLike):
        name = getattr(source, "filename", None) or getattr(source, "name", None)
        return name_of(name) if isinstance(name, str) else f"<{type(source).__name__}>"
    if os.path.lexists(text := os.fsdecode(source)):
        return text
    if DATA_URL.match(text):
        return "<data URL>"
    return shortened(address[1] + address[2] if (address := WEB_ADDRESS.match(text)) else text)


def is_collection(images: object) -> bool:
    """Whether this is several images. Being iterable is not enough: an array and a DataFrame are iterable too."""
    if isinstance(images, Mapping) or hasattr(images, "columns"):
        raise ImageError(f"Give the images themselves, such as one column, and not a {type(images).__name__}.")
    if isinstance(images, str | bytes | bytearray | memoryview) or hasattr(images, "read"):
        return False
    return isinstance(images, Iterable) and not (is_array(images) and getattr(images, "ndim", 3) in (0, 2, 3))


def check_length(length: int, limit: int = MAX_BYTES) -> None:
    if length > limit:
        raise ImageTooLargeError(f"the file is larger than the limit of {limit // 10**6} MB")


def read_source(source: ImageSource) -> Source:
    if isinstance(source, Source):
        return source
    with faults_named(name := name_of(source)):
        if isinstance(content := _content(source), bytes):
            check_length(len(content))
            if url := DATA_URL.match(content[:256].decode("latin-1")):
                content = _url_content(url[0], content[url.end() :])
            if not content:
                raise ImageError("the file is empty")
    return Source(name, content)


def _content(source: Any) -> bytes | Pixels:
    if isinstance(source, memoryview) and source.ndim > 1:
        return array_pixels(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, str | os.PathLike):
        is_data_url = isinstance(source, str) and DATA_URL.match(source)
        return str(source).encode() if is_data_url else _file_content(os.fsdecode(source))
    if isinstance(source, Image.Image):
        return still_pixels(source)
    if hasattr(source, "read"):
        return _stream_content(source)
    if is_array(source) and not hasattr(source, "columns"):
        return array_pixels(source)
    several = "; for several, use check_many or check_frames" if isinstance(source, Iterable) else ""
    raise ImageError(f"a {type(source).__name__} is no image; give {SOURCE_TYPES}{several}")


def _url_content(header: str, data: bytes) -> bytes:
    data = unquote_to_bytes(data) if b"%" in data else data
    try:
        return base64.urlsafe_b64decode(data + b"==") if header.lower().endswith(";base64,") else data
    except binascii.Error:
        raise ImageError("its base64 is cut off or damaged") from None


def _file_content(text: str) -> bytes:
    path = Path(text)
    try:
        check_length(path.stat().st_size)
        if not path.is_file():
            found = "a folder" if path.is_dir() else "not a regular file"
            raise ImageError(f"this is {found}" + ("" if os.access(path, os.R_OK) else ", and may not be read"))
        return path.read_bytes()
    except (OSError, ValueError) as error:
        cause = f"cannot be read: {getattr(error, 'strerror', None) or 'it is no path'}"
    # Raised out here, since a traceback would show the OSError, and with it the whole text.
    if WEB_ADDRESS.match(text):
        cause = "this is an address, and fewpad fetches nothing; pass the bytes"
    elif len(text) > MAX_QUOTED and BASE64.fullmatch(text):
        cause += "; if this is base64, decode it to bytes, or put 'data:;base64,' before it"
    raise ImageError(cause)


def _stream_content(stream: Any) -> bytes:
    if inspect.iscoroutinefunction(stream.read):
        raise ImageError(f"this {type(stream).__name__} is read asynchronously; pass `await upload.read()` instead")
    if isinstance(stream, io.TextIOBase):
        raise ImageError("the file is open as text; open it with mode 'rb'")
    try:
        if hasattr(stream, "seekable") and stream.seekable():
            stream.seek(0)
        chunks, length = [], 0
        while length <= MAX_BYTES and (chunk := stream.read(2**24)):  # a pipe or a socket gives what it has
            chunks.append(chunk)
            length += len(chunk)
        return b"".join(chunks)
    except (OSError, ValueError, TypeError) as error:
        raise ImageError(f"cannot be read: {getattr(error, 'strerror', None) or shortened(str(error))}") from error


@contextmanager
def faults_named(name: str) -> Iterator[None]:
    """Puts the image's name before any error, and turns a decoder's own errors into `ImageError`."""
    try:
        yield
    except FewpadError as error:
        raise type(error)(f"{name}: {error}") from error.__cause__
    except Image.DecompressionBombError as error:  # Pillow's TIFF reader applies its own
        raise ImageTooLargeError(f"{name}: the image is past Pillow's limit for its format: {error}") from error
    except ImportError:
        raise
    except Exception as error:  # decoders raise errors of any class on damaged data
        if is_out_of_memory(error):
            raise MemoryError(f"{name}: there is too little memory to read it") from error
        raise ImageError(f"{name}: the image is cut off or damaged ({shortened(str(error))})") from error


def is_out_of_memory(error: Exception) -> bool:
    """OpenCV, ONNX Runtime and the codecs say it only in words. libheif says the same of a file past its limits."""
    words = "insufficient memory|out of memory|failed to allocate|bad.alloc|memory allocation(?!.*limit)"
    return isinstance(error, MemoryError) or bool(re.search(words, str(error), re.IGNORECASE))


def failure_reasons(source: object, error: Exception) -> dict[str, str]:
    """Why one image of a batch got no verdict. Errors that would hit every image are raised again."""
    if isinstance(error, ImageError):
        return {"unreadable": str(error)}
    if isinstance(error, MissingExtraError):
        return {"not_checked": str(error)}
    if isinstance(error, FewpadError):
        raise error
    cause = "the machine ran out of memory" if is_out_of_memory(error) else shortened(repr(error))
    return {"not_checked": f"{name_of(source)}: not checked, through no fault of the file: {cause}"}
