"""From the finder network's mask of a view to the four corners of each card in it."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from fewpad.arrays import Floats, Pixels
from fewpad.imaging.geometry import iou, ordered, to_photo

# From a view to its mask: the log-odds that each cell shows a card, hidden parts included.
Segmenter = Callable[[Pixels], Floats]

SURE_LOG_ODDS = 2
MAX_UNSURE_CELLS = 6  # for each cell across the card. A clean outline has about three
MAX_BLOBS = 3
MIN_BLOB_AREA = 200  # pixels of the view
OUTLINE_STEP = 2  # an outline's pixels are interpolated, so neighbours add little


@dataclass(frozen=True)
class Candidate:
    quad: Floats  # in the photo's pixels
    confidence: float  # the mask's mean probability inside the quad


def mask_of(view: Pixels, segment: Segmenter) -> Floats:
    """A mask with many unsure cells is averaged with those of the view's three mirror images."""
    log_odds = segment(view)
    cells_across = np.sqrt(np.count_nonzero(log_odds > 0))
    if np.count_nonzero(np.abs(log_odds) < SURE_LOG_ODDS) <= MAX_UNSURE_CELLS * cells_across:
        return log_odds
    mirrored = [cv2.flip(segment(np.asarray(cv2.flip(view, axis), np.uint8)), axis) for axis in (-1, 0, 1)]
    return np.asarray(np.mean([log_odds, *mirrored], axis=0), np.float32)


def candidates_in(mask: Floats, window: Floats, stride: int) -> list[Candidate]:
    """One for each large blob, largest first. The mask covers `window` in the photo, at `stride` view pixels a cell."""
    log_odds = cv2.resize(mask, None, fx=stride, fy=stride, interpolation=cv2.INTER_LINEAR)
    blobs = cv2.morphologyEx((log_odds > 0).astype(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    outlines, _ = cv2.findContours(blobs, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    candidates = []
    for outline in sorted(outlines, key=cv2.contourArea, reverse=True)[:MAX_BLOBS]:
        if cv2.contourArea(outline) < MIN_BLOB_AREA:
            break
        quad = _fit_quad(outline[::OUTLINE_STEP, 0].astype(np.float32) + 0.5)
        inside = cv2.fillConvexPoly(np.zeros_like(blobs), quad.astype(np.int32), 1) > 0
        confidence = float(np.mean(1 / (1 + np.exp(-log_odds[inside].clip(-20, 20)))))
        in_photo = ordered(to_photo(quad / log_odds.shape[::-1], window))
        if cv2.isContourConvex(in_photo):
            candidates.append(Candidate(in_photo, confidence))
    return candidates


def _fit_quad(outline: Floats) -> Floats:
    """A mask's corners are rounded, so fit a line to the middle of each side, and take the points where they cross."""
    quad = box = cv2.boxPoints(cv2.minAreaRect(outline)).astype(np.float32)
    for _ in range(3):
        fitted = _corners_between(_middles_of_sides(outline, quad))
        if fitted is None or not cv2.isContourConvex(fitted) or iou(fitted, box) < 0.5:
            break
        quad, moved = fitted, np.abs(fitted - quad).max()
        if moved < 1:
            break
    return quad


def _middles_of_sides(outline: Floats, quad: Floats) -> list[Floats]:
    """For each side of the quad, the outline's points that are nearest to it, but for a tenth at either end."""
    x, y = outline.T[:, None] - quad.T[..., None]  # from each side's start to each point
    dx, dy = (quad[[1, 2, 3, 0]] - quad).T[..., None]
    along = (x * dx + y * dy) / (dx**2 + dy**2)  # 0 at the side's start, and 1 at its end
    on_side = along.clip(0, 1)
    nearest_side = ((x - on_side * dx) ** 2 + (y - on_side * dy) ** 2).argmin(axis=0)
    return [outline[(nearest_side == side) & (np.abs(along[side] - 0.5) < 0.4)] for side in range(4)]


def _corners_between(sides: list[Floats]) -> Floats | None:
    """None if a side has too few points for a line, or two neighbours are nearly parallel."""
    if min(map(len, sides)) < 3:
        return None
    dx, dy, x, y = np.hstack([cv2.fitLine(points, cv2.DIST_HUBER, 0, 0.01, 0.01) for points in sides])
    # In homogeneous coordinates two lines meet at their cross product, whose last value is the sine of their angle.
    lines = np.stack([-dy, dx, x * dy - y * dx], axis=1)
    crossings = np.cross(lines[[3, 0, 1, 2]], lines)
    if np.abs(crossings[:, 2]).min() < 0.2:
        return None
    return np.asarray(crossings[:, :2] / crossings[:, 2:], np.float32)
