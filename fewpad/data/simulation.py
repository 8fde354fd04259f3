"""Simulated photos of cards and of attacks on them, for the demo and for tests. They say nothing about accuracy."""

from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from fewpad.arrays import Floats, Pixels
from fewpad.imaging.geometry import UNIT_SQUARE, Size, grown, rectangle, size_of

Presentation = Literal["bona_fide", "print", "screen"]

FRAME_SIZE = (1280, 960)


def photograph(card: Image.Image, presentation: Presentation = "bona_fide", seed: int = 0) -> tuple[Pixels, Floats]:
    """A frame with the card on a table, and the card's corners in it."""
    rng = np.random.default_rng([seed, len(presentation)])
    length, angle = FRAME_SIZE[0] * rng.uniform(0.55, 0.66), rng.normal(0, 0.1)
    size = (
        (length, length * card.height / card.width)
        if card.width >= card.height
        else np.multiply(card.size, length / card.height)
    )
    corners = (UNIT_SQUARE - 0.5 + rng.normal(0, 0.012, (4, 2))) * size
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    quad = (corners @ turn + np.array(FRAME_SIZE) * rng.uniform(0.46, 0.54, 2)).astype(np.float32)

    scene, artwork = _table(rng), np.asarray(card, np.float32)
    if presentation == "print":
        scene = _laid(scene, np.full((64, 96, 3), 238, np.float32), grown(quad, 0.14), rounding=0)
        artwork = _halftoned(artwork)
    scene = _laid(scene, artwork, quad, rounding=0.037)
    if presentation == "screen":
        scene = _on_screen(scene, rng)

    light = _smooth_noise(rng, (3, 2))[..., None] * 0.05 + rng.uniform(0.8, 0.92) * rng.uniform(0.96, 1.04, 3)
    seen = cv2.GaussianBlur(scene * light.astype(np.float32), (0, 0), 0.6)
    grain = rng.standard_normal((*seen.shape[:2], 1), np.float32)
    return np.clip(seen + grain, 0, 255).astype(np.uint8), quad


def _smooth_noise(rng: Generator, cells: Size) -> Floats:
    coarse = rng.standard_normal(cells[::-1], np.float32)
    return np.asarray(cv2.resize(coarse, FRAME_SIZE, interpolation=cv2.INTER_CUBIC), np.float32)


def _table(rng: Generator) -> Floats:
    wood = 1 + 0.06 * _smooth_noise(rng, (6, 70)) + 0.03 * _smooth_noise(rng, (90, 240))
    colour = np.array([150, 110, 75]) * rng.uniform(0.6, 1.1) * rng.uniform(0.9, 1.1, 3)
    return wood[..., None] * colour.astype(np.float32)


def _laid(scene: Floats, sheet: Floats, quad: Floats, rounding: float) -> Floats:
    width, height = size_of(sheet)
    shape = Image.new("L", (width, height))
    ImageDraw.Draw(shape).rounded_rectangle((0, 0, width - 1, height - 1), rounding * width, 255)
    matrix = cv2.getPerspectiveTransform(rectangle((width, height)), quad)
    alpha = cv2.warpPerspective(np.asarray(shape, np.float32) / 255, matrix, FRAME_SIZE)
    warped = cv2.warpPerspective(sheet, matrix, FRAME_SIZE, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(cv2.blendLinear(warped, scene, alpha, 1 - alpha), np.float32)


def _halftoned(artwork: Floats) -> Floats:
    """An office printer's copy: black toner in a diagonal dot screen."""
    y, x = np.indices(artwork.shape[:2], np.float32)
    dots = np.cos((x + y) * 0.8) * np.cos((x - y) * 0.8)
    grey = cv2.GaussianBlur(artwork.mean(axis=2), (0, 0), 1.1)
    return np.repeat(np.clip(30 + 0.78 * grey + 35 * dots, 30, 235)[..., None], 3, axis=2)


def _on_screen(scene: Floats, rng: Generator) -> Floats:
    """The whole scene on a monitor: its pixel grid, the moiré where that beats with the camera's, and a blue cast."""
    y, x = np.indices(scene.shape[:2], np.float32)
    pitch, tilt, beat = rng.uniform((1.5, -0.06, 0.03), (2.1, 0.06, 0.08)).astype(np.float32)
    grid = 0.2 * np.cos(pitch * (x + tilt * y)) + 0.1 * np.cos(pitch * (y - tilt * x))
    moire = np.dstack([0.04 * np.cos(beat * (x + y * y / 2500) + phase) for phase in (0, 2, 4)])
    shown = (cv2.GaussianBlur(scene, (0, 0), 0.9) * 0.85 + 25) * np.array([0.9, 0.98, 1.08], np.float32)
    return np.asarray(shown * (1 + grid[..., None] + moire), np.float32)
