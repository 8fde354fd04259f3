"""The flaws that keep a photo from being judged. Each is a stable code with a sentence."""

import math

import numpy as np

from fewpad.imaging import measures
from fewpad.imaging.geometry import Pixels, card_size, grown, resized, share_outside, size_of
from fewpad.imaging.views import Card

Flaws = dict[str, str]

FLAT_SIZE = (800, 512)  # at which blur is measured
MOST_OUTSIDE = 0.05
LEAST_CARD_SIZE = (500, 280)
MOST_BLUR = 2.6
DETAIL_LENGTH = 1024  # a longer card is shrunk to this, so that a better camera is not held to more
LEAST_DETAIL = -30
# A soft photo is also blurred if the country's own are far sharper: its threshold expects what is missing.
SOFT_DETAIL = -24
MOST_DETAIL_LOSS = 7
MOST_GLARE = 0.1
LEAST_BRIGHTNESS = 50
# DLC-2021's video frames round levels to 8 and slopes to 50. JPEG quality 28 rounds levels to 29, and 20 to 40.
MOST_LEVEL_STEP = 35
MOST_SLOPE_STEP = 58

NO_CARD = {"no_card": "No card was found in the photo."}
SEVERAL_CARDS = {"several_cards": "The photo shows more than one card."}
# These alter the surface, so they can make a genuine card look like an attack.
SURFACE_FLAWS = frozenset({"card_too_small", "blurred", "glare", "too_dark", "over_compressed"})


def detail_of(card: Card) -> float:
    inside = np.clip(grown(card.quad, -0.1), 0, np.array(size_of(card.pixels)) - 1)
    (left, top), (right, bottom) = inside.min(axis=0).astype(int), inside.max(axis=0).astype(int) + 1
    scale = min(1, DETAIL_LENGTH / card_size(card.quad)[0])
    size = math.ceil((right - left) * scale), math.ceil((bottom - top) * scale)
    return measures.fine_detail(resized(card.pixels[top:bottom, left:right], size))


def flaws_beside(detail: float, usual_detail: float) -> Flaws:
    """Flaws that show only beside a country's bona fide shots."""
    is_soft = detail < min(SOFT_DETAIL, usual_detail - MOST_DETAIL_LOSS)
    return {"blurred": "The card is far softer than in this country's support photos."} if is_soft else {}


def flaws_of(card: Card, flat: Pixels, detail: float) -> Flaws:
    """`flat` is the card rectified to FLAT_SIZE."""
    flaws = {}
    if (outside := share_outside(card.quad, size_of(card.pixels))) > MOST_OUTSIDE:
        flaws["cut_off"] = f"About {outside:.0%} of the card lies outside the photo."
    length, height = map(round, card_size(card.quad))
    if length < LEAST_CARD_SIZE[0] or height < LEAST_CARD_SIZE[1]:
        needed = " x ".join(map(str, LEAST_CARD_SIZE))
        flaws["card_too_small"] = f"The card spans {length} x {height} pixels, and needs at least {needed}."
    elif detail < LEAST_DETAIL or measures.blur_radius(flat) > MOST_BLUR:
        flaws["blurred"] = "The card is blurred."
    if measures.glare_share(flat) > MOST_GLARE:
        flaws["glare"] = "Glare hides part of the card."
    if measures.brightness(flat) < LEAST_BRIGHTNESS:
        flaws["too_dark"] = "The card is too dark."
    level_step, slope_step = measures.jpeg_steps(_middle(card))
    if level_step > MOST_LEVEL_STEP or slope_step > MOST_SLOPE_STEP:
        flaws["over_compressed"] = "The photo is so compressed that the card's surface is lost."
    return flaws


def _middle(card: Card) -> Pixels:
    size, side = np.array(size_of(card.pixels)), 768
    left, top = np.clip(card.quad.mean(axis=0) - side / 2, 0, np.maximum(size - side, 0)).astype(int)
    return card.pixels[top : top + side, left : left + side]
