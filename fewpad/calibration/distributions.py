"""The beta, F and t distributions, which the tests hold to SciPy's.

Calibrating belongs to the core install, which SciPy would enlarge by a quarter, and none of the core's libraries has
the incomplete beta function. A binomial sum cannot stand in for it, since an effective sample size is no integer.
"""

import math
from bisect import bisect_left

STEPS = 2**52


def beta_cdf(x: float, a: float, b: float) -> float:
    """By its continued fraction, from the side on which that converges quickly."""
    if not 0 < x < 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):
        return 1 - beta_cdf(1 - x, b, a)
    fraction = 1.0
    for m in range(40 + math.ceil(math.sqrt(a + b)), -1, -1):
        even = 1 + (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2)) / fraction
        fraction = 1 - (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)) / even
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / (a * fraction)


def beta_quantile(probability: float, a: float, b: float) -> float:
    """By bisection."""
    return bisect_left(range(STEPS), probability, key=lambda step: beta_cdf(step / STEPS, a, b)) / STEPS


def f_quantile(probability: float, between: float, within: float) -> float:
    """`between` and `within` are the degrees of freedom."""
    x = beta_quantile(probability, between / 2, within / 2)
    return within * x / (between * (1 - x)) if x < 1 else math.inf


def t_critical_value(confidence: float, freedom: int) -> float:
    """Half the width of a two-sided interval, in standard errors."""
    return math.sqrt(f_quantile(confidence, 1, freedom))
