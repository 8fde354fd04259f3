"""What kind of photo shows a card, and the measures of it that are kept by name."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fewpad.arrays import Pixels
from fewpad.imaging import measures
from fewpad.imaging.geometry import card_size, grown, rectangle, resized, shared_area, size_of, to_photo
from fewpad.imaging.views import MIN_WHOLE_SIDE, Card

Flaws = dict[str, str]  # stable codes, with a sentence each
Framing = Literal["frame", "crop", "patch"]

FRAMINGS: tuple[Framing, ...] = ("frame", "crop", "patch")
FLAT_SIZE = (800, 512)  # at which blur is measured
DETAIL_LENGTH = 1024  # a longer card is shrunk to this, so that a better camera is not held to more
AT_BORDER = 0.012  # of the card's length
LINE_POINTS, _LINES = 100, (-0.08, -0.05, -0.025, 1.025, 1.05, 1.08)
_ALONGSIDE = np.dstack(np.meshgrid(np.linspace(0, 1, LINE_POINTS), _LINES)).reshape(-1, 2)
SURROUND = np.vstack([_ALONGSIDE, _ALONGSIDE[:, ::-1]])  # points on three lines outside each side of the flat card


class Measures(dict[str, float]):
    """A measure that was not taken, as in an older shot, is NaN: it passes no limit in either direction."""

    def __missing__(self, name: str) -> float:
        return math.nan


def photo_framing(photo: Measures, is_framed: bool) -> Framing:
    """A frame shows the card among its surroundings, a crop only the card, and a patch too little to have a layout."""
    if photo["length"] / photo["aspect"] < MIN_WHOLE_SIDE - 0.5:
        return "patch"
    return "frame" if is_framed else "crop"


def shown_at_border(card: Card) -> tuple[float, float]:
    """Where the photo's border runs along a side: what shows of the card's length, and of its height.

    Each is in units of the other dimension, and 0 where the border does not run.
    """
    (length, height), size = card_size(card.quad), size_of(card.pixels)
    at_border = np.hstack([card.quad, np.array(size) - card.quad]) < AT_BORDER * length  # by corner and border
    sides = [not card.is_crop and bool(both.any()) for both in at_border & np.roll(at_border, -1, axis=0)]
    shown = shared_area(card.quad, rectangle(size))
    return shown / height**2 * any(sides[1::2]), shown / length**2 * any(sides[::2])


def blank_surround(card: Card, flat: Pixels) -> float:
    """The share of the card's near surroundings that is plain or evenly graded. A lens and a sensor leave noise."""
    points = np.floor(to_photo(SURROUND, card.quad)).astype(int)
    inside = ((points >= 0) & (points < size_of(card.pixels))).all(axis=1)
    x, y = points[inside].T
    if card.is_crop or not len(x):
        return 1.0
    colours, tolerance = card.pixels[y, x], min(2, measures.contrast(flat) / 60)  # poor light flattens a real table
    plain = (np.abs(colours - np.median(colours, axis=0)) <= tolerance).all(axis=1).sum()
    # Line by line the tolerance is halved, since heavy compression leaves a real table nearly that even.
    lines, places = np.divmod(np.flatnonzero(inside), LINE_POINTS)
    even = sum(_even_points(places[lines == n], colours[lines == n], tolerance / 2) for n in np.unique(lines))
    return float(max(plain, even) / len(colours))


def _even_points(places: NDArray[np.intp], colours: Pixels, tolerance: float) -> int:
    """Of one line: how many have its median colour, or its first, or lie on one gradient."""
    terms = np.vander(places, 2)
    fits = np.median(colours, axis=0), colours[:1].astype(float), terms @ np.linalg.lstsq(terms, colours)[0]
    return max(int((np.abs(colours - fit) <= tolerance).all(axis=1).sum()) for fit in fits)


def detail_of(card: Card) -> float:
    inside = np.clip(grown(card.quad, -0.1), 0, np.array(size_of(card.pixels)) - 1)
    (left, top), (right, bottom) = inside.min(axis=0).astype(int), inside.max(axis=0).astype(int) + 1
    scale = min(1, DETAIL_LENGTH / card_size(card.quad)[0])
    size = math.ceil((right - left) * scale), math.ceil((bottom - top) * scale)
    return measures.fine_detail(resized(measures.grey_of(card.pixels[top:bottom, left:right]), size))


def middle_of(card: Card) -> Pixels:
    """At the photo's own pixels."""
    size, side = np.array(size_of(card.pixels)), 768
    left, top = np.clip(card.quad.mean(axis=0) - side / 2, 0, np.maximum(size - side, 0)).astype(int)
    return card.pixels[top : top + side, left : left + side]
