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

from fewpad.imaging.quality import FLAT_SIZE

Array = NDArray[Any]
SIZE = np.array(FLAT_SIZE)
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


def tint(rng: Generator, level: float, spread: float) -> Array:
    return np.minimum(level * np.exp(rng.normal(0, spread, 3)), 255)


def scaled(picture: Array, size: ArrayLike) -> Array:
    width, height = np.maximum(np.asarray(size), 2).astype(int).tolist()
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA if 2 * height < len(picture) else 1)


def blurred(picture: Array, sigma: float) -> Array:
    side = 2 * round(2.5 * sigma) + 1
    return cv2.GaussianBlur(picture, (side, side), sigma) if sigma > 0.3 else picture


def words(rng: Generator, line: Array, width: float, height: float) -> Array:
    length = int(np.clip(width * 32 / height, 8, 1500))
    start = rng.integers(1600 - length)
    return scaled(line[:, start : start + length], (width, height))


def clouds(rng: Generator, size: ArrayLike, cells: int, channels: int = 3) -> Array:
    """Smooth noise, of about unit deviation."""
    coarse = rng.standard_normal((cells, cells + 1, channels), np.float32)
    return scaled(cv2.resize(coarse, (48, 32), interpolation=cv2.INTER_CUBIC), size)


def scribble(rng: Generator, width: float, height: float) -> Array:
    """A signature: loops of any size, and often a long straight stroke, which is as straight as a seam."""
    along = np.linspace(0, 1, 160)[:, None]
    loops = np.sin(along[..., None] * rng.uniform(5, 70, (2, 3)) + rng.uniform(0, 6, (2, 3))).mean(axis=2)
    loops *= 1 - rng.uniform(0, 0.8) * along**0.5
    strokes = [loops * (0.15, 0.5) + along * (0.75, rng.normal(0, 0.15)) + (0.12, 0.5)]
    strokes += [rng.uniform([(0, 0.3), (0.6, 0)], [(0.3, 1), (1, 1)]) for _ in range(rng.integers(3))]
    paths = [(8 * stroke * (width, height)).astype(np.int32) for stroke in strokes]
    cover = np.zeros((int(height), int(width)), np.uint8)
    return cv2.polylines(cover, paths, False, 255, pick(rng, (1, 1, 2, 2, 3)), cv2.LINE_AA, 3) / np.float32(255)


def rosette(rng: Generator, side: float) -> Array:
    turn, cover = np.linspace(0, 2 * np.pi, 90), np.zeros((int(side), int(side)), np.uint8)
    outline = (1 + rng.uniform(0, 0.4) * np.cos(rng.integers(3, 13) * turn)) * np.stack([np.sin(turn), np.cos(turn)])
    rings = [
        (side / 2 * (1 + reach * outline.T)).astype(np.int32) for reach in np.linspace(0.7, 0.1, rng.integers(1, 8))
    ]
    filled = cv2.fillPoly(cover, rings, 255, cv2.LINE_AA) if rng.random() < 0.4 else cover
    return cv2.polylines(filled, rings, True, 255, int(rng.integers(1, 4)), cv2.LINE_AA) / np.float32(255)


def paper_of(picture: Array, share: float = 0.8) -> Array:
    return np.asarray(np.quantile(picture[::4, ::4], share, axis=(0, 1)) + 1)


def lay(picture: Array, corner: ArrayLike, cover: Array, paint: ArrayLike, *, as_ink: bool = False) -> None:
    """Paint a colour or a patch through a cover. Ink darkens what lies under it, and does not hide it."""
    left, top = np.asarray(corner).astype(int).tolist()
    under = picture[max(top, 0) : max(top + cover.shape[0], 0), max(left, 0) : max(left + cover.shape[1], 0)]
    rows, columns = (
        slice(max(-start, 0), max(-start, 0) + length) for start, length in zip((top, left), under.shape, strict=False)
    )
    if not under.size:
        return
    colours, share = np.clip(np.asarray(paint, np.float32), 0, 255), cover[rows, columns].astype(np.float32)
    layer = np.empty_like(under)
    # A whole row broadcasts several times faster than one colour.
    layer[:] = colours[rows, columns] if colours.ndim == 3 else np.broadcast_to(colours, under.shape[1:]).copy()
    layer = cv2.multiply(under, layer, scale=1 / 255) if as_ink else layer
    under[:] = cv2.blendLinear(layer, under, share, 1 - share).reshape(under.shape)


def block(size: ArrayLike) -> Array:
    return np.ones(np.maximum(np.asarray(size), 2).astype(int)[::-1], np.float32)


def under(card: Array, corner: Array, size: Array) -> Array:
    centre = corner.astype(int) + (size.astype(int) - 1) / 2
    return cv2.getRectSubPix(card, size.astype(int).tolist(), centre.tolist())


def text_lines(card: Array, portrait: Array) -> Array:
    """The corner and size of each line of dark print beside the portrait."""
    grey = scaled(cv2.cvtColor(card, cv2.COLOR_RGB2GRAY), SIZE // 2)
    depth = cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, np.ones((5, 5)))
    is_ink = (depth > 0.45 * np.quantile(depth[::3, ::3], 0.99)).astype(np.uint8)
    lines = 2 * cv2.connectedComponentsWithStats(cv2.morphologyEx(is_ink, cv2.MORPH_CLOSE, np.ones((1, 7))))[2][1:, :4]
    corners, sizes = lines[:, :2], lines[:, 2:]
    is_beside = ((corners + sizes < portrait[0]) | (corners > portrait[1])).any(axis=1)
    return np.asarray(lines[is_beside & (sizes > (56, 11)).all(axis=1) & (sizes[:, 1] < 36)].reshape(-1, 2, 2))
