"""The beta, F and t distributions. Calibrating needs them, and SciPy would add a quarter to the install."""

import math
from bisect import bisect_left
from itertools import count

STEPS = 2**52


def beta_cdf(x: float, a: float, b: float) -> float:
    """By the hypergeometric series of the incomplete beta function, from the side on which its terms shrink."""
    if not 0 < x < 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):
        return 1 - beta_cdf(1 - x, b, a)
    term = total = 1.0
    for n in count():
        term *= x * (a + b + n) / (a + 1 + n)
        total += term
        if term < 1e-17 * total:
            break
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return total / a * math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta)


def f_quantile(probability: float, between: float, within: float) -> float:
    """With these two degrees of freedom."""
    x = bisect_left(range(STEPS), probability, key=lambda step: beta_cdf(step / STEPS, between / 2, within / 2)) / STEPS
    return within * x / (between * (1 - x)) if x < 1 else math.inf


def t_critical_value(confidence: float, freedom: int) -> float:
    """Half the width of a two-sided interval, in standard errors."""
    return math.sqrt(f_quantile(confidence, 1, freedom))
