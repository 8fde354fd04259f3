"""What a process holds in memory of a registry, kept in step with the store by every transaction."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache

from safetensors.numpy import load

from fewpad.classes import STANDARD_SPECIES
from fewpad.detector.assessor import Assessor
from fewpad.detector.design import Design
from fewpad.detector.head import Head, score_of
from fewpad.detector.model import Model, part
from fewpad.detector.parts import Prior
from fewpad.errors import RegistryError
from fewpad.imaging.geometry import Floats
from fewpad.registry.shots import StoredShot, support_of
from fewpad.registry.store import Contents, Store, counted
from fewpad.registry.type_index import TypeIndex, put_design
from fewpad.results import Country

CACHED_COUNTRIES = 256


class ModelChangedError(Exception):
    """Another process moved the registry to a new model while photos were being embedded."""


class State:
    """Use it within one of the store's transactions, or its own `reading()`. `assessor` and `nearest` are for reads."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._model = lru_cache(1)(lambda fingerprint: store.model())
        self._scorer = lru_cache(1)(self._load_scorer)
        self._assessors = lru_cache(CACHED_COUNTRIES)(self._load_assessor)
        self._index = lru_cache(1)(lambda width: TypeIndex(store, width, self._references))
        self._repaired: set[int] = set()

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self.store.reading():
            yield
            repaired, self._repaired = self._repaired, set()
        if repaired:
            with suppress(RegistryError), self.store.writing():  # on a read-only disk they are made again next time
                for country in repaired & {row.id for row in self.store.countries()}:
                    put_design(self.store, country, self._references(country))

    @property
    def model(self) -> Model:
        """The one that embeds."""
        return self._model(self.store.header().fingerprint)

    @property
    def scorer(self) -> Model:
        """The model, with the priors of the latest refit."""
        return self._scorer(self.store.header().fingerprint, self.refit_digest)

    @property
    def least_similarity(self) -> float:
        return self.model.settings.layout.least_similarity

    @property
    def index(self) -> TypeIndex:
        return self._index(self.model.layout_projection.width)

    def require_model(self, model: Model) -> None:
        if model.fingerprint != self.store.header().fingerprint:
            raise ModelChangedError

    def assessor(self, name: str) -> Assessor:
        return self._assessors(name, self.store.country(name).revision)

    def nearest(self, layouts: Floats) -> dict[str, float]:
        nearest = self.index.nearest(layouts)
        self._repaired |= self.index.repaired
        self.index.repaired.clear()
        return nearest

    def basis(self, shots: Sequence[StoredShot]) -> str:
        """Changes with anything that changes a country's scores."""
        parts = (self.store.header().fingerprint, self.refit_digest, *sorted(shot.digest for shot in shots))
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:16]

    def commit(self, country: int, change: str, contents: Contents) -> Country:
        self.store.add_version(country, change, contents)
        return self.derive(country)

    def derive(self, country: int) -> Country:
        """Work out again all that follows from a country's latest version."""
        contents = self.store.contents(country)
        shots = self.store.shots(contents.shots)
        support = support_of(shots)
        head = Head(self.scorer, support)
        threshold, source, calibration = score_of(-head.allowance), head.threshold_source, None
        if record := self.store.calibration(contents.calibration):
            threshold, source, calibration = record.applied(self.basis(shots), threshold)
        uncovered = tuple(name for name in STANDARD_SPECIES if name not in (*support, *self.model.settings.species))
        summary = Country(contents.name, counted(s.label for s in shots), threshold, source, uncovered, calibration)
        self.store.describe(country, summary)
        put_design(self.store, country, Design(self.model, support).references)
        return summary

    @property
    def refit_digest(self) -> str:
        return refit[1] if (refit := self.store.latest_refit()) else ""

    def _references(self, country: int) -> Floats:
        return Design(self.model, support_of(self.store.current_shots(country))).references

    def _load_assessor(self, name: str, revision: int) -> Assessor:
        row = self.store.country(name)
        support, version = support_of(self.store.current_shots(row.id)), self.store.history(row.id)[-1].number
        threshold = row.summary.threshold if row.summary.calibration else None
        return Assessor(self.scorer, support, name, threshold, version=version)

    def _load_scorer(self, fingerprint: str, refit: str) -> Model:
        if not refit or not self.model.cues:
            return self.model
        if priors_digest(content := self.store.refit_priors(refit)) != refit:
            raise self.store.damage("the refitted priors do not match their digest")
        arrays = load(content)
        return with_priors(self.model, {name: part(Prior, arrays, name) for name in self.model.cues.priors})


def with_priors(model: Model, priors: dict[str, Prior]) -> Model:
    return replace(model, cues=model.cues and replace(model.cues, priors=priors))


def priors_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
