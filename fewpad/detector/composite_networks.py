"""The composite check's part of a model folder: two graphs and their settings."""

from dataclasses import dataclass

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from fewpad.arrays import Floats, Pixels
from fewpad.imaging.geometry import halved
from fewpad.imaging.measures import grey_of
from fewpad.runtime.networks import load_graph

REGIONS = "regions"  # the feature: a grid of the card as it lies, channels first
REGIONS_FILE, SEAMS_FILE = COMPOSITE_FILES = ("regions.onnx", "seams.onnx")
EDGE_LENGTH = 17  # pixels: longer than a letter
LOGARITHMS = np.log(np.arange(256, dtype=np.float32) + 12)
GRAIN_CELL = 8
GRAIN_TABLES = np.arange(256, dtype=np.float32) ** 2, np.log1p(np.arange(256, dtype=np.float32))


def levelled(view: Pixels) -> Floats:
    """Grey, fine detail, two colour differences, and straight edges down and across. Channels last.

    In logarithms, exposure and tint go with the mean. A seam is far fainter than print, so the detail and the edges
    have the print's contrast clipped.
    """
    red, green, blue = (cv2.LUT(plane, LOGARITHMS) for plane in cv2.split(view))
    planes = [0.75 * (red + blue) + 1.5 * green, 8 * (red - green), 8 * (blue - green)]
    grey, *colours = (plane - np.float32(cv2.mean(plane)[0]) for plane in planes)
    detail = cv2.Laplacian(grey, cv2.CV_32F, scale=-1.7, borderType=cv2.BORDER_REPLICATE).clip(-1, 1)
    down = cv2.blur(cv2.Sobel(grey, cv2.CV_32F, 1, 0).clip(-1, 1), (1, EDGE_LENGTH))
    across = cv2.blur(cv2.Sobel(grey, cv2.CV_32F, 0, 1).clip(-1, 1), (EDGE_LENGTH, 1))
    return np.asarray(cv2.merge([grey, detail, *colours, 2 * down * abs(down), 2 * across * abs(across)]), np.float32)


def grain(flat: Pixels) -> Floats:
    """Noise and sharpness in cells of 8 px: two planes for each of the three finest octaves. Channels last.

    Of the Laplacian, the log of the mean square follows the sharpest edges, and the mean of the log the noise floor.
    A part from another photo, or from an editor, seldom matches the rest of the card in either.
    """
    grey, planes = grey_of(flat), []
    cells = grey.shape[1] // GRAIN_CELL, grey.shape[0] // GRAIN_CELL
    for _ in range(3):
        detail = cv2.convertScaleAbs(cv2.Laplacian(grey, cv2.CV_16S))
        power, floor = (cv2.resize(cv2.LUT(detail, t), cells, interpolation=cv2.INTER_AREA) for t in GRAIN_TABLES)
        planes += [np.log(power + 1) / 2, floor]
        grey = halved(grey, 1)
    return np.asarray(cv2.merge(planes), np.float32)


class CompositeSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    view: tuple[int, int]  # the flat card's width and height, as the encoder sees it
    grid: tuple[int, int, int]  # values a region, rows and columns
    reads_grain: bool = False  # as the encoder's second input
    step: float = Field(default=0.5, gt=0)  # values are rounded to this: finer ones would tell more of the holder
    compared_shots: int = Field(default=4, ge=1)  # the likest of them
    top_regions: int = Field(default=4, ge=1)  # a card's log-odds is their mean


@dataclass(frozen=True)
class CompositeNetworks:
    settings: CompositeSettings
    encoder: bytes  # from a levelled view to its regions
    comparer: bytes  # from those and the shots' to log-odds

    def regions(self, flat: Pixels) -> Floats:
        view = np.asarray(cv2.resize(flat, self.settings.view, interpolation=cv2.INTER_AREA), np.uint8)
        return self.encoded(levelled(view), *([grain(flat)] if self.settings.reads_grain else []))

    def encoded(self, *inputs: Floats) -> Floats:
        grid: Floats = load_graph(self.encoder)(*(planes[None] for planes in inputs))[0][0]
        return np.round(grid / self.settings.step) * self.settings.step

    def log_odds(self, regions: Floats, shots: Floats) -> Floats:
        """That each region is edited. `shots` are the grids of bona fide cards that lie the same way up."""
        return load_graph(self.comparer)(regions[None], shots[None])[0][0]
