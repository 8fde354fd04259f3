"""Changes to a photo that say nothing about its class: another camera's, a messenger's, or an attacker's edits.

Training applies them to every class alike, so that a detector learns to ignore them.
"""

import cv2
import numpy as np
from numpy.random import Generator

from fewpad.arrays import Floats, Pixels
from fewpad.imaging.geometry import size_of
from fewpad.imaging.views import Card, saturating

MIN_SIDE = 256  # a photo is not shrunk or cut below this, so it stays a photo and a patch stays a patch
MOSAIC_SHAPE, MOSAIC_PATCHES, PATCH_SIDE = (6, 9), 15, 96  # rows and columns, and what a DLC-2021 clip gives


def retaken(card: Card, rng: Generator) -> Card:
    """As another camera might take it: other framing, scale, tone curve, noise and compression."""
    if card.is_crop and _has_room(card):
        width, height = (np.array(size_of(card.pixels)) * rng.uniform(0.55, 0.95)).astype(int)
        left, top = rng.integers(np.array(size_of(card.pixels)) - (width, height))
        part = np.rot90(card.pixels[top : top + height, left : left + width], int(rng.integers(4)))
        card = Card.whole(np.ascontiguousarray(part))
    if _has_room(card) and rng.random() < 0.5:
        card = _scaled(card, rng.uniform(0.55, 0.95))
    levels = np.linspace(0, 1, 256)[:, None] ** rng.uniform(0.8, 1.25)
    black, white = rng.uniform(0, 45) * (rng.random() < 0.4), rng.uniform(150, 255) * rng.uniform(0.75, 1.05, 3)
    pixels = cv2.LUT(card.pixels, np.clip(black + levels * (white - black), 0, 255).astype(np.uint8)[:, None])
    if rng.random() < 0.4:
        pixels = cv2.add(pixels, sensor_noise(pixels.shape, rng.uniform(1.5, 7), rng), dtype=cv2.CV_8U)
    return _showing(card, as_jpeg(pixels, rng.integers(60, 97)))


def recoloured(card: Card, rng: Generator) -> Card:
    """Dimmed, tinted, with another saturation or hue, and saved again.

    Levelling undoes most of this, but not what JPEG makes of it: grey detail leaks into a weakened channel.
    """
    gains = rng.uniform(0.5, 1) * np.exp(np.array([0.5, 0, -1]) * rng.normal(0.2, 0.45) + rng.normal(0, 0.1, 3))
    gains /= max(1, gains.max())
    black = rng.uniform(0, 255 * (1 - gains.max())) * (rng.random() < 0.3)
    hue_turn = cv2.Rodrigues(np.full(3, rng.uniform(-0.7, 0.7) * (rng.random() < 0.5) / np.sqrt(3)))[0]
    mixing = np.diag(gains) @ hue_turn @ saturating(rng.uniform(0.35, 1.4))
    pixels = cv2.transform(card.pixels, np.column_stack([mixing, np.full(3, black)]))
    return _showing(card, as_jpeg(pixels, rng.integers(88, 97)))


def sharpened(card: Card, rng: Generator) -> Card:
    amount, soft = rng.uniform(0.5, 2), cv2.GaussianBlur(card.pixels, (0, 0), rng.uniform(0.8, 2.5))
    return _showing(card, as_jpeg(cv2.addWeighted(card.pixels, 1 + amount, soft, -amount, 0), rng.integers(88, 97)))


def denoised(card: Card, rng: Generator) -> Card:
    if rng.random() < 0.6:
        pixels = cv2.bilateralFilter(card.pixels, 5, rng.uniform(15, 60), 3)
    else:
        pixels = cv2.medianBlur(card.pixels, 3)
    return _showing(card, as_jpeg(pixels, rng.integers(88, 97)))


def recompressed(card: Card, rng: Generator) -> Card:
    """As a video frame, or as a coarse JPEG whose blocks a resize then hides."""
    if rng.random() < 0.5:  # lossy WebP is a video codec's key frame, with the same smoothing of blocks
        return _showing(card, _encoded(card.pixels, ".webp", cv2.IMWRITE_WEBP_QUALITY, rng.integers(25, 80)))
    card = _showing(card, as_jpeg(card.pixels, rng.integers(12, 40)))
    return _scaled(card, rng.uniform(0.7, 0.95)) if _has_room(card) else card


def grainy(card: Card, rng: Generator) -> Card:
    """With a sensor's noise in poor light."""
    pixels = cv2.add(card.pixels, sensor_noise(card.pixels.shape, rng.uniform(3, 8), rng), dtype=cv2.CV_8U)
    return _showing(card, as_jpeg(pixels, rng.integers(88, 97)))


def patched(card: Card, rng: Generator) -> Card:
    """Cut up and laid out as a mosaic. Some training photos are mosaics of patches, and seams must not be a cue."""
    room = np.array(size_of(card.pixels)) - PATCH_SIDE
    low, high = card.quad.min(axis=0).clip(0, room), (card.quad.max(axis=0) - PATCH_SIDE).clip(0, room)
    corners = (low + rng.random((MOSAIC_PATCHES, 2)) * (high - low)).astype(int)
    patches = np.stack([card.pixels[top : top + PATCH_SIDE, left : left + PATCH_SIDE] for left, top in corners])
    return Card.whole(as_jpeg(mosaic_of(patches, rng), rng.integers(75, 97)))


def mosaic_of(patches: Pixels, rng: Generator) -> Pixels:
    """The patches side by side in a random order, repeated until they fill a picture of 864 x 576 px."""
    rows, columns = MOSAIC_SHAPE
    laid = patches[rng.permutation(rows * columns) % len(patches)].reshape(rows, columns, *patches.shape[1:])
    return laid.swapaxes(1, 2).reshape(rows * PATCH_SIDE, columns * PATCH_SIDE, 3)


def sensor_noise(shape: tuple[int, ...], deviation: float, rng: Generator) -> Floats:
    return rng.standard_normal(shape, np.float32) * np.float32(deviation)


def as_jpeg(pixels: cv2.typing.MatLike, quality: np.integer) -> Pixels:
    return _encoded(pixels, ".jpg", cv2.IMWRITE_JPEG_QUALITY, quality)


def _encoded(pixels: cv2.typing.MatLike, suffix: str, option: int, quality: np.integer) -> Pixels:
    _, data = cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [option, int(quality)])
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB), np.uint8)


def _has_room(card: Card) -> bool:
    return bool(min(card.pixels.shape[:2]) >= 2 * MIN_SIDE)


def _showing(card: Card, pixels: Pixels) -> Card:
    return Card(pixels, card.quad, card.is_crop)


def _scaled(card: Card, factor: float) -> Card:
    pixels = np.asarray(cv2.resize(card.pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA), np.uint8)
    return Card.whole(pixels) if card.is_crop else Card(pixels, card.quad * np.float32(factor), is_crop=False)
