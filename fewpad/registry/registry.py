"""The registry: countries in, verdicts out."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path

from fewpad.data.cache import clear_cache
from fewpad.detector.model import Model
from fewpad.errors import RefusedChangeError, RegistryError, SupportError
from fewpad.locations import AnyLocation, registry_location
from fewpad.progress import tracked
from fewpad.registry import copying, doctor, editing, erasure, refit, switching, vetting
from fewpad.registry.archive import opened_archive, write_archive
from fewpad.registry.calibrator import Calibrator
from fewpad.registry.checker import Checker, preset_name
from fewpad.registry.shots import StoredShot, subject_digest
from fewpad.registry.support import (
    OnRemarks,
    SupportImages,
    country_name,
    embedded_classes,
    images_by_class,
    normal_name,
    normal_names,
    report,
    require_few,
    valid_name,
    whole_support,
)
from fewpad.results import Country, Erasure, Finding, Refit, Shot, Version

Location = str | os.PathLike[str]


class Registry(Calibrator):
    """Registered countries and the model that embedded them, in a private folder or at a PostgreSQL URL.

    `model` is `"default"`, `"fast"` or a model folder. A new registry takes `"default"` unless told otherwise;
    an existing one keeps its own. With `create=False` a missing registry is an error.
    Every change happens whole or not at all, and threads and processes may share a registry.
    """

    @property
    def model_warning(self) -> str | None:
        """Why the registry's model should be replaced, and how, if it should."""
        with self._store.reading():
            return doctor.model_warning(self.model, self._store.header().preset)

    def register_country(
        self,
        support_images: SupportImages,
        name: str | None = None,
        *,
        cropped: bool = False,
        replace: bool = False,
        force: bool = False,
        on_remarks: OnRemarks = None,
    ) -> Country:
        """Register one design from a folder of class folders, a mapping from class to images, or bona fide images.

        What deserves a look, such as a poor photo, comes as a `SupportWarning`, or goes to `on_remarks`.
        Classes that are plainly swapped, and grey copies among the bona fide photos, are refused unless forced.
        """
        chosen, classes = country_name(name, support_images), whole_support(support_images)

        def register(model: Model) -> Country:
            shots, remarks = self._vetted(model, chosen, embedded_classes(model, classes, cropped=cropped), force)
            report(f"Registering {chosen}:", remarks, on_remarks)
            with self._store.writing():
                self._state.require_model(model)
                editing.require_room(self._state, [chosen], replaces=replace)
                change = "replaced its shots" if self._store.find(chosen) else "registered"
                return editing.put_country(self._state, chosen, shots, change)

        with self._store.reading():
            editing.require_room(self._state, [chosen], replaces=replace)
        return self._on_one_model(register)

    def add_shots(
        self,
        name: str,
        images: SupportImages,
        *,
        subject: str | None = None,
        cropped: bool = False,
        force: bool = False,
        on_remarks: OnRemarks = None,
    ) -> Country:
        """Add photos, of new species too. They come as a support set does, and `subject` says whose card they show."""
        name, classes = self.country(name).name, images_by_class(images, subject)
        if not classes:
            raise SupportError("There are no photos to add.")
        require_few(sum(map(len, classes.values())))

        def add(model: Model) -> Country:
            embedded = embedded_classes(model, classes, cropped=cropped)
            shots, remarks = self._vetted(model, name, embedded, force, adds=True)
            report(f"Adding to {name}:", remarks, on_remarks)
            with self._store.writing():
                self._state.require_model(model)
                return editing.add_shots(self._state, name, shots, embedded)

        return self._on_one_model(add)

    def shots(self, name: str) -> list[Shot]:
        """A country's support set. Within a class, the ids follow the order in which the photos were given."""
        with self._store.reading():
            shots = self._store.current_shots(self._store.country(normal_name(name)).id)
        return [Shot(shot.id, shot.label, shot.subject) for shot in shots]

    def remove_shots(self, name: str, ids: Iterable[int]) -> Country:
        """They stay in the history. `erase` takes them from there too."""
        with self._store.writing():
            return editing.remove_shots(self._state, normal_name(name), list(ids))

    def rename(self, name: str, new_name: str) -> Country:
        with self._store.writing():
            return editing.rename(self._state, normal_name(name), valid_name(new_name))

    def history(self, name: str) -> list[Version]:
        """Oldest first."""
        with self._store.reading():
            return self._store.history(self._store.country(normal_name(name)).id)

    def rollback(self, name: str, version: int | None = None, *, latest: int | None = None) -> Country:
        """Bring back a version's shots, name and threshold, as a new version. By default, undo the latest change.

        `latest` is the newest version that you saw. If someone has changed the country since, it raises.
        """
        with self._store.writing():
            return editing.roll_back(self._state, normal_name(name), version, latest)

    def remove(self, name: str) -> int:
        """Remove a country for good, with its history.

        Refits that learned from it are fitted again without it, which changes every score. Gives their number.
        """
        with self._store.writing():
            country = self._store.country(normal_name(name)).id
            shots = self._store.shot_ids(country)
            self._store.delete_country(country)
            refits = erasure.refit_again_without(self._state, shots)
        copying.delete_own_backups(self.path)
        if not self._store.sql.overwrites_deleted_rows:
            self._store.drop_free_space()
        return refits

    def erase(
        self, subject: str | None = None, *, country: str | None = None, shots: Iterable[int] = (), force: bool = False
    ) -> Erasure:
        """Erase a subject for good, from every country or from one. Shots with no subject go by `country` and id.

        If that would leave a country no bona fide photo, it raises; with `force`, it removes that country.
        It also empties the cache of `fit`, `train` and `benchmark`, and deletes the backups of `switch_model`.
        """
        ids, digest = list(shots), subject_digest(subject)
        if (subject is None and not ids) or (ids and country is None):
            raise RefusedChangeError("Name a subject, or a country and its shots.")
        with self._store.writing():
            erased = erasure.erase(self._state, digest, None if country is None else normal_name(country), ids, force)
        if erased or (digest and any(copying.holds_subject(own, digest) for own in copying.own_backups(self.path))):
            erased = dataclasses.replace(erased, backups=copying.delete_own_backups(self.path))
        clear_cache()
        self._store.drop_free_space()
        return erased

    def refit(self, *, force: bool = False, dry_run: bool = False) -> Refit:
        """Learn the priors from the registry's own shots. Unless forced, keep them only if the error is no worse."""
        with self._store.reading():
            model, in_use, countries = self._state.model, refit.shots_in_use(self._state), refit.teachers(self._state)
        before, after = refit.left_out_errors(model, in_use, countries)
        if applies := not dry_run and (force or after <= before):
            with self._store.writing():
                refit.store_refit(self._state, refit.teachers(self._state))  # read again: some may have been erased
                self._state.commit_new_priors("refitted")
        return Refit(len(countries), before, after, applies)

    def undo_refit(self) -> None:
        """Go back to the priors before the latest refit."""
        with self._store.writing():
            if not (latest := self._store.latest_refit()):
                raise RefusedChangeError("There is no refit to undo.")
            self._store.delete_refit(latest[0])
            self._state.commit_new_priors("undid a refit")

    def doctor(self) -> list[Finding]:
        """Check the store, rebuild the indices, and list what deserves a look. A damaged store raises."""
        return doctor.examine(self._state)

    def export(self, path: Location, countries: Iterable[str] | None = None) -> list[str]:
        """Write countries, by default all, to one new file. Their history stays behind."""
        if os.path.exists(path := Path(path).expanduser()):
            raise RegistryError(f"{path} exists already. Choose another name.")
        with Checker(self.path, create=False) as apart, apart._store.reading():  # so that this one's checks go on
            return write_archive(apart._state, normal_names(countries), path)

    def import_countries(
        self, path: Location, countries: Iterable[str] | None = None, *, replace: bool = False
    ) -> list[Country]:
        """Read an export of the same model. What is taken from it is checked before anything is written.

        A registry with no countries takes the edition of its preset that made the export.
        """
        with opened_archive(Path(path).expanduser()) as archive:
            with self._store.reading():
                own, preset, is_empty = self.model, self._store.header().preset, not self._store.countries()
            places = archive.checked(archive.model_for(preset, own) if is_empty else own, normal_names(countries))
            with self._store.writing():
                return archive.write_into(self._state, places, replace)

    def backup(self, folder: AnyLocation) -> None:
        """Copy the whole registry, while it is in use, to a new folder or a PostgreSQL URL. The copy is a registry."""
        copying.back_up(self._store, registry_location(folder))

    def pack(self, folder: Location) -> None:
        """A backup with the exported networks, which other users can read. It checks photos with no network."""
        copying.pack(self._store, self.model, registry_location(folder))

    def switch_model(
        self,
        model: Location,
        supports: switching.Supports,
        *,
        cropped: bool = False,
        allow_changes: bool = False,
        force: bool = False,
        backup: AnyLocation | None = None,
        on_remarks: OnRemarks = None,
    ) -> switching.Missing:
        """Embed each country's photos with another model, back up, and switch in one step. Refits do not survive.

        `supports` is a folder of support folders, or a mapping from country to support set. Each is vetted as in
        `register_country`. It raises if photos are missing, in another class, or more than the registry holds, since
        those may have been erased. With `allow_changes` it takes them as they are, and gives the number missing.
        Classes that are plainly swapped are refused even so, unless forced.
        `backup` is by default a new folder in the registry's `backups`, which lasts until an erasure or a removal.
        """
        target = copying.own_backup_folder(self.path) if backup is None else registry_location(backup)
        new, offered = Model.load(model), {}
        with self._store.reading():
            old, classes = self.model, switching.supports_by_country(self._state, supports)
        for name in tracked(classes, "Embedding", "country"):
            with self._store.reading():
                held = self._store.current_shots(self._store.country(name).id)
            try:
                offered[name] = switching.moved(old, new, held, classes[name], cropped=cropped, force=force)
            except SupportError as error:
                raise SupportError(f"Nothing has changed, because of the photos of {name}. {error}") from error
        with self._store.reading():
            switching.missing_photos(self._state, offered, allow_changes)
        remarks = [f"{name}: {remark}" for name, own in offered.items() for remark in own.remarks]
        report("Switching the model:", remarks, on_remarks, stacklevel=3)
        with self._store.writing():  # no erasure can come between the backup and the switch
            missing = switching.missing_photos(self._state, offered, allow_changes)
            copying.back_up(self._store, target)
            switching.switch(self._state, preset_name(model), new, offered)
        return missing

    def _vetted(
        self, model: Model, name: str, embedded: vetting.Embedded, force: bool, *, adds: bool = False
    ) -> tuple[list[StoredShot], list[str]]:
        """The slow part runs outside any transaction, so that checks go on."""
        with self._store.reading():
            self._state.require_model(model)
            scorer, held = self._state.scorer, self._store.current_shots(self._store.country(name).id) if adds else []
        shots, remarks, design = vetting.vetted(scorer, embedded, held, force=force)
        with self._state.reading():
            self._state.require_model(model)
            return shots, [*remarks, *vetting.confusions(self._state, name, design)]
