"""Simulated screens and prints of a photo. They train, and are never evidence of accuracy."""

import cv2
import numpy as np
from numpy.random import Generator

from fewpad.arrays import Floats, Pixels
from fewpad.data.retakes import as_jpeg, sensor_noise
from fewpad.imaging.views import Card

HARMONICS = ((1, 0), (0, 1), (1, 1), (1, -1), (2, 0), (3, 0))  # of a display's grid and its colour stripes
INK_ANGLES = np.radians([15, 75, 0])


def recaptured(card: Card, species: str, rng: Generator) -> Card:
    """Shown on a `screen` or as a `print`, or else left as it is, and then photographed through a Bayer filter."""
    light = np.asarray(cv2.LUT(card.pixels, (np.linspace(0, 1, 256) ** 2.2).astype(np.float32)), np.float32)
    blur = rng.uniform(0.35, 0.7)  # the lens's, in sensor pixels
    if species == "screen":
        light = _displayed(light, blur, rng)
    elif species == "print":
        light = np.asarray(cv2.GaussianBlur(_halftoned(light, rng), (0, 0), blur + 0.3), np.float32)
    return Card(_developed(light, rng), card.quad, card.is_crop)


def _displayed(light: Floats, blur: float, rng: Generator) -> Floats:
    """The grid is a sum of waves, each damped by the lens. Sampling them on the sensor makes the moiré."""
    pitch = np.exp(rng.uniform(np.log(1.15), np.log(4)))  # sensor pixels to one of the display's
    across, down = _grid(light, pitch, rng.normal(0, 0.12) + np.pi / 2 * rng.integers(2), rng)
    planes = [plane.copy() for plane in cv2.split(cv2.GaussianBlur(light, (0, 0), 0.25 * pitch))]
    shown, gap = [plane.copy() for plane in planes], rng.uniform(0.1, 0.3)
    survival = np.exp(rng.uniform(np.log(0.04), np.log(0.6)))  # defocus and a phone's denoising take most of it
    for along, rows in HARMONICS:
        strength = 2 * survival * np.sinc(0.28 * along) * np.sinc((1 - gap) * rows)
        strength *= np.exp(-2 * (np.pi * blur / pitch) ** 2 * (along**2 + rows**2))
        if abs(strength) > 0.002:
            phase = along * across + rows * down
            for stripe, plane in enumerate(planes):
                wave = np.cos(phase - np.float32(2 * np.pi / 3 * along * stripe))
                shown[stripe] += np.float32(strength) * plane * wave
    return cv2.merge(shown) + np.float32(rng.uniform(0, 0.03))


def _halftoned(light: Floats, rng: Generator) -> cv2.typing.MatLike:
    """Each ink has a dot screen at its own angle."""
    pitch, turn = rng.uniform(2.6, 6), rng.uniform(0, np.pi)
    inks = []
    for plane, angle in zip(cv2.split(cv2.GaussianBlur(light, (0, 0), 0.25 * pitch)), INK_ANGLES, strict=True):
        across, down = _grid(light, pitch, turn + angle, rng)
        inks.append(np.clip(0.5 + 2 * (plane - 0.5) + 0.5 * (np.cos(across) + np.cos(down)), 0, 1))
    return cv2.addWeighted(cv2.merge(inks), share := rng.uniform(0.08, 0.5), light, 0.9 - share, 0.03)


def _grid(light: Floats, pitch: float, angle: float, rng: Generator) -> tuple[Floats, Floats]:
    """The phases of a square grid that is seen a little from one side."""
    y, x = (np.arange(length, dtype=np.float32) - length / 2 for length in light.shape[:2])
    tilt_x, tilt_y = (rng.normal(0, 0.06, 2) / max(light.shape)).tolist()
    rate = float(2 * np.pi / pitch) / (1 + tilt_x * x + tilt_y * y[:, None])
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return (cos * x + sin * y[:, None]) * rate, (cos * y[:, None] - sin * x) * rate


def _developed(light: Floats, rng: Generator) -> Pixels:
    """Mosaic, demosaic, denoise the colours, sharpen and compress, as a phone does."""
    mosaic = light[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    raw = cv2.add(
        255 * np.maximum(mosaic, 0) ** (1 / 2.2), sensor_noise(mosaic.shape, rng.uniform(0.3, 2), rng), dtype=0
    )
    colours = cv2.cvtColor(cv2.cvtColor(raw, cv2.COLOR_BayerRGGB2RGB_EA), cv2.COLOR_RGB2YCrCb)
    luma, amount = colours[..., 0].copy(), rng.uniform(-0.4, 0.6)
    colours = cv2.GaussianBlur(colours, (0, 0), rng.uniform(0.8, 2.2))
    colours[..., 0] = cv2.addWeighted(luma, 1 + amount, cv2.GaussianBlur(luma, (0, 0), 1), -amount, 0)
    return as_jpeg(cv2.cvtColor(colours, cv2.COLOR_YCrCb2RGB), rng.integers(70, 97))
