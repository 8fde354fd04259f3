"""An episode's embeddings on their first two principal components, where a prototype is still its shots' mean."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

MAX_PER_CLASS = 100

ByClass = Mapping[str, Sequence[ArrayLike]]


class Point(NamedTuple):
    label: str
    is_shot: bool
    x: float
    y: float


def points_of(shots: ByClass, queries: ByClass) -> list[Point]:
    """An embedding of several rows counts as their mean."""
    entries = [(label, True, shot) for label, group in shots.items() for shot in group]
    entries += [(label, False, query) for label, group in queries.items() for query in group[:MAX_PER_CLASS]]
    if not entries:
        return []
    vectors = np.array([np.atleast_2d(embedding).mean(axis=0) for *_, embedding in entries], float)
    left, lengths, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    places = np.pad(left * lengths, ((0, 0), (0, 1)))[:, :2].tolist()
    return [Point(label, is_shot, *place) for (label, is_shot, _), place in zip(entries, places, strict=True)]
