"""Check a registry's store, rebuild what is derived from it, and point at support sets that deserve a look."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from fewpad.classes import BONA_FIDE, SPECIMEN, is_attack
from fewpad.detector.design import Design
from fewpad.detector.features import TEXTURE
from fewpad.progress import tracked
from fewpad.registry.editing import confusions
from fewpad.registry.refit import left_out_margins
from fewpad.registry.shots import StoredShot, by_class, support_of
from fewpad.registry.state import State
from fewpad.results import Country, Finding

ENOUGH_SHOTS = 4
CLEARLY = 1.0  # deviations on the wrong side of the threshold
NEAR_DUPLICATE = 0.25  # deviations. A photo saved anew moves by about 0.2, and another of the same card by 0.3 to 1


def examine(state: State) -> list[Finding]:
    """Nothing is written unless the whole store is sound. Checks wait for SQLite's own test, then go on."""
    store, findings = state.store, []
    with store.reading():
        store.require_sound()
        names = [row.summary.name for row in store.countries()]
        state.scorer  # noqa: B018  # loading it checks it
    for name in tracked(names, "Checking the store", "country"):
        with store.reading():
            if row := store.find(name):
                store.shots(store.shot_ids(row.id))
    for name in tracked(names, "Rebuilding the indices", "country"):
        with store.writing():
            if row := store.find(name):
                state.derive(row.id)
    seen: dict[int, tuple[str, int]] = {}
    for name in tracked(names, "Examining", "country"):
        with state.reading():
            if row := store.find(name):
                shots = store.current_shots(row.id)
                findings += [*_duplicates(state, name, shots, seen), *_misfits(state, name, shots), *_gaps(row.summary)]
    return findings


def _duplicates(
    state: State, name: str, shots: list[StoredShot], seen: dict[int, tuple[str, int]]
) -> Iterator[Finding]:
    for shot in shots:
        other, twin = seen.setdefault(hash(shot.features[TEXTURE].tobytes()), (name, shot.id))
        if other != name:
            yield Finding("duplicate", name, f"Shot {shot.id} is also shot {twin} of {other}.", (shot.id, twin))
    prior = state.model.texture_prior
    rows = prior.whitened(np.stack([shot.features[TEXTURE] for shot in shots]))
    for (one, first), (two, second) in combinations(zip(shots, rows, strict=True), 2):
        if np.linalg.norm(first - second) < NEAR_DUPLICATE * np.sqrt(len(first)):
            yield Finding("duplicate", name, f"Shots {one.id} and {two.id} seem to be one photo.", (one.id, two.id))


def _misfits(state: State, name: str, shots: list[StoredShot]) -> Iterator[Finding]:
    design = Design(state.model, support_of(shots))
    for shot, margin in left_out_margins(state.scorer, shots):
        if shot.label == BONA_FIDE and margin < -CLEARLY:
            yield Finding("mislabelled", name, f"Shot {shot.id} is bona fide, but scores like an attack.", (shot.id,))
        elif is_attack(shot.label) and margin > CLEARLY and not design.is_grey_copy([shot.features]):
            yield Finding("mislabelled", name, f"Shot {shot.id} is {shot.label}, but scores as bona fide.", (shot.id,))
    for stray in (by_class(shots)[label][place].id for label, place in design.strays):
        yield Finding("other_design", name, f"Shot {stray} seems to show another design than the rest.", (stray,))
    yield from (Finding("confusable", name, sentence) for sentence in confusions(state, name, design).values())


def _gaps(country: Country) -> Iterator[Finding]:
    counts = {BONA_FIDE: 0} | {label: count for label, count in country.shots.items() if label != SPECIMEN}
    if thin := [f"{count} {label}" for label, count in counts.items() if count < ENOUGH_SHOTS]:
        yield Finding("thin_support", country.name, f"It has {', '.join(thin)}; a class should have {ENOUGH_SHOTS}.")
    if country.calibration and country.calibration.is_stale:
        yield Finding("stale_calibration", country.name, "Its shots or the prior have changed. Calibrate it again.")
