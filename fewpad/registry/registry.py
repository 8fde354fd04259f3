"""The registry: countries in, verdicts out."""

import os
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from fewpad.classes import SPECIMEN
from fewpad.detector.model import Model
from fewpad.errors import CalibrationError, RefusedChangeError, RegistryError, SupportError, SupportWarning
from fewpad.locations import AnyLocation, registry_location
from fewpad.progress import tracked
from fewpad.registry import copying, editing, erasure, refit, switching
from fewpad.registry.archive import opened_archive, write_archive
from fewpad.registry.calibrating import calibration_of
from fewpad.registry.checker import Checker, preset_name
from fewpad.registry.doctor import examine
from fewpad.registry.shots import StoredShot, subject_digest
from fewpad.registry.support import (
    SupportImages,
    country_name,
    embedded_classes,
    images_by_class,
    normal_name,
    normal_names,
    require_few,
    usable_shots,
    valid_name,
    whole_support,
)
from fewpad.results import Country, Erasure, Finding, Refit, Shot, Version

Location = str | os.PathLike[str]

CALLER = 5  # frames above a warning


class Registry(Checker):
    """Registered countries and the model that embedded them, in a private folder or at a PostgreSQL URL.

    `model` is `"default"`, `"fast"` or a model folder. A new registry takes `"default"` unless told otherwise;
    an existing one keeps its own. With `create=False` a missing registry is an error.
    Every change happens whole or not at all, and threads and processes may share a registry.
    """

    def register_country(
        self,
        support_images: SupportImages,
        name: str | None = None,
        *,
        cropped: bool = False,
        replace: bool = False,
        on_remarks: Callable[[list[str]], object] | None = None,
    ) -> Country:
        """Register one design from a folder of class folders, a mapping from class to images, or bona fide images.

        What deserves a look, such as a poor photo, comes as a `SupportWarning`, or goes to `on_remarks`.
        """
        chosen, classes = country_name(name, support_images), whole_support(support_images)

        def require_room() -> None:
            if not replace:
                editing.require_free(self._state, chosen)

        def register(model: Model) -> Country:
            embedded = embedded_classes(model, classes, cropped=cropped)
            with self._state.reading():
                self._state.require_model(model)
                shots, remarks = editing.vetted(self._state, chosen, embedded)
            (on_remarks or partial(_warn, f"Registering {chosen}:"))(remarks)
            with self._store.writing():
                self._state.require_model(model)
                require_room()
                return editing.put_country(self._state, chosen, shots, "registered")

        with self._store.reading():
            require_room()
        return self._on_one_model(register)

    def add_shots(
        self, name: str, images: SupportImages, *, subject: str | None = None, cropped: bool = False
    ) -> Country:
        """Add photos, of new species too. They come as a support set does, and `subject` says whose card they show."""
        name, classes = self.country(name).name, images_by_class(images, subject)
        if not classes:
            raise SupportError("There are no photos to add.")
        require_few(sum(map(len, classes.values())))

        def add(model: Model) -> Country:
            embedded = embedded_classes(model, classes, cropped=cropped)
            with self._state.reading():
                self._state.require_model(model)
                held = self._store.current_shots(self._store.country(name).id)
                shots, remarks = editing.vetted(self._state, name, embedded, held)
            _warn(f"Adding to {name}:", remarks)
            with self._store.writing():
                self._state.require_model(model)
                return editing.add_shots(self._state, name, shots)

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

    def rollback(self, name: str, version: int | None = None) -> Country:
        """Bring back a version's shots, name and calibration, as a new version. By default, the one before."""
        with self._store.writing():
            return editing.roll_back(self._state, normal_name(name), version)

    def remove(self, name: str) -> int:
        """Remove a country for good, with its history.

        Refits that learned from it are fitted again without it, which changes every score. Gives their number.
        """
        with self._store.writing():
            country = self._store.country(normal_name(name)).id
            shots = self._store.shot_ids(country)
            self._store.delete_country(country)
            if refits := refit.refit_without(self._state, shots):
                self._derive_all()
        if not self._store.sql.overwrites_deleted_rows:
            self._store.drop_free_space()
        return refits

    def erase(
        self, subject: str | None = None, *, country: str | None = None, shots: Iterable[int] = (), force: bool = False
    ) -> Erasure:
        """Erase a subject for good, from every country or from one. Shots with no subject go by `country` and id.

        If that would leave a country no bona fide photo, it raises; with `force`, it removes that country.
        """
        ids = list(shots)
        if (subject is None and not ids) or (ids and country is None):
            raise RefusedChangeError("Name a subject, or a country and its shots.")
        with self._store.writing():
            only = None if country is None else normal_name(country)
            erased = erasure.erase(self._state, subject_digest(subject), only, ids, force)
        self._store.drop_free_space()
        return erased

    def calibrate(
        self,
        name: str,
        images: SupportImages,
        *,
        apcer: float | None = None,
        bpcer: float | None = None,
        confidence: float = 0.95,
        cropped: bool = False,
    ) -> Country:
        """Set the threshold so that one error rate, a fraction, is at most its target with this confidence.

        The photos come as a support set does, and must be of other subjects. `bpcer` needs only bona fide ones.
        """
        target = bpcer if apcer is None else apcer
        if target is None or None not in (apcer, bpcer) or not (0 < target <= 0.5 and 0.5 <= confidence < 1):
            raise CalibrationError(
                "Give one target, APCER or BPCER, as a fraction up to 0.5, and a confidence from 0.5 to below 1."
            )
        name, classes = self.country(name).name, images_by_class(images)
        classes.pop(SPECIMEN, None)
        promise = {"measure": "bpcer" if apcer is None else "apcer", "target": target, "confidence": confidence}

        def calibrate(model: Model) -> Country:
            embedded = embedded_classes(model, classes, cropped=cropped)
            with self._state.reading():
                self._state.require_model(model)
                record, remarks = calibration_of(self._state, name, embedded, **promise)
            _warn(f"Calibrating {name}:", remarks)
            with self._store.writing():
                return editing.set_calibration(self._state, name, record)

        return self._on_one_model(calibrate)

    def reset_threshold(self, name: str) -> Country:
        """Drop the calibration, and go back to the threshold that the shots give."""
        with self._store.writing():
            return editing.set_calibration(self._state, normal_name(name), None)

    def refit(self, *, force: bool = False, dry_run: bool = False) -> Refit:
        """Learn the priors from the registry's own shots. Unless forced, keep them only if the error is no worse."""
        with self._store.reading():
            model, in_use, countries = self._state.model, refit.shots_in_use(self._state), refit.teachers(self._state)
        before, after = refit.left_out_errors(model, in_use, countries)
        if applies := not dry_run and (force or after <= before):
            with self._store.writing():
                refit.store_refit(self._state, refit.teachers(self._state))  # read again: some may have been erased
                self._derive_all()
        return Refit(len(countries), before, after, applies)

    def undo_refit(self) -> None:
        """Go back to the priors before the latest refit."""
        with self._store.writing():
            if not (latest := self._store.latest_refit()):
                raise RefusedChangeError("There is no refit to undo.")
            self._store.delete_refit(latest[0])
            self._derive_all()

    def doctor(self) -> list[Finding]:
        """Check the store, rebuild the indices, and list what deserves a look. A damaged store raises."""
        return examine(self._state)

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
        self, model: Location, supports: switching.Supports, *, cropped: bool = False, allow_changes: bool = False
    ) -> dict[str, dict[str, int]]:
        """Embed each country's photos with another model, and switch in one step. History and refits do not survive.

        `supports` is a folder of support folders, or a mapping from country to support set.
        It raises if photos are missing, or are more than the registry holds, since those may have been erased.
        With `allow_changes` it takes them as they are, and gives the number missing by country and class.
        """
        new = Model.load(model)
        with self._store.reading():
            offered = switching.supports_by_country(self._state, supports)
        shots = {}
        for name, classes in tracked(offered.items(), "Embedding", "country"):
            usable, _ = usable_shots(embedded_classes(new, classes, cropped=cropped))
            shots[name] = [StoredShot.of(label, shot) for label, own in usable.items() for shot in own]
        with self._store.writing():
            return switching.switch(self._state, preset_name(model), new, shots, allow_changes)

    def _derive_all(self) -> None:
        for row in tracked(self._store.countries(), "Setting thresholds", "country"):
            self._state.derive(row.id)


def _warn(heading: str, remarks: list[str]) -> None:
    if remarks:
        warnings.warn("\n  ".join([heading, *remarks]), SupportWarning, stacklevel=CALLER)
