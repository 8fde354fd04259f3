"""The arithmetic of the head of format 4, for NumPy or torch.

A photo is a few *readings*, how bona fide it looks to each prior, and one whitened *embedding*. Bona fide shots say
how high a design reads. With attack shots too, the photo is also compared with a prototype of each side, and with
the nearest shot of each.
"""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from fewpad.arrays import Floats

Array = Any  # NumPy's or torch's

FAR = 1e4  # subtracted from a dot product, it masks that shot out of a maximum
# A photo that is far from all shots loses at most this many log-odds, and never gains. Near-identical shots of one
# screen give a tight prototype that is far from every other screen. Those of one card do the same to other cards.
MAX_OFFSET = 1.0


@dataclass(frozen=True)
class PrototypeWeights:
    """All that episodes teach."""

    readings: Array  # the weight of each, against bona fide shots
    blind_readings: Array  # and with no shots
    levels: Array  # where bona fide photos read, before any shot is seen
    level_shots: Array  # how many shots each of those levels is worth
    views: Array  # the weight of each feature within the embedding
    ridge: Array  # the larger, the nearer each prototype is to the plain mean of its shots
    trust: Array  # the log-odds that the prototypes aim to give a shot
    correction: Array  # the share of a shot's own readings that they aim to undo
    nearest: Array  # the weight of being nearer to one bona fide shot than to any attack shot
    gap_share: Array  # of the gap between the two sides' readings, which widens the margin
    biases: Array  # with no shots, bona fide shots, and both. Fitted margins replace them


@dataclass(frozen=True)
class Adaptation:
    """The head, for one support set."""

    weights: Array
    levels: Array
    shot_weights: Array | None = None  # of each shot in the bona fide prototype, or minus that in the attacks'
    offset: Array = 0.0
    gap: Array = 0.0
    left_out: Array = 0.0  # for each shot, what the others' prototypes make of it

    def prior_odds(self, readings: Array) -> Array:
        """Each reading's share of the log-odds."""
        return (readings - self.levels) * self.weights


def worst_third(tile_odds: Floats) -> float:
    """Moiré and dot patterns show on only some of a card, so its clean tiles must not outvote them."""
    return float(np.sort(tile_odds)[: math.ceil(len(tile_odds) / 3)].mean())


def adapted(weights: PrototypeWeights, readings: Array, products: Array, is_real: Array, xp: ModuleType) -> Adaptation:
    """`products` are those of the shots' embeddings with each other, and `is_real` is 1 or 0 for each shot."""
    real, fake = is_real.sum(), (1 - is_real).sum()
    # Shots of one design are far more alike than those of assorted things, and so say more about their level.
    likeness = (is_real @ products @ is_real / weights.views.sum() - real) / (real * real - real) if real > 1 else 0
    level_shots = weights.level_shots * (1 - likeness) ** 2
    levels = (is_real @ readings + level_shots * weights.levels) / (real + level_shots)
    plain = Adaptation(weights.readings if real else weights.blind_readings, levels)
    if not (real and fake):
        return plain
    # Ridge regression about the midpoint of the two means, with both sides counting alike. Among many shots, those
    # that look like the other side weigh more, and whatever varies within a side cancels out.
    shares, signs = (is_real / real + (1 - is_real) / fake) / 2, 2 * is_real - 1
    to_midpoint = products @ shares
    centred = products - to_midpoint - to_midpoint[:, None] + to_midpoint @ shares
    inverse = xp.linalg.inv(centred + xp.diag(weights.ridge / (len(shares) * shares)))
    odds = plain.prior_odds(readings).sum(axis=1)
    half_gap = (odds * signs) @ shares
    # Undoing the readings of glaring attacks must not turn the prototypes against the bona fide side.
    targets = xp.maximum(weights.trust, weights.correction * half_gap) * signs - weights.correction * (
        odds - odds @ shares
    )
    duals = inverse @ targets
    shot_weights = duals - shares * duals.sum()
    gap = weights.gap_share * 2 * half_gap
    # A prototype of few shots is noisier, so queries lie further from it. This offset cancels that bias.
    midpoint = to_midpoint @ shot_weights
    offset = xp.clip(_peculiarity(products, is_real, xp) * (shares @ shot_weights) - midpoint, -MAX_OFFSET, 0)
    others = products - FAR * xp.diag(xp.ones_like(is_real))
    left_out = targets - duals / xp.diagonal(inverse) + midpoint + offset + nearest_odds(weights, others, is_real, xp)
    return Adaptation(plain.weights, levels, shot_weights, offset, gap, left_out)


def _peculiarity(products: Array, is_real: Array, xp: ModuleType) -> Array:
    """How much more a shot is like itself than like another of its side."""
    squares, sides = xp.diagonal(products), (is_real, 1 - is_real)
    pairs = sum(side.sum() * (side.sum() - 1) for side in sides)
    return squares.mean() - (sum(side @ products @ side for side in sides) - squares.sum()) / pairs if pairs else 0


def nearest_odds(weights: PrototypeWeights, products: Array, is_real: Array, xp: ModuleType) -> Array:
    """`products` has a row for each query and a column for each shot."""
    real, fake = (xp.amax(products - FAR * hidden, axis=1) for hidden in (1 - is_real, is_real))
    return weights.nearest * (real - fake)


def capped(odds: Array, limit: float, xp: ModuleType) -> Array:
    """A soft cap: negative odds are unchanged, and positive ones approach the limit."""
    return xp.where(odds > 0, limit * xp.tanh(odds / limit), odds)
