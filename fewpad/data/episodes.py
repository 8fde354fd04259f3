"""Episodes: a few support photos of one ID type, and queries of its other subjects."""

import math
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

import numpy as np

from fewpad.classes import BONA_FIDE
from fewpad.data.photos import LabelledPhoto, in_class_order
from fewpad.errors import DataError

ENDLESS = 2**31 - 1
ATTEMPTS = 200
QUERY_SHARE = 1 / 3  # of a class's subjects, at the least


@dataclass(frozen=True)
class Episode:
    """Places in the list of photos, by class, with bona fide first. Iterating gives the shots', then the queries'."""

    country: str
    support: dict[str, list[int]]
    queries: dict[str, list[int]]

    def __iter__(self) -> Iterator[int]:
        return chain(*self.support.values(), *self.queries.values())


class EpisodeSampler(Sequence[Episode]):
    """Episodes of one ID type each, with no subject on both sides. It is also a `batch_sampler` for a `DataLoader`.

    Episode `i` depends only on the photos, the seed and `i`, so a run can resume and workers need not talk.

    Args:
        shots: Of each class. Of several numbers, each episode takes one that its type has the photos for.
        queries: Of each class. `None` takes every photo of the subjects that gave no shot.
        ways: The most classes in an episode. A type that lacks a class has fewer.
        bona_fide_only: The share of episodes that have no attack shots.
    """

    def __init__(
        self,
        photos: Sequence[LabelledPhoto],
        *,
        shots: int | Sequence[int] = 4,
        queries: int | None = 21,
        ways: int | None = None,
        bona_fide_only: float = 0,
        length: int = ENDLESS,
        seed: int = 0,
    ) -> None:
        self.photos, self.bona_fide_only, self._length, self._seed = photos, bona_fide_only, length, seed
        self.shots: list[int] = sorted(np.ravel(shots).tolist())
        if not photos:
            raise DataError("There are no photos to draw episodes from.")
        if min(self.shots, default=-1) < 0 or (queries is not None and queries < 1) or (ways is not None and ways < 2):
            raise DataError("An episode needs 0 or more shots, 1 or more queries, and 2 or more ways.")
        if not 0 <= bona_fide_only <= 1:
            raise DataError(f"bona_fide_only is a share from 0 to 1, not {bona_fide_only}.")
        places = defaultdict(list)
        for place, photo in enumerate(photos):
            places[photo.country].append(place)
        self._types = []  # for each country, one for each number of shots that it can give
        for country in sorted(places):
            self._types.append(variants := [_Type(photos, places[country], self.shots[0], queries, ways)])
            with suppress(DataError):
                variants.extend(_Type(photos, places[country], count, queries, ways) for count in self.shots[1:])

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Episode:  # type: ignore[override]
        rng = np.random.default_rng((self._seed, range(self._length)[operator.index(index)]))
        variants = self._types[rng.integers(len(self._types))]
        episode = variants[rng.integers(len(variants))].draw(rng)
        if rng.random() < self.bona_fide_only:
            episode.support.update({label: [] for label in episode.support if label != BONA_FIDE})
        return episode


class _Type:
    def __init__(
        self, photos: Sequence[LabelledPhoto], places: list[int], shots: int, queries: int | None, ways: int | None
    ) -> None:
        self._country, self._shots, self._queries, self._ways = photos[places[0]].country, shots, queries, ways
        numbers = {name: number for number, name in enumerate(sorted({photos[place].subject for place in places}))}
        self._subject_count = len(numbers)
        self._by_subject: dict[str, dict[int, list[int]]] = {
            label: {} for label in in_class_order(photos[place].label for place in places)
        }
        for place in places:
            self._by_subject[photos[place].label].setdefault(numbers[photos[place].subject], []).append(place)
        self._owners_and_places = {
            label: np.array([(subject, place) for subject, pile in subjects.items() for place in pile]).T
            for label, subjects in self._by_subject.items()
        }
        if BONA_FIDE not in self._by_subject or len(self._by_subject) < 2:
            found = ", ".join(self._by_subject)
            raise DataError(f"{self._country} needs both bona fide photos and attacks, and has only {found}.")
        # Fail now, not in the middle of a run. A type that barely suffices falls back on this episode.
        self._proof = self._attempts(np.random.default_rng(0), list(self._by_subject))

    def draw(self, rng: np.random.Generator) -> Episode:
        labels = list(self._by_subject)
        if self._ways and self._ways < len(labels):
            labels = [BONA_FIDE, *sorted(rng.choice(labels[1:], self._ways - 1, replace=False).tolist())]
        try:
            return self._attempts(rng, labels)
        except DataError:
            support, queries = (
                {label: side[label] for label in labels} for side in (self._proof.support, self._proof.queries)
            )
            return Episode(self._country, support, queries)

    def _attempts(self, rng: np.random.Generator, labels: list[str]) -> Episode:
        for _ in range(ATTEMPTS):
            # One order for all classes, so that they tend to give up the same subjects.
            order = rng.permutation(self._subject_count).tolist()
            is_query = np.ones(self._subject_count, bool)
            support = {}
            for label in labels:
                subjects = self._support_subjects(label, order)
                is_query[subjects] = False
                support[label] = list(islice(self._in_turn(label, subjects, rng), self._shots))
            left = {label: self._places_of(label, is_query) for label in labels}
            short = [c for c in labels if len(support[c]) < self._shots or len(left[c]) < (self._queries or 1)]
            if not short:
                queries = {c: (rng.permutation(p)[: self._queries] if self._queries else p) for c, p in left.items()}
                return Episode(self._country, support, {label: places.tolist() for label, places in queries.items()})
        by_subject = self._by_subject[short[0]]
        raise DataError(
            f"{self._country} is too small for {self._shots} shots and {self._queries or 1} queries of other subjects: "
            f"its class {short[0]} has {sum(map(len, by_subject.values()))} photos of {len(by_subject)} subjects."
        )

    def _support_subjects(self, label: str, order: list[int]) -> list[int]:
        """One a shot where there are enough, and otherwise several shots of each."""
        by_subject = self._by_subject[label]
        wanted = min(self._shots, max(1, len(by_subject) - math.ceil(QUERY_SHARE * len(by_subject))))
        subjects: list[int] = []
        photos = 0
        for subject in filter(by_subject.__contains__, order) if wanted else ():
            subjects.append(subject)
            photos += len(by_subject[subject])
            if len(subjects) >= wanted and photos >= self._shots:
                break
        return subjects

    def _in_turn(self, label: str, subjects: list[int], rng: np.random.Generator) -> Iterator[int]:
        piles = [self._by_subject[label][subject] for subject in subjects]
        if len(piles) >= self._shots:
            return (pile[int(chance * len(pile))] for pile, chance in zip(piles, rng.random(len(piles)), strict=True))
        turns = zip_longest(*(rng.permutation(pile).tolist() for pile in piles))
        return (place for place in chain.from_iterable(turns) if place is not None)

    def _places_of(self, label: str, is_wanted: np.ndarray) -> np.ndarray:
        owners, places = self._owners_and_places[label]
        return places[is_wanted[owners]]
