"""Find the cards in a photo. An overview of the whole photo proposes places, and close-ups of each give its corners."""

from collections.abc import Iterator

import cv2
import numpy as np

from fewpad.arrays import Floats, Pixels
from fewpad.imaging.geometry import (
    area,
    card_size,
    grown,
    halved,
    halvings,
    iou,
    ordered,
    rectangle,
    rectified,
    shared_area,
    size_of,
    to_photo,
)
from fewpad.imaging.masks import Candidate, Segmenter, candidates_in, mask_of
from fewpad.imaging.measures import grey_of, quantile
from fewpad.imaging.views import Card

MASK_STRIDE = 4  # pixels of a view, for each cell of its mask
MIN_WORKING_SIDE = 800  # a photo is halved for as long as its longer side keeps this many pixels
OVERVIEW_SIDE, LARGE_OVERVIEW_SIDE = 208, 352  # of a square with the overview's area
SMOOTHING = 1 / 850  # a Gaussian's deviation, as a share of the photo's longer side
CLOSE_UP_SIZE = (224, 224)
CLOSE_UP_MARGIN = 0.22  # around the card, as a share of its size
MAX_CLOSE_UPS = 4
SETTLED_IOU = 0.9  # between the corners before a close-up and after it

MIN_CONFIDENCE = 0.8
MAX_ASPECT = 2.8
MIN_PAIR_ASPECT = 1.9  # a blob this long may be two cards that touch
MAX_CONFIDENCE_GAP = 0.04  # a second card must be nearly as certain as the surest
MIN_INK_SHARE = 0.3  # and have this much of the most printed card's detail, unlike a blank thing of the same shape

CARD_ASPECTS = (1.36, 1.68)  # around a passport page's 1.42 and an ID-1 card's 1.59, short of a frame's 4:3 and 16:9
MAX_BOX_GAP, MAX_CROP_GAP = 0.04, 0.015  # between the card and the image's border, as a share of the image


def find_cards(pixels: Pixels, segment: Segmenter) -> list[Floats]:
    """The corners of each card in the photo, largest first."""
    small, scale = working_copy(pixels)
    photo = _brightened(small)
    cards = (
        _cards_in(photo, OVERVIEW_SIDE, segment)
        or _cards_in(_smoothed(photo), LARGE_OVERVIEW_SIDE, segment)
        or _touching_cards(photo, segment)
    )
    quads = sorted(_convincing(photo, cards), key=area, reverse=True)
    return [
        ordered(quad * scale)
        for rank, quad in enumerate(quads)
        if all(shared_area(quad, larger) < 0.3 * area(quad) for larger in quads[:rank])
    ]


def card_at(pixels: Pixels, quad: Floats) -> Card:
    """Tell a card among its surroundings from a crop.

    A card in a tight box counts as a crop, and keeps the corners that were found. If three of its sides lie on the
    image's border, the whole image is the card: the fourth side may be a printed band that was taken for the edge.
    """
    frame = rectangle(size_of(pixels))
    size = frame[2]
    gaps = np.abs(np.hstack([quad / size, 1 - quad / size]))  # from each corner to each border
    is_card_shaped = CARD_ASPECTS[0] < size.max() / size.min() < CARD_ASPECTS[1]
    fills_image = shared_area(quad, frame) > 0.93 * area(quad) and iou(quad, frame) > 0.6
    is_boxed = is_card_shaped and fills_image and np.count_nonzero(gaps.min(axis=0) < MAX_BOX_GAP) >= 3
    if not (is_boxed or Card.at(pixels, quad).is_crop):
        return Card(pixels, quad, is_crop=False)
    side_gaps = np.maximum(gaps, np.roll(gaps, -1, axis=0)).min(axis=0)  # from each border to its nearest side
    if np.count_nonzero(side_gaps < MAX_CROP_GAP) >= 3:
        return Card.whole(pixels)
    return Card(pixels, quad, is_crop=True)


def working_copy(pixels: Pixels) -> tuple[Pixels, int]:
    """The photo at the size at which cards are sought, and how many times smaller that is."""
    times = halvings(max(size_of(pixels)) / MIN_WORKING_SIDE, pixels)
    return halved(pixels, times), 2**times


def each_half_hidden(photo: Pixels, quad: Floats) -> Iterator[Pixels]:
    """The photo with one half of the quad painted out, and then the other."""
    colour = np.median(photo[::16, ::16], axis=(0, 1)).tolist()
    for end in (-0.1, 1.1):
        half = to_photo([(end, -0.1), (0.5, -0.1), (0.5, 1.1), (end, 1.1)], quad)
        yield np.asarray(cv2.fillConvexPoly(photo.copy(), half.astype(np.int32), colour), np.uint8)


def _brightened(photo: Pixels) -> Pixels:
    gain = min(6.0, 200 / max(1.0, quantile(photo[::8, ::8], 0.99)))
    return np.asarray(cv2.convertScaleAbs(photo, alpha=gain), np.uint8) if gain > 1 else photo


def _smoothed(photo: Pixels) -> Pixels:
    """Shrinking turns a fine pattern, such as a screen's grid, into coarse stripes that can hide a plain card."""
    return np.asarray(cv2.GaussianBlur(photo, (0, 0), SMOOTHING * max(size_of(photo))), np.uint8)


def _cards_in(photo: Pixels, overview_side: int, segment: Segmenter) -> list[Candidate]:
    cards: list[Candidate] = []
    for rough in _rough_quads(photo, overview_side, segment):
        if any(shared_area(rough, card.quad) > 0.5 * area(rough) for card in cards):
            continue
        card = _refined(photo, rough, segment)
        if card and card.confidence >= MIN_CONFIDENCE and _aspect(card.quad) < MAX_ASPECT:
            cards.append(card)
    return cards


def _touching_cards(photo: Pixels, segment: Segmenter) -> list[Candidate]:
    """Two cards side by side make one blob that is too long for a card. Each is sought with the other hidden."""
    blobs = _rough_quads(photo, OVERVIEW_SIDE, segment)
    if not blobs or _aspect(blobs[0]) < MIN_PAIR_ASPECT:
        return []
    first, second = (_cards_in(half, OVERVIEW_SIDE, segment) for half in each_half_hidden(photo, blobs[0]))
    return [first[0], second[0]] if first and second else []


def _rough_quads(photo: Pixels, overview_side: int, segment: Segmenter) -> list[Floats]:
    """Where the overview shows cards, largest first."""
    size = np.array(size_of(photo))
    scale = overview_side / max(np.sqrt(size.prod()), size.max() / 2)
    width, height = (np.ceil(size * scale / 32) * 32).astype(int)  # the network takes multiples of 32
    window = rectangle((width, height)) / scale
    window = (window - (window[2] - size) / 2).astype(np.float32)  # centred on the photo
    mask = mask_of(rectified(photo, window, (width, height)), segment)
    blobs = candidates_in(mask + 1, window, MASK_STRIDE)  # lenient, since the close-ups decide
    return [blob.quad for blob in blobs if area(blob.quad) > 0.15 * area(blobs[0].quad)]


def _refined(photo: Pixels, quad: Floats, segment: Segmenter) -> Candidate | None:
    """Take close-ups until the corners stop moving. None if one of them shows no card."""
    for _ in range(MAX_CLOSE_UPS):
        window = grown(quad, CLOSE_UP_MARGIN)
        candidates = candidates_in(mask_of(rectified(photo, window, CLOSE_UP_SIZE), segment), window, MASK_STRIDE)
        if not candidates:
            return None
        overlaps = [iou(candidate.quad, quad) for candidate in candidates]
        best = candidates[int(np.argmax(overlaps))]
        if max(overlaps) > SETTLED_IOU:
            break
        quad = best.quad
    return best


def _convincing(photo: Pixels, cards: list[Candidate]) -> list[Floats]:
    """The quads of the cards that are neither far less certain nor far blanker than another."""
    surest = max((card.confidence for card in cards), default=0)
    quads = [card.quad for card in cards if card.confidence > surest - MAX_CONFIDENCE_GAP]
    inks = [_ink(photo, quad) for quad in quads]
    return [quad for quad, ink in zip(quads, inks, strict=True) if ink >= MIN_INK_SHARE * max(inks)]


def _ink(photo: Pixels, quad: Floats) -> float:
    """How much detail the card shows for its brightness."""
    grey = grey_of(rectified(photo, grown(quad, -0.1), (128, 80), repeat_border=True))
    return float(np.abs(cv2.Laplacian(grey, cv2.CV_32F)).mean() / (grey.mean() + 10))


def _aspect(quad: Floats) -> float:
    return float(np.divide(*card_size(quad)))
