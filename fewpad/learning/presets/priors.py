"""Fit the priors: how each feature varies within a class, and the direction in which attacks lie."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE
from fewpad.detector.parts import Prior, halved_precision, unit
from fewpad.learning.presets.samples import Sample

RIDGE = 2.0  # on standardised features
DOMAIN_PENALTY = 1.0  # on each domain's mean error in a class, so that one threshold serves every camera
ITERATIONS = 30
SIMULATED_WORTH = 0.3  # of a simulated attack, against a real one
# For each augmentation: its sample weight, and a penalty on its target (+1 for bona fide, -1 for attacks). So a
# recompressed bona fide photo aims at 0.6. Otherwise an attacker would gain by edits that wipe out a screen's traces.
CHANGES: dict[str | None, tuple[float, float]] = {
    None: (3, 0),
    "retaken": (1, 0),
    "grainy": (1, 0),
    "patched": (0.3, 0),
    "recoloured": (1, 0.25),
    "sharpened": (1, 0.6),
    "denoised": (0.5, 0.1),
    "recompressed": (0.5, 0.5),
}


def sample_weights(samples: Sequence[Sample]) -> Floats:
    """Every domain counts alike, and so do its bona fide photos and its attacks."""
    groups, weights = _groups(samples), np.array([CHANGES[sample.take.change][0] for sample in samples])
    worths = [SIMULATED_WORTH if sample.take.simulated not in (None, BONA_FIDE) else 1 for sample in samples]
    return np.asarray(weights / np.bincount(groups, weights)[groups] * worths, np.float32)


def edit_penalties(samples: Sequence[Sample]) -> Floats:
    return np.array([CHANGES[sample.take.change][1] for sample in samples], np.float32)


def whitening(samples: Sequence[Sample], feature: str, species: Sequence[str]) -> Prior:
    """A prior without its `step`. What varies between domains is whitened too, so that a camera counts for less."""
    rows, weights = np.array([sample.features[feature] for sample in samples], np.float32), sample_weights(samples)
    labels, domains = (np.array([getattr(sample, name) for sample in samples]) for name in ("label", "domain"))
    is_bona_fide = labels == BONA_FIDE

    def mean(chosen: NDArray[np.bool_]) -> Floats:
        return (weights * chosen) @ rows / weights[chosen].sum()

    centre, attack = mean(is_bona_fide), mean(~is_bona_fide)
    residuals = (rows - np.where(is_bona_fide[:, None], centre, attack)) * np.sqrt(weights / weights.sum())[:, None]
    prior = Prior.whitening(centre, np.linalg.norm(residuals, axis=0) + 1e-4, residuals)
    prior = replace(prior, axes=halved_precision(prior.axes))

    def step_to(label: str) -> Floats:
        """Within the domains that have that species, so that their cameras cancel out."""
        beside = is_bona_fide & np.isin(domains, domains[labels == label])
        return prior.whitened(centre + mean(labels == label) - mean(beside)) if beside.any() else 0 * centre

    steps = np.array([step_to(label) for label in species], np.float32)
    return replace(prior, step=-prior.whitened(attack), species_steps=steps)


def discriminants(
    samples: Sequence[Sample], emphases: Mapping[str, float], is_used: NDArray[np.bool_], penalty: float = 1
) -> dict[str, Floats]:
    """Ridge regressions on all the features at once, to +1 for bona fide and -1 for attacks. Gives each one's weights.

    `is_used` has a row for each sample and a column for each regression. They are solved together, since most of the
    time goes into passes over the features.
    """
    ends = np.cumsum([len(samples[0].features[name]) for name in emphases])
    rows = np.array([np.concatenate([sample.features[name] for name in emphases]) for sample in samples], np.float32)
    rows -= rows.mean(axis=0)
    scales = np.repeat(list(emphases.values()), np.diff(ends, prepend=0)) / (rows.std(axis=0) + 1e-4)
    rows *= scales.astype(np.float32)
    weights = sample_weights(samples)[:, None] * is_used
    weights /= weights.sum(axis=0)
    groups = _groups(samples)
    summing = csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))

    def gradient(errors: Floats) -> Floats:
        errors = errors - (errors * weights).sum(axis=0)  # which fits the intercept
        domain_errors = (summing @ (errors * weights) / (summing @ weights + 1e-12))[groups]
        return np.asarray(((errors + DOMAIN_PENALTY * domain_errors) * weights).T @ rows, np.float32).ravel()

    def normal_equations(solutions: Floats) -> Floats:
        return gradient(rows @ solutions.reshape(is_used.shape[1], -1).T) + RIDGE * solutions

    labels = np.array([1 if sample.label == BONA_FIDE else -1 for sample in samples], np.float32)
    targets = (labels - penalty * edit_penalties(samples))[:, None]
    operator = LinearOperator((rows.shape[1] * is_used.shape[1],) * 2, normal_equations, dtype=np.float32)
    solutions = cg(operator, gradient(targets), maxiter=ITERATIONS)[0].reshape(is_used.shape[1], -1) * scales
    return dict(zip(emphases, np.hsplit(solutions, ends[:-1]), strict=True))


def directed(prior: Prior, discriminant: Floats) -> tuple[Prior, float]:
    """The prior whose reading, times the gain that is also given, is `(features - centre) @ discriminant`."""
    scaled = discriminant * prior.deviation
    direction = scaled + (prior.axes @ scaled * prior.damping / (1 - prior.damping)) @ prior.axes
    length = max(float(unit(direction) @ prior.step), 1e-3)  # a refit weighs it against the steps of other countries
    return replace(prior, step=unit(direction) * length), float(np.linalg.norm(direction))


def _groups(samples: Sequence[Sample]) -> NDArray[np.intp]:
    """A number for each domain's bona fide photos and attacks. Its patches count as a domain of their own."""
    keys = [(sample.domain, sample.is_patch, sample.label == BONA_FIDE) for sample in samples]
    numbers = {key: number for number, key in enumerate(Counter(keys))}
    return np.array([numbers[key] for key in keys])
