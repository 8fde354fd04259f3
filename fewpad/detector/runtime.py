"""Run networks on ONNX Runtime, exporting each backbone on first use."""

import os
import subprocess
import sys
import threading
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from fewpad.detector.backbones import Backbone
from fewpad.errors import ModelError
from fewpad.imaging.geometry import Floats
from fewpad.locations import cache_folder
from fewpad.parallel import is_worker, usable_cores

# Read when the library loads. Without it ONNX Runtime reports its use to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()

# Raise it when the exported graphs change, so that stale files are not used.
EXPORT_VERSION = 2
NETWORK_FOLDER = "networks"
MOST_THREADS = 8  # for one photo; these networks are too small to use more
# TF32 would round differently from a CPU, and a registry may be used on both.
CUDA = ("CUDAExecutionProvider", {"use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"})

_packs: set[Path] = set()
_loading = threading.Lock()  # or each thread would load its own copy


class Network:
    def __init__(self, graph: Path | bytes, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Several networks take turns, and one that spins on after its run steals the core from the next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        providers = [*([CUDA] if CUDA[0] in onnxruntime.get_available_providers() else []), "CPUExecutionProvider"]
        self._session = onnxruntime.InferenceSession(graph, options, providers=providers)
        self._input_names = [node.name for node in self._session.get_inputs()]

    def __call__(self, *inputs: NDArray[np.generic]) -> list[Floats]:
        return list(self._session.run(None, dict(zip(self._input_names, inputs, strict=True))))


def load_graph(graph: bytes) -> Network:
    """A network that a model brings with it."""
    with _loading:
        return _network(graph, _threads())


def load_backbone(backbone: Backbone) -> Network:
    """A network from a batch of RGB bytes, channels last, to the output of each stage."""
    with _loading:
        return _backbone(backbone, _threads())


def use_networks_in(folder: Path) -> None:
    """A pack brings its exported backbones with it."""
    if folder.is_dir():
        _packs.add(folder)


def _threads() -> int:
    return 1 if is_worker() else min(usable_cores(), MOST_THREADS)


@cache
def _backbone(backbone: Backbone, threads: int) -> Network:
    return _network(exported(backbone), threads)


@lru_cache(maxsize=12)
def _network(graph: Path | bytes, threads: int) -> Network:
    try:
        return Network(graph, threads)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        advice = f"{graph} is damaged. Delete it, and fewpad will export it again." if isinstance(graph, Path) else ""
        raise ModelError(f"{advice or 'A network of this model is damaged.'} ({error})") from error


def exported(backbone: Backbone) -> Path:
    name = f"{backbone.fingerprint}-v{EXPORT_VERSION}.onnx"
    path = next(
        (pack / name for pack in tuple(_packs) if (pack / name).exists()), cache_folder() / NETWORK_FOLDER / name
    )
    if not path.exists():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if not path.exists():
                    _export(backbone, path)
        except OSError as error:
            raise ModelError(f"Cannot write to {path.parent}: {error}. Set FEWPAD_CACHE to another folder.") from error
    return path


def _export(backbone: Backbone, path: Path) -> None:
    print(f"fewpad: preparing {backbone.stages} stages of {backbone.repository}. This happens once.", file=sys.stderr)
    # In a child process, because torch and FAISS crash together on macOS.
    child = subprocess.run(
        [sys.executable, "-P", "-m", "fewpad.learning.export", backbone.model_dump_json(), str(path)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"},
        check=False,
    )
    if child.returncode:
        cause = child.stdout.strip() or f"the export ended with status {child.returncode}"
        raise ModelError(f"Cannot prepare {backbone.repository}: {cause}")
