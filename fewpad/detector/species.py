"""Name an attack's species, by a FAISS search among the country's attack shots."""

from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

import numpy as np

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE, is_attack
from fewpad.detector.features import TEXTURE, Features, Support
from fewpad.detector.model import Model
from fewpad.detector.parts import unit
from fewpad.runtime.vector_index import VectorIndex

MIN_LIKENESS = 0.7  # of the mean cosine among a species' shots. A photo less like them is named by the model instead
HEAD_START = 0.1  # added to the cosine of the commonest species in training, since all lie in much the same direction


class SpeciesIndex:
    """Compares directions: from the mean texture of the bona fide shots to the query's, and to each attack shot's."""

    def __init__(self, model: Model, support: Support) -> None:
        self._prior = model.texture_prior
        bona_fide = [self._prior.whitened(shot[TEXTURE]) for shot in support.get(BONA_FIDE, [])]
        self._origin = np.mean(bona_fide, axis=0) if bona_fide else 0
        attacks = {label: list(map(self._departure, shots)) for label, shots in support.items() if is_attack(label)}
        self._labels = [label for label, vectors in attacks.items() for _ in vectors]
        self._shots = VectorIndex(len(self._prior.centre))
        if self._labels:
            self._shots.add(np.stack([vector for vectors in attacks.values() for vector in vectors]))
        self._known = model.settings.species
        self._head_starts = [HEAD_START * (name == model.settings.scoring.main_species) for name in self._known]
        self._likeness = {
            label: fmean([float(first @ second) for first, second in combinations(vectors, 2)] or [0.5])
            for label, vectors in attacks.items()
        }

    def likeliest(self, frames: Sequence[Features]) -> str:
        """The nearest shot's species, unless the photo is far less like it than such shots are like each other."""
        queries = np.stack([self._departure(features) for features in frames])
        if self._labels:
            similarities, places = self._shots.search(queries, 1)
            label = self._labels[places[similarities.argmax(), 0]]
            if similarities.max() >= MIN_LIKENESS * self._likeness[label]:
                return label
        return self._known[np.argmax((queries @ unit(self._prior.species_steps).T).max(axis=0) + self._head_starts)]

    def _departure(self, features: Features) -> Floats:
        return unit(self._prior.whitened(features[TEXTURE]) - self._origin)
