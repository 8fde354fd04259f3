"""FAISS indices: one over every country's design, and one over each country's attack shots."""

from collections.abc import Sequence

import faiss
import numpy as np

from fewpad.classes import BONA_FIDE, is_attack
from fewpad.detector.features import TEXTURE, Features
from fewpad.detector.head import Support
from fewpad.detector.model import Model
from fewpad.detector.parts import unit
from fewpad.imaging.geometry import Floats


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
        self._prior = model.priors[TEXTURE]
        bona_fide = [self._prior.whitened(shot[TEXTURE]) for shot in support.get(BONA_FIDE, [])]
        self._origin = np.mean(bona_fide, axis=0) if bona_fide else 0
        own = [(label, self._departure(shot)) for label, shots in support.items() if is_attack(label) for shot in shots]
        self._index = NamedIndex([*own, *zip(model.settings.species, unit(self._prior.species_steps), strict=True)])

    def likeliest(self, frames: Sequence[Features]) -> str:
        return next(iter(self._index.nearest(np.stack([self._departure(features) for features in frames]), 1)))

    def _departure(self, features: Features) -> Floats:
        return unit(self._prior.whitened(features[TEXTURE]) - self._origin)
