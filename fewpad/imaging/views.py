"""What the networks look at, cut from the photo by the card's corners, with the lighting taken out."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from fewpad.arrays import Floats, Pixels
from fewpad.imaging.geometry import (
    Size,
    card_size,
    grown,
    iou,
    ordered,
    rectangle,
    rectified,
    resized,
    size_of,
    to_photo,
)
from fewpad.imaging.measures import grey_of

Point = tuple[float, float]

CROP_COVER = 0.93
MIN_WHOLE_SIDE = 192  # anything smaller is a patch
PIECE = 32  # the side of a jigsaw's pieces
MAX_PADDED_SPAN = 1024
QUARTER_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}

SAMPLE_SIDE = 64
TAIL = 0.02  # the card's black and white are its 2nd and 98th percentiles
MIN_SPAN = 8
BLACK, SPAN = 20, 215  # of a levelled view
CHROMA, CHROMA_FLOOR = 20, 4  # RMS distance from grey. The floor keeps a grey card's noise from turning into colour
TILE_DEVIATION, TILE_FLOOR = 44, 8  # a flat tile is amplified, so that a faint grid shows, but not without bound
TO_GREY = np.tile(np.array([0.299, 0.587, 0.114], np.float32), (3, 1))


@dataclass(frozen=True)
class Card:
    """A photo and the card in it."""

    pixels: Pixels
    quad: Floats
    is_crop: bool

    @classmethod
    def whole(cls, pixels: Pixels) -> "Card":
        return cls(pixels, ordered(rectangle(size_of(pixels))), is_crop=True)

    @classmethod
    def at(cls, pixels: Pixels, quad: Floats) -> "Card":
        """A card that nearly fills the image has no edge or surroundings to read, so it counts as a crop."""
        is_crop = iou(quad, rectangle(size_of(pixels))) > CROP_COVER
        return cls.whole(pixels) if is_crop else cls(pixels, quad, is_crop=False)


class TileSet(BaseModel):
    """Where tiles are cut, and at what scale."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    card_length: int | None = Field(ge=96)  # a longer card is shrunk to this; None keeps the camera's pixels
    on_crop: tuple[Point, ...] = Field(min_length=1)  # from 0 to 1 across the image, long side first
    on_frame: tuple[Point, ...] = Field(min_length=1)  # from 0 to 1 across the card, so 0 and 1 straddle its edge


@dataclass(frozen=True)
class Tiles:
    pixels: Pixels
    boxes: Floats  # left, top, right and bottom in the photo
    on_card: NDArray[np.bool_]  # false for a tile across the card's edge


def cut_tiles(card: Card, sets: tuple[TileSet, ...], side: int) -> Tiles:
    """Square tiles, never warped."""
    photo_size = np.array(size_of(card.pixels))
    length = card_size(card.quad)[0]
    tiles: dict[tuple[int, int, int, int], tuple[Pixels, bool]] = {}
    for tile_set in sets:
        span = round(side * max(1, length / (tile_set.card_length or length)))
        room = np.maximum(photo_size - span, 0)
        if card.is_crop:
            points = np.array(tile_set.on_crop)
            corners = (points if photo_size[0] >= photo_size[1] else points[:, ::-1]) * room
        else:
            points = np.array(tile_set.on_frame)
            corners = np.clip(to_photo(points, card.quad) - span / 2, 0, room)
        for point, (left, top) in zip(points, np.round(corners).astype(int).tolist(), strict=True):
            patch = card.pixels[top : top + span, left : left + span]
            if patch.shape[:2] != (span, span):
                patch = _padded(patch, span, side)
            # Turn each tile so that the card's nearest edge is at the top, as in the patches that training used.
            turns = 0 if card.is_crop else _turns_to_point_up(_outward(point, card.quad))
            on_card = card.is_crop or bool(((point > 0) & (point < 1)).all())
            tiles[left, top, left + span, top + span] = _turned(resized(patch, (side, side)), turns), on_card
    pixels, inside = zip(*tiles.values(), strict=True)
    return Tiles(np.stack(pixels), np.array(list(tiles), np.float32), np.array(inside))


def _padded(patch: Pixels, span: int, side: int) -> Pixels:
    """Mirrored out to a square. A long thin strip is shrunk first, or its square could outgrow the photo."""
    if span > MAX_PADDED_SPAN:
        width, height = np.maximum(1, np.array(size_of(patch)) * side // span).tolist()
        patch, span = resized(patch, (width, height)), side
    return np.pad(patch, [(0, span - patch.shape[0]), (0, span - patch.shape[1]), (0, 0)], "symmetric")


def _outward(point: Floats, quad: Floats) -> Floats:
    """The direction, in the photo, out through the side of the card that is nearest to the point."""
    across, down = point
    nearest = int(np.argmin([down, 1 - across, 1 - down, across]))
    dx, dy = quad[(nearest + 1) % 4] - quad[nearest]
    return np.array([dy, -dx], np.float32)


def _turns_to_point_up(direction: Floats) -> int:
    return round(float(np.arctan2(direction[0], -direction[1])) / (np.pi / 2)) % 4


def _turned(pixels: Pixels, turns: int) -> Pixels:
    """As `np.rot90`, whose result is slow to copy."""
    return np.asarray(cv2.rotate(pixels, QUARTER_TURNS[turns]), np.uint8) if turns else pixels


def context_view(card: Card, margin: float, side: int) -> tuple[Pixels, Pixels | None]:
    """The card with its surroundings, where bezels and paper edges lie, and the card's mask if there are any."""
    if card.is_crop:
        return resized(card.pixels, (side, side)), None
    around = np.clip(grown(card.quad, margin), 0, size_of(card.pixels))
    low, high = np.floor(around.min(axis=0)).astype(int), np.ceil(around.max(axis=0)).astype(int)
    view = resized(card.pixels[low[1] : high[1], low[0] : high[0]], (side, side))
    mask = np.zeros((side, side), np.uint8)
    cv2.fillConvexPoly(mask, ((grown(card.quad, -0.04) - low) / (high - low) * side).astype(np.int32), 255)
    turns = _turns_to_point_up(_outward(np.array([0.5, 0], np.float32), card.quad))
    return _turned(view, turns), _turned(mask, turns)


def aliased_view(card: Card, margin: float, side: int) -> Pixels:
    """The card shrunk with no anti-aliasing, so that a display's grid or a printer's dots alias into moiré."""
    if card.is_crop:
        return np.asarray(cv2.resize(card.pixels, (side, side), interpolation=cv2.INTER_LINEAR), np.uint8)
    matrix = cv2.getPerspectiveTransform(grown(card.quad, margin), rectangle((side, side)))
    return np.asarray(cv2.warpPerspective(card.pixels, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE), np.uint8)


def jigsaw_view(card: Card, card_lengths: tuple[int | None, ...], side: int) -> Pixels:
    """A grid of 32 px pieces of the card, each from its own position. One small image shows layout and fine detail.

    The pieces alternate among the scales, like a chessboard's squares. None keeps the camera's pixels.
    """
    count, photo_size, length = side // PIECE, np.array(size_of(card.pixels)), card_size(card.quad)[0]
    rows, columns = np.divmod(np.arange(count * count), count)
    factors = np.array([max(1, length / (shrunk_to or length)) for shrunk_to in card_lengths])
    spans = np.minimum(np.round(PIECE * factors[(rows + columns) % len(factors)]), photo_size.min())[:, None]
    points = np.column_stack([columns, rows])
    if card.is_crop:
        corners = points / (count - 1) * (photo_size - spans)
    else:
        corners = np.clip(to_photo((points + 0.5) / count, card.quad) - spans / 2, 0, photo_size - spans)
    boxes = np.round(np.hstack([corners, spans])).astype(int).tolist()
    pieces = [resized(card.pixels[top : top + span, left : left + span], (PIECE, PIECE)) for left, top, span in boxes]
    return np.reshape(pieces, (count, count, PIECE, PIECE, 3)).swapaxes(1, 2).reshape(side, side, 3)


def card_box(card: Card) -> Pixels:
    """The card's bounding box, not straightened."""
    corners = np.clip(card.quad, 0, size_of(card.pixels))
    low, high = np.floor(corners.min(axis=0)).astype(int), np.ceil(corners.max(axis=0)).astype(int)
    return card.pixels[low[1] : high[1], low[0] : high[0]]


def flat_view(card: Card, size: Size) -> Pixels:
    """The card as a scanner would see it, the right way up or upside down."""
    return rectified(card.pixels, card.quad, size, repeat_border=True)


def evenly_lit(flat: Pixels) -> Pixels:
    """Grey, with shadows, tint and exposure divided out: a design looks the same on plastic, paper or a screen."""
    brightness = np.log(grey_of(flat).astype(np.float32) + 8)
    detail = brightness - cv2.GaussianBlur(brightness, (0, 0), flat.shape[1] / 16)
    grey = np.clip(150 + 45 * detail / (detail.std() + 1e-3), 0, 255).astype(np.uint8)
    return np.repeat(grey[..., None], 3, axis=2)


@dataclass(frozen=True)
class Levels:
    """Auto-levels: undoes exposure, white balance, contrast and saturation, which an attacker can choose.

    The first three scale or shift a colour channel, so stretching each channel between the card's darkest and
    brightest parts undoes them. Saturation is then scaled to one fixed strength.
    """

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
        """The tile with its mean set to mid-grey and its contrast normalised, so that only its texture is left."""
        means, deviations = (values.ravel() for values in cv2.meanStdDev(tile))
        gain = self.gain * TILE_DEVIATION / np.sqrt(np.mean((deviations * self.gain) ** 2) + TILE_FLOOR**2)
        return self._mapped(tile, gain, 128 - means * gain)

    def _mapped(self, view: Pixels, gain: Floats, offset: Floats) -> Pixels:
        matrix = saturating(self.saturation) @ np.column_stack([np.diag(gain), offset])
        return np.asarray(cv2.transform(view, matrix), np.uint8)


def saturating(factor: float) -> Floats:
    """The matrix that moves RGB colours away from grey by this factor."""
    return np.asarray(factor * np.eye(3, dtype=np.float32) + (1 - factor) * TO_GREY, np.float32)
