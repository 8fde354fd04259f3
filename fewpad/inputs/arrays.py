"""NumPy arrays, tensors and whatever else gives an array."""

from typing import Any

import numpy as np
from PIL import Image

from fewpad.arrays import Pixels
from fewpad.errors import ImageError
from fewpad.inputs.colour import in_srgb
from fewpad.inputs.stills import check_size

CHANNELS = (1, 3, 4)
PROTOCOLS = ("__array__", "__array_interface__", "__dlpack__")


def is_array(source: object) -> bool:
    return any(hasattr(source, name) for name in PROTOCOLS)


def array_pixels(source: Any) -> Pixels:
    """RGB pixels are given back as they are, with no copy."""
    if hasattr(source, "detach"):  # a torch tensor can be on a GPU, in a graph, or of a type that NumPy lacks
        source = (source.float() if source.is_floating_point() else source).detach().cpu()
    only_dlpack = [name for name in PROTOCOLS if hasattr(source, name)] == ["__dlpack__"]
    array = given = np.from_dlpack(source) if only_dlpack else np.asarray(source)
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.ndim == 3 and array.shape[2] not in CHANNELS and len(array) in CHANNELS:
        array = array.transpose(1, 2, 0)
    if array.dtype.kind not in "uif" or array.ndim < 2 or array.shape[2:] not in ((), *((n,) for n in CHANNELS)):
        raise ImageError(
            f"expected one image shaped (height, width, 3) or (3, height, width), not {given.dtype} {given.shape}"
        )
    check_size(array.shape[1], array.shape[0])
    array = _levels(array)
    if array.shape[2:] == (3,):
        return np.ascontiguousarray(array)
    return np.asarray(in_srgb(Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array), None))


def _levels(array: np.ndarray) -> Pixels:
    if array.dtype == np.uint8:
        return array
    if array.dtype == np.uint16:
        return (array >> 8).astype(np.uint8)
    low, high = float(array.min()), float(array.max())
    if array.dtype.kind == "f" and low >= 0 and high <= 1:
        return np.rint(array * np.float32(255)).astype(np.uint8)
    if low >= 0 and high <= 255 and ((levels := array.astype(np.uint8)) == array).all():
        return levels
    raise ImageError(
        f"its values run from {low:.3g} to {high:.3g}; give whole numbers from 0 to 255, or floats from 0 to 1, "
        "with no normalisation"
    )
