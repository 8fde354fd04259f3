"""Name an attack's species, by a FAISS search among the country's attack shots."""

from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

import numpy as np

from fewpad.classes import BONA_FIDE, is_attack
from fewpad.detector.features import TEXTURE, Features, Support
from fewpad.detector.model import Model
from fewpad.detector.parts import unit
from fewpad.detector.vector_index import VectorIndex
from fewpad.imaging.geometry import Floats

MIN_LIKENESS = 0.7
HEAD_START = 0.1  # in cosine, for the species that a model saw most of. All species lie in much the same direction


class NamedIndex:
    """Cosine search over unit vectors, several of which may share a name."""

    def __init__(self, entries: Sequence[tuple[str, Floats]]) -> None:
        self._names = [name for name, _ in entries]
        self._index = VectorIndex(len(entries[0][1]))
        self._index.add(np.stack([vector for _, vector in entries]))

    def nearest(self, queries: Floats) -> tuple[str, float]:
        """To any of the queries."""
        similarities, rows = self._index.search(queries, 1)
        return self._names[rows[similarities.argmax(), 0]], float(similarities.max())


class SpeciesIndex:
    """Names an attack by the way in which its texture departs from the country's bona fide shots."""

    def __init__(self, model: Model, support: Support) -> None:
        self._prior = model.texture_prior
        bona_fide = [self._prior.whitened(shot[TEXTURE]) for shot in support.get(BONA_FIDE, [])]
        self._origin = np.mean(bona_fide, axis=0) if bona_fide else 0
        own = {label: [self._departure(shot) for shot in shots] for label, shots in support.items() if is_attack(label)}
        self._shots = NamedIndex([(c, vector) for c, vectors in own.items() for vector in vectors]) if own else None
        head, self._known = model.settings.head, model.settings.species
        self._head_starts = [HEAD_START * (head.kind == "prototypical" and s == head.main_species) for s in self._known]
        self._likeness = {
            label: fmean([float(first @ second) for first, second in combinations(vectors, 2)] or [0.5])
            for label, vectors in own.items()
        }

    def likeliest(self, frames: Sequence[Features]) -> str:
        """The nearest shot's species, unless the photo is far less like it than such shots are like each other."""
        queries = np.stack([self._departure(features) for features in frames])
        if self._shots:
            label, similarity = self._shots.nearest(queries)
            if similarity >= MIN_LIKENESS * self._likeness[label]:
                return label
        return self._known[np.argmax((queries @ unit(self._prior.species_steps).T).max(axis=0) + self._head_starts)]

    def _departure(self, features: Features) -> Floats:
        return unit(self._prior.whitened(features[TEXTURE]) - self._origin)
