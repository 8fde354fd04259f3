"""Orderless pooling of feature maps. It describes a surface's texture, and ignores where things lie on it."""

from functools import cache

import numpy as np

from fewpad.arrays import Floats, Pixels
from fewpad.imaging.geometry import resized

EIGENVALUE_FLOOR = 1e-3  # as a share of their mean


def moments(maps: Floats, mask: Pixels | None = None) -> Floats:
    """Each channel's mean and log deviation."""
    if maps.ndim == 2:  # pooled already
        return maps
    cells = maps.reshape(*maps.shape[:2], -1)
    if mask is not None:
        cover = resized(mask, (maps.shape[3], maps.shape[2])).ravel()
        cells = cells[..., cover >= 0.8 * cover.max()]
    means = np.einsum("bcn->bc", cells) / cells.shape[2]
    centred = cells - means[..., None]
    deviations = np.sqrt(np.vecdot(centred, centred) / cells.shape[2])  # a third of the time of `std`
    return np.concatenate([means, np.log(deviations + 1e-3)], axis=1)


def token_moments(maps: Floats) -> Floats:
    """Of a transformer's tokens, each normalised first, or a few very large ones would outweigh the rest."""
    centred = maps - maps.mean(axis=1, keepdims=True)
    return moments(centred / np.sqrt(np.mean(centred**2, axis=1, keepdims=True) + 1e-6))


def means(maps: Floats) -> Floats:
    return maps.reshape(*maps.shape[:2], -1).mean(axis=2)


def log_covariance(maps: Floats) -> Floats:
    """Second-order pooling: the upper triangle of the matrix logarithm of the channels' covariance.

    The card's artwork dominates the large eigenvalues. The logarithm lifts the small ones, where a screen's grid shows.
    """
    cells = maps.reshape(*maps.shape[:2], -1)
    centred = cells - cells.mean(axis=2, keepdims=True)
    values, axes = np.linalg.eigh(centred @ centred.mT / cells.shape[2])
    values = np.maximum(values, 0)
    logarithms = np.log(values + EIGENVALUE_FLOOR * values.mean(axis=1, keepdims=True) + 1e-6)
    return ((axes * logarithms[:, None]) @ axes.mT).reshape(len(maps), -1).take(_upper_half(maps.shape[1]), axis=1)


@cache
def _upper_half(side: int) -> np.ndarray:
    return np.ravel_multi_index(np.triu_indices(side), (side, side))


POOLINGS = {"means": means, "moments": moments, "token_moments": token_moments, "log_covariance": log_covariance}
