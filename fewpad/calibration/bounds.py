"""Thresholds whose error rate is bounded with a stated confidence, whatever the scores' distribution."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from fewpad.calibration.distributions import beta_cdf, beta_quantile, f_quantile

# A floor on the intraclass correlation, which few subjects can understate. A subject counts as 3 photos at the most.
MIN_CORRELATION = 1 / 3


def photos_needed(target: float, confidence: float) -> int:
    """The fewest independent photos that prove the target if none is an error: 59 for 5% at 95% confidence."""
    return math.ceil(math.log(1 - confidence) / math.log(1 - target))


def effective_size(scores: Sequence[float], subjects: Sequence[str], confidence: float) -> float:
    """The effective sample size: the number of photos over the design effect, since one subject's photos score alike.

    The intraclass correlation comes from a one-way ANOVA of the scores' normal ranks. It is taken at the upper end of
    its confidence interval, so that few subjects count for little: 200 photos of 5 subjects are worth under 15.
    """
    _, subject_of, sizes = np.unique(subjects, return_inverse=True, return_counts=True)
    count, groups = len(scores), len(sizes)
    if groups in (1, count):
        return groups
    below, up_to = np.sort(scores).searchsorted(scores), np.sort(scores).searchsorted(scores, "right")
    values = np.array([NormalDist().inv_cdf(rank) for rank in (below + up_to) / (2 * count)])  # ties share a rank
    means = np.bincount(subject_of, values) / sizes
    between = sizes @ (means - values.mean()) ** 2 / (groups - 1)
    within = ((values - means[subject_of]) ** 2).sum() / (count - groups)
    if within < 1e-9:
        return groups
    ratio = max(1, between / within) / f_quantile(1 - confidence, groups - 1, count - groups)
    typical = (count - sizes @ sizes / count) / (groups - 1)
    correlation = max(MIN_CORRELATION, (ratio - 1) / (ratio + typical - 1))
    return float(count / (1 + (sizes @ sizes / count - 1) * correlation))


def interval(errors: int, count: int, effective_count: float, confidence: float = 0.95) -> tuple[float, float]:
    """Clopper and Pearson's two-sided interval of an error rate."""
    wrong, tail = errors * effective_count / count, (1 - confidence) / 2
    right = effective_count - wrong
    return (
        beta_quantile(tail, wrong, right + 1) if errors else 0,
        beta_quantile(1 - tail, wrong + 1, right) if errors < count else 1,
    )


def errors_allowed(count: int, effective_count: float, target: float, confidence: float) -> int | None:
    """The most errors among `count` photos whose Clopper-Pearson bound meets the target. None if not even 0 does."""
    errors = [n * effective_count / count for n in range(count)]
    correct = [effective_count - wrong for wrong in errors]
    meeting = bisect_left(range(count), True, key=lambda n: beta_cdf(target, errors[n] + 1, correct[n]) < confidence)
    return meeting - 1 if meeting else None
