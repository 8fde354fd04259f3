"""A card's four corners, and the maps between the photo and the flat card."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]
Size = tuple[int, int]  # width, height

UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
OUTSIDE_COLOUR = (128, 128, 128)


def size_of(pixels: Pixels | Floats) -> Size:
    return pixels.shape[1], pixels.shape[0]


def rectangle(size: Size) -> Floats:
    return UNIT_SQUARE * np.array(size, np.float32)


def side_lengths(quad: Floats) -> Floats:
    return np.linalg.norm(np.roll(quad, -1, axis=0) - quad, axis=1).astype(np.float32)


def card_size(quad: Floats) -> tuple[float, float]:
    """The mean length of the first pair of opposite sides, and of the second."""
    sides = side_lengths(quad)
    return float(sides[::2].mean()), float(sides[1::2].mean())


def ordered(corners: ArrayLike) -> Floats:
    """The corners clockwise, starting with the upper of the card's two long sides."""
    quad = np.asarray(corners, np.float32)
    x, y = (quad - quad.mean(axis=0)).T
    quad = quad[np.argsort(np.arctan2(y, x))]
    first, second = card_size(quad)
    if first < second:
        quad = np.roll(quad, -1, axis=0)
    return quad if quad[:2, 1].sum() <= quad[2:, 1].sum() else np.roll(quad, 2, axis=0)


def area(quad: Floats) -> float:
    return float(cv2.contourArea(quad))


def shared_area(first: Floats, second: Floats) -> float:
    return float(cv2.intersectConvexConvex(first, second)[0])


def iou(first: Floats, second: Floats) -> float:
    shared = shared_area(first, second)
    return shared / (area(first) + area(second) - shared)


def share_outside(quad: Floats, size: Size) -> float:
    return 1 - shared_area(quad, rectangle(size)) / area(quad)


def to_photo(points: ArrayLike, quad: Floats) -> Floats:
    """Map points of the flat card, which spans 0 to 1 both ways, to the photo."""
    matrix = cv2.getPerspectiveTransform(UNIT_SQUARE, quad)
    return cv2.perspectiveTransform(np.asarray(points, np.float32)[None], matrix)[0].astype(np.float32)


def grown(quad: Floats, margin: float) -> Floats:
    """The quad with a share of its size added on each side. Perspective is ignored: it could pass the horizon."""
    centre = quad.mean(axis=0)
    return (centre + (quad - centre) * (1 + 2 * margin)).astype(np.float32)


def resized(pixels: Pixels, size: Size) -> Pixels:
    shrinks = size[0] < pixels.shape[1] or size[1] < pixels.shape[0]
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC), np.uint8)


def rectified(pixels: Pixels, quad: Floats, size: Size, *, repeat_border: bool = False) -> Pixels:
    """The quad's content as a rectangle, without aliasing. What lies outside the photo is grey, or its border."""
    photo_size = np.array(size_of(pixels))
    low = np.clip(np.floor(quad.min(axis=0)) - 1, 0, photo_size - 1).astype(int)
    high = np.clip(np.ceil(quad.max(axis=0)) + 1, low + 1, photo_size).astype(int)
    region = pixels[low[1] : high[1], low[0] : high[0]]
    scale = min(1.0, 1.3 * max(np.array(size) / card_size(quad)))
    width, height = np.maximum(1, np.round((high - low) * scale)).astype(int)
    corners = (quad - low) * (width, height) / (high - low)
    # OpenCV counts from pixel centres, and our corners from pixel edges.
    matrix = cv2.getPerspectiveTransform((corners - 0.5).astype(np.float32), rectangle(size) - np.float32(0.5))
    flat = cv2.warpPerspective(
        resized(region, (width, height)),
        matrix,
        size,
        borderMode=cv2.BORDER_REPLICATE if repeat_border else cv2.BORDER_CONSTANT,
        borderValue=OUTSIDE_COLOUR,
    )
    return np.asarray(flat, np.uint8)
