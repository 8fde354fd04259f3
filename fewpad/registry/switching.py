"""Move a registry to a new model. It holds no pixels, so this takes the support photos again."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fewpad.classes import SPECIMEN
from fewpad.data.folders import subfolders
from fewpad.detector.embedding import Embedding, embed
from fewpad.detector.features import FRAMED, framing_of
from fewpad.detector.model import Model
from fewpad.errors import SupportError
from fewpad.imaging.decode import Source, read_source
from fewpad.locations import AnyLocation, registry_location
from fewpad.names import normal_name
from fewpad.progress import tracked
from fewpad.registry.state import State, preset_name
from fewpad.registry.support import Classes, OnRemarks, SupportImages, report, whole_support
from fewpad.registry.vetting import vetted
from fewpad.storage import backups, twins
from fewpad.storage.shots import StoredShot, counted

Supports = str | os.PathLike[str] | Mapping[str, SupportImages]
Missing = dict[str, dict[str, int]]  # photos by country and class


@dataclass(frozen=True)
class Moved:
    """One country's photos, as the new model sees them."""

    shots: list[StoredShot]
    remarks: list[str]
    changes: list[str]  # photos that have come in another class, or as another kind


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
    `register_country`. It raises if photos are missing, in another class, or more than the registry holds, since
    those may have been erased. With `allow_changes` it takes them as they are, and gives the number missing.
    Classes that are plainly swapped are refused even so, unless forced.
    `backup` is by default a new folder in the registry's `backups`, which lasts until an erasure or a removal.
    """
    target = backups.new_inner_backup(state.store.location) if backup is None else registry_location(backup)
    new, offered = Model.load(model), {}
    with state.store.reading():
        old, classes = state.model, supports_by_country(state, supports)
    for name in tracked(classes, "Embedding", "country"):
        with state.store.reading():
            held = state.store.current_shots(state.store.country(name).id)
        try:
            offered[name] = moved(old, new, held, classes[name], cropped=cropped, force=force)
        except SupportError as error:
            raise SupportError(f"Nothing has changed, because of the photos of {name}. {error}") from error
    with state.store.reading():
        missing_photos(state, offered, allow_changes)
    remarks = [f"{name}: {remark}" for name, offer in offered.items() for remark in offer.remarks]
    report("Switching the model:", remarks, on_remarks)
    with state.store.writing():  # no erasure can come between the backup and the switch
        missing = missing_photos(state, offered, allow_changes)
        backups.back_up(state.store, target)
        switch(state, preset_name(model), new, offered)
    return missing


def supports_by_country(state: State, supports: Supports) -> dict[str, Classes]:
    """Of the registered countries alone."""
    if not isinstance(supports, Mapping):
        supports = {folder.name: folder for folder in subfolders(Path(supports).expanduser(), "country")}
    named = {normal_name(name): images for name, images in supports.items()}
    if state.store.names() and not any(map(state.store.find, named)):  # a wrong folder must not empty the registry
        raise SupportError("Nothing has changed, since no support set has the name of a registered country.")
    return {name: whole_support(images) for name, images in named.items() if state.store.find(name)}


def moved(old: Model, new: Model, held: Sequence[StoredShot], classes: Classes, *, cropped: bool, force: bool) -> Moved:
    """The old model tells which shot each photo is. That says whether it is a crop, and whose it is.

    A photo that is no shot is read as the country's shots were. Only where they are mixed does `cropped` decide.
    """
    ways = {_is_cropped(shot) for shot in held if shot.label != SPECIMEN}
    usually_cropped = ways.pop() if len(ways) == 1 else cropped
    embedded, subjects, changes = defaultdict(list), {}, []
    for label, image, subject in ((label, *each) for label, images in classes.items() for each in images):
        if isinstance(image, Embedding):
            shot, twin = embed(new, image), None
        else:
            source, is_specimen = read_source(image), label == SPECIMEN
            twin = _twin(old, held, source, is_specimen=is_specimen)
            is_crop = _is_cropped(twin) if twin else cropped if is_specimen else usually_cropped
            shot = embed(new, source, cropped=is_crop, is_specimen=is_specimen)
        if twin:
            subjects[StoredShot.of(label, shot).digest] = twin.subject
            changes += [f"has {shot.name} as {twin.label}, not {label}"] if twin.label != label else []
        embedded[label].append(shot if subject is None else replace(shot, subject=str(subject)))
    shots, remarks, _ = vetted(new, embedded, force=force)
    before, after = (counted(framing_of(s.features) for s in own if s.label != SPECIMEN) for own in (held, shots))
    if before != after and len(held) == len(shots):
        changes.append(f"has {_listed(before)} photos, not {_listed(after)}")
    return Moved([replace(s, subject=s.subject or subjects.get(s.digest)) for s in shots], remarks, changes)


def _is_cropped(shot: StoredShot) -> bool:
    return FRAMED not in shot.features


def _twin(model: Model, held: Sequence[StoredShot], source: Source, *, is_specimen: bool) -> StoredShot | None:
    for is_crop in sorted({_is_cropped(shot) for shot in held}):
        photo = embed(model, source, cropped=is_crop or not model.finder, is_specimen=is_specimen)
        alike = [shot for shot in held if _is_cropped(shot) == is_crop]
        if photo.quad:
            apart = twins.distances(model, [photo.features], [shot.features for shot in alike])[0]
            if apart.min() < twins.SAME_FILE:
                return alike[apart.argmin()]
    return None


def missing_photos(state: State, offered: Mapping[str, Moved], allow_changes: bool) -> Missing:
    """The shots that the registry has and the offer lacks. Unless changes are allowed, any difference raises."""
    missing, lines = {}, []
    for country, name in sorted(state.store.names().items(), key=lambda row: row[1]):
        offer = offered.get(name, Moved([], [], []))
        held, given = _owners(state.store.current_shots(country)), _owners(offer.shots)
        lacking, extra = held - given, given - held
        for label, subject in list(extra):  # a photo that has gained a subject id stands for a shot that had none
            matched = min(extra[label, subject], lacking[label, None])
            extra[label, subject] -= matched
            lacking[label, None] -= matched
        gaps, surplus = (counted(label for label, _ in side.elements()) for side in (lacking, extra))
        if gaps:
            missing[name] = gaps
            lines.append(f"{name} lacks {_listed(gaps)}")
        if surplus:
            lines.append(f"{name} has no shot for {_listed(surplus)}")
        lines += [f"{name} {change}" for change in offer.changes[:10]]
    if lines and not allow_changes:
        heading = "Nothing has changed, since the photos are not the registry's, by class, subject and kind:"
        advice = "Mend that, or pass allow_changes=True (--allow-changes), which drops a country that has no photos."
        raise SupportError("\n  ".join([heading, *lines]) + f"\n{advice}")
    return missing


def switch(state: State, preset: str | None, model: Model, offered: Mapping[str, Moved]) -> None:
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


def _owners(shots: Sequence[StoredShot]) -> Counter[tuple[str, str | None]]:
    return Counter((shot.label, shot.subject) for shot in shots)


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())
