"""The scoring of fitted models of format 4: priors, and the shots and prototypes in a FAISS index."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE, SPECIMEN
from fewpad.detector.features import TEXTURE, TILE_ODDS, TILES, Features, Support, framing_of
from fewpad.detector.parts import Prior, Section, Weights, unit
from fewpad.detector.scoring import Scoring
from fewpad.imaging.quality import Framing
from fewpad.legacy.adaptation import PrototypeWeights, adapted, capped, nearest_odds, worst_third
from fewpad.runtime.vector_index import VectorIndex

PATCH: Framing = "patch"
SHOTS = "shots"

Sides = Literal["none", "bona_fide", "both"]  # which sides have shots of the query's framing


class Branch(Section):
    """How either whole photos or patches are judged."""

    cues: dict[str, str]  # each prior that it reads, and the cue that a verdict counts it under
    deviation: PositiveFloat  # of its log-odds among one domain's bona fide photos
    margins: dict[Framing, dict[Sides, PositiveFloat]]  # in deviations


class PrototypicalScoring(Scoring):
    weakness: ClassVar[str] = "is from fewpad 0.2.0, and can be fooled by fading or sharpening a photo of a screen"
    photo: Branch | None  # None for a model that was fitted on patches alone
    patch: Branch
    max_gain: PositiveFloat  # in log-odds: the most that attack shots may add to a photo

    @property
    def prior_features(self) -> list[str]:
        return sorted(self.photo.cues.keys() - {TILES}) if self.photo else []

    @property
    def resaving_distance(self) -> float:
        return 0.55

    def is_photo(self, features: Features) -> bool:
        return self.photo is not None and features.keys() >= set(self.prior_features)

    def space(self, weights: Weights, is_photo: bool) -> "Space":
        priors = {name: weights.prior(name) for name in self.prior_features}
        return Space(priors if is_photo else {TEXTURE: weights.part(Prior, PATCH)})

    def rows(self, weights: Weights, photos: Sequence[Features]) -> list[Floats]:
        return [np.hstack(self.space(weights, self.is_photo(photo))([photo])) for photo in photos]

    def trained_log_odds(self, weights: Weights, support: Floats, membership: Floats, queries: Floats) -> Floats:
        """What the head gave in torch, which differs from what a check of this format gives."""
        whole = self.space(weights, self.photo is not None)
        is_photo = self.photo is not None and queries.shape[1] == len(whole.readings) + sum(whole.widths)
        space, learned = (
            self.space(weights, is_photo),
            weights.part(PrototypeWeights, "head.photo" if is_photo else "head.patch"),
        )
        readings, embeddings = np.hsplit(np.vstack([support, queries]), [len(space.readings)])
        count, is_real = len(support), (membership[:, 0] > 0).astype(float)
        products = (embeddings * learned.views.repeat(space.widths)) @ embeddings[:count].T
        head = adapted(learned, readings[:count], products[:count], is_real, np)
        sides = int(is_real.any()) * (1 + int(not is_real.all()))
        odds = head.prior_odds(readings[count:]).sum(axis=1) + learned.biases[sides]
        if head.shot_weights is None:
            return odds
        likeness = (
            products[count:] @ head.shot_weights + head.offset + nearest_odds(learned, products[count:], is_real, np)
        )
        return odds + capped(likeness, self.max_gain, np) + capped(head.gap, self.max_gain, np)

    def enrolled(self, weights: Weights, support: Support) -> "PrototypicalScorer":
        return PrototypicalScorer(weights, self, support)


@dataclass(frozen=True)
class Space:
    """From features to readings and an embedding, by a prior for each feature."""

    priors: Mapping[str, Prior]

    @property
    def readings(self) -> list[str]:
        """What each is of."""
        return [TILES, TILES, *self.priors]

    @property
    def widths(self) -> list[int]:
        return [len(prior.centre) for prior in self.priors.values()]

    def __call__(self, photos: Sequence[Features]) -> tuple[Floats, Floats]:
        readings = [[photo[TILE_ODDS].mean() for photo in photos], [worst_third(p[TILE_ODDS]) for p in photos]]
        embeddings = []
        for name, prior in self.priors.items():
            rows = np.array([photo[name] for photo in photos], np.float32).reshape(len(photos), len(prior.centre))
            whitened = prior.whitened(rows)
            readings.append(np.vecdot(whitened, unit(prior.step)))
            embeddings.append(unit(whitened))
        return np.array(readings, np.float32).T, np.hstack(embeddings)


class ShotIndex:
    """A country's shots of one sort, whole photos or patches. Its index holds the shots, then the prototypes.

    Shots of prints say nothing about screens, and blur what shots of screens say. So a photo is compared with the
    main species alone and with all species, and gets the worse of the two.
    """

    def __init__(self, weights: Weights, settings: PrototypicalScoring, is_photo: bool, shots: Support) -> None:
        self._branch = settings.photo if is_photo and settings.photo else settings.patch
        self._max_gain, self._space = settings.max_gain, settings.space(weights, is_photo)
        self._weights = weights.part(PrototypeWeights, "head.photo" if is_photo else "head.patch")
        self._scales = np.sqrt(self._weights.views).repeat(self._space.widths)
        self._labels = [label for label, group in shots.items() for _ in group]
        self._is_real = is_real = np.array([label == BONA_FIDE for label in self._labels], float)
        self.real, self.main_attacks = int(is_real.sum()), len(shots.get(settings.main_species or "", ()))
        self._readings, embeddings = self._space([shot for group in shots.values() for shot in group])
        embeddings *= self._scales
        products = (embeddings @ embeddings.T).astype(float)
        is_main = np.array([label in (BONA_FIDE, settings.main_species) for label in self._labels], bool)
        self._heads = [
            (group, adapted(self._weights, self._readings[group], products[group][:, group], is_real[group], np))
            for group in ([is_main] if is_main.all() else [is_main, np.ones_like(is_main)])
        ]
        self._head, self._index = self._heads[0][1], VectorIndex(len(self._scales))
        self._comparisons = [(group, head) for group, head in self._heads if head.shot_weights is not None]
        if self._comparisons:
            self._index.add(embeddings)
        for group, head in self._comparisons:
            sides = np.array([is_real[group], is_real[group] - 1])
            self._index.add((sides * head.shot_weights).astype(np.float32) @ embeddings[group])

    def margin(self, framing: Framing, shots: Sides) -> float:
        margins = (
            self._branch.margins.get(framing) or self._branch.margins[PATCH]
        )  # a model of patches reads all as such
        # A lone bona fide shot that scores low widens the margin by as much, or photos just like it would be refused.
        lone = sum(self._cues(self._readings[self._is_real.argmax()]).values()) if self.real == 1 else 0
        return margins[shots] + self._gain(self._head.gap) - min(0, lone)

    def shares(self, features: Features) -> dict[str, float]:
        readings, embedding = self._space([features])
        if not self._comparisons:
            return self._cues(readings[0])
        products, places = self._index.search(embedding * self._scales, len(self._index))
        to_shots, to_prototypes = np.split(products[0, np.argsort(places[0])].astype(float), [len(self._labels)])
        odds = min(
            real - fake + head.offset + nearest_odds(self._weights, to_shots[None, group], self._is_real[group], np)[0]
            for (group, head), (real, fake) in zip(self._comparisons, to_prototypes.reshape(-1, 2), strict=True)
        )
        return self._cues(readings[0]) | {SHOTS: self._gain(odds if self.main_attacks else min(odds, 0))}

    def left_out(self) -> list[tuple[str, float]]:
        """Each shot's class, and its evidence beside the other shots."""
        odds = np.full(len(self._labels), np.inf)
        for group, head in self._heads:
            odds[group] = np.minimum(odds[group], head.left_out if min(self.real, group.sum() - self.real) > 1 else 0)
        return [
            (label, sum(self._cues(readings).values()) + self._gain(gain))
            for label, readings, gain in zip(self._labels, self._readings, odds, strict=True)
        ]

    def _cues(self, readings: Floats) -> dict[str, float]:
        shares: dict[str, float] = defaultdict(float)
        for name, odds in zip(self._space.readings, self._head.prior_odds(readings).tolist(), strict=True):
            shares[self._branch.cues[name]] += odds / self._branch.deviation
        return dict(shares)

    def _gain(self, odds: float) -> float:
        return float(capped(np.asarray(odds), self._max_gain, np)) / self._branch.deviation


class PrototypicalScorer:
    def __init__(self, weights: Weights, settings: PrototypicalScoring, support: Support) -> None:
        self._weights, self._settings, self._support = weights, settings, support
        self._enrolments: dict[bool, ShotIndex] = {}

    def framing_of(self, features: Features) -> Framing:
        return framing_of(features) if self._settings.is_photo(features) else PATCH

    def shares(self, features: Features) -> dict[str, float]:
        return self._enrolment(self._settings.is_photo(features)).shares(features)

    def margin(self, framing: Framing) -> tuple[float, str]:
        index = self._enrolment(framing != PATCH and self._settings.photo is not None)
        if not index.real:
            return index.margin(framing, "none"), "the model's prior alone, since no bona fide photo is registered"
        if not index.main_attacks:
            return index.margin(framing, "bona_fide"), f"the model's prior margin below {index.real} bona fide shots"
        sides = f"{index.real} bona fide shots and {index.main_attacks} {self._settings.main_species} shots"
        return index.margin(framing, "both"), f"the model's prior and the gap between {sides}"

    @cached_property
    def expected(self) -> dict[str, float]:
        evidence = defaultdict(list)
        for is_photo in {self._settings.is_photo(shot) for shots in self._support.values() for shot in shots}:
            for label, value in self._enrolment(is_photo).left_out():
                evidence[label].append(value)
        return {label: fmean(values) for label, values in evidence.items()}

    def _enrolment(self, is_photo: bool) -> ShotIndex:
        if is_photo not in self._enrolments:
            shots = {
                label: [shot for shot in group if self._settings.is_photo(shot) == is_photo]
                for label, group in self._support.items()
                if label != SPECIMEN
            }
            self._enrolments[is_photo] = ShotIndex(self._weights, self._settings, is_photo, shots)
        return self._enrolments[is_photo]
