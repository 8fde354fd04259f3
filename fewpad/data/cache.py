"""Slow results about labelled photos, kept on disk by the photo's content. They are personal data."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from fewpad.files import write_whole
from fewpad.locations import feature_folder

Arrays = dict[str, NDArray[Any]]

CACHE_VERSION = 3  # raise it when the same key comes to mean other arrays


def cached(key: str, compute: Callable[[], Arrays]) -> Arrays:
    folder = feature_folder()
    entry = folder / f"{hashlib.sha256(f'{CACHE_VERSION} {key}'.encode()).hexdigest()[:32]}.safetensors"
    with suppress(FileNotFoundError, SafetensorError):
        return load(entry.read_bytes())
    arrays = compute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileNotFoundError):  # a concurrent erasure deleted the temporary file
        write_whole(entry, save(arrays), is_precious=False)
    return arrays


def clear_cache() -> None:
    """For an erasure. Entries do not say whose photo they came from, so all of them go."""
    folder = feature_folder()  # the user's choice, so it may hold other files, which must stay
    for entry in (*folder.glob("[0-9a-f]" * 32 + ".safetensors"), *folder.glob(".draft-*")):
        entry.unlink(missing_ok=True)
