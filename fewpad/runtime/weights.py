"""Fill a backbone's graph, which ships without weights, from its pinned safetensors file."""

import hashlib
import os
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from fewpad.arrays import Floats
from fewpad.errors import ModelError
from fewpad.files import drafted
from fewpad.runtime.backbones import PinnedBackbone

GRAPH_FOLDER = Path(__file__).parent.parent / "presets" / "backbones"
Arrays = list[NDArray[Any]]
Place = tuple[int, tuple[int, ...]]  # a tensor's offset from the pinned file's end, and its shape


def _folded(epsilon: Floats, kernels: Floats, gain: Floats, bias: Floats, mean: Floats, variance: Floats) -> Arrays:
    """The convolution that also does the batch normalisation after it."""
    scale = gain / np.sqrt(variance + epsilon)
    return [kernels * scale[:, None, None, None], bias - mean * scale]


def _quantised(matrix: Floats) -> Arrays:
    """Values, scales and zero points. Seven bits cannot overflow a processor without VNNI, so all give equal sums."""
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
    steps: list[tuple[str, list[Place]]]  # their results, end to end, are the weights file
    file_name: str
    file_crc32: int
    stage_ends: list[int]  # the graph, cut at one of these, is the network up to that stage

    def graph(self, stages: int) -> bytes:
        whole = (GRAPH_FOLDER / f"{self.backbone.architecture}.onnx").read_bytes()
        return whole if stages == self.backbone.stages else whole[: self.stage_ends[stages - 1]]

    def is_sound(self, path: Path) -> bool:
        """Nothing else would notice damage to a file that holds only numbers."""
        if not os.access(path, os.R_OK):
            return False
        checksum = 0
        with path.open("rb") as file:
            while block := file.read(1 << 18):
                checksum = zlib.crc32(block, checksum)
        return checksum == self.file_crc32

    def write_weights(self, path: Path) -> None:
        with self._pinned_file(path.parent) as pinned, drafted(path) as draft, draft.open("wb") as file:
            for operation, places in self.steps:
                tensors = [read_tensor(pinned, offset, shape) for offset, shape in places]
                file.writelines(aligned(array) for array in OPERATIONS[operation](*tensors))
            draft.chmod(0o644)  # they are public, and an image may be built by one user and run by another

    @contextmanager
    def _pinned_file(self, scratch: Path) -> Iterator[IO[bytes]]:
        """From Hugging Face's cache if that has a sound copy. A download is not kept, so a bad one cannot stick."""
        from huggingface_hub import hf_hub_url, try_to_load_from_cache
        from huggingface_hub.file_download import http_get

        repository, name, revision = self.backbone.repository, self.backbone.file, self.backbone.revision
        if isinstance(cached := try_to_load_from_cache(repository, name, revision=revision), str):
            with open(cached, "rb") as held:
                if self._ends_as_pinned(held):
                    yield held
                    return
        print(f"fewpad: downloading {self.tail_size / 1e6:.0f} MB of {repository}. This happens once.", file=sys.stderr)
        with tempfile.TemporaryFile(dir=scratch) as download:
            try:
                url = hf_hub_url(repository, name, revision=revision)
                http_get(url, download, resume_size=self.tail_start, expected_size=self.tail_start + self.tail_size)
            except Exception as error:  # the hub's client raises its own errors and those of its HTTP library
                raise ModelError(
                    f"Cannot prepare {repository}: the download failed: {error}\n"
                    "For a machine with no network, run `fewpad pack` on one that has."
                ) from error
            if not self._ends_as_pinned(download):
                raise ModelError(f"Cannot prepare {repository}: the download is not the pinned weights. Try again.")
            yield download

    def _ends_as_pinned(self, file: Any) -> bool:
        file.seek(max(0, file.seek(0, os.SEEK_END) - self.tail_size))
        return hashlib.file_digest(file, "sha256").hexdigest() == self.tail_sha256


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
