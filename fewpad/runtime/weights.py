"""A backbone's weights: from a pack, the cache or, on first use, a download. Its graph ships without them."""

import hashlib
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable
from functools import cache, partial
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from pydantic import BaseModel

from fewpad.arrays import Floats
from fewpad.errors import ModelError
from fewpad.files import drafted
from fewpad.locations import cache_folder
from fewpad.runtime.backbones import PinnedBackbone
from fewpad.runtime.parallel import delaying_forks

GRAPH_FOLDER = Path(__file__).parent.parent / "presets" / "backbones"
NETWORK_FOLDER = "networks"  # of a pack, and of the cache
DOWNLOAD_ATTEMPTS, TIMEOUT = 4, 30  # seconds of silence
Arrays = list[NDArray[Any]]
Place = tuple[int, tuple[int, ...]]  # a tensor's offset from the pinned file's end, and its shape
_packs: set[Path] = set()


def use_networks_in(folder: Path) -> None:
    """A pack brings its backbones' weights with it."""
    if folder.is_dir():
        _packs.add(folder)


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


def _folded(epsilon: Floats, kernels: Floats, gain: Floats, bias: Floats, mean: Floats, variance: Floats) -> Arrays:
    """Fold a batch normalisation into the convolution before it."""
    scale = gain / np.sqrt(variance + epsilon)
    return [kernels * scale[:, None, None, None], bias - mean * scale]


def _quantised(matrix: Floats) -> Arrays:
    """Values, scales and zero points. Values keep to 7 bits, since 8 can overflow on processors without VNNI."""
    scales = np.abs(matrix).max(axis=1) / 64
    return [np.round(matrix.T / scales).astype(np.int8), scales, np.zeros(len(scales), np.int8)]


# Only correctly rounded arithmetic, so that every machine makes the same bytes. Stored embeddings rely on that.
OPERATIONS: dict[str, Callable[..., Arrays]] = {
    "copy": lambda *tensors: list(tensors),
    "fold": partial(_folded, np.array(1e-5, np.float32)),
    "fold_tensorflow": partial(_folded, np.array(1e-3, np.float32)),
    "quantise": _quantised,
}


class Blueprint(BaseModel):
    """How to make the weights file that a shipped graph refers to. `experiments.backbone_graphs` writes both."""

    backbone: PinnedBackbone
    tail_start: int  # what lies before it in the pinned file is not needed, such as SigLIP's text tower
    tail_size: int
    tail_sha256: str
    steps: list[tuple[str, list[Place]]]  # operations on tensors. Their results, concatenated, are the weights file
    file_name: str
    file_crc32: int
    stage_ends: list[int]  # byte offsets: the graph's file, cut there, is the network up to that stage

    def graph(self, stages: int) -> bytes:
        whole = (GRAPH_FOLDER / f"{self.backbone.architecture}.onnx").read_bytes()
        return whole if stages == self.backbone.stages else whole[: self.stage_ends[stages - 1]]

    def is_sound(self, path: Path) -> bool:
        """By its checksum: ONNX Runtime would run damaged weights without complaint."""
        if not os.access(path, os.R_OK):
            return False
        checksum = 0
        with path.open("rb") as file:
            while block := file.read(1 << 18):
                checksum = zlib.crc32(block, checksum)
        return checksum == self.file_crc32

    def write_weights(self, pinned: IO[bytes], path: Path) -> None:
        """`pinned` is the pinned file, or just its tail."""
        pinned.seek(max(0, pinned.seek(0, os.SEEK_END) - self.tail_size))
        if hashlib.file_digest(pinned, "sha256").hexdigest() != self.tail_sha256:  # type: ignore[call-overload]
            raise ModelError(
                f"Cannot prepare {self.backbone.repository}: the download is not the pinned weights. Try again."
            )
        with drafted(path) as draft, draft.open("wb") as file:
            for operation, places in self.steps:
                tensors = [read_tensor(pinned, offset, shape) for offset, shape in places]
                file.writelines(aligned(array) for array in OPERATIONS[operation](*tensors))
            draft.chmod(0o644)  # they are public, and an image may be built by one user and run by another

    def download_tail(self, file: IO[bytes]) -> None:
        """From the Hugging Face Hub's public HTTP API. A connection that breaks is resumed."""
        # Imported here, since only the first use downloads.
        import ssl
        from http.client import HTTPException
        from urllib.request import Request, urlopen

        import truststore

        backbone, hub = self.backbone, (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
        request = Request(f"{hub}/{backbone.repository}/resolve/{backbone.revision}/{backbone.file}")
        if token := os.environ.get("HF_TOKEN", "").strip():
            request.add_unredirected_header("Authorization", f"Bearer {token}")  # not for the CDN that it redirects to
        cause, attempts = "the connection kept breaking", DOWNLOAD_ATTEMPTS
        if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "true", "yes"):
            cause, attempts = "HF_HUB_OFFLINE is set", 0
        else:
            print(f"fewpad: downloading {self.tail_size / 1e6:.0f} MB of {backbone.repository}, once.", file=sys.stderr)
        for _ in range(attempts):
            request.add_header("Range", f"bytes={self.tail_start + file.tell()}-")
            try:
                with urlopen(request, timeout=TIMEOUT, context=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)) as reply:
                    if reply.status != HTTPStatus.PARTIAL_CONTENT:  # a mirror may ignore the range
                        file.seek(0)
                    shutil.copyfileobj(reply, file)
                    if not reply.length:  # the bytes still to come
                        return
            except (OSError, HTTPException) as error:
                cause = str(error)
        raise ModelError(
            f"Cannot prepare {backbone.repository}: the download failed: {cause}\n"
            "For a machine with no network, run `fewpad pack` on one that has."
        )


def blueprint_of(backbone: PinnedBackbone) -> Blueprint:
    if (path := GRAPH_FOLDER / f"{backbone.architecture}.json") in GRAPH_FOLDER.iterdir():
        blueprint = _blueprint_in(path)
        if backbone.stages <= blueprint.backbone.stages and backbone == blueprint.backbone.first(backbone.stages):
            return blueprint
    raise ModelError(f"This fewpad has no graph for {backbone.stages} stages of {backbone.repository} as pinned here.")


@cache
def _blueprint_in(path: Path) -> Blueprint:
    return Blueprint.model_validate_json(path.read_bytes())


def read_tensor(file: IO[bytes], offset: int, shape: tuple[int, ...]) -> Floats:
    file.seek(-offset, os.SEEK_END)
    return np.frombuffer(file.read(4 * int(np.prod(shape))), "<f4").reshape(shape)


def aligned(array: NDArray[Any]) -> bytes:
    """ONNX Runtime maps the file into memory, and reads it with vector instructions."""
    return array.tobytes() + bytes(-array.nbytes % 64)
