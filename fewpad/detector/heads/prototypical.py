"""The presets' head: the model's priors, and the shots and prototypes in the country's FAISS index."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from fewpad.classes import BONA_FIDE, SPECIMEN
from fewpad.detector.adaptation import HeadWeights, adapted, capped, nearest_odds
from fewpad.detector.features import TEXTURE, TILE_ODDS, TILES, Features, Support, kind_of
from fewpad.detector.model import Model
from fewpad.detector.parts import Prior, unit, worst_third
from fewpad.detector.settings import Branch, PrototypicalSettings, Shots
from fewpad.detector.vector_index import VectorIndex
from fewpad.imaging.geometry import Floats
from fewpad.imaging.quality import Kind

PATCH: Kind = "patch"
SHOTS = "shots"


@dataclass(frozen=True)
class Space:
    """From features to readings and an embedding, by a prior for each feature."""

    priors: Mapping[str, Prior]

    @classmethod
    def of(cls, model: Model, is_photo: bool) -> "Space":
        return cls(model.priors if is_photo else {TEXTURE: model.part(Prior, PATCH)})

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
            whitened = prior.whitened(rows[0])[None] if len(rows) == 1 else prior.whitened(rows)
            readings.append(np.vecdot(whitened, unit(prior.step)))
            embeddings.append(unit(whitened))
        return np.array(readings, np.float32).T, np.hstack(embeddings)


class Enrolment:
    """A country's shots of one sort, whole photos or patches. Its index holds the two prototypes, then the shots."""

    def __init__(self, model: Model, branch: Branch, is_photo: bool, shots: Support, max_gain: float) -> None:
        self._branch, self._max_gain, self._space = branch, max_gain, Space.of(model, is_photo)
        self._weights = model.part(HeadWeights, "head.photo" if is_photo else "head.patch")
        self._scales = np.sqrt(self._weights.views).repeat(self._space.widths)
        self._labels = [label for label, own in shots.items() for _ in own]
        self._is_real = is_real = np.array([label == BONA_FIDE for label in self._labels], float)
        self.real, self.fake = int(is_real.sum()), int((1 - is_real).sum())
        self._readings, embeddings = self._space([shot for own in shots.values() for shot in own])
        embeddings *= self._scales
        self._head = adapted(self._weights, self._readings, (embeddings @ embeddings.T).astype(float), is_real, np)
        self._index = VectorIndex(len(self._scales))
        if (own := self._head.shot_weights) is not None:
            self._index.add(np.array([own * is_real, own * (is_real - 1)], np.float32) @ embeddings)
            self._index.add(embeddings)

    def margin(self, kind: Kind, shots: Shots) -> float:
        margins = self._branch.margins.get(kind) or self._branch.margins[PATCH]  # a model of patches reads all as such
        # One shot cannot show that a design reads low throughout, but its like must not be refused.
        lone = sum(self._cues(self._readings[self._is_real.argmax()]).values()) if self.real == 1 else 0
        return margins[shots] + (self._gain(self._head.gap) if shots == "both" else 0) - min(0, lone)

    def shares(self, features: Features) -> dict[str, float]:
        readings, embedding = self._space([features])
        if not len(self._index):
            return self._cues(readings[0])
        products, places = self._index.search(embedding * self._scales, len(self._index))
        real, fake, *shots = products[0, np.argsort(places[0])].tolist()
        nearest = nearest_odds(self._weights, np.array([shots]), self._is_real, np)[0]
        return self._cues(readings[0]) | {SHOTS: self._gain(real - fake + self._head.offset + nearest)}

    def left_out(self) -> list[tuple[str, dict[str, float]]]:
        """Each shot's class, and its shares beside the other shots."""
        shares = list(map(self._cues, self._readings))
        if min(self.real, self.fake) > 1:
            shares = [own | {SHOTS: self._gain(odds)} for own, odds in zip(shares, self._head.left_out, strict=True)]
        return list(zip(self._labels, shares, strict=True))

    def _cues(self, readings: Floats) -> dict[str, float]:
        shares: dict[str, float] = defaultdict(float)
        for name, odds in zip(self._space.readings, self._head.prior_odds(readings).tolist(), strict=True):
            shares[self._branch.cues[name]] += odds / self._branch.deviation
        return dict(shares)

    def _gain(self, odds: float) -> float:
        return float(capped(np.asarray(odds), self._max_gain, np)) / self._branch.deviation


class PrototypicalHead:
    def __init__(self, model: Model, settings: PrototypicalSettings, support: Support) -> None:
        self._model, self._settings, self._support = model, settings, support
        self._enrolments: dict[bool, Enrolment] = {}
        # Shots of prints say nothing about screens, so without the main species they may only count against a photo.
        self._may_gain = bool(support.get(settings.main_species))

    def kind_of(self, features: Features) -> Kind:
        return kind_of(features) if self._model.reads_whole(features) else PATCH

    def shares(self, features: Features) -> dict[str, float]:
        return self._guarded(self._enrolment(self._model.reads_whole(features)).shares(features))

    def margin(self, kind: Kind) -> tuple[float, str]:
        own = self._enrolment(kind != PATCH and self._settings.photo is not None)
        if not own.real:
            return own.margin(kind, "none"), "the model's prior alone, since no bona fide photo is registered"
        if not (own.fake and self._may_gain):
            return own.margin(kind, "bona_fide"), f"the model's prior margin below {own.real} bona fide shots"
        source = f"the model's prior and the gap between {own.real} bona fide shots and {own.fake} attack shots"
        return own.margin(kind, "both"), source

    @cached_property
    def expected(self) -> dict[str, float]:
        evidence = defaultdict(list)
        for is_photo in {self._model.reads_whole(shot) for shots in self._support.values() for shot in shots}:
            for label, shares in self._enrolment(is_photo).left_out():
                evidence[label].append(sum(self._guarded(shares).values()))
        return {label: fmean(values) for label, values in evidence.items()}

    def _guarded(self, shares: dict[str, float]) -> dict[str, float]:
        return shares if self._may_gain or SHOTS not in shares else shares | {SHOTS: min(shares[SHOTS], 0)}

    def _enrolment(self, is_photo: bool) -> Enrolment:
        if is_photo not in self._enrolments:
            branch = self._settings.photo if is_photo and self._settings.photo else self._settings.patch
            shots = {
                label: [shot for shot in own if self._model.reads_whole(shot) == is_photo]
                for label, own in self._support.items()
                if label != SPECIMEN
            }
            self._enrolments[is_photo] = Enrolment(self._model, branch, is_photo, shots, self._settings.max_gain)
        return self._enrolments[is_photo]
