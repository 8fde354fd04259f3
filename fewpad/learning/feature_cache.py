"""Slow results about labelled photos, kept on disk by the photo's content. They are personal data."""

import hashlib
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from fewpad.files import write_whole
from fewpad.locations import cache_folder

Arrays = dict[str, NDArray[Any]]

# Raise it when the same key comes to mean other arrays.
CACHE_VERSION = 3


def cached(key: str, compute: Callable[[], Arrays]) -> Arrays:
    folder = cache_folder() / "features"
    entry = folder / f"{hashlib.sha256(f'{CACHE_VERSION} {key}'.encode()).hexdigest()[:32]}.safetensors"
    try:
        return load(entry.read_bytes())
    except (FileNotFoundError, SafetensorError):
        arrays = compute()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(entry, save(arrays), is_precious=False)
        return arrays
