"""Detect that two shots are the same photo (twins). A registry has no pixels, so it compares their features."""

from collections.abc import Sequence

import numpy as np

from fewpad.arrays import Floats
from fewpad.detector.features import TEXTURE, Features
from fewpad.detector.model import Model

SAME_FILE = 0.02  # the most that one file's texture differs between two machines or releases, in deviations


def photo_key(features: Features) -> bytes:
    return features[TEXTURE].tobytes()


def case_key(features: Features) -> bytes:
    """The same for a photo and for its case, which keeps fewer bits."""
    return features[TEXTURE].astype(np.float16).tobytes()


def distances(model: Model, some: Sequence[Features], others: Sequence[Features]) -> Floats:
    """Root-mean-square distances of whitened textures: a row for each of `some`, and a column for each of `others`."""
    if not (some and others):
        return np.zeros((len(some), len(others)), np.float32)
    first, second = (
        model.texture_prior.whitened(np.stack([shot[TEXTURE] for shot in shots])).astype(np.float64)
        for shots in (some, others)
    )
    squares = np.vecdot(first, first)[:, None] + np.vecdot(second, second) - 2 * first @ second.T
    return np.sqrt(np.maximum(squares, 0) / first.shape[1]).astype(np.float32)
