"""Tell that two shots are one photo. A registry has no pixels to compare, so it goes by their features."""

from collections.abc import Sequence

import numpy as np

from fewpad.detector.features import TEXTURE, Features
from fewpad.detector.model import Model
from fewpad.imaging.geometry import Floats

# In deviations. A photo that is saved anew moves by about 0.2, and another of the same card by 0.3 to 1.
SAME_FILE = 0.02  # embedded on another machine, or by another release
SAME_PHOTO = 0.25


def photo_key(features: Features) -> bytes:
    return features[TEXTURE].tobytes()


def distances(model: Model, some: Sequence[Features], others: Sequence[Features]) -> Floats:
    """A row for each of `some`, and a column for each of `others`."""
    if not (some and others):
        return np.zeros((len(some), len(others)), np.float32)
    first, second = (
        model.texture_prior.whitened(np.stack([shot[TEXTURE] for shot in shots])).astype(np.float64)
        for shots in (some, others)
    )
    squares = np.vecdot(first, first)[:, None] + np.vecdot(second, second) - 2 * first @ second.T
    return np.sqrt(np.maximum(squares, 0) / first.shape[1]).astype(np.float32)
