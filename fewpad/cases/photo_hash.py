"""A perceptual hash of a photo, which survives saving anew, resizing, cutting, dimming, mirroring and turning.

It is the lowest spatial frequencies of the flat card, as in PDQ: far too few to show a face or a letter. The finder
puts the corners of a copy a little elsewhere, which moves the hash more than another holder's portrait does. So hashes
are compared by tangent distance (Simard et al., 1993): whatever a small warp or a tone curve explains does not count.
"""

import numpy as np

from fewpad.arrays import Floats, Pixels
from fewpad.detector.features import Features
from fewpad.detector.parts import unit
from fewpad.imaging.geometry import UNIT_SQUARE, rectified, size_of, to_photo
from fewpad.storage.shots import HASH, SURROUNDINGS

# The flat card is 4 x 6 cells of 32 px. A ring of background, one cell wide, makes the grid 6 x 8.
CELL, CARD_CELLS, GRID = 32, (4, 6), (6, 8)
FREQUENCIES = (12, 18)
HASH_SIZE, WIDTH = np.prod(FREQUENCIES), np.prod(FREQUENCIES) + np.prod(GRID)

_DOWN, _ACROSS = (axis.ravel() for axis in np.indices(FREQUENCIES))
_RADIUS = np.hypot(1.5 * _DOWN, _ACROSS)
# A band-pass filter. Without it the lowest frequencies, which are mostly uneven lighting, would dominate the hash.
_WEIGHTS = np.sqrt(_RADIUS) * np.exp(-((_RADIUS / FREQUENCIES[1]) ** 2))
_FLIPS = ((1, 1), (1, -1), (-1, 1), (-1, -1))
# Flipping an image negates its odd DCT coefficients, so `hash * SIGNS` are the hashes of its four flips.
SIGNS = np.array([down**_DOWN * across**_ACROSS for down, across in _FLIPS], np.float32)
COARSE = np.flatnonzero((_DOWN < 6) & (_ACROSS < 8))  # for the shortlist: misplaced corners change these the least


def photo_hash(pixels: Pixels, quad: Floats) -> Features:
    """The hash with its tangents, as rows, and the brightness of each cell of the grid: NaN outside the photo."""
    ring = 1 / np.array(CARD_CELLS[::-1])
    view = rectified(pixels, to_photo(UNIT_SQUARE * (1 + 2 * ring) - ring, quad), (CELL * GRID[1], CELL * GRID[0]))
    light = np.log(view.mean(axis=2, dtype=np.float32) + 8)
    points = np.indices((GRID[0] + 1, GRID[1] + 1))[::-1].reshape(2, -1).T * ring - ring
    corners = to_photo(points, quad).reshape(GRID[0] + 1, GRID[1] + 1, 2)
    inside = np.asarray(((corners >= 0) & (corners <= size_of(pixels))).all(axis=2))
    is_shown = inside[:-1, :-1] & inside[1:, :-1] & inside[:-1, 1:] & inside[1:, 1:]
    cells = light.reshape(GRID[0], CELL, GRID[1], CELL).mean(axis=(1, 3))
    return {HASH: _hash_and_tangents(light[CELL:-CELL, CELL:-CELL]), SURROUNDINGS: np.where(is_shown, cells, np.nan)}


def stored_form(features: Features) -> Floats:
    return np.concatenate([features[HASH][0], features[SURROUNDINGS].ravel()])


def distances(photo: Features, stored: Floats) -> tuple[Floats, Floats]:
    """The tangent distance to each row of `stored`, under its best flip, and which flip that is.

    It is the sine of the angle between the stored hash and the span of the photo's hash and tangents: 0 for a copy.
    """
    tangents = np.linalg.qr(photo[HASH].T)[0]
    explained = np.square(unit(stored[:, :HASH_SIZE]) @ (SIGNS[:, :, None] * tangents)).sum(axis=2)
    return np.sqrt(np.maximum(1 - explained.max(axis=0), 0)), explained.argmax(axis=0)


def surroundings_distance(photo: Features, stored: Floats, flip: int) -> float:
    """How much the ring around the card differs, in log brightness. 0 if no cell of it is in both photos."""
    down, across = _FLIPS[flip]
    first, second = photo[SURROUNDINGS], stored[HASH_SIZE:].reshape(GRID)[::down, ::across]
    shared = np.isfinite(first + second)
    in_ring = np.pad(np.zeros(CARD_CELLS, bool), 1, constant_values=True)[shared]
    if not in_ring.any():
        return 0
    curve = np.vander(first[shared] - first[shared].mean(), 3)  # a change of exposure, contrast or gamma
    residuals = second[shared] - curve @ np.linalg.lstsq(curve, second[shared])[0]
    return float(np.abs(residuals[in_ring]).mean())


def _hash_and_tangents(card: Floats) -> Floats:
    """Row 0 is the hash. Each tangent is how it changes under a tone curve (row 1) or one of 12 small warps."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, size, dtype=np.float32) for size in card.shape), indexing="ij")
    warps = (slope * shape for slope in np.gradient(card) for shape in (1, x, y, x * y, x * x, y * y))
    planes = np.stack([card, card * card, *warps])
    down, across = map(_cosines, card.shape, FREQUENCIES)
    spectra = (down @ planes @ across.T).reshape(len(planes), -1)
    of_plain_card = np.outer(down.sum(axis=1), across.sum(axis=1)).ravel()
    return unit((spectra - spectra[:, :1] * of_plain_card / of_plain_card[0]) * _WEIGHTS)


def _cosines(size: int, count: int) -> Floats:
    """They fade out towards the card's edges, where the background shows if a corner is off."""
    place = (np.arange(size) + 0.5) / size
    window = np.sin(np.pi / 2 * np.clip((np.minimum(place, 1 - place) - 0.015) / 0.1, 0, 1)) ** 2
    return (np.cos(np.pi * np.arange(count)[:, None] * place) * window).astype(np.float32)
