"""The photos of one domain (an ID type or a camera), and how shots and queries are drawn from them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest

import numpy as np

from fewpad.classes import BONA_FIDE
from fewpad.data.photos import LabelledPhoto, in_class_order
from fewpad.errors import DataError

Indices = dict[str, list[int]]  # indices into the list of photos, by class

ATTEMPTS = 200
QUERY_SHARE = 1 / 3  # at least this share of a class's subjects is kept for the queries


class Domain:
    """Groups the photos at `indices` by class and subject."""

    def __init__(self, photos: Sequence[LabelledPhoto], indices: Sequence[int]) -> None:
        self.name, self.labels = photos[indices[0]].country, in_class_order(photos[index].label for index in indices)
        if BONA_FIDE not in self.labels or len(self.labels) < 2:
            found = ", ".join(self.labels)
            raise DataError(f"{self.name} needs both bona fide photos and attacks, and has only {found}.")
        numbers = {name: number for number, name in enumerate(sorted({photos[index].subject for index in indices}))}
        self._subject_count = len(numbers)
        self._by_subject: dict[str, dict[int, list[int]]] = {label: {} for label in self.labels}
        for index in indices:
            self._by_subject[photos[index].label].setdefault(numbers[photos[index].subject], []).append(index)
        self._subjects_and_indices = {
            label: np.array([(subject, index) for subject, group in subjects.items() for index in group]).T
            for label, subjects in self._by_subject.items()
        }

    def split(self, shots: Mapping[str, int], queries: int | None, rng: np.random.Generator) -> tuple[Indices, Indices]:
        """Draw `shots[label]` shots of each class, and queries from the subjects that gave no shot."""
        for _ in range(ATTEMPTS):
            # One order for all classes, so that they tend to take their shots from the same subjects.
            order = rng.permutation(self._subject_count).tolist()
            is_query = np.ones(self._subject_count, bool)
            support = {}
            for label, count in shots.items():
                subjects = self._support_subjects(label, count, order)
                is_query[subjects] = False
                support[label] = self._shots_of(label, count, subjects, rng)
            left = {label: self._indices_of(label, is_query) for label in shots}
            short = [c for c in shots if len(support[c]) < shots[c] or len(left[c]) < (queries or 1)]
            if not short:
                return support, {c: (rng.permutation(p)[:queries] if queries else p).tolist() for c, p in left.items()}
        by_subject = self._by_subject[short[0]]
        raise DataError(
            f"{self.name} is too small for {shots[short[0]]} shots and {queries or 1} queries of other subjects: "
            f"its class {short[0]} has {sum(map(len, by_subject.values()))} photos of {len(by_subject)} subjects."
        )

    def sample(self, label: str, count: int, rng: np.random.Generator) -> list[int]:
        """Up to `count` photos of a class, from as many subjects as possible."""
        subjects = rng.permutation(list(self._by_subject.get(label, ())))[:count].tolist()
        return self._shots_of(label, count, subjects, rng)

    def _support_subjects(self, label: str, count: int, order: list[int]) -> list[int]:
        """A subject for each shot if there are enough. Otherwise fewer subjects give several shots each."""
        by_subject = self._by_subject[label]
        wanted = min(count, max(1, len(by_subject) - math.ceil(QUERY_SHARE * len(by_subject))))
        subjects: list[int] = []
        photos = 0
        for subject in filter(by_subject.__contains__, order) if wanted else ():
            subjects.append(subject)
            photos += len(by_subject[subject])
            if len(subjects) >= wanted and photos >= count:
                break
        return subjects

    def _shots_of(self, label: str, count: int, subjects: list[int], rng: np.random.Generator) -> list[int]:
        groups = [self._by_subject[label][subject] for subject in subjects]
        if len(groups) >= count:
            chances = rng.random(len(groups))
            return [group[int(chance * len(group))] for group, chance in zip(groups, chances, strict=True)]
        return list(islice(in_turn([rng.permutation(group).tolist() for group in groups]), count))

    def _indices_of(self, label: str, is_wanted: np.ndarray) -> np.ndarray:
        subjects, indices = self._subjects_and_indices[label]
        return indices[is_wanted[subjects]]


def domains_of(photos: Sequence[LabelledPhoto]) -> list[Domain]:
    """In the order of their names."""
    indices: dict[str, list[int]] = {}
    for index, photo in enumerate(photos):
        indices.setdefault(photo.country, []).append(index)
    return [Domain(photos, indices[name]) for name in sorted(indices)]


def in_turn(groups: Sequence[Sequence[int]]) -> Iterator[int]:
    """Round robin: the first of each group, then the second of each, and so on."""
    return (index for index in chain.from_iterable(zip_longest(*groups)) if index is not None)


def dealt(sources: Sequence[Indices], shots: Mapping[str, int]) -> Indices:
    """Deal shots round robin from the sources. The turn carries over between classes, so one-shot sets are mixed."""
    support, turn = {}, 0
    for label, count in shots.items():
        support[label] = list(islice(in_turn([s[label] for s in (*sources[turn:], *sources[:turn])]), count))
        turn = (turn + count) % len(sources)
    return support
