"""Changes to one country, each a new version in its history. They run within a writing transaction."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from fewpad.classes import is_attack
from fewpad.errors import CountryExistsError, RefusedChangeError, SupportError
from fewpad.registry import twins
from fewpad.registry.operating_point import OperatingPoint
from fewpad.registry.shots import StoredShot, subject_digest
from fewpad.registry.state import PRIORS_CHANGED, State
from fewpad.registry.store import Contents
from fewpad.registry.support import require_few
from fewpad.registry.vetting import Embedded
from fewpad.results import Country


def require_room(
    state: State,
    names: Collection[str],
    *,
    replaces: bool = False,
    advice: str = "Pass replace=True (--replace) to replace it.",
    renamed: str | None = None,
) -> None:
    """`Estonia` beside `estonia` would take over some of its checks. A pair that is there already may stay."""
    taken = set(state.store.names().values())
    folded = {name.casefold(): name for name in taken - {renamed}}
    for name in names:
        if name in taken and not replaces:
            raise CountryExistsError(f"{name!r} is registered already. {advice}")
        if name not in taken and (other := folded.get(name.casefold())):
            raise CountryExistsError(
                f"{name!r} is registered already as {other!r}. Use that spelling, or another name."
            )


def put_country(
    state: State, name: str, shots: Iterable[StoredShot], change: str, point: OperatingPoint | None = None
) -> Country:
    """In place of any country of that name, whose history goes on and whose calibration turns stale."""
    store, row = state.store, state.store.find(name)
    country = row.id if row else store.add_country(name)
    kept = store.contents(country).operating_point if row else None
    number = (point and store.add_operating_point(country, point)) or kept
    return state.commit(country, change, Contents(name, store.add_shots(country, shots), number))


def add_shots(state: State, name: str, shots: Sequence[StoredShot], offered: Embedded) -> Country:
    """`shots` are those of the `offered` photos that were new when they were vetted."""
    row = state.store.country(name)
    contents = state.store.contents(row.id)
    held = state.store.shots(contents.shots)
    _name_subjects(state, held, offered)
    digests = {shot.digest for shot in held}  # another process may have just added one
    if not (new := [shot for shot in shots if shot.digest not in digests]):
        return state.summary(row)
    require_few(len(held) + len(new))
    ids = contents.shots + state.store.add_shots(row.id, new)
    return state.commit(row.id, f"added {len(new)} shots", replace(contents, shots=ids))


def _name_subjects(state: State, held: Sequence[StoredShot], offered: Embedded) -> None:
    """A held photo that comes again with a subject id takes that id, so that the subject can be erased."""
    named = [(p, subject) for own in offered.values() for p in own if p.quad and (subject := subject_digest(p.subject))]
    apart = twins.distances(state.model, [photo.features for photo, _ in named], [shot.features for shot in held])
    for row, column in zip(*(apart < twins.SAME_FILE).nonzero(), strict=True):
        (photo, subject), shot = named[row], held[column]
        if shot.subject not in (None, subject):
            raise SupportError(f"{photo.name} is shot {shot.id}, which has another subject id. Erase that shot first.")
        state.store.set_subject(shot.id, subject)


def remove_shots(state: State, name: str, ids: Collection[int]) -> Country:
    country = state.store.country(name).id
    contents = state.store.contents(country)
    if strangers := set(ids) - set(contents.shots):
        raise RefusedChangeError(f"{name} has no shot {min(strangers)}. `fewpad shots` lists its shots.")
    kept = replace(contents, shots=tuple(shot for shot in contents.shots if shot not in ids))
    if not is_usable(state, kept):
        raise SupportError(f"That would leave {name} no bona fide photo or specimen. Remove the country instead.")
    return state.commit(country, f"removed {len(set(ids))} shots", kept)


def rename(state: State, name: str, new_name: str) -> Country:
    country = state.store.country(name).id
    require_room(state, [new_name], advice="Choose another name.", renamed=name)
    return state.commit(country, "renamed", replace(state.store.contents(country), name=new_name))


def roll_back(state: State, name: str, number: int | None, latest: int | None) -> Country:
    """By default it undoes the country's own latest change. A refit is the whole registry's."""
    country = state.store.country(name).id
    history = state.store.history(country)
    if latest not in (None, history[-1].number):
        raise RefusedChangeError("The country has been changed meanwhile. Look at its history again.")
    if number is None:
        number = max(version.number for version in history if not version.change.startswith(PRIORS_CHANGED)) - 1
    if not 1 <= number < history[-1].number:
        raise RefusedChangeError(f"{name} is at version {history[-1].number}, and has no earlier version {number}.")
    contents = state.store.contents(country, number)
    if not is_usable(state, contents):
        raise RefusedChangeError(f"The bona fide shots of version {number} were erased, or went with an earlier model.")
    if contents.name != name:
        advice = f"Version {number} has that name, so rename the other country first."
        require_room(state, [contents.name], advice=advice, renamed=name)
    return state.commit(country, f"rolled back to version {number}", contents)


def is_usable(state: State, contents: Contents) -> bool:
    return not all(is_attack(shot.label) for shot in state.store.shots(contents.shots))


def change_operating_point(state: State, name: str, change: str, **fields: object) -> Country:
    store, country = state.store, state.store.country(name).id
    contents = store.contents(country)
    point = store.operating_point(contents.operating_point).model_copy(update=fields)
    return state.commit(country, change, replace(contents, operating_point=store.add_operating_point(country, point)))
