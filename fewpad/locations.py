"""Where fewpad keeps things unless told otherwise."""

import os
from pathlib import Path

import platformdirs


def registry_folder(path: str | os.PathLike[str] | None) -> Path:
    if path is None:
        path = os.environ.get("FEWPAD_REGISTRY") or platformdirs.user_data_path("fewpad") / "registry"
    return Path(path).expanduser().absolute()


def feature_folder() -> Path:
    """What `fit`, `train` and `benchmark` cache of photos. It is personal data, and an erasure empties it."""
    return Path(os.environ.get("FEWPAD_FEATURE_CACHE") or cache_folder() / "features").expanduser()


def cache_folder() -> Path:
    return Path(os.environ.get("FEWPAD_CACHE") or platformdirs.user_cache_path("fewpad")).expanduser()
