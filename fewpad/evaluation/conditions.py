"""The shapes of support set that a benchmark measures, and their episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewpad.classes import BONA_FIDE
from fewpad.data.domain import Domain, dealt, domains_of
from fewpad.data.episodes import LENDERS, Episode, EpisodeSampler
from fewpad.data.photos import LabelledPhoto, by_country, in_class_order
from fewpad.errors import DataError

# Of each class, in a cross-domain episode. A limit keeps a large domain from outweighing the others.
QUERIES_A_DOMAIN = 14


class Condition(NamedTuple):
    shots: int  # bona fide
    attack_shots: int  # of each species
    is_cross_domain: bool = False

    @property
    def protocol(self) -> str:
        return "cross-domain" if self.is_cross_domain else "same-domain"

    @property
    def file_stem(self) -> str:
        shots = self.shots if self.shots == self.attack_shots else f"{self.shots}+{self.attack_shots}"
        return f"{shots}-shot" + ("-cross-domain" if self.is_cross_domain else "")

    def __str__(self) -> str:
        return f"{self.protocol}, {self.shots}:{self.attack_shots} shots"


@dataclass(frozen=True)
class Pool:
    """Photos that are measured together, at one threshold a draw: a country or, across domains, a whole fold."""

    name: str
    photos: list[LabelledPhoto]
    episodes: Mapping[Condition, list[Episode]]


def pools_of(
    name: str, photos: Sequence[LabelledPhoto], conditions: Sequence[Condition], draws: int, seed: int
) -> list[Pool]:
    """A pool for each country, and one called `name` for the cross-domain conditions."""
    pools = []
    for country, group in by_country(photos).items():
        episodes = {c: _same_domain(group, c, draws, seed) for c in conditions if not c.is_cross_domain}
        pools.append(Pool(country, group, episodes))
    if episodes := {c: _cross_domain(name, photos, c, draws, seed) for c in conditions if c.is_cross_domain}:
        pools.append(Pool(name, list(photos), episodes))
    return pools


def _same_domain(photos: Sequence[LabelledPhoto], condition: Condition, draws: int, seed: int) -> list[Episode]:
    shots, attack_shots, _ = condition
    return list(EpisodeSampler(photos, shots=shots, attack_shots=attack_shots, queries=None, length=draws, seed=seed))


def _cross_domain(
    name: str, photos: Sequence[LabelledPhoto], condition: Condition, draws: int, seed: int
) -> list[Episode]:
    """Shots evenly from two domains (from one, if there are only two), and queries from all the others."""
    if len(domains := domains_of(photos)) < 2:
        raise DataError(
            f"The cross-domain protocol needs two or more test countries in each fold, and {name!r} has one. "
            "Ask for fewer folds, as with --folds 2, or use --train-on."
        )
    episodes = []
    for draw in range(draws):
        # The domains and queries come first, so that every condition gets the same ones.
        rng, count = np.random.default_rng((seed, draw)), min(LENDERS, len(domains) - 1)
        shuffled = [domains[number] for number in rng.permutation(len(domains))]
        lenders, others = shuffled[:count], shuffled[count:]
        queries = {c: [p for other in others for p in other.sample(c, QUERIES_A_DOMAIN, rng)] for c in _labels(others)}
        shots = {c: condition.shots if c == BONA_FIDE else condition.attack_shots for c in _labels(lenders)}
        support = dealt([{c: lender.sample(c, n, rng) for c, n in shots.items()} for lender in lenders], shots)
        if short := [label for label in shots if len(support[label]) < shots[label]]:
            names = " and ".join(lender.name for lender in lenders)
            raise DataError(f"There are too few photos in {names} for {shots[short[0]]} shots of {short[0]}.")
        episodes.append(Episode(name, support, queries))
    return episodes


def _labels(domains: Sequence[Domain]) -> tuple[str, ...]:
    return in_class_order(label for domain in domains for label in domain.labels)
