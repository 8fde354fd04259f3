"""Take the light out of a view, since exposure, white balance, contrast and saturation are the attacker's to choose.

The first three scale or shift a colour channel, so stretching each channel between the card's darkest and brightest
parts undoes them. Saturation is then scaled to one fixed strength.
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
CHROMA, CHROMA_FLOOR = 20, 4  # RMS distance from grey. The floor keeps a grey card's noise from turning into colour
TILE_DEVIATION, TILE_FLOOR = 44, 8  # a flat tile is amplified, so that a faint grid shows, but not without bound
TO_GREY = np.tile(np.array([0.299, 0.587, 0.114], np.float32), (3, 1))


@dataclass(frozen=True)
class Levels:
    black: Floats  # of each channel
    gain: Floats
    saturation: float = 1

    @classmethod
    def of(cls, card: Card, with_saturation: bool = True) -> "Levels":
        sample = aliased_view(card, 0, SAMPLE_SIDE).reshape(-1, 3)
        tail = round(TAIL * len(sample))
        black, white = np.sort(sample, axis=0, kind="stable")[[tail, -1 - tail]].astype(np.float32)
        gain = SPAN / np.maximum(white - black, MIN_SPAN)
        if not with_saturation:
            return cls(black, gain)
        stretched = (sample - black) * gain
        chroma = stretched - np.vecdot(stretched, TO_GREY[0])[:, None]
        return cls(black, gain, CHROMA / float(np.sqrt(np.mean(chroma**2) + CHROMA_FLOOR**2)))

    def stretched(self, view: Pixels) -> Pixels:
        return self._mapped(view, self.gain, BLACK - self.black * self.gain)

    def detail(self, tile: Pixels) -> Pixels:
        """Only what varies within the tile, at one strength."""
        means, deviations = (values.ravel() for values in cv2.meanStdDev(tile))
        gain = self.gain * TILE_DEVIATION / np.sqrt(np.mean((deviations * self.gain) ** 2) + TILE_FLOOR**2)
        return self._mapped(tile, gain, 128 - means * gain)

    def _mapped(self, view: Pixels, gain: Floats, offset: Floats) -> Pixels:
        matrix = saturating(self.saturation) @ np.column_stack([np.diag(gain), offset])
        return np.asarray(cv2.transform(view, matrix), np.uint8)


def saturating(factor: float) -> Floats:
    """The matrix that moves RGB colours away from grey by this factor."""
    return np.asarray(factor * np.eye(3, dtype=np.float32) + (1 - factor) * TO_GREY, np.float32)
