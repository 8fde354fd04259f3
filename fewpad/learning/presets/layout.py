"""The projection that tells one design from another."""

from functools import cache
from itertools import chain

import cv2
import numpy as np

from fewpad.data.drawn_cards import draw_back, draw_card
from fewpad.detector.parts import LayoutProjection
from fewpad.detector.views import LayoutView
from fewpad.imaging.geometry import resized
from fewpad.progress import tracked

LAYOUT_DESIGNS = range(200_000, 200_080)  # apart from those of the tests and benchmarks
BACKS = 30  # so that what all backs share, such as machine-readable lines, names none of them


@cache
def fit_layout_projection(view: LayoutView) -> LayoutProjection:
    """Fitted on drawn cards, so every real design is new to it, and a user's model needs no designs of its own."""
    rng = np.random.default_rng(0)
    drawn = chain(map(draw_card, LAYOUT_DESIGNS), map(draw_back, LAYOUT_DESIGNS[:BACKS]))
    cards = (resized(np.asarray(card), view.size) for card in tracked(drawn, "Drawing", "card"))
    grids = np.stack(
        [view.grids(np.asarray(cv2.GaussianBlur(card, (0, 0), rng.uniform(0.3, 1)), np.uint8)) for card in cards]
    )
    # Both ways up are matched, so the typical card is the mean of both.
    typical = grids.mean(axis=(0, 1))
    variances, directions = np.linalg.eigh(np.cov((grids - typical).reshape(-1, grids.shape[-1]).T))
    projection = directions / np.sqrt(variances + 0.1 * variances.mean())
    return LayoutProjection(typical, projection[:, -view.dimensions :].astype(np.float32))
