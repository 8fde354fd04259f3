"""Where fewpad keeps things unless told otherwise."""

import os
from pathlib import Path

import platformdirs


def default_registry() -> Path:
    return Path(os.environ.get("FEWPAD_REGISTRY") or platformdirs.user_data_path("fewpad") / "registry").expanduser()


def cache_folder() -> Path:
    return Path(os.environ.get("FEWPAD_CACHE") or platformdirs.user_cache_path("fewpad")).expanduser()
