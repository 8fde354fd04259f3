"""Delete a subject, a case or single shots from a registry's tables. It runs within a writing transaction."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fewpad.detector.model import Model
from fewpad.errors import RefusedChangeError
from fewpad.results import Erasure
from fewpad.storage import sessions, twins
from fewpad.storage.backend import among
from fewpad.storage.cases import CaseRow
from fewpad.storage.store import Store

Owners = dict[int, int]  # from shot id to country id


class Deleted(NamedTuple):
    report: Erasure
    shots: list[int]  # refits that learned from these must be fitted again
    changed_countries: list[int]  # what is derived from these must be derived again


def delete(
    store: Store,
    model: Model,
    subject: str | None,
    country: str | None,
    shot_ids: Collection[int],
    force: bool,
    reference: str | None = None,
) -> Deleted:
    """`subject` is a digest. With `country`, only that country is searched, and `shot_ids` must be its shots.

    With `reference`, that case goes too, and any shot that was made from it.
    """
    names = store.names()
    only = None if country is None else store.country(country).id
    if strangers := set(shot_ids) - set(store.shot_ids(only) if only else ()):
        raise RefusedChangeError(f"{country} has no shot {min(strangers)}, now or in its history.")
    owned = store.shots_of_subject(subject) if subject else {}
    owners = {shot: owner for shot, owner in owned.items() if only in (None, owner)}
    owners |= dict.fromkeys(shot_ids, only or 0)
    cases = [case for case in store.cases.of_sender(subject, reference) if only in (None, case.country)]
    owners |= _shots_of(store, model, cases)
    owners |= _twins(store, model, owners, only)
    store.cases.delete(f"id {among(case.id for case in cases)}")
    before = {owner: store.contents(owner) for owner in set(owners.values())}
    store.delete_shots(list(owners))

    erased_sessions = sessions.erase(store, subject, reference) if only is None else 0
    calibrated = _erase_scores(store, subject, only) if subject else set()
    for holder in {case.subject for case in cases if case.is_sampled} - {subject}:
        calibrated |= _erase_scores(store, holder, only, only_of_cases=True)
    removed = {owner for owner in before if not store.is_usable(store.contents(owner))}
    if removed and not force:
        raise RefusedChangeError(
            f"Nothing was erased, since {', '.join(sorted(names[owner] for owner in removed))} would have no bona fide "
            "photo left. Add one first, or pass force=True (--force) to remove the country too."
        )
    deleted = [*owners, *(shot for owner in removed for shot in store.shot_ids(owner))]
    for owner in removed:
        store.delete_country(owner)
    for owner in before.keys() - removed:
        if (contents := store.contents(owner)) != before[owner]:
            store.add_version(owner, "erased shots", contents)
    anonymous = (owner for owner in store.shots_of_subject(None).values() if owner in before)
    report = Erasure(
        shots=dict(Counter(names[owner] for owner in owners.values())),
        calibrations=tuple(sorted(names[owner] for owner in calibrated)),
        refits=0,
        removed_countries=tuple(sorted(names[owner] for owner in removed)),
        anonymous_shots=dict(Counter(names[owner] for owner in anonymous)),
        cases=len(cases),
        sessions=erased_sessions,
    )
    return Deleted(report, deleted, sorted((before.keys() | calibrated) - removed))


def _shots_of(store: Store, model: Model, cases: Sequence[CaseRow]) -> Owners:
    """The shots of these cases' photos: made from them, or registered with their subject or none.

    After a change of model a case has no features. A shot of its subject and label may be its own, and so it goes.
    """
    found = {}
    for country in {case.country for case in cases if case.country}:
        photos = {case: store.cases.features(case.id) for case in cases if case.country == country}
        subjects, kept = {None, *(case.subject for case in photos)}, [photo for photo in photos.values() if photo]
        unreadable = {(case.subject, case.label) for case, photo in photos.items() if not photo}
        shots = [shot for shot in store.shots(store.shot_ids(country)) if shot.subject in subjects]
        for shot, apart in zip(shots, twins.distances(model, [shot.features for shot in shots], kept), strict=True):
            if (apart < twins.SAME_FILE).any() or (shot.subject, shot.label) in unreadable:
                found[shot.id] = country
    return found


def _twins(store: Store, model: Model, erased: Owners, only: int | None) -> Owners:
    """Other copies of the erased photos: stored without the subject's id, or in another version."""
    photos = [shot.features for shot in store.shots(list(erased))]
    anonymous = set(store.shots_of_subject(None).values()) if erased and only is None else set()
    found = {}
    for country in anonymous | set(erased.values()):
        shots, current = store.shots(store.shot_ids(country)), set(store.contents(country).shots)
        nearest = twins.distances(model, photos, [shot.features for shot in shots]).min(axis=0)
        for shot, distance in zip(shots, nearest, strict=True):
            # A re-saved copy may be a false match, so it is deleted only if no current version uses it and it has no
            # subject id. Any other shot must be the very same file.
            is_spare = shot.subject is None and shot.id not in current
            if distance < (model.settings.scoring.resaving_distance if is_spare else twins.SAME_FILE):
                found[shot.id] = country
    return found


def _erase_scores(store: Store, subject: str, only: int | None, *, only_of_cases: bool = False) -> set[int]:
    """Take the subject's scores out of calibrations, and return the countries that had any."""
    countries = set()
    for number, country, settings in store.settings_with_subject(subject):
        if settings.calibration and only in (None, country) and (settings.calibration.from_cases or not only_of_cases):
            rest = settings.calibration.without(subject)
            store.replace_settings(number, settings.model_copy(update={"calibration": rest}))
            countries.add(country)
    return countries
