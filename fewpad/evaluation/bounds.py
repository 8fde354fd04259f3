"""Thresholds whose error rate is bounded with a stated confidence, whatever the scores' distribution."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from fewpad.evaluation.distributions import beta_cdf, f_quantile

# A few subjects can happen to agree. However many photos one gives, they are worth three at the most.
MIN_CORRELATION = 1 / 3


def photos_needed(target: float, confidence: float) -> int:
    """Of different subjects. With fewer, not even a faultless run would prove the target."""
    return math.ceil(math.log(1 - confidence) / math.log(1 - target))


def effective_size(scores: Sequence[float], subjects: Sequence[str], confidence: float) -> float:
    """How many independent photos these are worth, since one subject's photos score alike.

    Their correlation is taken at the upper end of its confidence interval, so few subjects count for little.
    """
    _, owners, sizes = np.unique(subjects, return_inverse=True, return_counts=True)
    count, groups = len(scores), len(sizes)
    if groups in (1, count):
        return groups
    below, up_to = np.sort(scores).searchsorted(scores), np.sort(scores).searchsorted(scores, "right")
    values = np.array([NormalDist().inv_cdf(rank) for rank in (below + up_to) / (2 * count)])  # ties share a rank
    means = np.bincount(owners, values) / sizes
    between = sizes @ (means - values.mean()) ** 2 / (groups - 1)
    within = ((values - means[owners]) ** 2).sum() / (count - groups)
    if within < 1e-9:
        return groups
    ratio = max(1, between / within) / f_quantile(1 - confidence, groups - 1, count - groups)
    typical = (count - sizes @ sizes / count) / (groups - 1)
    correlation = max(MIN_CORRELATION, (ratio - 1) / (ratio + typical - 1))
    return float(count / (1 + (sizes @ sizes / count - 1) * correlation))


def errors_allowed(count: int, worth: float, target: float, confidence: float) -> int | None:
    """The most errors among `count` photos whose Clopper-Pearson bound meets the target. None if not even 0 does."""
    errors = np.arange(count) * worth / count
    meeting = bisect_left(errors, True, key=lambda made: beta_cdf(target, made + 1, worth - made) < confidence)
    return meeting - 1 if meeting else None
