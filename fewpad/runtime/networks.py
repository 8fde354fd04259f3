"""The networks that a model runs. A backbone's weights come from a pack, the cache or, on first use, a download."""

import os
import tempfile
import threading
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

from filelock import FileLock

from fewpad.arrays import Floats, Pixels
from fewpad.errors import ModelError
from fewpad.locations import cache_folder
from fewpad.runtime.backbones import PinnedBackbone
from fewpad.runtime.parallel import delaying_forks
from fewpad.runtime.sessions import Network
from fewpad.runtime.weights import blueprint_of

NETWORK_FOLDER = "networks"

_packs: set[Path] = set()
_loading = threading.Lock()  # or each thread would make its own copy


def load_graph(graph: bytes) -> Network:
    """A network that a model brings with it."""
    with delaying_forks(), _loading:
        return _network(graph)


def load_backbone(backbone: PinnedBackbone) -> Callable[[Pixels], list[Floats]]:
    """From a batch of RGB bytes, channels last, to the output of each stage.

    A transformer takes one image of 224 px. After its last block it adds its pooled output.
    """
    with delaying_forks(), _loading:
        return _backbone(backbone)


def use_networks_in(folder: Path) -> None:
    """A pack brings its backbones' weights with it."""
    if folder.is_dir():
        _packs.add(folder)


_network = lru_cache(maxsize=12)(Network)


@cache
def _backbone(backbone: PinnedBackbone) -> Network:
    path = exported(backbone)
    return Network(path) if path.suffix == ".onnx" else Network(blueprint_of(backbone).graph(backbone.stages), path)


@delaying_forks()
def exported(backbone: PinnedBackbone) -> Path:
    """The path of a backbone's weights, made on first use. All depths of a backbone share one file."""
    blueprint, cached = blueprint_of(backbone), cache_folder() / NETWORK_FOLDER
    folders = (*_packs, cached)
    for path in (folder / blueprint.file_name for folder in folders):
        if blueprint.is_sound(path):
            return path
    # Older packs and caches hold the same network as one file.
    for path in (folder / f"{backbone.fingerprint}-v2.onnx" for folder in folders):
        if os.access(path, os.R_OK):
            return path
    path = cached / blueprint.file_name
    try:
        cached.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not blueprint.is_sound(path):
                with tempfile.TemporaryFile(dir=cached) as download:  # not kept, so a bad one cannot stick
                    blueprint.download_tail(download)
                    blueprint.write_weights(download, path)
    except OSError as error:
        raise ModelError(f"Cannot write to {cached}: {error}. Set FEWPAD_CACHE to another folder.") from error
    return path
