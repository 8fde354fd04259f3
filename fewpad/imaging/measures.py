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
        steep, flattened = (
            np.percentile(np.abs(np.diff(image, axis=axis))[::2, ::2], 99.7) for image in (grey, softer)
        )
        ratio = steep / (flattened + 1e-3)
        radii.append(REBLUR / np.sqrt(max(ratio**2 - 1, 0.01)))
    return float(max(radii))


def fine_detail(region: Pixels) -> float:
    """The power of the finest detail against that of coarser detail, in decibels. Enlarging a photo leaves none."""
    grey, side = _grey(region), 64
    rows, columns = grey.shape[0] // side, grey.shape[1] // side
    if not rows * columns:
        return 0.0
    blocks = grey[: rows * side, : columns * side].reshape(rows, side, columns, side).swapaxes(1, 2)
    window = np.outer(np.hanning(side), np.hanning(side))
    spectra = np.fft.rfft2((blocks - blocks.mean(axis=(2, 3), keepdims=True)) * window)
    power = (np.abs(spectra) ** 2).mean(axis=(0, 1)) / (window**2).sum()
    frequency = np.maximum(np.abs(np.fft.fftfreq(side))[:, None], np.fft.rfftfreq(side))
    fine, coarse = (power[(low <= frequency) & (frequency < high)].mean() for low, high in ((0.31, 0.42), (0.08, 0.16)))
    rounding_noise = 1 / 12
    return float(10 * np.log10(max(fine - rounding_noise, 1e-4) / (coarse + 1)))


def brightness(flat: Pixels) -> float:
    """The level of the card's light areas in their brightest channel, from 0 to 255."""
    return float(np.percentile(_inner(flat)[::4, ::4].max(axis=2), 90))


def glare_share(flat: Pixels) -> float:
    """The share of the card that is burnt out."""
    darkest = np.minimum.reduce(cv2.split(_inner(flat)))
    reach = flat.shape[1] // 16
    burnt = cv2.morphologyEx((darkest >= 250).astype(np.uint8), cv2.MORPH_OPEN, np.ones((reach, reach), np.uint8))
    return float(np.mean(burnt))


def flat_share(pixels: Pixels) -> float:
    """The share that is perfectly even. Compression makes such patches, and they outlast resizing, unlike its grid."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    spread = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((4, 4), np.uint8))
    return float(np.mean((spread == 0) & (grey > 8) & (grey < 247)))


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
    level = np.full(JPEG_BLOCK, JPEG_BLOCK**-0.5)
    slope = np.cos((np.arange(JPEG_BLOCK) + 0.5) * np.pi / JPEG_BLOCK) / 2

    def coefficients(across: Floats, down: Floats) -> Floats:
        """Of a block at every place, indexed by block row, row offset, block column and column offset."""
        everywhere = cv2.sepFilter2D(grey, -1, across, down, anchor=(0, 0))
        rows, columns = (length // JPEG_BLOCK - 1 for length in grey.shape)
        whole = everywhere[: rows * JPEG_BLOCK, : columns * JPEG_BLOCK]
        return np.asarray(whole, np.float32).reshape(rows, JPEG_BLOCK, columns, JPEG_BLOCK)

    slopes = coefficients(slope, level), coefficients(level, slope)
    # Only on the true grid were many of them rounded to zero.
    zeros = sum((np.abs(values) < 1).sum(axis=(0, 2)) for values in (*slopes, coefficients(slope, slope)))
    top, left = divmod(int(np.argmax(zeros)), JPEG_BLOCK)
    level_step = _common_step(np.diff(coefficients(level, level)[:, top, :, left]))
    return level_step, min(_common_step(values[:, top, :, left]) for values in slopes)


def _common_step(coefficients: Floats) -> float:
    values = np.abs(coefficients[np.abs(coefficients) > 6])
    if len(values) < 100:
        return 0.0
    multiples = values[:: 1 + len(values) // 1000, None] / QUANTISER_STEPS
    # Only nonzero multiples count, or any step far larger than the values would fit.
    fit = np.where(multiples > 0.5, np.cos(2 * np.pi * multiples), -1).mean(axis=0)
    return float(QUANTISER_STEPS[fit > max(0.6, fit.max() - 0.05)].max(initial=0))
