"""Thresholds whose error rate is bounded with a stated confidence, whatever the scores' distribution."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

from fewpad.imaging.geometry import Floats

# A few subjects can happen to agree. However many photos one gives, they are worth three at the most.
LEAST_CORRELATION = 1 / 3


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
    values = stats.norm.ppf((stats.rankdata(scores) - 0.5) / count)
    means = np.bincount(owners, values) / sizes
    between = sizes @ (means - values.mean()) ** 2 / (groups - 1)
    within = ((values - means[owners]) ** 2).sum() / (count - groups)
    if within < 1e-9:
        return groups
    ratio = max(1, between / within) / stats.f.ppf(1 - confidence, groups - 1, count - groups)
    typical = (count - sizes @ sizes / count) / (groups - 1)
    correlation = max(LEAST_CORRELATION, (ratio - 1) / (ratio + typical - 1))
    return float(count / (1 + (sizes @ sizes / count - 1) * correlation))


def errors_allowed(count: int, worth: float, target: float, confidence: float) -> int | None:
    """The most errors among `count` photos whose Clopper-Pearson bound meets the target. None if not even 0 does."""
    errors: Floats = np.arange(count) * worth / count
    meets = stats.beta.ppf(confidence, errors + 1, worth - errors) <= target
    return int(meets.sum()) - 1 if meets.any() else None
