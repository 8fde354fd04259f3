"""The fitted parts of a model: plain arrays, and the arithmetic that uses them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fewpad.arrays import Floats
from fewpad.detector.features import TILE_ODDS, TILES, Features

PRIOR_RANK = 64


def worst_third(tile_odds: Floats) -> float:
    """Moiré and dot patterns show on only some of a card, so its clean tiles must not outvote them."""
    return float(np.sort(tile_odds)[: math.ceil(len(tile_odds) / 3)].mean())


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9), np.float32)


def halved_precision(array: Floats) -> Floats:
    """Values that a model folder can hold in half the bytes."""
    return array.astype(np.float16).astype(np.float32)


def _main_axes(rows: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest singular values and their axes, by subspace iteration: a full SVD would take most of a fit's time."""
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], 2 * count), np.float32)
    for _ in range(2):
        basis = rows.T @ np.linalg.qr(rows @ basis)[0]
    _, spreads, axes = np.linalg.svd(basis.T, full_matrices=False)
    return spreads[:count], axes[:count]


@dataclass(frozen=True)
class TileNetwork:
    """One hidden layer, from a tile's features to the log-odds that it is bona fide."""

    hidden_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    output_bias: Floats

    def __call__(self, tiles: Floats) -> Floats:
        hidden = tiles @ self.hidden_weights + self.hidden_bias
        return np.maximum(hidden, 0) @ self.output_weights + self.output_bias

    def condensed(self, features: Features) -> Features:
        """With the odds of any tiles in place of their rows, which are too many to store."""
        others = {name: values for name, values in features.items() if name != TILES}
        return others | ({TILE_ODDS: self(features[TILES])} if TILES in features else {})


@dataclass(frozen=True)
class Prior:
    """What the fitted domains agree on about one feature: how it varies within a class, and where attacks lie."""

    centre: Floats  # of the bona fide photos
    deviation: Floats
    axes: Floats  # the main directions of variation within a class
    damping: Floats  # the share of each that whitening removes
    step: Floats  # from attack to bona fide, whitened
    species_steps: Floats  # from bona fide to each of the model's species, whitened

    @classmethod
    def whitening(cls, centre: Floats, deviation: Floats, residuals: Floats, rank: int = PRIOR_RANK) -> "Prior":
        """A prior with no steps yet. The residuals are weighted so that their products sum to the covariance.

        That is shrunk half way to its diagonal, since a few hundred photos cannot fill it in.
        """
        spreads, axes = _main_axes(residuals / deviation, rank)
        arrays: tuple[ArrayLike, ...] = (centre, deviation * np.sqrt(0.5), axes, 1 - 1 / np.hypot(1, spreads), [], [])
        return cls(*(np.asarray(array, np.float32) for array in arrays))

    def spread(self) -> tuple[Floats, Floats]:
        """A deviation and residuals that would give this whitening."""
        deviation = self.deviation / np.sqrt(0.5)
        return deviation, np.sqrt(1 / (1 - self.damping) ** 2 - 1)[:, None] * self.axes * deviation

    def plain_step(self) -> Floats:
        """The step before whitening."""
        return (self.step + (self.axes @ self.step * self.damping / (1 - self.damping)) @ self.axes) * self.deviation

    def whitened(self, features: Floats) -> Floats:
        scaled = (features - self.centre) / self.deviation
        if scaled.ndim == 1:  # one photo must not wake BLAS's threads, which would spin on into the next check
            return scaled - np.einsum("a,af->f", np.einsum("af,f->a", self.axes, scaled) * self.damping, self.axes)
        return scaled - (scaled @ self.axes.T * self.damping) @ self.axes


@dataclass(frozen=True)
class StandIn:
    """What a trained head takes for the shots that a support set lacks."""

    bona_fide: Floats  # the mean embedding
    step_to_attack: Floats


@dataclass(frozen=True)
class LayoutProjection:
    """Takes away what all cards have in common, and gives each cell of the rest an equal vote."""

    typical_grid: Floats
    projection: Floats

    @property
    def width(self) -> int:
        """Of a layout."""
        return self.typical_grid[..., 0].size * self.projection.shape[1]

    def __call__(self, grids: Floats) -> Floats:
        return unit(unit((grids - self.typical_grid) @ self.projection).reshape(len(grids), -1))
