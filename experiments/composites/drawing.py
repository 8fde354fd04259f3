"""Brushes for the training cards. A picture is RGB bytes; a cover says how opaque each pixel is, from 0 to 1."""

import string
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont

Array = NDArray[Any]
SIZE = np.array([600, 384])  # cards are drawn and edited larger than the network sees them
FONTS = Path("/usr/share/fonts")
ALPHABETS = (
    string.ascii_uppercase,
    string.digits + ".",
    string.ascii_lowercase,
    string.ascii_uppercase + "0123456789<",
)


@cache
def typefaces() -> list[list[Array]]:
    """For each font and alphabet, a long line of random text to cut words from."""
    rng, faces = np.random.default_rng(0), []
    texts = ["".join(rng.choice(list(letters + "  "), 150)) for letters in ALPHABETS]
    for path in sorted(FONTS.rglob("*.ttf")):
        lines = [Image.new("L", (1600, 32)) for _ in texts]
        for line, text in zip(lines, texts, strict=True):
            ImageDraw.Draw(line).text((0, 25), text, 255, ImageFont.truetype(path, 30), "ls")
        faces.append([np.asarray(line, np.float32) / 255 for line in lines])
    for face in range(8):
        lines_ = [
            cv2.putText(np.zeros((32, 1600), np.uint8), text, (0, 26), face, 1, 255, 1 + face % 2) for text in texts
        ]
        faces.append([np.asarray(line, np.float32) / 255 for line in lines_])
    return faces


def pick(rng: Generator, options: Any) -> Any:
    return options[rng.integers(len(options))]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def scaled(picture: Array, size: ArrayLike) -> Array:
    width, height = np.maximum(np.asarray(size), 2).astype(int).tolist()
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA if 2 * height < len(picture) else 1)


def blurred(picture: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(picture, (0, 0), sigma) if sigma > 0.3 else picture


def words(rng: Generator, line: Array, width: float, height: float) -> Array:
    length = int(np.clip(width * 32 / height, 8, 1500))
    start = rng.integers(1600 - length)
    return scaled(line[:, start : start + length], (width, height))


def clouds(rng: Generator, size: ArrayLike, cells: int, channels: int = 3) -> Array:
    """Smooth noise, of about unit deviation."""
    coarse = rng.standard_normal((cells, cells + 1, channels), np.float32)
    return scaled(cv2.resize(coarse, (48, 32), interpolation=cv2.INTER_CUBIC), size)


def scribble(rng: Generator, width: float, height: float) -> Array:
    along = np.linspace(0, 1, 120)[:, None]
    loops = np.sin(along[..., None] * rng.uniform(5, 60, (2, 3)) + rng.uniform(0, 6, (2, 3))).mean(axis=2)
    points = (loops * (0.15, 0.5) + along * (0.75, 0) + (0.12, 0.5)) * (width, height)
    cover = np.zeros((int(height), int(width)), np.uint8)
    return cv2.polylines(
        cover, [points.astype(np.int32)], False, 255, int(rng.integers(1, 3)), cv2.LINE_AA
    ) / np.float32(255)


def rosette(rng: Generator, side: float) -> Array:
    turn, cover = np.linspace(0, 2 * np.pi, 90), np.zeros((int(side), int(side)), np.uint8)
    outline = (1 + rng.uniform(0, 0.4) * np.cos(rng.integers(3, 13) * turn)) * np.stack([np.sin(turn), np.cos(turn)])
    rings = [
        (side / 2 * (1 + reach * outline.T)).astype(np.int32) for reach in np.linspace(0.7, 0.1, rng.integers(1, 8))
    ]
    filled = cv2.fillPoly(cover, rings, 255, cv2.LINE_AA) if rng.random() < 0.4 else cover
    return cv2.polylines(filled, rings, True, 255, int(rng.integers(1, 4)), cv2.LINE_AA) / np.float32(255)


def paper_of(picture: Array, share: float = 0.8) -> Array:
    return np.asarray(np.quantile(picture[::3, ::3], share, axis=(0, 1)) + 1)


def lay(picture: Array, corner: ArrayLike, cover: Array, paint: ArrayLike, *, as_ink: bool = False) -> None:
    """Paint a colour or a patch through a cover. Ink darkens what lies under it, and does not hide it."""
    left, top = np.asarray(corner).astype(int).tolist()
    under = picture[max(top, 0) : max(top + cover.shape[0], 0), max(left, 0) : max(left + cover.shape[1], 0)]
    rows, columns = (
        slice(max(-start, 0), max(-start, 0) + length) for start, length in zip((top, left), under.shape, strict=False)
    )
    colours = np.asarray(paint, np.float32)
    colours = colours if colours.ndim else colours.repeat(3)
    share = cover[rows, columns].astype(np.float32)
    for channel in range(under.shape[2]):  # one at a time is several times faster than broadcasting
        old = under[..., channel].astype(np.float32)
        colour = colours[rows, columns, channel] if colours.ndim == 3 else colours[channel]
        under[..., channel] = (old + share * ((old * colour / 255 if as_ink else colour) - old)).clip(0, 255)


def block(size: ArrayLike) -> Array:
    return np.ones(np.maximum(np.asarray(size), 2).astype(int)[::-1], np.float32)
