"""The ways in which a photo comes back as another file."""

import io
from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image

from fewpad.arrays import Floats, Pixels


def saved(pixels: np.ndarray, quality: int = 92) -> bytes:
    file = io.BytesIO()
    Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8)).save(file, "JPEG", quality=quality)
    return file.getvalue()


def _resized(pixels: Pixels, across: float, down: float) -> bytes:
    return saved(cv2.resize(pixels, None, fx=across, fy=down, interpolation=cv2.INTER_AREA))


def _cut(pixels: Pixels, quad: Floats) -> bytes:
    """To the card and a margin of 60 px."""
    (left, top), (right, bottom) = np.maximum(quad.min(axis=0) - 60, 0).astype(int), (quad.max(axis=0) + 60).astype(int)
    return saved(pixels[top:bottom, left:right])


def _tilted(pixels: Pixels, quad: Floats) -> bytes:
    turn = cv2.getRotationMatrix2D(quad.mean(axis=0).tolist(), 5, 1)
    return saved(cv2.warpAffine(pixels, turn, pixels.shape[1::-1], borderMode=cv2.BORDER_REFLECT))


COPIES: dict[str, Callable[[Pixels, Floats], bytes]] = {
    "saved at quality 60": lambda pixels, _: saved(pixels, 60),
    "resized to 75%": lambda pixels, _: _resized(pixels, 0.75, 0.75),
    "stretched by 10%": lambda pixels, _: _resized(pixels, 1, 0.9),
    "cut close": _cut,
    "dimmed to 60%": lambda pixels, _: saved(pixels * 0.6),
    "mirrored": lambda pixels, _: saved(pixels[:, ::-1]),
    "turned by 90 degrees": lambda pixels, _: saved(np.rot90(pixels)),
    "tilted by 5 degrees": _tilted,
}
