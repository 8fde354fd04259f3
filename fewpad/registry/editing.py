"""Changes to one country, each a new version in its history, and the checks that come before them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from fewpad.classes import is_attack
from fewpad.detector.design import Design
from fewpad.detector.embedding import Embedding
from fewpad.detector.head import Head
from fewpad.errors import CountryExistsError, RefusedChangeError, SupportError
from fewpad.registry.calibration_record import CalibrationRecord
from fewpad.registry.shots import StoredShot, by_class
from fewpad.registry.state import State
from fewpad.registry.store import Contents
from fewpad.registry.support import remarks_on_fit, require_few, usable_shots
from fewpad.results import Country

Embedded = Mapping[str, list[Embedding]]


def require_free(state: State, name: str, advice: str = "Pass replace=True (--replace) to replace it.") -> None:
    if state.store.find(name):
        raise CountryExistsError(f"{name!r} is registered already. {advice}")


def vetted(
    state: State, name: str, embedded: Embedded, held: Iterable[StoredShot] = ()
) -> tuple[list[StoredShot], list[str]]:
    """The new shots that are worth storing beside those held, and remarks on what deserves a look."""
    known = {
        label: [Embedding(f"shot {shot.id}", "", (), {}, shot.features) for shot in own]
        for label, own in by_class(held).items()
    }
    shots, remarks = usable_shots({c: [*known.get(c, []), *embedded.get(c, [])] for c in sorted({*known, *embedded})})
    support = {label: [shot.features for shot in own] for label, own in shots.items()}
    design = Design(state.model, support)
    remarks += remarks_on_fit(shots, design, Head(state.scorer, support))
    remarks += confusions(state, name, design).values()
    new = [StoredShot.of(c, shot) for c, own in shots.items() for shot in own if shot not in known.get(c, [])]
    return new, remarks


def confusions(state: State, name: str, design: Design) -> dict[str, str]:
    return {
        other: f"It is confusable with {other} (similarity {likeness:.2f}): a card of one may be taken for the other."
        for other, likeness in state.nearest(design.both_ways_up).items()
        if other != name and likeness >= state.least_similarity
    }


def put_country(
    state: State, name: str, shots: Iterable[StoredShot], change: str, record: CalibrationRecord | None = None
) -> Country:
    """In place of any country of that name, whose history goes on and whose calibration turns stale."""
    store, row = state.store, state.store.find(name)
    country = row.id if row else store.add_country(name)
    kept = store.contents(country).calibration if row else None
    calibration = store.add_calibration(country, record) if record else kept
    return state.commit(country, change, Contents(name, store.add_shots(country, shots), calibration))


def add_shots(state: State, name: str, shots: list[StoredShot]) -> Country:
    row = state.store.country(name)
    contents = state.store.contents(row.id)
    held = {shot.digest for shot in state.store.shots(contents.shots)}  # another process may have just added one
    if not (new := [shot for shot in shots if shot.digest not in held]):
        return row.summary
    require_few(len(held) + len(new))
    ids = contents.shots + state.store.add_shots(row.id, new)
    return state.commit(row.id, f"added {len(new)} shots", replace(contents, shots=ids))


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
    require_free(state, new_name, "Choose another name.")
    return state.commit(country, "renamed", replace(state.store.contents(country), name=new_name))


def roll_back(state: State, name: str, number: int | None) -> Country:
    country = state.store.country(name).id
    latest = state.store.latest_version(country)
    number = latest - 1 if number is None else number
    if not 1 <= number < latest:
        raise RefusedChangeError(f"{name} is at version {latest}, and has no earlier version {number}.")
    contents = state.store.contents(country, number)
    if not is_usable(state, contents):
        raise RefusedChangeError(f"The bona fide shots of version {number} have been erased.")
    if contents.name != name:
        require_free(state, contents.name, f"Version {number} has that name, so rename the other country first.")
    return state.commit(country, f"rolled back to version {number}", contents)


def is_usable(state: State, contents: Contents) -> bool:
    return not all(is_attack(shot.label) for shot in state.store.shots(contents.shots))


def set_calibration(state: State, name: str, record: CalibrationRecord | None) -> Country:
    country = state.store.country(name).id
    contents = replace(
        state.store.contents(country), calibration=state.store.add_calibration(country, record) if record else None
    )
    return state.commit(country, "calibrated" if record else "dropped its calibration", contents)
