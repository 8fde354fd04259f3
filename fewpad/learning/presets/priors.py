"""Shrinkage LDA over many domains: how a feature varies within a class, and which way attacks lie."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from fewpad.classes import BONA_FIDE
from fewpad.detector.parts import Prior, halved_precision
from fewpad.imaging.geometry import Floats
from fewpad.learning.presets.samples import Sample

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
        step = np.average(list(steps.values()), axis=0, weights=worths) if steps else 0
        return space.whitened(space.centre + step).astype(np.float32)

    return replace(space, step=-step_to(species), species_steps=np.stack([step_to([label]) for label in species]))


def _grouped(samples: Iterable[Sample], name: str) -> dict[tuple[str, bool], Floats]:
    """One feature, by domain and by whether it is bona fide."""
    groups = defaultdict(list)
    for sample in samples:
        groups[sample.domain, sample.label == BONA_FIDE].append(sample.features[name])
    return {key: np.array(rows, np.float32) for key, rows in groups.items()}
