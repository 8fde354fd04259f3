"""A card's four corners, and the maps between the photo and the flat card."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from fewpad.arrays import Floats, Pixels

Size = tuple[int, int]  # width, height

UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
OUTSIDE_COLOUR = (128, 128, 128)
LONGEST_WARP = 32_000  # OpenCV's limit


def size_of(pixels: Pixels | Floats) -> Size:
    return pixels.shape[1], pixels.shape[0]


def rectangle(size: Size) -> Floats:
    return UNIT_SQUARE * np.array(size, np.float32)


def side_lengths(quad: Floats) -> Floats:
    return np.hypot(*(quad[[1, 2, 3, 0]] - quad).T)


def card_size(quad: Floats) -> tuple[float, float]:
    """The mean length of the first pair of opposite sides, and of the second."""
    top, right, bottom, left = side_lengths(quad).tolist()
    return (top + bottom) / 2, (right + left) / 2


def ordered(corners: ArrayLike) -> Floats:
    """The corners clockwise, starting with the upper of the card's two long sides."""
    quad = np.asarray(corners, np.float32)
    x, y = (quad - quad.mean(axis=0)).T
    quad = quad[np.argsort(np.arctan2(y, x))]
    first, second = card_size(quad)
    if first < second:
        quad = np.roll(quad, -1, axis=0)
    return quad if quad[:2, 1].sum() <= quad[2:, 1].sum() else np.roll(quad, 2, axis=0)


def top_side(quad: Floats) -> int:
    """The index of the clockwise quad's side that runs most nearly from left to right."""
    return int(np.argmax((quad[[1, 2, 3, 0], 0] - quad[:, 0]) / side_lengths(quad)))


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


def halved(pixels: Pixels, times: int) -> Pixels:
    """Several times faster than any other way to shrink without aliasing. An odd last row or column is dropped."""
    for _ in range(times):
        width, height = pixels.shape[1] // 2, pixels.shape[0] // 2
        even = pixels[: 2 * height, : 2 * width]
        pixels = np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
    return pixels


def halvings(factor: float, pixels: Pixels) -> int:
    """How often the pixels can be halved without shrinking by more than the factor, or to nothing."""
    return int(math.log2(max(1, min(factor, *size_of(pixels)))))


def resized(pixels: Pixels, size: Size) -> Pixels:
    pixels = halved(pixels, halvings(min(np.divide(size_of(pixels), size)) / 1.5, pixels))
    shrinks = size[0] < pixels.shape[1] or size[1] < pixels.shape[0]
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC), np.uint8)


def rectified(pixels: Pixels, quad: Floats, size: Size, *, repeat_border: bool = False) -> Pixels:
    """The quad's content as a rectangle. What lies outside the photo is grey, or its border."""
    factor = min(np.divide(card_size(quad), size)) / 0.9
    photo_size, margin = np.array(size_of(pixels)), 2 * max(1, factor)
    low = np.clip(np.floor(quad.min(axis=0) - margin), 0, photo_size - 1).astype(int)
    high = np.clip(np.ceil(quad.max(axis=0) + margin), low + 1, photo_size).astype(int)
    region = pixels[low[1] : high[1], low[0] : high[0]]
    times = halvings(factor, region)
    region, corners = halved(region, times), (quad - low) / 2**times
    if max(region.shape) > LONGEST_WARP:  # too thin to halve
        fitting = np.minimum(size_of(region), LONGEST_WARP)
        region, corners = resized(region, (fitting[0], fitting[1])), corners * fitting / size_of(region)
    # OpenCV counts from pixel centres, and our corners from pixel edges.
    matrix = cv2.getPerspectiveTransform((corners - 0.5).astype(np.float32), rectangle(size) - np.float32(0.5))
    flat = cv2.warpPerspective(
        region,
        matrix,
        size,
        borderMode=cv2.BORDER_REPLICATE if repeat_border else cv2.BORDER_CONSTANT,
        borderValue=OUTSIDE_COLOUR,
    )
    return np.asarray(flat, np.uint8)
