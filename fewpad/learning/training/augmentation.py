"""Random changes to a training view. Only rotation resamples it, which blurs the texture that gives attacks away."""

import cv2
import numpy as np

from fewpad.arrays import Pixels
from fewpad.imaging.geometry import size_of
from fewpad.learning.config import AugmentationConfig


def augmented(view: Pixels, config: AugmentationConfig, rng: np.random.Generator) -> Pixels:
    if config.flip and rng.random() < 0.5:
        view = view[:, ::-1]
    if config.rotation:
        width, height = size_of(view)
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-config.rotation, config.rotation), 1)
        view = np.asarray(cv2.warpAffine(view, turn, (width, height), borderMode=cv2.BORDER_REFLECT), np.uint8)
    if config.crop < 1:
        size = np.ceil(np.array(view.shape[:2]) * config.crop).astype(int)
        cut = view.shape[:2] - size
        top, left = rng.integers(0, cut + 1)
        kept = view[top : top + size[0], left : left + size[1]]
        view = np.pad(kept, [(0, cut[0]), (0, cut[1]), (0, 0)], "symmetric")  # a transformer needs its own size
    if config.colour:
        saturation, gain, offset, *tint = rng.uniform(-config.colour, config.colour, 6)
        mixing = (1 + 2 * saturation) * np.eye(3) - 2 * saturation / 3
        mixing *= (1 + gain) * (1 + np.array(tint)[:, None] / 2)
        view = np.asarray(cv2.transform(np.ascontiguousarray(view), np.c_[mixing, np.full(3, 85 * offset)]), np.uint8)
    return np.array(view)
