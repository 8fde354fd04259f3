"""Error rates after ISO/IEC 30107-3. A higher score means bona fide, and a score at the threshold is accepted."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike


def bpcer(bona_fide: ArrayLike, threshold: float) -> float:
    return float(np.mean(np.asarray(bona_fide) < threshold))


def worst_apcer(attacks: Mapping[str, ArrayLike], threshold: float) -> float:
    return max(float(np.mean(np.asarray(scores) >= threshold)) for scores in attacks.values())


def eer(bona_fide: ArrayLike, attacks: Mapping[str, ArrayLike]) -> float:
    """The mean of the two error rates where they are closest, with the species pooled."""
    real, fake = np.sort(bona_fide), np.sort(np.concatenate([np.asarray(scores) for scores in attacks.values()]))
    thresholds = np.append(np.union1d(real, fake), np.inf)
    rejected = np.searchsorted(real, thresholds) / len(real)
    accepted = (len(fake) - np.searchsorted(fake, thresholds)) / len(fake)
    closest = np.abs(accepted - rejected).argmin()
    return float(accepted[closest] + rejected[closest]) / 2
