"""The flaws that keep a photo from being judged. Each is a stable code with a sentence."""

import math
from typing import NamedTuple

import numpy as np

from fewpad.imaging import measures
from fewpad.imaging.geometry import (
    Pixels,
    card_size,
    grown,
    rectangle,
    resized,
    share_outside,
    shared_area,
    size_of,
)
from fewpad.imaging.views import Card

Flaws = dict[str, str]

FLAT_SIZE = (800, 512)  # at which blur is measured
DETAIL_LENGTH = 1024  # a longer card is shrunk to this, so that a better camera is not held to more

MOST_OUTSIDE = 0.05
LEAST_CARD_SIZE = (500, 280)
MOST_BLUR = 2.6
LEAST_DETAIL = -30
MOST_GLARE = 0.1
LEAST_BRIGHTNESS = 50
LEAST_BRIGHTNESS_FOR_TYPE = 25  # the layout can be read in less light than the surface
# DLC-2021's video frames round levels to 8 and slopes to 50. JPEG quality 28 rounds levels to 29, and 20 to 40.
MOST_LEVEL_STEP = 35
MOST_SLOPE_STEP = 58

# A threshold expects what the country's own photos show. A photo that is both modest and far behind them hides it.
MODEST_DETAIL, MOST_DETAIL_LOSS = -24, 7
MODEST_LENGTH, LEAST_LENGTH_SHARE = 720, 0.6
TYPICAL_DETAIL, TYPICAL_FLATNESS = -17, 0.1  # of a phone's photo
FULL_LENGTH = 1600  # a smaller card begins to lose moiré
MOST_HANDICAP = 2.0

NO_CARD = {"no_card": "No card was found in the photo."}
SEVERAL_CARDS = {"several_cards": "The photo shows more than one card."}
CUT_OFF = {"cut_off": "Part of the card lies outside the photo."}
# What each kind of flaw can take from a genuine card, and so make it look like an attack.
COLOUR_FLAWS = frozenset({"glare", "too_dark", "over_compressed"})
SURFACE_FLAWS = COLOUR_FLAWS | {"card_too_small", "blurred"}


class Condition(NamedTuple):
    """The measurements that are held against those of a country's bona fide shots."""

    length: float
    aspect: float
    detail: float
    flatness: float
    glare: float
    brightness: float
    # Where the photo's border runs along a side: what shows of the card, in units of its whole dimension. Else 0.
    shown_length: float
    shown_height: float

    @property
    def meets_border(self) -> bool:
        return bool(self.shown_length or self.shown_height)


def condition_of(card: Card, flat: Pixels) -> Condition:
    """`flat` is the card rectified to FLAT_SIZE."""
    length, height = card_size(card.quad)
    size = size_of(card.pixels)
    at_border = np.hstack([card.quad, np.array(size) - card.quad]) < 0.012 * length  # by corner and border
    sides = [not card.is_crop and bool(both.any()) for both in at_border & np.roll(at_border, -1, axis=0)]
    shown = shared_area(card.quad, rectangle(size))
    return Condition(
        length,
        length / height,
        _detail(card),
        measures.flat_share(_middle(card)),
        measures.glare_share(flat),
        measures.brightness(flat),
        shown / height**2 * any(sides[1::2]),
        shown / length**2 * any(sides[::2]),
    )


def flaws_of(card: Card, flat: Pixels, condition: Condition) -> Flaws:
    flaws = dict(CUT_OFF) if share_outside(card.quad, size_of(card.pixels)) > MOST_OUTSIDE else {}
    length, height = map(round, card_size(card.quad))
    if length < LEAST_CARD_SIZE[0] or height < LEAST_CARD_SIZE[1]:
        needed = " x ".join(map(str, LEAST_CARD_SIZE))
        flaws["card_too_small"] = f"The card spans {length} x {height} pixels, and needs at least {needed}."
    elif condition.detail < LEAST_DETAIL or measures.blur_radius(flat) > MOST_BLUR:
        flaws["blurred"] = "The card is blurred."
    if condition.glare > MOST_GLARE:
        flaws["glare"] = "Glare or overexposure hides part of the card."
    if condition.brightness < LEAST_BRIGHTNESS:
        flaws["too_dark"] = "The card is too dark."
    level_step, slope_step = measures.jpeg_steps(_middle(card))
    if level_step > MOST_LEVEL_STEP or slope_step > MOST_SLOPE_STEP:
        flaws["over_compressed"] = "The photo is so compressed that the card's surface is lost."
    return flaws


def flaws_beside(flaws: Flaws, condition: Condition, usual: Condition) -> Flaws:
    """A photo's flaws, revised by what is usual for its country."""
    revised = dict(flaws)
    if condition.glare < usual.glare + MOST_GLARE:  # scans of a white card
        revised.pop("glare", None)
    if condition.length < min(MODEST_LENGTH, LEAST_LENGTH_SHARE * usual.length):
        revised.setdefault("card_too_small", "The card is far smaller than in this country's support photos.")
    elif condition.detail < min(MODEST_DETAIL, usual.detail - MOST_DETAIL_LOSS):
        revised.setdefault("blurred", "The card is far softer than in this country's support photos.")
    # The finder cannot see how far a card goes on past the border, but the design's shape tells.
    shares = (condition.shown_length / usual.aspect, condition.shown_height * usual.aspect)
    return revised | (CUT_OFF if any(0 < share < 1 - MOST_OUTSIDE for share in shares) else {})


def handicap(condition: Condition, usual: Condition) -> tuple[float, Flaws]:
    """The evidence, in deviations, that an attack could have shed by being a little poorer than the country's photos.

    Such a photo must clear the threshold by this much, or it has the flaw that is returned.
    """
    octaves = math.log2(min(usual.length, FULL_LENGTH) / condition.length)
    losses = {
        ("card_too_small", "smaller"): 2.5 * (octaves - 0.25),
        ("blurred", "softer"): 0.3 * (min(usual.detail, TYPICAL_DETAIL) - condition.detail - 3),
        ("over_compressed", "more compressed"): 8 * (condition.flatness - usual.flatness - 0.05),
    }
    code, comparison = max(losses, key=losses.__getitem__)
    sentence = f"The card is {comparison} than in this country's support photos, and too close to call."
    return min(MOST_HANDICAP, sum(max(0.0, loss) for loss in losses.values())), {code: sentence}


def _detail(card: Card) -> float:
    inside = np.clip(grown(card.quad, -0.1), 0, np.array(size_of(card.pixels)) - 1)
    (left, top), (right, bottom) = inside.min(axis=0).astype(int), inside.max(axis=0).astype(int) + 1
    scale = min(1, DETAIL_LENGTH / card_size(card.quad)[0])
    size = math.ceil((right - left) * scale), math.ceil((bottom - top) * scale)
    return measures.fine_detail(resized(measures.grey_of(card.pixels[top:bottom, left:right]), size))


def _middle(card: Card) -> Pixels:
    size, side = np.array(size_of(card.pixels)), 768
    left, top = np.clip(card.quad.mean(axis=0) - side / 2, 0, np.maximum(size - side, 0)).astype(int)
    return card.pixels[top : top + side, left : left + side]
