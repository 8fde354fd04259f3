"""Load and run networks on ONNX Runtime, with one session for each graph, number of threads and process."""

import ctypes
import os
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from fewpad.arrays import Floats, Pixels
from fewpad.errors import ModelError
from fewpad.runtime.backbones import PinnedBackbone
from fewpad.runtime.parallel import delaying_forks, in_forked_child, is_worker, usable_cores
from fewpad.runtime.weights import blueprint_of, exported

# Read when the library loads. Without it ONNX Runtime reports its use to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()

MAX_THREADS = 8  # for one photo; these networks are too small to use more
MAX_COPIED_BYTES = 50_000_000  # a network with larger weights gets one session, since each session copies them
CPU = "CPUExecutionProvider"
# TF32 would round differently from a CPU, and a registry may be used on both.
CUDA = ("CUDAExecutionProvider", {"use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"})
HAS_CUDA = CUDA[0] in onnxruntime.get_available_providers()

if HAS_CUDA:
    with redirect_stdout(sys.stderr):  # stdout may be a table of verdicts
        onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed

# The networks take turns, so they share one arena for their activations. It grows by just what is asked for.
with suppress(RuntimeError):  # the host program has registered one, which will do
    onnxruntime.create_and_register_allocator(
        onnxruntime.OrtMemoryInfo(
            "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
        ),
        onnxruntime.OrtArenaCfg({"arena_extend_strategy": 1}),
    )


class Network:
    """A graph, and the file of its weights if they are not in it. Threads and forked children may share it."""

    def __init__(self, graph: Path | bytes, weights: Path | None = None) -> None:
        self._graph, self._weights, self._uses_cuda = graph, weights, HAS_CUDA
        self._is_large = weights is not None and weights.stat().st_size > MAX_COPIED_BYTES
        self._sessions: dict[tuple[int, bool], Any] = {}
        self._loading = threading.Lock()  # or each thread would load its own copy
        _networks.add(self)

    @delaying_forks()
    def __call__(self, *inputs: NDArray[np.generic]) -> list[Floats]:
        if self._uses_cuda:
            try:
                return self._run(inputs, on_cuda=True)
            except Exception as error:  # ONNX Runtime's errors share no narrower base
                outputs = self._run(inputs, on_cuda=False)  # raises if the fault is not CUDA's
                self._uses_cuda = False
                warnings.warn(f"CUDA failed, so this network runs on the CPU: {error}", stacklevel=1)
                return outputs
        return self._run(inputs, on_cuda=False)

    def _run(self, inputs: tuple[NDArray[np.generic], ...], on_cuda: bool) -> list[Floats]:
        session = self._session(on_cuda)
        return session.run(None, {node.name: array for node, array in zip(session.get_inputs(), inputs, strict=True)})

    def _session(self, on_cuda: bool) -> Any:
        """Workers get a single-threaded session. Each session copies the weights, so a large network keeps only one."""
        threaded = (min(usable_cores(), MAX_THREADS), on_cuda)
        with self._loading:
            is_shared = self._is_large and threaded in self._sessions
            key = (1, on_cuda) if is_worker() and not is_shared else threaded
            if key not in self._sessions:
                if self._is_large:
                    self._sessions.clear()
                self._sessions[key] = self._load(*key)
            return self._sessions[key]

    def _load(self, threads: int, on_cuda: bool) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Several networks take turns, and one that spins on after its run steals the core from the next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.add_session_config_entry("session.use_env_allocators", "1")
        if self._weights:
            folder = str(self._weights.resolve().parent)
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
        try:
            providers = [CUDA, CPU] if on_cuda else [CPU]
            # Its own fallback prints to stdout.
            return onnxruntime.InferenceSession(self._graph, options, providers=providers, enable_fallback=False)
        except Exception as error:
            file = self._weights or self._graph
            cause = f"{file} cannot be loaded. Delete it, and fewpad makes it again." if isinstance(file, Path) else ""
            raise ModelError(f"{cause or 'A network of this model is damaged.'} ({error})") from error

    def _abandon_threaded_sessions(self) -> None:
        for threads, on_cuda in list(self._sessions):
            if threads > 1 or on_cuda:
                # Leaked, since freeing it, even at exit, would wait for threads that stayed in the parent.
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._sessions.pop((threads, on_cuda))))


_network = lru_cache(maxsize=12)(Network)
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


@cache
def _backbone(backbone: PinnedBackbone) -> Network:
    path = exported(backbone)
    return Network(path) if path.suffix == ".onnx" else Network(blueprint_of(backbone).graph(backbone.stages), path)


def _after_fork() -> None:
    for network in _networks:
        network._abandon_threaded_sessions()


_networks: WeakSet[Network] = WeakSet()
in_forked_child(_after_fork)
