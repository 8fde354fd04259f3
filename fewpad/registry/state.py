"""A process's cache of a registry: its model, type index and countries. Revisions tell when an entry is stale."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, TypeVar

from cachetools import LRUCache
from safetensors.numpy import load

from fewpad import __version__
from fewpad.arrays import Floats
from fewpad.calibration import basis
from fewpad.calibration.operating_point import safe_floor
from fewpad.cases.reuse_index import ReuseIndex
from fewpad.cases.sample import recalibrated
from fewpad.classes import STANDARD_SPECIES
from fewpad.detector.assessor import Assessor
from fewpad.detector.design import Design
from fewpad.detector.model import Model
from fewpad.errors import RegistryError
from fewpad.loading import SHIPPED
from fewpad.progress import tracked
from fewpad.registry.type_index import TypeIndex, put_design
from fewpad.results import Country
from fewpad.storage.shots import StoredShot, counted, support_of
from fewpad.storage.store import Contents, CountryRow, Store

MAX_CACHED_SHOTS = 4000  # of about 100 kB each
PRIORS_CHANGED = "priors changed"  # starts the history's entry for a refit, or for its undoing

Result = TypeVar("Result")


class LoadedCountry(NamedTuple):
    assessor: Assessor
    summary: Callable[[], Country]  # on demand: its safe floor takes many enrolments, which a check must not wait for
    basis: str  # changes with anything that changes the country's scores
    version: int  # in its history
    revision: int  # the registry's, at the country's last change


class ModelChangedError(Exception):
    """Another process moved the registry to a new model while photos were being embedded."""


class State:
    """Use it within one of the store's transactions. `nearest` needs this class's `reading()`."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._model = lru_cache(1)(lambda fingerprint: store.model())
        self._refitted = lru_cache(1)(self._load_refitted)
        self._countries: LRUCache[int, LoadedCountry] = LRUCache(
            MAX_CACHED_SHOTS, lambda loaded: sum(map(len, loaded.assessor.support.values()))
        )
        self._summaries: dict[int, tuple[int, Country]] = {}  # with their revisions. See `summary`
        self._index = lru_cache(1)(lambda width: TypeIndex(store, width, self._references))
        self._repaired: set[int] = set()
        self._reuse_index = lru_cache(1)(lambda width: ReuseIndex(store, width))

    @contextmanager
    def reading(self, model: Model | None = None) -> Iterator[None]:
        """A read transaction that then stores any repairs to the type index. It raises if `model` was replaced."""
        with self.store.reading():
            if model:
                self.require_model(model)
            yield
            repaired, self._repaired = self._repaired, set()
        if repaired:
            with suppress(RegistryError), self.store.writing():  # on a read-only disk they are made again next time
                for country in repaired & self.store.names().keys():
                    put_design(self.store, country, self._references(country))

    def on_one_model(self, work: Callable[[Model], Result]) -> Result:
        """Run slow work outside a transaction, and start it again if another process switches the model meanwhile."""
        while True:
            with self.store.reading():
                model = self.model
            with suppress(ModelChangedError):
                return work(model)

    def require_model(self, model: Model) -> None:
        if model.fingerprint != self.store.header().fingerprint:
            raise ModelChangedError

    @property
    def model(self) -> Model:
        """The model as it was stored, which embeds photos."""
        return self._model(self.store.header().fingerprint)

    @property
    def refitted_model(self) -> Model:
        """The model with the priors of the latest refit, which scores embeddings."""
        return self._refitted(self.store.header().fingerprint, self.refit_digest)

    @property
    def refit_digest(self) -> str:
        return refit[1] if (refit := self.store.latest_refit()) else ""

    @property
    def min_similarity(self) -> float:
        return self.model.settings.layout.min_similarity

    @property
    def index(self) -> TypeIndex:
        return self._index(self.model.layout_projection.width)

    @property
    def reuse_index(self) -> ReuseIndex:
        return self._reuse_index(self.model.layout_projection.width)

    def forget_cases(self) -> None:
        """After a deletion. The next search reads the kept ones again."""
        self._reuse_index.cache_clear()

    def nearest(self, layouts: Floats) -> dict[str, float]:
        """The registered designs most like a card, with their similarities, best first."""
        nearest = self.index.nearest(layouts)
        self._repaired |= self.index.repaired
        self.index.repaired.clear()
        return nearest

    def loaded(self, name: str) -> LoadedCountry:
        row = self.store.country(name)
        if (loaded := self._countries.get(row.id)) is None or loaded.revision != row.revision:
            loaded = self._countries[row.id] = self._load(row.id, row.revision)
        return loaded

    def assessor(self, name: str) -> Assessor:
        return self.loaded(name).assessor

    def summary(self, row: CountryRow) -> Country:
        """If another release stored it, it is recomputed but not written back: two releases may share a registry."""
        if row.release == _release():
            return row.summary
        if row.id not in self._summaries or self._summaries[row.id][0] != row.revision:
            self._summaries[row.id] = row.revision, self._load(row.id, row.revision).summary()
        return self._summaries[row.id][1]

    def commit(self, country: int, change: str, contents: Contents) -> Country:
        self.store.add_version(country, change, self._recalibrated(country, contents))
        return self.derive(country)

    def refresh(self, country: int) -> None:
        """After a change that did not go through `commit`."""
        contents = self.store.contents(country)
        if (fresh := self._recalibrated(country, contents)) != contents:
            self.store.add_version(country, "calibrated anew on its cases", fresh)
        self.derive(country)

    def basis_of(self, shots: Iterable[StoredShot]) -> str:
        return basis.basis_of(self.store.header().fingerprint, self.refit_digest, (shot.digest for shot in shots))

    def commit_new_priors(self, cause: str) -> None:
        """New priors move every country's scores, so each country gets a new version."""
        change = f"{PRIORS_CHANGED} to {self.refit_digest or 'those of the model'}: {cause}"
        for country in tracked(sorted(self.store.names()), "Setting thresholds", "country"):
            self.commit(country, change, self.store.contents(country))

    def derive(self, country: int) -> Country:
        """Recompute and store a country's derived data: its summary, and its entry in the type index."""
        loaded = self._load(country, self.store.header().revision)
        self.store.put_summary(country, summary := loaded.summary(), _release())
        put_design(self.store, country, loaded.assessor.design.references)
        return summary

    def _recalibrated(self, country: int, contents: Contents) -> Contents:
        settings = self.store.settings(contents.settings)
        if not (settings.calibration and settings.calibration.from_cases):
            return contents
        shots = self.store.shots(contents.shots)
        fresh = recalibrated(self.store, country, self.refitted_model, shots, settings, self.basis_of(shots))
        return contents if fresh == settings else replace(contents, settings=self.store.add_settings(country, fresh))

    def _references(self, country: int) -> Floats:
        return Design(self.model, support_of(self.store.current_shots(country))).references

    def _load(self, country: int, revision: int) -> LoadedCountry:
        """The summary is read off the assessor that checks, so what `fewpad show` prints is what a check applies."""
        contents, refit = self.store.contents(country), self.refit_digest
        shots, settings = self.store.shots(contents.shots), self.store.settings(contents.settings)
        digest = self.basis_of(shots)
        assessor = Assessor(self.refitted_model, support_of(shots), contents.name, settings, digest)
        enrolment = assessor.enrolment

        def summary() -> Country:
            return Country(
                name=contents.name,
                shots=counted(shot.label for shot in shots),
                threshold=assessor.thresholds[enrolment.framing],
                threshold_source=settings.source(enrolment.framing, digest) or enrolment.threshold_source,
                uncovered_species=tuple(name for name in STANDARD_SPECIES if name not in assessor.covered_species),
                calibration=settings.calibration.summary(digest) if settings.calibration else None,
                min_threshold=safe_floor(enrolment.margins[enrolment.framing], enrolment.expected),
                review_band=settings.review_band,
                refit=refit or None,
                is_stale=settings.is_stale(digest),
                document=settings.document,
                side=settings.side,
            )

        return LoadedCountry(assessor, summary, digest, self.store.latest_version(country), revision)

    def _load_refitted(self, fingerprint: str, refit: str) -> Model:
        if not refit or not self.model.priors:
            return self.model
        if priors_digest(content := self.store.refit_priors(refit)) != refit:
            raise self.store.damage("the refitted priors do not match their digest")
        return replace(self.model, refitted=replace(self.model, arrays=load(content)).priors)


def preset_name(model: str | os.PathLike[str]) -> str | None:
    return str(model) if model in SHIPPED else None


def priors_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _release() -> str:
    return f"{__version__} {basis.SCORING_VERSION}"
