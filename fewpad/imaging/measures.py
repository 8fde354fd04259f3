"""Measurements of a photo, from its pixels alone."""

import cv2
import numpy as np

from fewpad.imaging.geometry import Floats, Pixels

REBLUR = 3.0
COLOUR_GRID = (24, 15)
JPEG_BLOCK = 8
QUANTISER_STEPS = np.arange(12, 200, dtype=np.float32)


def _grey(pixels: Pixels) -> Floats:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)


def _inner(flat: Pixels) -> Pixels:
    """Without the rim, where fingers and the table intrude."""
    height, width = flat.shape[:2]
    return flat[height // 14 : height - height // 14, width // 14 : width - width // 14]


def blur_radius(flat: Pixels) -> float:
    """The width of the strongest edges as a Gaussian's deviation, in pixels, in the more blurred direction.

    Blurring once more flattens a sharp edge much and a soft one little, whatever its contrast.
    """
    grey = cv2.GaussianBlur(_grey(_inner(flat)), (0, 0), 0.7)  # so that noise does not pass for detail
    softer = cv2.GaussianBlur(grey, (0, 0), REBLUR)
    radii = []
    for axis in (0, 1):
        steep, flattened = (np.percentile(np.abs(np.diff(image, axis=axis))[::2, ::2], 99.7) for image in (grey, softer))
        ratio = steep / (flattened + 1e-3)
        radii.append(REBLUR / np.sqrt(max(ratio**2 - 1, 0.01)))
    return float(max(radii))


def brightness(flat: Pixels) -> float:
    """The level of the card's light areas in their brightest channel, from 0 to 255."""
    return float(np.percentile(_inner(flat)[::4, ::4].max(axis=2), 90))


def glare_share(flat: Pixels) -> float:
    """The share of the card that is burnt out. On a card that is white all over, as in a scan, white is no glare."""
    darkest = np.minimum.reduce(cv2.split(_inner(flat)))
    if np.percentile(darkest[::4, ::4], 30) > 235:
        return 0.0
    reach = flat.shape[1] // 16
    burnt = cv2.morphologyEx((darkest >= 250).astype(np.uint8), cv2.MORPH_OPEN, np.ones((reach, reach), np.uint8))
    return float(np.mean(burnt))


def colour_pattern(flat: Pixels) -> Floats:
    """Where the card is redder or yellower than its surroundings, beyond what tinted light could give a grey copy."""
    height, width = flat.shape[:2]
    printed = flat[height // 25 : height - height // 25, width // 25 : width - width // 25]
    columns, rows = COLOUR_GRID
    red, green, blue = cv2.resize(printed, COLOUR_GRID, interpolation=cv2.INTER_AREA).reshape(-1, 3).T.astype(float)
    level = (red + green + blue) / 3
    scale = level.mean() + 10
    chroma, tone = np.stack([red - green, (red + green) / 2 - blue], axis=1) / scale, level / scale
    x, y = (axis.ravel() for axis in np.meshgrid(np.linspace(-1, 1, columns), np.linspace(-1, 1, rows)))
    lighting = np.stack([np.ones_like(tone), tone, tone**2, tone * x, tone * y], axis=1)
    residual = (chroma - lighting @ np.linalg.lstsq(lighting, chroma)[0]).reshape(rows, columns, 2)
    detail = residual - cv2.GaussianBlur(residual, (0, 0), 4)
    # Capped, so that one vivid thing, such as a fingernail, cannot stand in for the whole card.
    return np.asarray(0.1 * np.tanh(detail / 0.1), np.float32)


def jpeg_steps(pixels: Pixels) -> tuple[float, float]:
    """The steps to which JPEG rounded each block's level and its slope. 0 where too fine to tell.

    They are read from the pixels, so saving again as PNG, cropping or turning the photo hides nothing.
    """
    if min(pixels.shape[:2]) < 4 * JPEG_BLOCK:
        return 0.0, 0.0
    grey = _grey(pixels)
    top, left = (_grid_offset(grey, axis) for axis in (0, 1))
    rows, columns = (grey.shape[0] - top) // JPEG_BLOCK, (grey.shape[1] - left) // JPEG_BLOCK
    blocks = grey[top : top + rows * JPEG_BLOCK, left : left + columns * JPEG_BLOCK]
    blocks = blocks.reshape(rows, JPEG_BLOCK, columns, JPEG_BLOCK)
    across, down = blocks.sum(axis=1), blocks.sum(axis=3).transpose(0, 2, 1)
    wave = np.cos((np.arange(JPEG_BLOCK) + 0.5) * np.pi / JPEG_BLOCK) / (2 * np.sqrt(JPEG_BLOCK))
    level_step = _common_step(np.diff(across.sum(axis=2) / JPEG_BLOCK))
    return level_step, min(_common_step(across @ wave), _common_step(down @ wave))


def _common_step(coefficients: Floats) -> float:
    values = np.abs(coefficients[np.abs(coefficients) > 6])
    if len(values) < 100:
        return 0.0
    multiples = values[:: 1 + len(values) // 1000, None] / QUANTISER_STEPS
    # Only nonzero multiples count, or any step far larger than the values would fit.
    fit = np.where(multiples > 0.5, np.cos(2 * np.pi * multiples), -1).mean(axis=0)
    return float(QUANTISER_STEPS[fit > max(0.6, fit.max() - 0.05)].max(initial=0))


def _grid_offset(grey: Floats, axis: int) -> int:
    jumps = np.minimum(np.abs(np.diff(grey, axis=axis)), 12).mean(axis=1 - axis)
    whole = jumps[: len(jumps) // JPEG_BLOCK * JPEG_BLOCK].reshape(-1, JPEG_BLOCK)
    return (int(whole.sum(axis=0).argmax()) + 1) % JPEG_BLOCK
