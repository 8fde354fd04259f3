"""Tell that two shots are one photo. A registry has no pixels to compare, so it goes by their features."""

from collections.abc import Sequence

import numpy as np

from fewpad.arrays import Floats
from fewpad.detector.features import TEXTURE, Features
from fewpad.detector.model import Model

SAME_FILE = 0.02  # in deviations: embedded on another machine, or by another release


def same_photo(model: Model) -> float:
    """The distance below which two shots are probably one photo, saved twice.

    On MIDV-500 frames, saving a photo anew at JPEG quality 85 or more moves it by 0.15 to 0.45, and another frame of
    the card lies 0.49 or more away. At quality 60 the two overlap. Models of earlier formats have their own limits.
    """
    return model.settings.scoring.resaving_distance


def photo_key(features: Features) -> bytes:
    return features[TEXTURE].tobytes()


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
