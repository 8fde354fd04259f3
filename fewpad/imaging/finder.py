"""Find cards: mask them in the whole photo, then mask each again in a close-up and fit its four sides."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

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
from fewpad.imaging.measures import grey_of, quantile
from fewpad.imaging.views import Card

# From a view to the log-odds that each cell shows a card, hidden parts included.
Segmenter = Callable[[Pixels], Floats]

MASK_STRIDE = 4
OUTLINE_STEP = 2  # its pixels are interpolated, so neighbours add little
CLOSE_UP_SIZE = (224, 224)
CLOSE_UP_MARGIN = 0.22
OVERVIEW_SIDES = (208, 352)  # of a square of the same area. The second is for when the first shows no card
MIN_WORKING_SIDE = 800
MAX_CANDIDATES = 3
MAX_CLOSE_UPS = 4
SETTLED_IOU = 0.9
SURE_LOG_ODDS = 2
MAX_DOUBT = 6  # cells that are not sure, for each cell across a card. A clean outline has about three
MIN_CONFIDENCE = 0.8
MAX_DOUBT_BESIDE = 0.04  # a further card must be nearly as certain as the surest
MIN_INK_BESIDE = 0.3  # and not a blank or unfocused thing of the same shape
CARD_ASPECTS = (1.36, 1.68)  # around a passport page's 1.42 and an ID-1 card's 1.59, short of a frame's 4:3 and 16:9
MAX_BOX_GAP, MAX_CROP_GAP = 0.04, 0.015  # of the image, between the card and its border
MIN_PAIR_ASPECT = 1.9


@dataclass(frozen=True)
class _Guess:
    quad: Floats
    confidence: float


def find_cards(pixels: Pixels, segment: Segmenter) -> list[Floats]:
    """The corners of each card in the photo, largest first."""
    small, scale = working_copy(pixels)
    photo = _brightened(small)
    cards = next(filter(None, (_cards_at(photo, side, segment) for side in OVERVIEW_SIDES)), [])
    cards = cards or _touching_cards(photo, segment)
    surest = max((card.confidence for card in cards), default=0)
    printed = [(card.quad, _ink(photo, card.quad)) for card in cards if card.confidence > surest - MAX_DOUBT_BESIDE]
    max_ink = max((ink for _, ink in printed), default=0)
    quads = sorted((quad for quad, ink in printed if ink >= MIN_INK_BESIDE * max_ink), key=area, reverse=True)
    return [
        ordered(quad * scale)
        for rank, quad in enumerate(quads)
        if all(shared_area(quad, larger) < 0.3 * area(quad) for larger in quads[:rank])
    ]


def working_copy(pixels: Pixels) -> tuple[Pixels, int]:
    """The photo at the size at which cards are sought, and how many times smaller that is."""
    times = halvings(max(size_of(pixels)) / MIN_WORKING_SIDE, pixels)
    return halved(pixels, times), 2**times


def _cards_at(photo: Pixels, overview_side: int, segment: Segmenter) -> list[_Guess]:
    cards: list[_Guess] = []
    for rough in _overview(photo, overview_side, segment):
        if any(shared_area(rough, card.quad) > 0.5 * area(rough) for card in cards):
            continue
        guess = _settle(photo, rough, segment)
        if guess and guess.confidence >= MIN_CONFIDENCE and _is_card_shaped(guess.quad):
            cards.append(guess)
    return cards


def _touching_cards(photo: Pixels, segment: Segmenter) -> list[_Guess]:
    """Two cards side by side make one blob that is too long for a card."""
    blobs = _overview(photo, OVERVIEW_SIDES[0], segment)
    if not blobs or np.divide(*card_size(blobs[0])) < MIN_PAIR_ASPECT:
        return []
    found = [_cards_at(half, OVERVIEW_SIDES[0], segment)[:1] for half in each_half_hidden(photo, blobs[0])]
    return found[0] + found[1] if all(found) else []


def each_half_hidden(photo: Pixels, quad: Floats) -> Iterator[Pixels]:
    """The photo with one half of the quad painted out, and then the other."""
    colour = np.median(photo[::16, ::16], axis=(0, 1)).tolist()
    for end in (-0.1, 1.1):
        half = to_photo([(end, -0.1), (0.5, -0.1), (0.5, 1.1), (end, 1.1)], quad)
        yield np.asarray(cv2.fillConvexPoly(photo.copy(), half.astype(np.int32), colour), np.uint8)


def _brightened(photo: Pixels) -> Pixels:
    gain = min(6.0, 200 / max(1.0, quantile(photo[::8, ::8], 0.99)))
    return np.asarray(cv2.convertScaleAbs(photo, alpha=gain), np.uint8) if gain > 1 else photo


def _ink(photo: Pixels, quad: Floats) -> float:
    grey = grey_of(rectified(photo, grown(quad, -0.1), (128, 80), repeat_border=True))
    return float(np.abs(cv2.Laplacian(grey, cv2.CV_32F)).mean() / (grey.mean() + 10))


def _is_card_shaped(quad: Floats) -> bool:
    long_side, short_side = card_size(quad)
    return long_side < 2.8 * short_side


def card_at(pixels: Pixels, quad: Floats) -> Card:
    """A card in a tight box counts as a crop, but keeps its own corners, from which its design is read.

    In a true crop the strongest edge may be a band across the card. The other three sides still lie on the border.
    """
    frame = rectangle(size_of(pixels))
    size, cover = frame[2], iou(quad, frame)
    gaps = np.abs(np.hstack([quad / size, 1 - quad / size]))  # by corner and border
    is_card_shaped = CARD_ASPECTS[0] < size.max() / size.min() < CARD_ASPECTS[1]
    is_inside = shared_area(quad, frame) > 0.93 * area(quad)
    is_boxed = is_card_shaped and is_inside and cover > 0.6 and np.sort(gaps.min(axis=0))[2] < MAX_BOX_GAP
    if not (is_boxed or Card.at(pixels, quad).is_crop):
        return Card(pixels, quad, is_crop=False)
    side_gaps = np.maximum(gaps, np.roll(gaps, -1, axis=0)).min(axis=0)
    return Card.whole(pixels) if np.sort(side_gaps)[2] < MAX_CROP_GAP else Card(pixels, quad, is_crop=True)


def _overview(photo: Pixels, side: int, segment: Segmenter) -> list[Floats]:
    size = np.array(size_of(photo))
    scale = side / max(np.sqrt(size.prod()), size.max() / 2)
    width, height = (np.ceil(size * scale / 32) * 32).astype(int)
    window = rectangle((width, height)) / scale
    window = (window - (window[2] - size) / 2).astype(np.float32)
    # A lenient cut, since the close-up has the last word.
    guesses = _guesses(_mask(rectified(photo, window, (width, height)), segment) + 1, window)
    return [guess.quad for guess in guesses if area(guess.quad) > 0.15 * area(guesses[0].quad)]


def _settle(photo: Pixels, quad: Floats, segment: Segmenter) -> _Guess | None:
    """Take close-ups until the corners stop moving."""
    for _ in range(MAX_CLOSE_UPS):
        window = grown(quad, CLOSE_UP_MARGIN)
        guesses = _guesses(_mask(rectified(photo, window, CLOSE_UP_SIZE), segment), window)
        if not guesses:
            return None
        overlaps = [iou(guess.quad, quad) for guess in guesses]
        best = guesses[int(np.argmax(overlaps))]
        if max(overlaps) > SETTLED_IOU:
            break
        quad = best.quad
    return best


def _mask(view: Pixels, segment: Segmenter) -> Floats:
    """A mask with much doubt in it is averaged with those of the view's mirror images."""
    log_odds = segment(view)
    if np.count_nonzero(np.abs(log_odds) < SURE_LOG_ODDS) <= MAX_DOUBT * np.sqrt(np.count_nonzero(log_odds > 0)):
        return log_odds
    mirrored = [cv2.flip(segment(np.asarray(cv2.flip(view, axis), np.uint8)), axis) for axis in (-1, 0, 1)]
    return np.asarray(np.mean([log_odds, *mirrored], axis=0), np.float32)


def _guesses(log_odds: Floats, window: Floats) -> list[_Guess]:
    """A quad for each large blob of the mask, in the photo's pixels."""
    fine = cv2.resize(log_odds, None, fx=MASK_STRIDE, fy=MASK_STRIDE, interpolation=cv2.INTER_LINEAR)
    mask = cv2.morphologyEx((fine > 0).astype(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    guesses = []
    for outline in sorted(outlines, key=cv2.contourArea, reverse=True)[:MAX_CANDIDATES]:
        if cv2.contourArea(outline) < 200:
            break
        quad = _fit_quad(outline[::OUTLINE_STEP, 0].astype(np.float32) + 0.5)
        inside = cv2.fillConvexPoly(np.zeros_like(mask), quad.astype(np.int32), 1) > 0
        confidence = float(np.mean(1 / (1 + np.exp(-fine[inside].clip(-20, 20)))))
        in_photo = ordered(to_photo(quad / fine.shape[::-1], window))
        if cv2.isContourConvex(in_photo):
            guesses.append(_Guess(in_photo, confidence))
    return guesses


def _fit_quad(outline: Floats) -> Floats:
    """Fit a line to the middle of each side, since the mask's corners are rounded, and cross the lines."""
    box = cv2.boxPoints(cv2.minAreaRect(outline)).astype(np.float32)
    quad = box
    for _ in range(3):
        sides = quad[[1, 2, 3, 0]] - quad
        x, y = outline.T[:, None] - quad.T[..., None]  # by side and point
        dx, dy = sides.T[..., None]
        along = (x * dx + y * dy) / (dx**2 + dy**2)
        reach = along.clip(0, 1)
        nearest = ((x - reach * dx) ** 2 + (y - reach * dy) ** 2).argmin(axis=0)
        middles = [outline[(nearest == side) & (np.abs(along[side] - 0.5) < 0.4)] for side in range(4)]
        if min(map(len, middles)) < 3:
            return quad
        dx, dy, x, y = np.hstack([cv2.fitLine(points, cv2.DIST_HUBER, 0, 0.01, 0.01) for points in middles])
        lines = np.stack([-dy, dx, x * dy - y * dx], axis=1)
        crossings = np.cross(lines[[3, 0, 1, 2]], lines)
        if np.abs(crossings[:, 2]).min() < 0.2:  # neighbouring sides are nearly parallel
            return quad
        fitted = (crossings[:, :2] / crossings[:, 2:]).astype(np.float32)
        if not cv2.isContourConvex(fitted) or iou(fitted, box) < 0.5:
            return quad
        quad, moved = fitted, np.abs(fitted - quad).max()
        if moved < 1:
            break
    return quad
