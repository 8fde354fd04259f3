"""The registry: a facade whose methods are plain functions of its `State`, one module for each job."""

import os
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, Self, TypeVar

from fewpad.detector.model import Model
from fewpad.errors import ModelError, RegistryError
from fewpad.loading import load_model
from fewpad.locations import AnyLocation, registry_location
from fewpad.registry import (
    casework,
    checking,
    diagnosis,
    discovering,
    editing,
    maintenance,
    proposing,
    refits,
    registering,
    switching,
    thresholds,
)
from fewpad.registry.state import State, preset_name
from fewpad.runtime.weights import NETWORK_FOLDER, use_networks_in
from fewpad.storage.database import backend_of
from fewpad.storage.store import Store, create_store

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _method(
    function: Callable[Concatenate[State, Arguments], Result],
) -> Callable[Concatenate["Registry", Arguments], Result]:
    """`registry.check(photo)` calls `checking.check(state, photo)`, and has that function's signature and docstring."""

    @wraps(function, assigned=("__name__", "__doc__"))
    def method(self: "Registry", /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        return function(self._state, *arguments, **options)

    return method


class Registry:
    """Registered countries and the model that embedded them, in a private folder or at a PostgreSQL URL.

    `model` is `"default"`, `"fast"` or a model folder. A new registry takes `"default"` unless told otherwise;
    an existing one keeps its own. With `create=False` a missing registry is an error.
    Every change happens whole or not at all, and threads and processes may share a registry.
    """

    def __init__(
        self, path: AnyLocation | None = None, model: str | os.PathLike[str] | None = None, *, create: bool = True
    ) -> None:
        self.path = registry_location(path)
        if not self.exists(self.path):
            if not create:
                raise RegistryError(f"There is no registry in {self.path} yet. Register a country first.")
            source = "default" if model is None else model
            create_store(self.path, preset_name(source), load_model(source))
        self._store = Store(self.path)
        self._state = State(self._store)
        if isinstance(self.path, os.PathLike):
            use_networks_in(self.path / NETWORK_FOLDER)
        try:
            with self._store.reading():
                preset, fingerprint = self._store.header().preset, self._state.model.fingerprint
            # A preset is matched by name, not fingerprint, so `model="fast"` still opens it once `fast` has changed.
            if model is not None and model != preset and load_model(model).fingerprint != fingerprint:
                raise ModelError(
                    f"The registry in {self.path} uses {preset or 'another model'}, not {model}. "
                    "Leave the model out, or choose another folder for a new registry."
                )
        except BaseException:
            self.close()
            raise

    @staticmethod
    def exists(path: AnyLocation | None = None) -> bool:
        """Whether there is a registry at this place. It creates none."""
        return backend_of(registry_location(path)).exists()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Close its connection."""
        self._store.close()

    @property
    def model(self) -> Model:
        """The model that embeds its photos."""
        with self._store.reading():
            return self._state.model

    @property
    def model_warning(self) -> str | None:
        """Why the registry's model should be replaced, and how, if it should."""
        with self._store.reading():
            return diagnosis.model_warning(self._state.model, self._store.header().preset)

    def revision(self) -> str:
        """Changes with every change of a country or of the model, and is the same on every host."""
        with self._store.reading():
            return str(self._store.header().revision)

    check = _method(checking.check)
    check_many = _method(checking.check_many)
    check_frames = _method(checking.check_frames)
    check_document = _method(checking.check_document)
    explain = _method(checking.explain)
    evidence = _method(checking.evidence)
    identify = _method(checking.identify)
    rectify = _method(checking.rectify)
    embed = _method(checking.embed)

    register_country = _method(registering.register_country)
    add_shots = _method(registering.add_shots)

    countries = _method(editing.countries)
    country = _method(editing.country)
    shots = _method(editing.shots)
    history = _method(editing.history)
    remove_shots = _method(editing.remove_shots)
    rename = _method(editing.rename)
    set_document = _method(editing.set_document)
    rollback = _method(editing.rollback)

    calibrate = _method(thresholds.calibrate)
    calibrate_from_verdicts = _method(thresholds.calibrate_from_verdicts)
    calibrate_from_cases = _method(thresholds.calibrate_from_cases)
    set_threshold = _method(thresholds.set_threshold)
    reset_threshold = _method(thresholds.reset_threshold)
    set_review_band = _method(thresholds.set_review_band)

    cases = _method(casework.cases)
    label = _method(casework.label)
    label_many = _method(casework.label_many)
    review_queue = _method(casework.review_queue)
    propose = _method(proposing.propose)
    dry_run = _method(proposing.dry_run)
    discover = _method(discovering.discover)
    report = _method(casework.report)
    retention = _method(casework.retention)
    set_retention = _method(casework.set_retention)
    expire_cases = _method(casework.expire_cases)

    remove = _method(maintenance.remove)
    erase = _method(maintenance.erase)
    export = _method(maintenance.export)
    import_countries = _method(maintenance.import_countries)
    backup = _method(maintenance.backup)
    pack = _method(maintenance.pack)
    switch_model = _method(switching.switch_model)
    undo_refit = _method(refits.undo_refit)
    refit = _method(refits.refit)
    doctor = _method(diagnosis.doctor)
