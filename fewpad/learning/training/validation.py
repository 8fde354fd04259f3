"""How a network does on subjects or countries that its training does not see."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE
from fewpad.data.photos import LabelledPhoto, by_country, has_both_sides, in_class_order, thinned
from fewpad.data.splits import split_subjects
from fewpad.errors import DataError
from fewpad.learning.network import FewShotNetwork
from fewpad.metrics import eer

DRAWS = 8
POOL_PER_SHOT = 4

Photos = Sequence[LabelledPhoto]


@dataclass(frozen=True)
class Split:
    """The photos to draw `count` shots a class from, and the queries."""

    shots: list[LabelledPhoto]
    queries: list[LabelledPhoto]
    count: int

    @classmethod
    def of(cls, pool: Photos, queries: Photos, count: int = 4, max_per_class: int = 200) -> "Split":
        pools = by_country(pool)
        usable = {
            c for c, group in by_country(queries).items() if has_both_sides(group) and has_both_sides(pools.get(c, ()))
        }
        if not usable:
            raise DataError(
                "Training and validation each need bona fide photos and attacks, of different subjects. "
                "Give a country at least two subjects with each."
            )
        shots, asked = ([photo for photo in side if photo.country in usable] for side in (pool, queries))
        return cls(thinned(shots, POOL_PER_SHOT * count), thinned(asked, max_per_class), count)

    def beyond(self, training: Photos) -> list[LabelledPhoto]:
        """Its photos that are not for training."""
        seen = set(training)
        return [photo for photo in (*self.shots, *self.queries) if photo not in seen]

    @classmethod
    def held_out(cls, training: Photos, held: Photos, shots: int | Sequence[int], max_per_class: int = 200) -> "Split":
        """A country's shots come from its training photos or, if it has none, from half of its subjects."""
        subjects = {(photo.country, photo.subject) for photo in training}
        if shared := next((photo for photo in held if (photo.country, photo.subject) in subjects), None):
            raise DataError(f"The subject of {shared.path} is in both training and validation. See split_subjects.")
        count = max(1, int(np.median(shots)))
        known = {country for country, _ in subjects}
        # Not by the run's seed, so that runs and trials are compared on the same photos.
        pool, queries = split_subjects([photo for photo in held if photo.country not in known], 0.5, seed=0)
        return cls.of([*training, *pool], [p for p in held if p.country in known] + queries, count, max_per_class)


def validation_odds(
    model: FewShotNetwork, split: Split, rows: Mapping[LabelledPhoto, Floats]
) -> Iterator[tuple[Floats, Floats]]:
    """The log-odds of the bona fide queries and of the attacks, for each country and draw of its shots."""
    rng, pools = np.random.default_rng(0), by_country(split.shots)
    for country, queries in by_country(split.queries).items():
        pool = pools[country] if model.head.reads_support else []
        by_class = {c: [rows[p] for p in pool if p.label == c] for c in in_class_order(p.label for p in pool)}
        is_real = np.array([photo.label == BONA_FIDE for photo in queries])
        for _ in range(DRAWS if pool else 1):
            shots = {c: [group[i] for i in rng.permutation(len(group))[: split.count]] for c, group in by_class.items()}
            odds = model.log_odds(shots, [rows[photo] for photo in queries])
            yield odds[is_real], odds[~is_real]


def validate(model: FewShotNetwork, split: Split) -> tuple[float, float]:
    """The EER and the loss."""
    photos = split.queries + (split.shots if model.head.reads_support else [])
    figures = [
        (eer(real, {"attack": fake}), (np.logaddexp(0, -real).mean() + np.logaddexp(0, fake).mean()) / 2)
        for real, fake in validation_odds(model, split, dict(zip(photos, model.embed(photos), strict=True)))
    ]
    return tuple(np.mean(figures, axis=0).tolist())
