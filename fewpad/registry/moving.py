"""Move a registry to a new model. It holds no pixels, so this takes the support photos again."""

import os
from collections.abc import Mapping, Sized
from pathlib import Path

from fewpad.data.folders import subfolders
from fewpad.detector.model import Model
from fewpad.errors import SupportError
from fewpad.registry.shots import StoredShot, by_class
from fewpad.registry.state import State
from fewpad.registry.store import Contents
from fewpad.registry.support import Classes, SupportImages, normal_name, whole_support

Supports = str | os.PathLike[str] | Mapping[str, SupportImages]


def supports_by_country(state: State, supports: Supports) -> dict[str, Classes]:
    """Of the registered countries alone."""
    if not isinstance(supports, Mapping):
        supports = {folder.name: folder for folder in subfolders(Path(supports).expanduser(), "country")}
    named = {normal_name(name): images for name, images in supports.items()}
    return {name: whole_support(images) for name, images in named.items() if state.store.find(name)}


def shortfall(state: State, offered: Mapping[str, Mapping[str, Sized]], is_allowed: bool) -> dict[str, dict[str, int]]:
    """The shots that the registry has and the offer lacks, by country and class."""
    missing = {}
    for country in (row.summary for row in state.store.countries()):
        gaps = {c: count - len(offered.get(country.name, {}).get(c, ())) for c, count in country.shots.items()}
        if lacking := {label: gap for label, gap in gaps.items() if gap > 0}:
            missing[country.name] = lacking
    if missing and not is_allowed:
        lines = (f"{name}: {', '.join(f'{n} {c}' for c, n in gaps.items())}" for name, gaps in missing.items())
        advice = "Add them, or pass allow_missing=True (--allow-missing), which drops a country that has no photos."
        raise SupportError(
            "\n  ".join(["Nothing has changed, since these photos are missing:", *lines]) + f"\n{advice}"
        )
    return missing


def switch(
    state: State, preset: str | None, model: Model, shots: Mapping[str, list[StoredShot]], allow_missing: bool
) -> dict[str, dict[str, int]]:
    """Within a writing transaction. Calibrations stay, as stale ones."""
    store = state.store
    missing = shortfall(state, {name: by_class(own) for name, own in shots.items()}, allow_missing)
    earlier = {row.id: store.contents(row.id) for row in store.countries()}
    store.replace_model(preset, model)
    for country, contents in earlier.items():
        if contents.name in shots:
            ids = store.add_shots(country, shots[contents.name])
            state.commit(country, "moved to a new model", Contents(contents.name, ids, contents.calibration))
        else:
            store.delete_country(country)
    return missing
