"""Error rates after ISO/IEC 30107-3. A higher score means bona fide, and a score at the threshold is accepted."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fewpad.arrays import Floats

APCER_LIMITS = {"bpcer10": 0.1, "bpcer20": 0.05, "bpcer100": 0.01}
AV_RANK_WEIGHTS = (0.2, 0.3, 0.5)
FIGURES = ("eer", *APCER_LIMITS)
ROUNDING = 1e-9


@dataclass(frozen=True)
class ErrorCurves:
    """The error rates at every threshold that makes a difference. Thresholds run along the last axis."""

    thresholds: Floats
    bpcer: Floats
    apcer: dict[str, Floats]  # by species
    pooled_apcer: Floats

    @classmethod
    def of(cls, bona_fide: ArrayLike, attacks: Mapping[str, ArrayLike]) -> "ErrorCurves":
        classes = [np.asarray(scores, float) for scores in (bona_fide, *attacks.values())]
        if len(classes) < 2 or not all(len(scores) and not np.isnan(scores).any() for scores in classes):
            raise ValueError("error rates need bona fide scores and scores of each species, and none may be NaN")
        return cls.weighted(classes, [np.ones(len(scores)) for scores in classes], list(attacks))

    @classmethod
    def weighted(cls, scores: list[Floats], weights: list[Floats], species: list[str]) -> "ErrorCurves":
        """Bona fide comes first in both lists. Each row of weights gives a row of rates; NaN for an empty class."""
        thresholds = np.append(np.unique(np.concatenate(scores)), np.inf)
        below = [_weight_below(thresholds, *pair) for pair in zip(scores, weights, strict=True)]
        with np.errstate(invalid="ignore"):
            rejected = [counts / counts[..., -1:] for counts in (*below, np.sum(below[1:], axis=0))]
        apcer = {name: 1 - share for name, share in zip(species, rejected[1:-1], strict=True)}
        return cls(thresholds, rejected[0], apcer, 1 - rejected[-1])

    @property
    def eer_threshold(self) -> float:
        return float(self.thresholds[self._closest[0]])

    @property
    def _closest(self) -> np.ndarray:
        return np.abs(self.pooled_apcer - self.bpcer).round(12).argmin(axis=-1, keepdims=True)

    def figures(self) -> Floats:
        """`FIGURES`, along the last axis. EER pools the species; the others are bound by the worst species."""
        equal = np.take_along_axis((self.pooled_apcer + self.bpcer) / 2, self._closest, axis=-1)[..., 0]
        worst = np.fmax.reduce(list(self.apcer.values()))
        bound = [np.where(worst > limit + ROUNDING, 1, self.bpcer).min(axis=-1) for limit in APCER_LIMITS.values()]
        return np.where(np.isnan(equal)[..., None], np.nan, np.stack([equal, *bound], axis=-1))


def _weight_below(thresholds: Floats, scores: Floats, weights: Floats) -> Floats:
    order = np.argsort(scores)
    totals = np.concatenate([np.zeros((*weights.shape[:-1], 1)), np.cumsum(weights[..., order], axis=-1)], axis=-1)
    return totals[..., np.searchsorted(scores[order], thresholds)]


def error_rates(bona_fide: ArrayLike, attacks: Mapping[str, ArrayLike]) -> dict[str, float]:
    """EER, BPCER10, BPCER20 and BPCER100, as fractions. `attacks` holds each species' scores."""
    return dict(zip(FIGURES, ErrorCurves.of(bona_fide, attacks).figures().tolist(), strict=True))


def eer(bona_fide: ArrayLike, attacks: Mapping[str, ArrayLike]) -> float:
    """The mean of the two error rates where they are closest, with the species pooled."""
    return error_rates(bona_fide, attacks)["eer"]


def av_rank(rates: Mapping[str, float]) -> float:
    return sum(weight * rates[name] for weight, name in zip(AV_RANK_WEIGHTS, APCER_LIMITS, strict=True))
