"""What a process holds in memory of a registry, kept in step with the store by every transaction."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from cachetools import LRUCache
from safetensors.numpy import load

from fewpad.arrays import Floats
from fewpad.classes import COMPOSITE, STANDARD_SPECIES
from fewpad.detector.assessor import Assessor
from fewpad.detector.composite.check import CompositeCheck
from fewpad.detector.design import Design
from fewpad.detector.enrolment import Enrolment, is_left_to_seams
from fewpad.detector.model import Model
from fewpad.errors import RegistryError
from fewpad.progress import tracked
from fewpad.registry import basis
from fewpad.registry.operating_point import own_threshold, safe_floor
from fewpad.registry.shots import StoredShot, support_of
from fewpad.registry.store import Contents, CountryRow, Store, counted
from fewpad.registry.type_index import TypeIndex, put_design
from fewpad.results import Country

MAX_CACHED_SHOTS = 4000  # of about 60 kB each
PRIORS_CHANGED = "priors changed"  # starts the history's entry for a refit, or for its undoing


class Loaded(NamedTuple):
    assessor: Assessor
    basis: str
    revision: int
    shots: int


class ModelChangedError(Exception):
    """Another process moved the registry to a new model while photos were being embedded."""


class State:
    """Use it within one of the store's transactions, or its own `reading()`. `nearest` is for reads alone."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._model = lru_cache(1)(lambda fingerprint: store.model())
        self._scorer = lru_cache(1)(self._load_scorer)
        self._countries: LRUCache[int, Loaded] = LRUCache(MAX_CACHED_SHOTS, lambda loaded: loaded.shots)
        self._summaries: dict[int, tuple[int, Country]] = {}  # with its revision, where the stored one is outdated
        self._index = lru_cache(1)(lambda width: TypeIndex(store, width, self._references))
        self._repaired: set[int] = set()

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self.store.reading():
            yield
            repaired, self._repaired = self._repaired, set()
        if repaired:
            with suppress(RegistryError), self.store.writing():  # on a read-only disk they are made again next time
                for country in repaired & self.store.names().keys():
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
    def min_similarity(self) -> float:
        return self.model.settings.layout.min_similarity

    @property
    def index(self) -> TypeIndex:
        return self._index(self.model.layout_projection.width)

    def require_model(self, model: Model) -> None:
        if model.fingerprint != self.store.header().fingerprint:
            raise ModelChangedError

    def assessor(self, name: str) -> Assessor:
        return self._loaded(name).assessor

    def basis_of(self, name: str) -> str:
        """Changes with anything that changes the country's scores."""
        return self._loaded(name).basis

    def summary(self, row: CountryRow) -> Country:
        """One that other code stored is worked out again, but not written: hosts may run two releases for a while."""
        if row.code == basis.CODE:
            return row.summary
        if row.id not in self._summaries or self._summaries[row.id][0] != row.revision:
            contents = self.store.contents(row.id)
            self._summaries[row.id] = row.revision, self._summary(contents, self.store.shots(contents.shots))
        return self._summaries[row.id][1]

    def nearest(self, layouts: Floats) -> dict[str, float]:
        nearest = self.index.nearest(layouts)
        self._repaired |= self.index.repaired
        self.index.repaired.clear()
        return nearest

    def commit(self, country: int, change: str, contents: Contents) -> Country:
        self.store.add_version(country, change, contents)
        return self.derive(country)

    def commit_new_priors(self, cause: str) -> None:
        """They move every country's scores, so each history says so."""
        change = f"{PRIORS_CHANGED} to {self.refit_digest or 'those of the model'}: {cause}"
        for country in tracked(sorted(self.store.names()), "Setting thresholds", "country"):
            self.commit(country, change, self.store.contents(country))

    def derive(self, country: int) -> Country:
        """Work out again all that follows from a country's latest version."""
        contents = self.store.contents(country)
        shots = self.store.shots(contents.shots)
        self.store.describe(country, summary := self._summary(contents, shots), basis.CODE)
        put_design(self.store, country, Design(self.model, support_of(shots)).references)
        return summary

    @property
    def refit_digest(self) -> str:
        return refit[1] if (refit := self.store.latest_refit()) else ""

    def _references(self, country: int) -> Floats:
        return Design(self.model, support_of(self.store.current_shots(country))).references

    def _basis(self, shots: list[StoredShot]) -> str:
        return basis.basis_of(self.store.header().fingerprint, self.refit_digest, shots)

    def _summary(self, contents: Contents, shots: list[StoredShot]) -> Country:
        support, point = support_of(shots), self.store.operating_point(contents.operating_point)
        head, own_basis = Enrolment(self.scorer, support), self._basis(shots)
        threshold, kind, source = point.threshold(head, own_basis)
        taught = (c for c, own in support.items() if not any(is_left_to_seams(self.model, c, shot) for shot in own))
        covered = {*taught, *self.model.settings.species}
        if self.model.composite and CompositeCheck.of(self.model, support, Design(self.model, support)):
            covered.add(COMPOSITE)
        return Country(
            name=contents.name,
            shots=counted(shot.label for shot in shots),
            threshold=threshold if kind == head.framing else max(threshold, own_threshold(head, head.framing)),
            threshold_source=source,
            uncovered_species=tuple(s for s in STANDARD_SPECIES if s not in covered),
            calibration=point.calibration.summary(own_basis) if point.calibration else None,
            min_threshold=safe_floor(head),
            review_band=point.review_band,
            refit=self.refit_digest or None,
            is_stale=point.is_stale(own_basis),
        )

    def _loaded(self, name: str) -> Loaded:
        row = self.store.country(name)
        if (loaded := self._countries.get(row.id)) is None or loaded.revision != row.revision:
            loaded = self._countries[row.id] = self._load(row)
        return loaded

    def _load(self, row: CountryRow) -> Loaded:
        contents = self.store.contents(row.id)
        shots, point = self.store.shots(contents.shots), self.store.operating_point(contents.operating_point)
        support, own_basis = support_of(shots), self._basis(shots)
        chosen = (
            point.threshold(Enrolment(self.scorer, support), own_basis) if point.calibration or point.manual else None
        )
        assessor = Assessor(
            self.scorer,
            support,
            contents.name,
            chosen.value if chosen else None,
            measured_kinds=[chosen.kind] if chosen else [],
            review_band=point.review_band,
            version=self.store.latest_version(row.id),
        )
        return Loaded(assessor, own_basis, row.revision, len(shots))

    def _load_scorer(self, fingerprint: str, refit: str) -> Model:
        if not refit or not self.model.priors:
            return self.model
        if priors_digest(content := self.store.refit_priors(refit)) != refit:
            raise self.store.damage("the refitted priors do not match their digest")
        return replace(self.model, refitted=replace(self.model, arrays=load(content)).priors)


def priors_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
