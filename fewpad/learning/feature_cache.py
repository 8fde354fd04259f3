"""Features of labelled photos, kept on disk by the photo's content and the view's settings."""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from fewpad.detector.features import ContextView, Features, TileView
from fewpad.errors import ImageError
from fewpad.imaging.views import Card
from fewpad.locations import cache_folder

# Raise it when the same settings come to give other features.
CACHE_VERSION = 1


def cached_features(
    path: Path, views: Sequence[TileView | ContextView], locate: Callable[[Path], Card], located_by: str
) -> Features:
    """`located_by` names what `locate` does, since other corners give other features."""
    try:
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ImageError(f"{path}: cannot be read: {error.strerror}") from error
    card = cache(lambda: locate(path))
    folder = cache_folder() / "features"
    features: Features = {}
    for view in views:
        key = hashlib.sha256(f"{CACHE_VERSION} {content} {located_by} {view.model_dump_json()}".encode()).hexdigest()
        entry = folder / f"{key[:32]}.safetensors"
        try:
            features |= load_file(entry)
        except (FileNotFoundError, SafetensorError):
            extracted = view.extract(card())
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
                draft.write(save(extracted))
            Path(draft.name).replace(entry)
            features |= extracted
    return features
