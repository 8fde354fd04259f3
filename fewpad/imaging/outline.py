"""Whether a card was photographed where it lies, or pasted there in an editor."""

import cv2
import numpy as np

from fewpad.arrays import Floats, Pixels
from fewpad.imaging.geometry import card_size, size_of
from fewpad.imaging.measures import grey_of
from fewpad.imaging.views import Card

PROFILES = 400  # across each side. The table's texture and JPEG's ringing average out over them
CORNER_ERROR = 0.016  # of the card's length: how far from the given outline the true edge is sought
BEYOND = 8  # pixels outside the edge that are read
MIN_STEP = 30  # grey levels between card and table. Compression flattens a fainter edge


def outline_spill(card: Card) -> float:
    """How much the table changes just outside the card, as a share of the step between the two. 1 if unknown.

    A lens blurs the edge, a phone's sharpening rings around it, and the card casts a shadow. A pasted picture ends
    within one pixel, and leaves the table as it was. This is the median over the sides that stand out from the table.
    """
    if card.is_crop:
        return 1.0
    reach = min(80, int(CORNER_ERROR * card_size(card.quad)[0])) + BEYOND + 4
    sides = zip(card.quad, np.roll(card.quad, -1, axis=0), strict=True)
    spills = [spill for side in sides if (spill := _spill(_profiles(card.pixels, *side, reach))) is not None]
    return float(np.median(spills)) if len(spills) > 1 else 1.0


def _profiles(pixels: Pixels, start: Floats, end: Floats, reach: int) -> Floats:
    """Grey levels from inside the card to outside. They run along rows or columns, as interpolation would blur them."""
    (width, height), (dx, dy) = size_of(pixels), end - start
    outward = (np.sign(dy), 0) if abs(dy) > abs(dx) else (0, -np.sign(dx))
    points, offsets = np.linspace(0.92 * start + 0.08 * end, 0.08 * start + 0.92 * end, PROFILES), np.r_[-reach:reach]
    x, y = (points[:, axis, None].astype(int) + offsets * int(outward[axis]) for axis in (0, 1))
    places = y.clip(0, height - 1) * width + x.clip(0, width - 1)
    return grey_of(pixels.reshape(-1, 3).take(places, axis=0)).astype(np.float32)


def _spill(profiles: Floats) -> float | None:
    steps = np.abs(profiles[:, 2:] - profiles[:, :-2])[:, :-BEYOND]
    # The outermost strong step is the card's edge. Further in there may be a printed rim.
    is_edge = steps >= np.maximum(steps.max(axis=1, keepdims=True) / 2, cv2.dilate(steps, np.ones((1, 3))))
    edges, along = steps.shape[1] - 1 - is_edge[:, ::-1].argmax(axis=1), 2 * np.arange(PROFILES)
    points = np.column_stack([along, edges]).astype(np.float32)
    dx, dy, x, y = cv2.fitLine(points[::4], cv2.DIST_L1, 0, 0.01, 0.01).ravel()
    levels = np.take_along_axis(profiles, edges[:, None] + np.array([0, 2, 3, 4, 2 + BEYOND]), axis=1)
    changes = np.diff(levels)  # the edge itself, the two pixels after it, and the rest
    changes = changes[(np.abs((edges - y) * dx - (along - x) * dy) < 1.6) & (np.abs(changes[:, 0]) > MIN_STEP)]
    if len(changes) < PROFILES / 5:
        return None
    trimmed = np.sort(changes[:, 1:] / changes[:, :1], axis=0)[len(changes) // 6 : -len(changes) // 6]
    return float(np.abs(trimmed.mean(axis=0)).sum())
