"""Shrinkage LDA over many domains: how a feature varies within a class, and which way attacks lie."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE
from fewpad.detector.parts import Prior, halved_precision, unit
from fewpad.learning.presets.samples import Sample, moves_of

SHRINKAGE = 0.5  # of the covariance towards its diagonal, for the direction
RETAKING = 0.7  # how much more the direction must shun what retaking changes
RELIGHTING = 2.0  # and what a change of light leaves, which an attacker chooses
SIMULATED_WORTH = 0.15  # a domain with simulated attacks, against one with real ones


def fit_prior(samples: Sequence[Sample], name: str, species: Sequence[str]) -> Prior:
    """Every domain counts alike. Steps are taken within a domain, so that its camera cancels out."""
    groups = _grouped(samples, name)
    means = {key: rows.mean(axis=0) for key, rows in groups.items()}
    residuals = np.concatenate([(rows - means[key]) / (len(rows) * len(groups)) ** 0.5 for key, rows in groups.items()])
    centre = np.mean([mean for (_, real), mean in means.items() if real], axis=0)
    space = Prior.whitening(centre, np.linalg.norm(residuals, axis=0) + 1e-4, residuals)
    space = replace(space, axes=halved_precision(space.axes))
    simulated = {sample.domain for sample in samples if sample.is_simulated}

    def step_to(labels: Sequence[str]) -> Floats:
        attacks = _grouped((sample for sample in samples if sample.label in labels), name)
        steps = {d: rows.mean(axis=0) - means[d, True] for (d, _), rows in attacks.items() if (d, True) in means}
        worths = [SIMULATED_WORTH if domain in simulated else 1 for domain in steps]
        return np.average(list(steps.values()), axis=0, weights=worths) if steps else 0 * centre

    # A good direction is blind to how domains differ too: an ID card is flat and full of print, as a screen is.
    step = -step_to(species)
    shifts = np.array(
        [mean - centre + (0 if real else step) for (d, real), mean in means.items() if (d, True) in means]
    )
    nuisance = np.concatenate([residuals, _changes(samples, name), shifts / len(shifts) ** 0.5])
    species_steps = [space.whitened(centre + step_to([label])) for label in species]
    return replace(space, step=_discriminant(space, nuisance, step), species_steps=np.array(species_steps, np.float32))


def _discriminant(space: Prior, nuisance: Floats, step: Floats) -> Floats:
    """Against all the nuisance, of which the whitened space knows only the main axes. It is as long as the step."""
    rows, scaled = np.asarray(nuisance / space.deviation, np.float32), (step / space.deviation).astype(np.float32)
    covariance = LinearOperator((len(step),) * 2, lambda v: SHRINKAGE * v + rows.T @ (rows @ v) / 2, dtype=np.float32)
    weights = cg(covariance, scaled, rtol=1e-3, maxiter=200)[0]
    direction = unit(weights + (space.axes @ weights * space.damping / (1 - space.damping)) @ space.axes)
    return np.asarray(direction * (direction @ space.whitened(space.centre + step)), np.float32)


def _changes(samples: Sequence[Sample], name: str) -> Floats:
    """How noise, scale, compression and light move a photo, weighted as residuals are."""
    rows = [0 * samples[0].features[name]]
    for is_relit, weight in ((False, RETAKING), (True, RELIGHTING)):
        moves = moves_of(samples, name, is_relit=is_relit)
        sizes = Counter(domain for domain, _ in moves)
        rows += [weight * move / (sizes[domain] * len(sizes)) ** 0.5 for domain, move in moves]
    return np.array(rows, np.float32)


def _grouped(samples: Iterable[Sample], name: str) -> dict[tuple[str, bool], Floats]:
    """One feature, by domain and by whether it is bona fide."""
    groups = defaultdict(list)
    for sample in samples:
        groups[sample.domain, sample.label == BONA_FIDE].append(sample.features[name])
    return {key: np.array(rows, np.float32) for key, rows in groups.items()}
