"""Take the light out of a view. Exposure, white balance, black level and contrast are the attacker's to choose.

Each of them scales or shifts a colour channel, and so scales or shifts the card's own black and white alike.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from fewpad.arrays import Floats, Pixels
from fewpad.imaging.views import Card, aliased_view

SAMPLE_SIDE = 64
TAIL = 0.02  # of the card lies below its black, and as much above its white
MIN_SPAN = 8
BLACK, SPAN = 20, 215  # of a levelled view
TILE_DEVIATION, TILE_FLOOR = 44, 8  # a flat tile is amplified, so that a faint grid shows, but not without bound


@dataclass(frozen=True)
class Levels:
    """Of each channel."""

    black: Floats
    gain: Floats

    @classmethod
    def of(cls, card: Card) -> "Levels":
        values = np.sort(aliased_view(card, 0, SAMPLE_SIDE).reshape(-1, 3), axis=0, kind="stable")
        tail = round(TAIL * len(values))
        black, white = values[[tail, -1 - tail]].astype(np.float32)
        return cls(black, SPAN / np.maximum(white - black, MIN_SPAN))

    def stretched(self, view: Pixels) -> Pixels:
        return _scaled(view, self.gain, BLACK - self.black * self.gain)

    def detail(self, tile: Pixels) -> Pixels:
        """Only what varies within the tile, at one strength."""
        means, deviations = (values.ravel() for values in cv2.meanStdDev(tile))
        gain = self.gain * TILE_DEVIATION / np.sqrt(np.mean((deviations * self.gain) ** 2) + TILE_FLOOR**2)
        return _scaled(tile, gain, 128 - means * gain)


def _scaled(view: Pixels, gain: Floats, offset: Floats) -> Pixels:
    return np.asarray(cv2.transform(view, np.column_stack([np.diag(gain), offset])), np.uint8)
