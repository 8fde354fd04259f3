"""Measurements of a photo, from its pixels alone."""

from functools import cache

import cv2
import numpy as np

from fewpad.arrays import Floats, Pixels
from fewpad.imaging.geometry import halved

REBLUR = 3.0
DETAIL_BLOCK = 64
BANDS = ((0.31, 0.42), (0.08, 0.16))  # of fine and of coarser detail, in cycles a pixel
COLOUR_GRID = (24, 15)
SWAP_RED_AND_BLUE = np.array([[0.5, -0.75], [-1, -0.5]])  # on the two values of a cell of the colour pattern
JPEG_BLOCK = 8
GRID_SAMPLE = 48  # blocks each way, in which the grid is sought
LEVEL = np.full(JPEG_BLOCK, JPEG_BLOCK**-0.5, np.float32)  # JPEG's first two cosines
SLOPE = np.cos((np.arange(JPEG_BLOCK, dtype=np.float32) + 0.5) * np.pi / JPEG_BLOCK) / 2
QUANTISER_STEPS = np.arange(12, 200, dtype=np.float32)


def quantile(values: Pixels | Floats, share: float) -> float:
    """Several times faster than `np.quantile`, which interpolates."""
    place = round(share * (values.size - 1))
    return float(np.partition(values.astype(np.float32, copy=False), place, axis=None)[place])


def grey_of(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def _inner(flat: Pixels) -> Pixels:
    """Without the rim, where fingers and the table intrude."""
    height, width = flat.shape[:2]
    return flat[height // 14 : height - height // 14, width // 14 : width - width // 14]


def blur_radius(flat: Pixels) -> float:
    """The width of the strongest edges as a Gaussian's deviation, in pixels, in the more blurred direction.

    Blurring once more flattens a sharp edge much and a soft one little, whatever its contrast.
    """
    noisy = grey_of(_inner(flat)).astype(np.float32)
    grey = cv2.GaussianBlur(noisy, (0, 0), 0.7)  # so that noise does not pass for detail
    softer = cv2.GaussianBlur(grey, (0, 0), REBLUR)
    radii = []
    for here, following in ((np.s_[:-1:2, ::2], np.s_[1::2, ::2]), (np.s_[::2, :-1:2], np.s_[::2, 1::2])):
        steep, flattened = (quantile(np.abs(image[following] - image[here]), 0.997) for image in (grey, softer))
        ratio = steep / (flattened + 1e-3)
        radii.append(REBLUR / np.sqrt(max(ratio**2 - 1, 0.01)))
    return float(max(radii))


def fine_detail(grey: Pixels) -> float:
    """The power of the finest detail against that of coarser detail, in decibels. Enlarging a photo leaves none."""
    side = DETAIL_BLOCK
    rows, columns = grey.shape[0] // side, grey.shape[1] // side
    if not rows * columns:
        return 0.0
    grid = grey[: rows * side, : columns * side].reshape(rows, side, columns, side).swapaxes(1, 2)
    blocks = grid.astype(np.float32, order="C").reshape(-1, side, side)
    waves, bands = _detail_bands()
    spectra = waves @ (blocks - blocks.mean(axis=(1, 2), keepdims=True)) @ waves.T
    fine, coarse = bands @ np.einsum("bij,bij->ij", spectra, spectra).ravel() / len(blocks)
    rounding_noise = 1 / 12
    return float(10 * np.log10(max(fine - rounding_noise, 1e-4) / (coarse + 1)))


@cache
def _detail_bands() -> tuple[Floats, Floats]:
    """Windowed cosines and sines, and the weights that average their powers over each band. Faster than an FFT."""
    cycles = np.fft.fftfreq(DETAIL_BLOCK)
    cycles = cycles[np.abs(cycles) < BANDS[0][1]]
    phases = 2 * np.pi * np.outer(cycles, np.arange(DETAIL_BLOCK)) + np.pi / 4  # Hartley's, which are real
    window = np.hanning(DETAIL_BLOCK)
    waves = np.sqrt(2) * np.sin(phases) * window / np.linalg.norm(window)
    frequency = np.maximum.outer(np.abs(cycles), np.abs(cycles))
    counts = 1 + (cycles == 0)  # as in a half spectrum, by which stored shots were measured
    bands = np.stack([(counts * ((low <= frequency) & (frequency < high))).ravel() for low, high in BANDS])
    return waves.astype(np.float32), (bands / bands.sum(axis=1, keepdims=True)).astype(np.float32)


def brightness(flat: Pixels) -> float:
    """The level of the card's light areas in their brightest channel, from 0 to 255."""
    return quantile(np.maximum.reduce(cv2.split(_inner(flat)[::4, ::4])), 0.9)


def contrast(flat: Pixels) -> float:
    """The levels between the card's ink and its light areas."""
    sample = _inner(flat)[::8, ::8, 1]
    return quantile(sample, 0.98) - quantile(sample, 0.02)


def glare_share(flat: Pixels) -> float:
    """The share of the card that is burnt out. In a photo that was dimmed afterwards, that is a plateau at the top."""
    sample = np.sort(_inner(flat)[::12, ::12].reshape(-1, 3), axis=0, stable=True).astype(int)
    light, top = sample[[len(sample) * 88 // 100, len(sample) * 98 // 100]]
    white = np.minimum(250, top - 1) if (top - light <= 1).all() else np.full(3, 250)
    is_white = cv2.inRange(_inner(flat), white, np.full(3, 255))
    reach = flat.shape[1] // 16
    if cv2.countNonZero(is_white) < reach**2 / 4:
        return 0.0
    burnt = cv2.morphologyEx(is_white, cv2.MORPH_OPEN, np.ones((reach, reach), np.uint8))
    return float(np.count_nonzero(burnt) / burnt.size)


def flat_share(pixels: Pixels) -> float:
    """The share that is perfectly even. Compression makes such patches, and they outlast resizing, unlike its grid."""
    grey = grey_of(pixels)
    spread = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((4, 4), np.uint8))
    return float(np.count_nonzero((spread == 0) & (grey > 8) & (grey < 247)) / grey.size)


def colour_pattern(flat: Pixels) -> Floats:
    """Where the card is redder or yellower than its surroundings, beyond what tinted light could give a grey copy."""
    height, width = flat.shape[:2]
    printed = halved(flat[height // 25 : height - height // 25, width // 25 : width - width // 25], 2)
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
    grey = grey_of(pixels).astype(np.float32)
    top, left = _block_grid(grey)
    rows, columns = ((length - JPEG_BLOCK) // JPEG_BLOCK for length in grey.shape)
    blocks = grey[top : top + rows * JPEG_BLOCK, left : left + columns * JPEG_BLOCK].reshape(rows, JPEG_BLOCK, -1)
    levels, slopes = ((down @ blocks).reshape(rows, columns, JPEG_BLOCK) for down in (LEVEL, SLOPE))
    return _common_step(np.diff(levels @ LEVEL)), min(_common_step(levels @ SLOPE), _common_step(slopes @ LEVEL))


def _block_grid(grey: Floats) -> tuple[int, int]:
    """The first block's row and column. Only on the true grid were many of the blocks' slopes rounded to zero."""
    whole = np.array(grey.shape) // JPEG_BLOCK
    rows, columns = kept = np.minimum(GRID_SAMPLE, whole - 1)
    top, left = (whole - kept) // 2 * JPEG_BLOCK
    middle = grey[top : top + (rows + 1) * JPEG_BLOCK, left : left + (columns + 1) * JPEG_BLOCK]
    zeros = np.zeros((rows * JPEG_BLOCK, columns * JPEG_BLOCK), np.uint8)
    for across, down in ((SLOPE, LEVEL), (LEVEL, SLOPE), (SLOPE, SLOPE)):
        at_every_place = cv2.sepFilter2D(middle, -1, across, down, anchor=(0, 0))
        zeros += np.abs(at_every_place[: zeros.shape[0], : zeros.shape[1]]) < 1
    by_offset = zeros.reshape(rows, JPEG_BLOCK, columns, JPEG_BLOCK).sum(axis=0, dtype=np.uint16).sum(axis=1)
    return divmod(int(np.argmax(by_offset)), JPEG_BLOCK)


def _common_step(coefficients: Floats) -> float:
    values = np.abs(coefficients[np.abs(coefficients) > 6])
    if len(values) < 100:
        return 0.0
    multiples = values[:: 1 + len(values) // 500, None] / QUANTISER_STEPS
    # Only nonzero multiples count, or any step far larger than the values would fit.
    fit = np.where(multiples > 0.5, np.cos(2 * np.pi * multiples), -1).mean(axis=0)
    return float(QUANTISER_STEPS[fit > max(0.6, fit.max() - 0.05)].max(initial=0))
