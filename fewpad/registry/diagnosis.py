"""Check a registry's store, rebuild what is derived from it, and point at support sets that deserve a look."""

from collections.abc import Iterator

import numpy as np

from fewpad.cases.keeping import tidy_up
from fewpad.cases.leave_one_out import MISLABEL_MARGIN, left_out_margins
from fewpad.classes import BONA_FIDE, SPECIMEN, is_attack
from fewpad.detector.design import Design
from fewpad.detector.model import Model
from fewpad.progress import tracked
from fewpad.registry.state import State
from fewpad.registry.vetting import GREY_COPY, confusions, grey_copies, swaps
from fewpad.results import Finding
from fewpad.storage import twins
from fewpad.storage.cases import parts
from fewpad.storage.shots import StoredShot, by_class, support_of
from fewpad.storage.store import CountryRow

ENOUGH_SHOTS = 4


def model_warning(model: Model, preset: str | None) -> str | None:
    if not (weakness := model.settings.scoring.weakness):
        return None
    advice = "switch to today's preset" if preset else "fit a new one with `fewpad fit`, or take a preset, and switch"
    return (
        f"This registry's model {weakness}. "
        f"With each country's support folder in SUPPORTS, {advice}: "
        f"fewpad switch-model {preset.partition('-')[0] if preset else 'MODEL'} SUPPORTS"
    )


def doctor(state: State) -> list[Finding]:
    """Check the store, rebuild the indices, and list what deserves a look. A damaged store raises, untouched."""
    store, findings = state.store, []
    with store.reading():
        store.require_sound()
        names = [row.summary.name for row in store.countries()]
        state.refitted_model  # noqa: B018  # loading it checks it
        if warning := model_warning(state.model, store.header().preset):
            findings.append(Finding("outdated_model", "", warning))
    for name in tracked(names, "Checking the store", "country"):
        with store.reading():
            if row := store.find(name):
                store.shots(store.shot_ids(row.id))
    _check_cases(state)
    for name in tracked(names, "Rebuilding the indices", "country"):
        with store.writing():
            if row := store.find(name):
                state.refresh(row.id)
    seen: dict[int, tuple[str, int]] = {}
    for name in tracked(names, "Examining", "country"):
        with state.reading():
            if row := store.find(name):
                shots = store.current_shots(row.id)
                findings += [*_duplicates(state, name, shots, seen), *_misfits(state, name, shots), *_gaps(state, row)]
    return findings


def _check_cases(state: State) -> None:
    """Reading them checks them. The expired ones are then deleted."""
    store = state.store
    with store.reading():
        ids = store.cases.ids("TRUE")
    for part in tracked(parts(ids), "Checking the cases", "batch"):
        with store.reading():
            store.cases.public(store.cases.by_id(part))
            for number in part:
                store.cases.features(number)
    with store.reading():
        state.forget_cases()
        if ids:
            state.reuse_index.catch_up()
    tidy_up(store)


def _duplicates(
    state: State, name: str, shots: list[StoredShot], seen: dict[int, tuple[str, int]]
) -> Iterator[Finding]:
    for shot in shots:
        other, twin = seen.setdefault(hash(twins.photo_key(shot.features)), (name, shot.id))
        if other != name:
            yield Finding("duplicate", name, f"Shot {shot.id} is also shot {twin} of {other}.", (shot.id, twin))
    photos = [shot.features for shot in shots]
    is_twin = twins.distances(state.model, photos, photos) < state.model.settings.scoring.resaving_distance
    for first, second in np.argwhere(np.triu(is_twin, 1)):
        ids = shots[first].id, shots[second].id
        yield Finding("duplicate", name, f"Shots {ids[0]} and {ids[1]} seem to be one photo.", ids)


def _misfits(state: State, name: str, shots: list[StoredShot]) -> Iterator[Finding]:
    design, classes = Design(state.model, support_of(shots)), by_class(shots)
    for label, swap in swaps(state.model, support_of(shots)).items():
        yield Finding("swapped_classes", name, swap.sentence, tuple(s.id for s in classes[BONA_FIDE] + classes[label]))
    greys = [classes[BONA_FIDE][index].id for index in grey_copies(state.model, support_of(shots), design)]
    yield from (Finding("mislabelled", name, f"Shot {grey}: {GREY_COPY}", (grey,)) for grey in greys)
    for shot, margin in left_out_margins(state.refitted_model, shots):
        if shot.label == BONA_FIDE and margin < -MISLABEL_MARGIN and shot.id not in greys:
            yield Finding("mislabelled", name, f"Shot {shot.id} is bona fide, but scores like an attack.", (shot.id,))
        elif is_attack(shot.label) and margin > MISLABEL_MARGIN and not design.is_grey_copy([shot.features]):
            yield Finding("mislabelled", name, f"Shot {shot.id} is {shot.label}, but scores as bona fide.", (shot.id,))
    for stray in (classes[label][index].id for label, index in design.strays):
        yield Finding("other_design", name, f"Shot {stray} seems to show another design than the rest.", (stray,))
    yield from (Finding("confusable", name, sentence) for sentence in confusions(state, name, design))


def _gaps(state: State, row: CountryRow) -> Iterator[Finding]:
    country = state.summary(row)
    counts = {BONA_FIDE: 0} | {label: count for label, count in country.shots.items() if label != SPECIMEN}
    if thin := [f"{count} {label}" for label, count in counts.items() if count < ENOUGH_SHOTS]:
        yield Finding("thin_support", country.name, f"It has {', '.join(thin)}; a class should have {ENOUGH_SHOTS}.")
    if country.is_stale:
        remedy = "Calibrate it again" if country.calibration else "Set its threshold again"
        yield Finding("stale_calibration", country.name, f"Its shots, the priors or the code have changed. {remedy}.")
