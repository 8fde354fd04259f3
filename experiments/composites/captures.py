"""What happens to genuine cards and composites alike, and is no edit: wear, fingers, light, the camera, the finder."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from experiments.composites.drawing import (
    SIZE,
    Array,
    blurred,
    clouds,
    lay,
    log_uniform,
    pick,
    rosette,
    scaled,
    tint,
    typefaces,
    words,
)
from fewpad.imaging.geometry import UNIT_SQUARE

LIGHT_SIZE = SIZE // 4  # at which shadows and glare are drawn


def captured(rng: Generator, card: Array, *, is_photo: bool) -> tuple[Array, Array]:
    """The flat card as a check would cut it from a photo, and the homography from the card to that view."""
    for chance, mark in ((0.12, _hologram), (0.1, _wear), (0.15, _finger), (0.08, _finger)):
        if rng.random() < chance:
            mark(rng, card)
    if rng.random() < (0.25 if is_photo else 0.4):
        card = _dithered(rng, card)
    if not is_photo or rng.random() < 0.55:
        card = _lit(rng, card)
    if not is_photo or rng.random() < 0.4:
        card = _through_camera(rng, card, is_photo)
    error = rng.normal(0, pick(rng, (0.003, 0.005, 0.005, 0.008, 0.015)), (4, 2))
    if rng.random() < 0.12:  # the finder misses a side or outlines a sleeve, or a crop has a margin
        error += (UNIT_SQUARE - 0.5) * rng.uniform(-0.06, (0.12, 0.16)) + rng.normal(0, 0.008, 2)
    found, true = (np.asarray(corners * SIZE, np.float32) for corners in (UNIT_SQUARE + error, UNIT_SQUARE))
    matrix = cv2.getPerspectiveTransform(found, true)
    border = pick(rng, (cv2.BORDER_CONSTANT, cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE))
    # A real card was interpolated once already, and a second time would wipe out its finest grain.
    interpolation = pick(rng, (cv2.INTER_CUBIC, cv2.INTER_CUBIC, cv2.INTER_LINEAR)) if is_photo else cv2.INTER_LINEAR
    table = tint(rng, rng.uniform(20, 220), 0.2).tolist()
    return cv2.warpPerspective(card, matrix, SIZE.tolist(), None, interpolation, border, table), matrix


def evened(rng: Generator, view: Array) -> Array:
    """A forger can hide an edit's grain under blur and noise. Without such cases the network forgets the print."""
    return _noisy(rng, blurred(view, rng.uniform(0.6, 1.5)), log_uniform(rng, 1, 5))


def resaved(rng: Generator, view: Array) -> Array:
    """What may follow a digital edit, and so must happen to genuine photos as often."""
    if (fate := rng.random()) < 0.07:
        return blurred(view, rng.uniform(0.4, 0.9))
    return _compressed(view, rng.uniform(75, 96)) if fate < 0.25 else view


def _dithered(rng: Generator, card: Array) -> Array:
    """A sharp photo shows the printer's dots. They are strongest in mid-tones, so a face is grainier than the paper."""
    grey = blurred(cv2.cvtColor(card, cv2.COLOR_RGB2GRAY), 1)
    paper = np.quantile(grey[::16, ::16], 0.85) * rng.uniform(0.95, 1.15) + 1
    tone = np.minimum(np.arange(256) / paper, 1) ** rng.uniform(0.8, 1.6)
    depths = (4 * tone * (1 - tone)) ** rng.uniform(0.6, 2) * paper * log_uniform(rng, 0.025, 0.14) / 32
    start = rng.integers(SIZE[1])
    dots = pick(rng, _noises()[:3])[start : start + SIZE[1], :, 1] - np.float32(128)
    return cv2.add(card, cv2.merge([dots * cv2.LUT(grey, depths.astype(np.float32))] * 3), dtype=cv2.CV_8U)


def _hologram(rng: Generator, card: Array) -> None:
    for _ in range(rng.integers(1, 4)):
        lettering = words(rng, pick(rng, pick(rng, typefaces())), *rng.uniform((80, 16), (400, 60)))
        shape = rosette(rng, rng.uniform(50, 260)) if rng.random() < 0.7 else lettering
        rainbow = 200 + 60 * clouds(rng, shape.shape[::-1], 3)
        lay(card, rng.uniform(-40, SIZE - 60), blurred(shape, 0.8) * rng.uniform(0.15, 0.7), rainbow)


def _wear(rng: Generator, card: Array) -> None:
    marks = np.zeros(SIZE[::-1], np.uint8)
    for _ in range(rng.integers(1, 9)):
        path = rng.uniform(0, SIZE) + np.cumsum(rng.normal(rng.normal(0, 30, 2), 10, (5, 2)), axis=0)
        cv2.polylines(marks, [path.astype(np.int32)], False, int(rng.uniform(40, 200)), 1, cv2.LINE_AA)
    cv2.circle(marks, rng.integers(0, SIZE).tolist(), int(rng.uniform(4, 28)), int(rng.uniform(20, 120)), -1)
    lay(card, (0, 0), blurred(marks, pick(rng, (0.7, 0.7, 3))) / np.float32(255), pick(rng, (60, 235)))


def _finger(rng: Generator, card: Array) -> None:
    root, shape, axis = rng.uniform(0, SIZE), np.zeros((200, 200), np.float32), rng.integers(2)
    root[axis] = SIZE[axis] * rng.integers(2)
    angle, size = np.arctan2(*(SIZE / 2 - root)[::-1]) + rng.normal(0, 0.5), rng.uniform((25, 18), (92, 38))
    cv2.ellipse(shape, (100, 100), size.astype(int).tolist(), np.degrees(angle), 0, 360, 1, -1)
    skin = np.array([1, 0.68, 0.55]) ** rng.uniform(0.6, 1.5) * card[::16, ::16].mean() * rng.uniform(0.3, 1.15)
    paint = cv2.merge([(0.5 + 0.5 * cv2.blur(shape, (25, 25))) * level for level in skin.tolist()])
    nail = (100 + 0.65 * size[0] * np.array([np.cos(angle), np.sin(angle)])).astype(int).tolist()
    colour = skin * 1.15 if rng.random() < 0.7 else tint(rng, 80, 0.8)
    cv2.ellipse(paint, nail, (size * (0.28, 0.55)).astype(int).tolist(), np.degrees(angle), 0, 360, colour.tolist(), -1)
    shadow = cv2.blur(shape, (15, 15)) * rng.uniform(0, 0.6)
    lay(card, root - 200 + rng.normal(0, 10, 2), scaled(shadow, (400, 400)), 0)
    lay(card, root - 200, scaled(blurred(shape, 1), (400, 400)), scaled(paint, (400, 400)))


def _pool(rng: Generator, sides: tuple[float, float], softness: tuple[float, float]) -> Array:
    """Where a shadow or a reflection lies: bands, or the outline of a phone, a window or a lamp."""
    cover, angle = np.zeros(LIGHT_SIZE[::-1], np.uint8), pick(rng, (rng.uniform(0, 180), rng.normal(0, 6)))
    for _ in range(pick(rng, (1, 1, 2, 3))):
        size = log_uniform(rng, *sides), pick(rng, (500, log_uniform(rng, *sides), log_uniform(rng, *sides)))
        shape = rng.uniform(0, LIGHT_SIZE).tolist(), size, angle
        if rng.random() < 0.3:
            cv2.ellipse(cover, shape, 255, -1, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(cover, (8 * cv2.boxPoints(shape)).astype(np.int32), 255, cv2.LINE_AA, 3)
    return blurred(cover / np.float32(255), log_uniform(rng, *softness))[..., None]


def _lit(rng: Generator, card: Array) -> Array:
    uneven = clouds(rng, LIGHT_SIZE, 2, 1)[..., None] * rng.uniform(0, 0.12)
    uneven = uneven + clouds(rng, LIGHT_SIZE, 2) * pick(rng, (0.003, 0.005, 0.015, 0.05))
    gains = np.exp(uneven + rng.normal(0, pick(rng, (0.02, 0.04, 0.08, 0.18)), 3).astype(np.float32))
    gains *= rng.uniform(120, 245) / (np.quantile(card[::16, ::16] * gains[::4, ::4], 0.9) + 1)  # the exposure
    if rng.random() < 0.3:
        gains *= 1 - _pool(rng, (25, 160), (0.4, 7)) * tint(rng, rng.uniform(0.15, 0.65), 0.05)
    light = cv2.multiply(card, scaled(gains, SIZE), dtype=cv2.CV_8U)
    if rng.random() < 0.22:
        glare = _pool(rng, (6, 70), (0.7, 9)) * np.maximum(1 + 0.3 * clouds(rng, LIGHT_SIZE, 10, 1), 0)[..., None]
        glare = glare * tint(rng, log_uniform(rng, 15, 200), 0.08)
        light = cv2.add(light, scaled(glare.clip(0, 255).astype(np.uint8), SIZE))
    black = rng.uniform(0, 50) * (rng.random() < 0.25)
    curve = black + (255 - black) * np.linspace(0, 1, 256) ** log_uniform(rng, 0.75, 1.35)
    return cv2.LUT(light, curve.round().astype(np.uint8))


def _through_camera(rng: Generator, light: Array, is_photo: bool) -> Array:
    if not is_photo:
        light = blurred(_noisy(rng, light, log_uniform(rng, 0.2, 9)), rng.uniform(0.45, 1.1))  # the printer's grain
    if (lens := rng.random()) < 0.2:
        light = blurred(light, rng.uniform(0.5, 1.7))
    elif lens < 0.3:
        light = cv2.blur(light, pick(rng, ((1, 3), (3, 1), (5, 1), (1, 5))))
    elif lens < 0.45:  # focus falls off across a tilted card
        share = np.clip(0.5 + 0.6 * clouds(rng, SIZE, 2, 1), 0, 1)
        light = cv2.blendLinear(light, blurred(light, rng.uniform(0.8, 2)), share, 1 - share)
    light = _noisy(rng, light, log_uniform(rng, 0.3, 4))
    if rng.random() < 0.4:  # phones sharpen
        amount = rng.uniform(0.3, 1.2)
        light = cv2.addWeighted(light, 1 + amount, blurred(light, rng.uniform(0.9, 1.8)), -amount, 0)
    return _compressed(light, rng.uniform(28, 95)) if rng.random() < 0.6 else light


@cache
def _noises() -> list[Array]:
    """Sheets of fine and coarse noise to cut from, with a deviation of 32 and mostly in brightness."""
    rng, shape = np.random.default_rng(0), (2 * SIZE[1], SIZE[0])
    white = rng.standard_normal((*shape, 1), np.float32) + 0.3 * rng.standard_normal((*shape, 3), np.float32)
    sheets = (blurred(white, sigma) for sigma in (0, 0.5, 0.8, 1.2))
    return [(128 + 32 * sheet / sheet.std()).clip(0, 255).astype(np.uint8) for sheet in sheets]


def _noisy(rng: Generator, picture: Array, deviation: float) -> Array:
    start = rng.integers(SIZE[1])
    return cv2.addWeighted(picture, 1, pick(rng, _noises())[start : start + SIZE[1]], deviation / 32, -4 * deviation)


def _compressed(picture: Array, quality: float) -> Array:
    return np.asarray(cv2.imdecode(cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, int(quality)))[1], 1))
