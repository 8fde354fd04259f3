"""Episodes: a few support photos, and queries of other subjects or of another domain."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from fewpad.classes import BONA_FIDE
from fewpad.data.domain import Domain, Indices, dealt, domains_of
from fewpad.data.photos import LabelledPhoto
from fewpad.errors import DataError

ENDLESS = 2**31 - 1
LENDERS = 2  # domains that give the shots of a cross-domain episode
SHARES = ("bona_fide_only", "cross_domain", "mixed", "wrong_labels")

Size = tuple[int, int]  # bona fide shots, and shots of each attack species


@dataclass(frozen=True)
class Episode:
    """Indices into the list of photos, by class, bona fide first. Iterating gives the shots, then the queries."""

    country: str  # the queries' domain
    support: dict[str, list[int]]
    queries: dict[str, list[int]]

    def __iter__(self) -> Iterator[int]:
        return chain(*self.support.values(), *self.queries.values())


class EpisodeSampler(Sequence[Episode]):
    """Episodes with no subject on both sides. It is also a `batch_sampler` for a `DataLoader`.

    An episode's queries are of one domain (an ID type or a camera), and by default so are its shots.
    Episode `i` depends only on the photos, the seed and `i`, so a run can resume and workers need not talk.

    Args:
        shots: Of each class. Of several numbers, each episode takes one that its domain has the photos for.
        attack_shots: Of each attack species, drawn independently of `shots`. `None` means as many as `shots`.
        queries: Of each class. `None` takes every photo of the subjects that gave no shot.
        ways: The most classes in an episode. A domain that lacks a class has fewer.
        bona_fide_only: The share of episodes that have no attack shots.
        cross_domain: The share whose shots come evenly from two other domains, or from one if there is only one.
        mixed: The share whose shots come half from the queries' domain and half from another.
        families: Domain to family. Only domains of one family are combined, and those not named form one family.
        wrong_labels: The share with one extra shot that is filed under the wrong class, in either direction.
    """

    def __init__(
        self,
        photos: Sequence[LabelledPhoto],
        *,
        shots: int | Sequence[int] = 4,
        attack_shots: int | Sequence[int] | None = None,
        queries: int | None = 21,
        ways: int | None = None,
        bona_fide_only: float = 0,
        cross_domain: float = 0,
        mixed: float = 0,
        families: Mapping[str, str] | None = None,
        wrong_labels: float = 0,
        length: int = ENDLESS,
        seed: int = 0,
    ) -> None:
        self.photos, self.queries, self.ways, self._length, self._seed = photos, queries, ways, length, seed
        self.bona_fide_only, self.wrong_labels = bona_fide_only, wrong_labels
        self.cross_domain, self.mixed, self.families = cross_domain, mixed, dict(families or {})
        self.shots: list[int] = sorted(np.ravel(shots).tolist())
        self.attack_shots: list[int] | None = None if attack_shots is None else sorted(np.ravel(attack_shots).tolist())
        is_equal = self.attack_shots is None
        self._sizes = [(n, n) for n in self.shots] if is_equal else list(product(self.shots, self.attack_shots or ()))
        self._validate()
        self._domains = domains_of(photos)
        self._fallbacks = {domain: self._one_of_each_size(domain) for domain in self._domains}

    def on(self, photos: Sequence[LabelledPhoto]) -> Self:
        """A sampler with the same settings, length and seed, on other photos."""
        names = ("shots", "attack_shots", "queries", "ways", "families", *SHARES)
        settings: dict[str, Any] = {name: getattr(self, name) for name in names}
        return type(self)(photos, **settings, length=self._length, seed=self._seed)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Episode:  # type: ignore[override]
        rng = np.random.default_rng((self._seed, range(self._length)[operator.index(index)]))
        domain = self._domains[rng.integers(len(self._domains))]
        # Each option draws a number only if it is on, so a seed gives the same episodes without it.
        lenders, is_cross_domain = self._lenders(domain, rng) if self.cross_domain or self.mixed else ([], False)
        sizes = [size for size in self._sizes if size in self._fallbacks[domain]]
        size = sizes[rng.integers(len(sizes))]
        labels = [c for c in domain.labels if not is_cross_domain or any(c in other.labels for other in lenders)]
        if self.ways and self.ways < len(labels):
            labels = [BONA_FIDE, *sorted(rng.choice(labels[1:], self.ways - 1, replace=False).tolist())]
        shots = _by_class(labels, size)
        misfiled = _misfiled_class(shots, rng) if self.wrong_labels and rng.random() < self.wrong_labels else None
        wanted = {label: count + (label == misfiled) for label, count in shots.items()}

        sources = [{label: other.sample(label, count, rng) for label, count in wanted.items()} for other in lenders]
        if is_cross_domain and any(len(lent) < shots[label] for label, lent in dealt(sources, shots).items()):
            is_cross_domain = False  # the lenders are too small, so the queries' domain has to help
        try:
            support, queries = domain.split(dict.fromkeys(labels, 0) if is_cross_domain else wanted, self.queries, rng)
        except DataError:  # the domain barely suffices
            support, queries = ({c: side[c][:] for c in labels} for side in self._fallbacks[domain][size])
        if sources:
            sources += [] if is_cross_domain else [support]
            support = dealt([sources[number] for number in rng.permutation(len(sources))], wanted)

        extra = support[misfiled].pop() if misfiled and len(support[misfiled]) > shots[misfiled] else None
        if rng.random() < self.bona_fide_only:
            support.update({label: [] for label in labels[1:]})
        if extra is not None:
            support[labels[rng.integers(1, len(labels))] if misfiled == BONA_FIDE else BONA_FIDE].append(extra)
        return Episode(domain.name, support, queries)

    def _lenders(self, domain: Domain, rng: Generator) -> tuple[list[Domain], bool]:
        """The other domains that give shots, and whether they give all of them."""
        family, species = self.families.get(domain.name), set(domain.labels[1:])
        others = [d for d in self._domains if d is not domain and self.families.get(d.name) == family]
        others = [other for other in others if species.intersection(other.labels)]
        chance = rng.random()
        count = LENDERS if chance < self.cross_domain else int(chance < self.cross_domain + self.mixed)
        return [others[number] for number in rng.permutation(len(others))[:count]], bool(others) and count == LENDERS

    def _one_of_each_size(self, domain: Domain) -> dict[Size, tuple[Indices, Indices]]:
        """Finds the sizes that a domain can give, so that one that is too small fails now and not during a run."""
        splits = {}
        for size in dict.fromkeys(self._sizes):
            try:
                splits[size] = domain.split(_by_class(domain.labels, size), self.queries, np.random.default_rng(0))
            except DataError:
                if not splits:
                    raise
        return splits

    def _validate(self) -> None:
        if not self.photos:
            raise DataError("There are no photos to draw episodes from.")
        has_too_few = (self.queries is not None and self.queries < 1) or (self.ways is not None and self.ways < 2)
        if has_too_few or min(chain(*self._sizes), default=-1) < 0:
            raise DataError("An episode needs 0 or more shots, 1 or more queries, and 2 or more ways.")
        for name in SHARES:
            if not 0 <= getattr(self, name) <= 1:
                raise DataError(f"{name} is a share from 0 to 1, not {getattr(self, name)}.")
        if round(self.cross_domain + self.mixed, 9) > 1:
            raise DataError("cross_domain and mixed are shares of the same episodes, and add up to 1 at the most.")


def _by_class(labels: Sequence[str], size: Size) -> dict[str, int]:
    return {label: size[label != BONA_FIDE] for label in labels}


def _misfiled_class(shots: Mapping[str, int], rng: Generator) -> str | None:
    """The true class of the extra shot. An attack is filed as bona fide only beside real bona fide shots."""
    species = list(shots)[1:]
    if shots[BONA_FIDE] and rng.random() < 0.5:
        return species[rng.integers(len(species))]
    return BONA_FIDE if any(shots.values()) else None
