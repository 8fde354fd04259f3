"""Move a registry to a new model. It holds no pixels, so this takes the support photos again."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from fewpad.data.folders import subfolders
from fewpad.detector.model import Model
from fewpad.errors import SupportError
from fewpad.registry.shots import StoredShot
from fewpad.registry.state import State
from fewpad.registry.store import Contents, counted
from fewpad.registry.support import Classes, SupportImages, normal_name, whole_support

Supports = str | os.PathLike[str] | Mapping[str, SupportImages]
Owners = Counter[tuple[str, str | None]]  # photos by class and subject


def supports_by_country(state: State, supports: Supports) -> dict[str, Classes]:
    """Of the registered countries alone."""
    if not isinstance(supports, Mapping):
        supports = {folder.name: folder for folder in subfolders(Path(supports).expanduser(), "country")}
    named = {normal_name(name): images for name, images in supports.items()}
    if state.store.countries() and not any(map(state.store.find, named)):  # a wrong folder must not empty the registry
        raise SupportError("Nothing has changed, since no support set has the name of a registered country.")
    return {name: whole_support(images) for name, images in named.items() if state.store.find(name)}


def _shortfall(state: State, offered: Mapping[str, Owners], is_allowed: bool) -> dict[str, dict[str, int]]:
    """The shots that the registry has and the offer lacks, by country and class."""
    missing: dict[str, dict[str, int]] = {}
    lines = []
    for row in state.store.countries():
        name, held = row.summary.name, _owners(state.store.current_shots(row.id))
        lacking, extra = held - offered.get(name, Counter()), offered.get(name, Counter()) - held
        for label, subject in list(extra):  # a photo that has gained a subject id stands for a shot that had none
            matched = min(extra[label, subject], lacking[label, None])
            extra[label, subject] -= matched
            lacking[label, None] -= matched
        gaps, surplus = (counted(label for label, _ in side.elements()) for side in (lacking, extra))
        missing |= {name: gaps} if gaps else {}
        for counts, verb in ((gaps, "lacks"), (surplus, "has no shot for")):
            lines += [f"{name} {verb} {', '.join(f'{n} {label}' for label, n in counts.items())}"] if counts else []
    if lines and not is_allowed:
        heading = "Nothing has changed, since the photos are not the registry's, by class and subject:"
        advice = "Mend that, or pass allow_changes=True (--allow-changes), which drops a country that has no photos."
        raise SupportError("\n  ".join([heading, *lines]) + f"\n{advice}")
    return missing


def _owners(shots: list[StoredShot]) -> Owners:
    return Counter((shot.label, shot.subject) for shot in shots)


def switch(
    state: State, preset: str | None, model: Model, shots: Mapping[str, list[StoredShot]], allow_changes: bool
) -> dict[str, dict[str, int]]:
    """Within a writing transaction. Calibrations stay, as stale ones."""
    store = state.store
    missing = _shortfall(state, {name: _owners(own) for name, own in shots.items()}, allow_changes)
    earlier = {row.id: store.contents(row.id) for row in store.countries()}
    store.replace_model(preset, model)
    for country, contents in earlier.items():
        if contents.name in shots:
            ids = store.add_shots(country, shots[contents.name])
            state.commit(country, "moved to a new model", Contents(contents.name, ids, contents.calibration))
        else:
            store.delete_country(country)
    return missing
