"""Writing files that a crash cannot leave half done."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fewpad.errors import ImageError


@contextmanager
def drafted(path: Path, *, is_precious: bool = True) -> Iterator[Path]:
    """An atomic write. Gives a temporary file, readable only by its owner, that replaces `path` if the block succeeds.

    With `is_precious` it is flushed to disk first, so that a power cut cannot leave it empty.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    os.close(descriptor)
    draft = Path(name)
    try:
        yield draft
        if is_precious:
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes, *, is_precious: bool = True) -> None:
    with drafted(path, is_precious=is_precious) as draft:
        draft.write_bytes(content)


def photo_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ImageError(f"{path}: cannot be read: {error.strerror}") from error


def write_shared(path: Path, content: bytes) -> None:
    """Like `write_whole`, but with the usual permissions: a model is often saved by one user and run by another."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with (draft := path.with_name(f".{path.name}")).open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
