"""The eight ways in which pixels can be stored, numbered as in EXIF."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cv2
from PIL import ExifTags, Image

from fewpad.arrays import Pixels

TURNS: dict[int, Callable[[Pixels], Any]] = {
    2: lambda pixels: cv2.flip(pixels, 1),
    3: lambda pixels: cv2.flip(pixels, -1),
    4: lambda pixels: cv2.flip(pixels, 0),
    5: cv2.transpose,
    6: lambda pixels: cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE),
    7: lambda pixels: cv2.flip(cv2.transpose(pixels), -1),
    8: lambda pixels: cv2.rotate(pixels, cv2.ROTATE_90_COUNTERCLOCKWISE),
}


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """Not ImageOps.exif_transpose: it copies every photo, and fails on tags that it cannot write back."""
    return TURNS[orientation](pixels) if orientation in TURNS else pixels


def exif_orientation(image: Image.Image) -> int:
    with suppress(Exception):  # unreadable EXIF leaves a photo as it is stored, as in a viewer
        return int(image.getexif()[ExifTags.Base.Orientation])
    return 1


def matrix_orientation(a: float, b: float, c: float, d: float) -> int:
    """The nearest to showing the stored point (x, y) at (ax + cy, bx + dy), with y pointing down."""
    first, across, down = (1, a, d) if abs(a) >= abs(b) else (5, c, b)
    return first + ((False, False), (True, False), (True, True), (False, True)).index((across < 0, down < 0))
