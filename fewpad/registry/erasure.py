"""Erase a subject, or single shots, from everything in a registry. It runs within a writing transaction."""

from collections import Counter
from collections.abc import Collection

from fewpad.errors import RefusedChangeError
from fewpad.registry.editing import is_usable
from fewpad.registry.refit import refit_without
from fewpad.registry.state import State
from fewpad.results import Erasure


def erase(state: State, subject: str | None, country: str | None, shot_ids: Collection[int], force: bool) -> Erasure:
    """`subject` is a digest. `country` confines it to one country, and says whose `shot_ids` they are."""
    store = state.store
    only = None if country is None else store.country(country).id
    names = {row.id: row.summary.name for row in store.countries()}
    if strangers := set(shot_ids) - set(store.shot_ids(only) if only else ()):
        raise RefusedChangeError(f"{country} has no shot {min(strangers)}, now or in its history.")
    owned = store.shots_of_subject(subject) if subject else []
    owners = {shot: owner for owner, shot in owned if only in (None, owner)} | dict.fromkeys(shot_ids, only or 0)
    before = {owner: store.contents(owner) for owner in set(owners.values())}
    store.delete_shots(list(owners))

    calibrated = set()
    for number, owner, record in store.calibrations_of_subject(subject) if subject else ():
        if subject and only in (None, owner):
            store.replace_calibration(number, record.without(subject))
            calibrated.add(owner)
    removed = {owner for owner in before if not is_usable(state, store.contents(owner))}
    if removed and not force:
        raise RefusedChangeError(
            f"Nothing was erased, since {', '.join(sorted(names[owner] for owner in removed))} would have no bona fide "
            "photo left. Add one first, or pass force=True (--force) to remove the country too."
        )
    deleted = [*owners, *(shot for owner in removed for shot in store.shot_ids(owner))]
    for owner in removed:
        store.delete_country(owner)
    refits = refit_without(state, deleted)
    for owner in sorted((names.keys() if refits else before.keys() | calibrated) - removed):
        if owner in before and (contents := store.contents(owner)) != before[owner]:
            store.add_version(owner, "erased shots", contents)
        state.derive(owner)
    return Erasure(
        dict(Counter(names[owner] for owner in owners.values())),
        tuple(sorted(names[owner] for owner in calibrated)),
        refits,
        tuple(sorted(names[owner] for owner in removed)),
    )
