"""A case's features in about a third of a shot's bytes: precise enough to be scored again, and to become a shot."""

import zlib

import numpy as np
from safetensors.numpy import load, save

from fewpad.detector.features import Features
from fewpad.storage.shots import HALF_PRECISION, UNSCORED

STEP = ".step"  # ends the name of the factor that an array of bytes is multiplied by
MAX_EXACT = 32  # values. Smaller arrays are measures and the like, which meet hard limits


def packed(features: Features) -> bytes:
    """Quantise: a shot's float16 arrays become int8 with a scale, and its large float32 arrays become float16."""
    arrays: dict[str, np.ndarray] = {}
    for name, values in features.items():
        if name in HALF_PRECISION:
            # A power of two, so that values which were rounded to halves stay exact.
            step = np.exp2(np.ceil(np.log2(max(float(np.abs(values).max()), 1e-9) / 127)))
            arrays[name], arrays[name + STEP] = np.round(values / step).astype(np.int8), np.array([step], np.float32)
        elif name not in UNSCORED:
            fits_half = values.size > MAX_EXACT and np.abs(values).max() <= np.finfo(np.float16).max
            arrays[name] = values.astype(np.float16 if fits_half else np.float32)
    return zlib.compress(save({name: np.ascontiguousarray(values) for name, values in arrays.items()}), 1)


def unpacked(content: bytes) -> Features:
    """It raises `zlib.error` if the content is damaged."""
    arrays = load(zlib.decompress(content))
    return {
        name: values.astype(np.float32) * arrays.get(name + STEP, 1)
        for name, values in arrays.items()
        if not name.endswith(STEP)
    }
