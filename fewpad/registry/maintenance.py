"""The methods of a registry that erase data, and that copy it: exports, backups and packs."""

import dataclasses
import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from fewpad.cases.keeping import tidy_up
from fewpad.cases.references import valid_reference
from fewpad.classes import subject_digest
from fewpad.data.cache import clear_cache
from fewpad.errors import RefusedChangeError, RegistryError
from fewpad.locations import AnyLocation, registry_location
from fewpad.registry.editing import put_country, require_free_names, require_latest
from fewpad.registry.refits import refit_without
from fewpad.registry.state import State
from fewpad.registry.support import normal_names
from fewpad.results import Country, Erasure
from fewpad.storage import backups, erasure
from fewpad.storage.archive import opened_archive, write_archive
from fewpad.storage.cases import stand_in_subject
from fewpad.storage.store import Store

Location = str | os.PathLike[str]


def remove(state: State, name: str, *, latest: int | None = None) -> int:
    """Remove a country for good, with its history. `latest` is as in `rollback`.

    Refits that learned from it are fitted again without it, which changes every score. Returns their number.
    """
    with state.store.writing():
        require_latest(state, name, latest)
        country = state.store.country(name).id
        shots = state.store.shot_ids(country)
        state.store.delete_country(country)
        refits = refit_without(state, shots)
    backups.delete_inner_backups(state.store.location)
    if not state.store.sql.overwrites_deleted_rows:
        state.store.drop_free_space()
    return refits


def erase(
    state: State,
    subject: str | None = None,
    *,
    country: str | None = None,
    shots: Iterable[int] = (),
    case: str | None = None,
    force: bool = False,
) -> Erasure:
    """Erase a subject for good, from every country or from one. Shots with no subject go by `country` and id.

    In place of a subject, `case` names one reference, which goes with any shot that was made from it.
    If that would leave a country no bona fide photo, it raises; with `force`, it removes that country.
    It also empties the cache of `fit`, `train` and `benchmark`, and deletes the backups of `switch_model`.
    """
    ids, digest = list(shots), subject_digest(subject)
    if (subject is None and case is None and not ids) or (ids and country is None) or None not in (subject, case):
        raise RefusedChangeError("Name a subject, or a case, or a country and its shots.")
    reference = None if case is None else valid_reference(case)
    digest = stand_in_subject(reference) if reference else digest
    with state.store.writing():
        erased, deleted, changed = erasure.delete(state.store, state.model, digest, country, ids, force, reference)
        for number in changed:
            state.refresh(number)
        state.forget_cases()
        erased = dataclasses.replace(erased, refits=refit_without(state, deleted))
    inner = backups.inner_backups(state.store.location)
    if erased or (digest and any(backups.holds_subject(folder, digest) for folder in inner)):
        erased = dataclasses.replace(erased, backups=backups.delete_inner_backups(state.store.location))
    clear_cache()
    state.store.drop_free_space()
    return erased


def export(state: State, path: Location, countries: Iterable[str] | None = None) -> list[str]:
    """Write countries, by default all, and the model to one new file. Their history stays behind."""
    if os.path.exists(path := Path(path).expanduser()):
        raise RegistryError(f"{path} exists already. Choose another name.")
    with (
        closing(Store(state.store.location)) as second_store,
        second_store.reading(),
    ):  # a second connection, so that checks go on
        return write_archive(second_store, normal_names(countries), path)


def import_countries(
    state: State, path: Location, countries: Iterable[str] | None = None, *, replace: bool = False
) -> list[Country]:
    """Read an export of the same model. What is taken from it is checked before anything is written.

    A registry with no countries takes the edition of its preset that made the export.
    """
    store = state.store
    with opened_archive(Path(path).expanduser()) as archive:
        with store.reading():
            preset = store.header().preset
            model = state.model if store.names() else archive.model_for(preset, state.model)
        indices = archive.checked(model, normal_names(countries))
        entries = {index: archive.manifest.countries[index] for index in indices}
        with store.writing():
            if not store.names() and model.fingerprint != store.header().fingerprint:
                store.replace_model(preset, model)
            archive.require_model(state.model)
            require_free_names(state, [entry.name for entry in entries.values()], replaces=replace)
            return [
                put_country(state, entry.name, archive.shots(index), "imported", **entry.settings.changed_fields())
                for index, entry in entries.items()
            ]


def backup(state: State, folder: AnyLocation) -> None:
    """Copy the whole registry, while it is in use, to a new folder or a PostgreSQL URL. The copy is a registry."""
    tidy_up(state.store)
    backups.back_up(state.store, registry_location(folder))


def pack(state: State, folder: Location) -> None:
    """A backup with the exported networks and no cases, which others can read. It checks photos with no network."""
    with state.store.reading():
        model = state.model
    backups.pack(state.store, model, registry_location(folder))
