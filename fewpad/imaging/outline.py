"""Whether a card was photographed where it lies, or pasted there in an editor."""

import cv2
import numpy as np

from fewpad.arrays import Floats, Pixels
from fewpad.imaging.geometry import card_size, size_of
from fewpad.imaging.measures import grey_of, quantile
from fewpad.imaging.views import Card

PROFILES = 400  # across each side. The table's texture and JPEG's ringing average out over them
CORNER_ERROR = 0.016  # of the card's length: how far from the given outline the true edge is sought
BEYOND = 8  # pixels outside the edge that are read
MIN_STEP = 22  # grey levels between card and table. Compression flattens a fainter edge


def outline_spill(card: Card) -> float:
    """How much the table changes just outside the card, as a share of the step between the two. 1 if unknown.

    A lens blurs the edge, a phone's sharpening rings around it, and the card casts a shadow. A pasted picture ends
    within one pixel, and leaves the table as it was. Two such sides are enough, since on the others the picture's
    own rim or something beside it may pass for a spill. So this is the second lowest of the sides that can be read.
    """
    if card.is_crop:
        return 1.0
    reach = min(80, int(CORNER_ERROR * card_size(card.quad)[0])) + 4
    sides = zip(card.quad, np.roll(card.quad, -1, axis=0), strict=True)
    spills = [spill for side in sides if (spill := _spill(_profiles(card.pixels, *side, reach))) is not None]
    return sorted(spills)[1] if len(spills) > 1 else 1.0


def _profiles(pixels: Pixels, start: Floats, end: Floats, reach: int) -> Pixels:
    """Grey levels from inside the card to outside, along rows or columns: interpolation would blur them."""
    (width, height), (dx, dy) = size_of(pixels), end - start
    x, y = (start + np.linspace(0.08, 0.92, PROFILES)[:, None] * (end - start)).astype(int).T[..., None]
    offsets = np.arange(-reach, reach + BEYOND)
    x, y = (x + offsets * int(np.sign(dy)), y) if abs(dy) > abs(dx) else (x, y - offsets * int(np.sign(dx)))
    return grey_of(pixels.reshape(-1, 3).take(y.clip(0, height - 1) * width + x.clip(0, width - 1), axis=0))


def _spill(profiles: Pixels) -> float | None:
    # The outermost strong step is the card's edge. Further in there may be a printed rim.
    steps = cv2.absdiff(profiles[:, 2:-BEYOND], profiles[:, : -2 - BEYOND])
    needed = np.maximum(steps.max(axis=1, keepdims=True) // 2, cv2.dilate(steps, np.ones((1, 3), np.uint8)))
    edges, along = steps.shape[1] - 1 - (steps >= needed)[:, ::-1].argmax(axis=1), np.arange(PROFILES)
    # Those off a straight line belong to the table or a finger. Medians fit it, as in the Theil-Sen estimator.
    gap = PROFILES // 3
    offsets = edges - along * quantile(edges[gap:] - edges[:-gap], 0.5) / gap
    is_on_line = np.abs(offsets - quantile(offsets, 0.5)) < 1.7
    levels = profiles[along[:, None], edges[:, None] + np.array([0, 2, 3, 4, 2 + BEYOND])].astype(np.float32)
    changes = np.diff(levels)  # the edge itself, the two pixels after it, and the rest
    changes = changes[is_on_line & (np.abs(changes[:, 0]) > MIN_STEP)]
    if len(changes) < PROFILES / 5:
        return None
    trimmed = np.sort(changes[:, 1:] / changes[:, :1], axis=0)[len(changes) // 6 : -len(changes) // 6]
    return float(np.abs(trimmed.mean(axis=0)).sum())
