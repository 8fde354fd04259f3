"""Erase a subject, or single shots, from everything in a registry. It runs within a writing transaction."""

from collections import Counter
from collections.abc import Collection

from fewpad.errors import RefusedChangeError
from fewpad.registry import twins
from fewpad.registry.editing import is_usable
from fewpad.registry.refit import refit_without
from fewpad.registry.state import State
from fewpad.results import Erasure

Owners = dict[int, int]  # each shot's country


def erase(state: State, subject: str | None, country: str | None, shot_ids: Collection[int], force: bool) -> Erasure:
    """`subject` is a digest. `country` confines it to one country, and says whose `shot_ids` they are."""
    store, names = state.store, state.store.names()
    only = None if country is None else store.country(country).id
    if strangers := set(shot_ids) - set(store.shot_ids(only) if only else ()):
        raise RefusedChangeError(f"{country} has no shot {min(strangers)}, now or in its history.")
    owned = store.shots_of_subject(subject) if subject else {}
    owners = {shot: owner for shot, owner in owned.items() if only in (None, owner)} | dict.fromkeys(
        shot_ids, only or 0
    )
    owners |= _twins(state, owners, only)
    before = {owner: store.contents(owner) for owner in set(owners.values())}
    store.delete_shots(list(owners))

    calibrated = _erase_scores(state, subject, only) if subject else set()
    removed = {owner for owner in before if not is_usable(state, store.contents(owner))}
    if removed and not force:
        raise RefusedChangeError(
            f"Nothing was erased, since {', '.join(sorted(names[owner] for owner in removed))} would have no bona fide "
            "photo left. Add one first, or pass force=True (--force) to remove the country too."
        )
    deleted = [*owners, *(shot for owner in removed for shot in store.shot_ids(owner))]
    for owner in removed:
        store.delete_country(owner)
    for owner in sorted((before.keys() | calibrated) - removed):
        if owner in before and (contents := store.contents(owner)) != before[owner]:
            store.add_version(owner, "erased shots", contents)
        state.derive(owner)
    refits = refit_again_without(state, deleted)
    anonymous = (owner for owner in store.shots_of_subject(None).values() if owner in before)
    return Erasure(
        shots=dict(Counter(names[owner] for owner in owners.values())),
        calibrations=tuple(sorted(names[owner] for owner in calibrated)),
        refits=refits,
        removed_countries=tuple(sorted(names[owner] for owner in removed)),
        anonymous_shots=dict(Counter(names[owner] for owner in anonymous)),
    )


def refit_again_without(state: State, deleted: Collection[int]) -> int:
    """The number of refits that had learned from the deleted shots."""
    in_use = state.refit_digest
    refits = refit_without(state, deleted)
    if state.refit_digest != in_use:
        state.commit_new_priors("fitted again after an erasure")
    return refits


def _twins(state: State, erased: Owners, only: int | None) -> Owners:
    """The same photos, where they were also stored without the subject's id, or in another version."""
    store, photos = state.store, [shot.features for shot in state.store.shots(list(erased))]
    anonymous = set(store.shots_of_subject(None).values()) if erased and only is None else set()
    found = {}
    for country in anonymous | set(erased.values()):
        shots, current = store.shots(store.shot_ids(country)), set(store.contents(country).shots)
        nearest = twins.distances(state.model, photos, [shot.features for shot in shots]).min(axis=0)
        for shot, distance in zip(shots, nearest, strict=True):
            # A likeness that falls short of proof never takes a shot that is in use, or that is known to be another's.
            is_spare = shot.subject is None and shot.id not in current
            if distance < (twins.same_photo(state.model) if is_spare else twins.SAME_FILE):
                found[shot.id] = country
    return found


def _erase_scores(state: State, subject: str, only: int | None) -> set[int]:
    """Gives the countries whose calibrations held any."""
    countries = set()
    for number, country, point in state.store.operating_points_of_subject(subject):
        if point.calibration and only in (None, country):
            rest = point.model_copy(update={"calibration": point.calibration.without(subject)})
            state.store.replace_operating_point(number, rest)
            countries.add(country)
    return countries
