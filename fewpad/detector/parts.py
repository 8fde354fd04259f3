"""The fitted parts of a model: plain arrays, and the arithmetic that uses them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict

from fewpad.arrays import Floats
from fewpad.detector.features import TILE_ODDS, TILES, Features

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

PRIOR_RANK = 64

Arrays = dict[str, Floats]
FittedPart = TypeVar("FittedPart", bound="DataclassInstance")


class Section(BaseModel):
    """A table of `model.json` or of a training config. An unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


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
        """Replace the tiles' feature rows, which are too large to store, by one log-odds for each tile."""
        others = {name: values for name, values in features.items() if name != TILES}
        return others | ({TILE_ODDS: self(features[TILES])} if TILES in features else {})


@dataclass(frozen=True)
class Prior:
    """A linear discriminant (LDA) on one feature, which needs no shots: a whitening, and the direction of attacks."""

    centre: Floats  # of the bona fide photos
    deviation: Floats
    axes: Floats  # the principal axes of the within-class covariance
    damping: Floats  # the share of the component along each axis that whitening removes
    step: Floats  # from attack to bona fide, whitened
    species_steps: Floats  # from bona fide to each of the model's species, whitened

    @classmethod
    def whitening(cls, centre: Floats, deviation: Floats, residuals: Floats) -> "Prior":
        """A prior that only whitens. `residuals.T @ residuals` is the covariance within a class.

        It is shrunk half way to its diagonal, since a few hundred photos cannot estimate thousands of dimensions.
        """
        spreads, axes = _main_axes(residuals / deviation, PRIOR_RANK)
        arrays: tuple[ArrayLike, ...] = (centre, deviation * np.sqrt(0.5), axes, 1 - 1 / np.hypot(1, spreads), [], [])
        return cls(*(np.asarray(array, np.float32) for array in arrays))

    def whitened(self, features: Floats) -> Floats:
        scaled = (features - self.centre) / self.deviation
        if scaled.size == len(self.centre):  # one photo must not wake BLAS's threads, which spin into the next check
            along = np.einsum("af,...f->...a", self.axes, scaled) * self.damping
            return scaled - np.einsum("...a,af->...f", along, self.axes)
        return scaled - (scaled @ self.axes.T * self.damping) @ self.axes


@dataclass(frozen=True)
class StandIn:
    """Substitutes for missing shots, for a head that needs both bona fide shots and attack shots."""

    bona_fide: Floats  # the mean embedding of the training photos
    step_to_attack: Floats  # from that to the mean attack


@dataclass(frozen=True)
class LayoutProjection:
    """Turns a grid of features into a layout vector: subtract the mean card, whiten each cell, and L2-normalise."""

    typical_grid: Floats
    projection: Floats

    @property
    def width(self) -> int:
        """Of a layout."""
        return self.typical_grid[..., 0].size * self.projection.shape[1]

    def __call__(self, grids: Floats) -> Floats:
        return unit(unit((grids - self.typical_grid) @ self.projection).reshape(len(grids), -1))


@dataclass(frozen=True)
class Weights:
    """All that is fitted in a model: its arrays, as `<part>.<member>`, and its ONNX graphs, by file name."""

    arrays: Arrays
    graphs: Mapping[str, bytes] = field(default_factory=dict)
    refitted: Mapping[str, Prior] = field(default_factory=dict)  # by a registry, which stores them itself

    def part(self, part_class: type[FittedPart], name: str) -> FittedPart:
        return part_class(**{member.name: self.arrays[f"{name}.{member.name}"] for member in fields(part_class)})

    def prior(self, feature: str) -> Prior:
        return self.refitted.get(feature) or self.part(Prior, feature)


def arrays_of(parts: Mapping[str, object]) -> Arrays:
    return {
        f"{name}.{member}": np.array(array, np.float32, order="C")
        for name, fitted in parts.items()
        for member, array in vars(fitted).items()
    }
