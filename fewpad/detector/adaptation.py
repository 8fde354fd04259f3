"""The arithmetic of the presets' head, written once for NumPy, which checks, and torch, which trains (`xp` is either).

It is kernel ridge regression on the support set (as in R2-D2, Bertinetto et al., 2019), about a prior:

    log_odds(query) = prior(query) + k(query, shots) @ duals
    duals = inverse(k(shots, shots) + I) @ (targets - prior(shots))

`prior` is a weighted sum of the readings (zero-shot scores: see `PriorSpace`), and `k` grows with the cosine of two
embeddings. So a shot corrects the prior for photos that are like it, and hardly for those of another phone. Two things
keep a poor support set from doing harm:

- The loss is Huber's, which bounds each dual, and so what one wrongly labelled shot can do.
- There is one regression on the bona fide shots, and one more for each attack species beside them. A query gets the
  lowest. Otherwise a screen would gain by being unlike the prints.
"""

from dataclasses import dataclass
from types import ModuleType
from typing import Any

Array = Any  # NumPy's or torch's

FLAGS = 2  # a row of readings starts with "is a whole photo" and "is a patch"
REWEIGHTINGS = 3  # of iteratively reweighted least squares, for the Huber loss


@dataclass(frozen=True)
class HeadWeights:
    readings: Array  # the weight of each. Those of the two flags are biases
    features: Array  # the share of each in the cosine
    kernel: Array  # k is kernel[0] + kernel[1] * cosine
    targets: Array  # the log-odds that a bona fide shot, and an attack shot, should have
    count_biases: Array  # times log(1 + shots), for each side. They cancel the pull of the side with more shots
    max_effect: Array  # in log-odds: about the most that one shot does to a photo just like it. It is not trained


def regressions(
    weights: HeadWeights, readings: Array, cosines: Array, membership: Array, xp: ModuleType
) -> tuple[Array, Array]:
    """The duals, with a row for each regression, and their biases. `cosines` are of the shots to each other."""
    in_class = xp.sign(membership.T)
    is_bona_fide = in_class[0]
    is_used = xp.maximum(in_class, is_bona_fide)
    prior = readings @ weights.readings
    # An attack that the prior already rejects has nothing to teach, and must not lift the photos near it.
    residuals = xp.where(is_bona_fide > 0, weights.targets[0] - prior, xp.clip(weights.targets[1] - prior, None, 0))
    kernels = _kernel(weights, readings, readings, cosines) * is_used[:, None] * is_used[:, :, None]
    ridges, identity = xp.ones_like(is_used), xp.diag(xp.ones_like(prior))
    for _ in range(REWEIGHTINGS):
        duals = xp.linalg.solve(kernels + ridges[:, None] * identity, (residuals * is_used)[..., None])[..., 0]
        ridges = xp.sqrt(1 + (ridges * duals * weights.kernel.sum() / weights.max_effect) ** 2)
    attacks = (is_used - is_bona_fide).sum(axis=1)
    return duals, weights.count_biases[0] * xp.log1p(is_bona_fide.sum()) + weights.count_biases[1] * xp.log1p(attacks)


def correction(
    weights: HeadWeights, queries: Array, shots: Array, cosines: Array, solved: tuple[Array, Array], xp: ModuleType
) -> Array:
    """What the shots add to each query's log-odds. `queries` and `shots` are readings, and `solved` the regressions."""
    duals, biases = solved
    return xp.amin(_kernel(weights, queries, shots, cosines) @ duals.T + biases, axis=1)


def _kernel(weights: HeadWeights, queries: Array, shots: Array, cosines: Array) -> Array:
    """It is 0 between a patch and a whole photo."""
    return (queries[:, :FLAGS] @ shots[:, :FLAGS].T) * (weights.kernel[0] + weights.kernel[1] * cosines)
