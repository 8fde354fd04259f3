"""Name an attack's species, by a FAISS search among the country's attack shots."""

from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

import faiss
import numpy as np

from fewpad.classes import BONA_FIDE, is_attack
from fewpad.detector.features import TEXTURE, Features, Support
from fewpad.detector.model import Model
from fewpad.detector.parts import unit
from fewpad.imaging.geometry import Floats

LEAST_LIKENESS = 0.7


class NamedIndex:
    """Cosine search over unit vectors, several of which may share a name."""

    def __init__(self, entries: Sequence[tuple[str, Floats]]) -> None:
        self._names = [name for name, _ in entries]
        if entries:
            self._index = faiss.IndexFlatIP(len(entries[0][1]))
            self._index.add(np.stack([vector for _, vector in entries]))

    def nearest(self, queries: Floats, neighbours: int = 32) -> dict[str, float]:
        """Names with their best similarity to any of the queries, best first."""
        if not self._names:
            return {}
        similarities, rows = self._index.search(queries, min(neighbours, len(self._names)))
        found: dict[str, float] = {}
        for place in np.argsort(-similarities.ravel(), kind="stable"):
            found.setdefault(self._names[rows.flat[place]], float(similarities.flat[place]))
        return found


class SpeciesIndex:
    """Names an attack by the way in which its texture departs from the country's bona fide shots."""

    def __init__(self, model: Model, support: Support) -> None:
        self._prior = model.texture_prior
        bona_fide = [self._prior.whitened(shot[TEXTURE]) for shot in support.get(BONA_FIDE, [])]
        self._origin = np.mean(bona_fide, axis=0) if bona_fide else 0
        own = {label: [self._departure(shot) for shot in shots] for label, shots in support.items() if is_attack(label)}
        self._shots = NamedIndex([(label, vector) for label, vectors in own.items() for vector in vectors])
        self._known = NamedIndex(list(zip(model.settings.species, unit(self._prior.species_steps), strict=True)))
        self._likeness = {
            label: fmean([float(first @ second) for first, second in combinations(vectors, 2)] or [0.5])
            for label, vectors in own.items()
        }

    def likeliest(self, frames: Sequence[Features]) -> str:
        """The nearest shot's species, unless the photo is far less like it than such shots are like each other."""
        queries = np.stack([self._departure(features) for features in frames])
        for label, similarity in self._shots.nearest(queries, 1).items():
            if similarity >= LEAST_LIKENESS * self._likeness[label]:
                return label
        return next(iter(self._known.nearest(queries, 1)))

    def _departure(self, features: Features) -> Floats:
        return unit(self._prior.whitened(features[TEXTURE]) - self._origin)
