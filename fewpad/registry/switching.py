"""Move a registry to a new model. It holds no pixels, so this takes the support photos again."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fewpad.classes import SPECIMEN
from fewpad.data.folders import subfolders
from fewpad.detector.embedding import Embedding, embed
from fewpad.detector.features import FRAMED
from fewpad.detector.model import Model
from fewpad.errors import SupportError
from fewpad.imaging.decode import Source, read_source
from fewpad.loading import load_model
from fewpad.locations import AnyLocation, registry_location
from fewpad.progress import tracked
from fewpad.registry.state import State, preset_name
from fewpad.registry.support import Classes, OnRemarks, SupportImages, report, whole_support
from fewpad.registry.vetting import MAX_NAMED, vetted
from fewpad.storage import backups, twins
from fewpad.storage.shots import StoredShot, counted
from fewpad.storage.store import normal_name

Supports = str | os.PathLike[str] | Mapping[str, SupportImages]
Missing = dict[str, dict[str, int]]  # photos by country and class


@dataclass(frozen=True)
class Reembedded:
    """One country's photos, as the new model sees them."""

    shots: list[StoredShot]
    remarks: list[str]
    photos: list[tuple[str, StoredShot | None]]  # for each of `shots`: its name, and the old shot that it is, if any


def switch_model(
    state: State,
    model: str | os.PathLike[str],
    supports: Supports,
    *,
    cropped: bool = False,
    allow_changes: bool = False,
    force: bool = False,
    backup: AnyLocation | None = None,
    on_remarks: OnRemarks = None,
) -> Missing:
    """Embed each country's photos with another model, back up, and switch in one step. Refits do not survive.

    `supports` is a folder of support folders, or a mapping from country to support set. Each is vetted as in
    `register_country`. It raises unless the photos are exactly the registry's shots, since any other photo may
    have been erased. With `allow_changes` it takes them as they are, and gives the number missing.
    Classes that are plainly swapped are refused even so, unless forced.
    `backup` is by default a new folder in the registry's `backups`, which lasts until an erasure or a removal.
    That one has no cases, which would never expire there. Cases keep their verdicts and labels, but are not scored.
    """
    target = backups.new_inner_backup(state.store.location) if backup is None else registry_location(backup)
    new, offered = load_model(model), {}
    with state.store.reading():
        old, classes = state.model, supports_by_country(state, supports)
    for name in tracked(classes, "Embedding", "country"):
        with state.store.reading():
            held = state.store.current_shots(state.store.country(name).id)
        try:
            offered[name] = _reembedded(old, new, held, classes[name], cropped=cropped, force=force)
        except SupportError as error:
            raise SupportError(f"Nothing has changed, because of the photos of {name}. {error}") from error
    with state.store.reading():
        _, remarks = _compared(state, offered, allow_changes)
    remarks += [f"{name}: {remark}" for name, offer in offered.items() for remark in offer.remarks]
    report("Switching the model:", remarks, on_remarks)
    with state.store.writing():  # no erasure can come between the backup and the switch
        missing, _ = _compared(state, offered, allow_changes)
        backups.back_up(state.store, target, with_traffic=backup is not None)
        _switch(state, preset_name(model), new, offered)
    return missing


def supports_by_country(state: State, supports: Supports) -> dict[str, Classes]:
    """The support sets of registered countries. Any others are ignored."""
    if not isinstance(supports, Mapping):
        supports = {folder.name: folder for folder in subfolders(Path(supports).expanduser(), "country")}
    named = {normal_name(name): images for name, images in supports.items()}
    if state.store.names() and not any(map(state.store.find, named)):  # a wrong folder must not empty the registry
        raise SupportError("Nothing has changed, since no support set has the name of a registered country.")
    return {name: whole_support(images) for name, images in named.items() if state.store.find(name)}


def _reembedded(
    old: Model, new: Model, held: Sequence[StoredShot], classes: Classes, *, cropped: bool, force: bool
) -> Reembedded:
    """Embed the photos with the new model. The old one matches each photo to its stored shot.

    A match keeps that shot's subject, and is read as a crop or a frame as before. Any other photo is read as the
    country's shots were. Only if those are both crops and frames does `cropped` decide.
    """
    croppings = {_is_cropped(shot) for shot in held if shot.label != SPECIMEN}
    usually_cropped = croppings.pop() if len(croppings) == 1 else cropped
    embedded, origins = defaultdict(list), dict[str, tuple[str, StoredShot | None]]()
    for label, image, subject in ((label, *each) for label, images in classes.items() for each in images):
        if isinstance(image, Embedding):
            photo = embed(new, image)
            twin = _nearest(old, held, photo) if old.fingerprint == new.fingerprint else None
        else:
            source, is_specimen = read_source(image), label == SPECIMEN
            twin = _twin(old, held, source, is_specimen=is_specimen)
            is_crop = _is_cropped(twin) if twin else cropped if is_specimen else usually_cropped
            photo = embed(new, source, cropped=is_crop, is_specimen=is_specimen)
        origins.setdefault(StoredShot.of(label, photo).digest, (photo.name, twin))
        embedded[label].append(photo if subject is None else replace(photo, subject=subject))
    shots, remarks, _ = vetted(new, embedded, force=force)
    photos = [origins[shot.digest] for shot in shots]
    subjects = (shot.subject or (twin.subject if twin else None) for shot, (_, twin) in zip(shots, photos, strict=True))
    return Reembedded(
        [replace(shot, subject=subject) for shot, subject in zip(shots, subjects, strict=True)], remarks, photos
    )


def _is_cropped(shot: StoredShot) -> bool:
    return FRAMED not in shot.features


def _twin(model: Model, held: Sequence[StoredShot], source: Source, *, is_specimen: bool) -> StoredShot | None:
    for is_crop in sorted({_is_cropped(shot) for shot in held}):
        photo = embed(model, source, cropped=is_crop or not model.finder, is_specimen=is_specimen)
        if twin := _nearest(model, [shot for shot in held if _is_cropped(shot) == is_crop], photo):
            return twin
    return None


def _nearest(model: Model, held: Sequence[StoredShot], photo: Embedding) -> StoredShot | None:
    """The shot that was made from this very photo, if any."""
    if not (photo.quad and held):
        return None
    apart = twins.distances(model, [photo.features], [shot.features for shot in held])[0]
    return held[apart.argmin()] if apart.min() < twins.SAME_FILE else None


def _compared(state: State, offered: Mapping[str, Reembedded], allow_changes: bool) -> tuple[Missing, list[str]]:
    """The stored shots that have no photo, and each difference in words. Any raises, unless changes are allowed.

    Photos are matched with shots one by one, since by counts alone an erased photo could stand in for a newer one.
    """
    missing, lines = {}, []
    for country, name in sorted(state.store.names().items(), key=lambda row: row[1]):
        offer, changes = offered.get(name, Reembedded([], [], [])), []
        unmatched = {shot.id: shot for shot in state.store.current_shots(country)}
        for shot, (photo, twin) in zip(offer.shots, offer.photos, strict=True):
            if not (twin and (held := unmatched.pop(twin.id, None))):
                changes.append(f"{name} has no shot for {photo}, which is new, saved anew or was erased")
            elif held.label != shot.label:
                changes.append(f"{name} has {photo} as {held.label}, not {shot.label}")
            elif held.subject and shot.subject != held.subject:
                changes.append(f"{name} has {photo} under another subject id")
        if unmatched:
            missing[name] = gaps = counted(shot.label for shot in unmatched.values())
            lines.append(f"{name} lacks {', '.join(f'{count} {label}' for label, count in gaps.items())}")
            lines += offer.remarks  # they say why a photo that was given is left out
        lines += changes[:MAX_NAMED]
        if len(changes) > MAX_NAMED:
            lines.append(f"{name} has {len(changes) - MAX_NAMED} more changes")
    if lines and not allow_changes:
        heading = "Nothing has changed, since the photos are not the registry's shots:"
        advice = "Mend that, or pass allow_changes=True (--allow-changes), which drops a country that has no photos."
        raise SupportError("\n  ".join([heading, *lines]) + f"\n{advice}")
    return missing, lines


def _switch(state: State, preset: str | None, model: Model, offered: Mapping[str, Reembedded]) -> None:
    """Within a writing transaction. Histories stay without their shots, and calibrations stay as stale ones."""
    store = state.store
    earlier = {country: store.contents(country) for country in store.names()}
    store.replace_model(preset, model)
    for country, contents in earlier.items():
        if contents.name in offered:
            ids = store.add_shots(country, offered[contents.name].shots)
            state.commit(country, f"moved to model {model.fingerprint}", replace(contents, shots=ids))
        else:
            store.delete_country(country)
