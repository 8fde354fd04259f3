"""Refit the model's priors (its linear discriminants) on a registry's stored shots. It needs no photos."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from safetensors.numpy import save

from fewpad.arrays import Floats
from fewpad.cases.leave_one_out import left_out_margins
from fewpad.classes import BONA_FIDE, SPECIMEN
from fewpad.detector.enrolment import is_for_composite_check
from fewpad.detector.model import Model
from fewpad.detector.parts import Prior, arrays_of, unit
from fewpad.errors import RefusedChangeError
from fewpad.metrics import eer
from fewpad.progress import tracked
from fewpad.registry.state import State, priors_digest
from fewpad.results import Refit
from fewpad.storage.shots import StoredShot

Shots = Sequence[StoredShot]  # of one country

AIM = 2  # how far from the midpoint a shot should read, in gaps between the classes that the model was fitted on
MIN_COUNTRIES, MAX_COUNTRIES, MAX_MEASURED = 2, 100, 20
MIN_PER_SIDE, MAX_PER_SIDE = 2, 12


def refit(state: State, *, force: bool = False, dry_run: bool = False) -> Refit:
    """Learn the priors from the registry's own shots. Unless forced, keep them only if the error is no worse."""
    with state.store.reading():
        model, in_use, countries = state.model, shots_in_use(state), _refit_countries(state)
    before, after = left_out_errors(model, in_use, countries)
    if applies := not dry_run and (force or after <= before):
        with state.store.writing():
            store_refit(state, _refit_countries(state))  # read again: some may have been erased
            state.commit_new_priors("refitted")
    return Refit(len(countries), before, after, applies)


def undo_refit(state: State) -> None:
    """Go back to the priors before the latest refit."""
    with state.store.writing():
        if not (latest := state.store.latest_refit()):
            raise RefusedChangeError("There is no refit to undo.")
        state.store.delete_refit(latest[0])
        state.commit_new_priors("undid a refit")


def _refit_countries(state: State) -> list[Shots]:
    """The shots of each country that a prior can learn from. Of over 100 countries, a seeded sample."""
    if not state.model.priors:
        raise RefusedChangeError("This model has no linear prior to refit. Train it again with `fewpad train`.")
    rows, chosen = state.store.countries(), []
    for index in np.random.default_rng(0).permutation(len(rows)):
        if shots := _usable_shots(state.model, state.store.current_shots(rows[index].id)):
            chosen.append(shots)
        if len(chosen) == MAX_COUNTRIES:
            break
    if len(chosen) < MIN_COUNTRIES:
        raise RefusedChangeError(
            f"A refit needs {MIN_COUNTRIES} countries, each with {MIN_PER_SIDE} bona fide photos and as many "
            f"attacks of 192 px or more. This registry has {len(chosen)}."
        )
    return chosen


def left_out_errors(model: Model, in_use: Collection[int], countries: Sequence[Shots]) -> tuple[float, float]:
    """The leave-one-country-out EER before and after. `in_use` are the shots that today's priors were refitted on."""
    margins: list[dict[bool, list[float]]] = [{True: [], False: []} for _ in range(2)]
    for left_out in tracked(countries[:MAX_MEASURED], "Leaving each country out", "country"):
        others = [shots for shots in countries if shots is not left_out]
        earlier = [kept for shots in others if (kept := _usable_shots(model, [s for s in shots if s.id in in_use]))]
        for training, found in zip((earlier, others), margins, strict=True):
            for shot, margin in left_out_margins(replace(model, refitted=_priors(model, training)), left_out):
                found[shot.label == BONA_FIDE].append(margin)
    before, after = (eer(found[True], {"attack": found[False]}) for found in margins)
    return before, after


def store_refit(state: State, countries: Sequence[Shots], number: int | None = None) -> None:
    content = save(arrays_of(dict(_priors(state.model, countries))))
    state.store.put_refit(priors_digest(content), [[shot.id for shot in shots] for shots in countries], content, number)


def shots_in_use(state: State) -> set[int]:
    latest = state.store.latest_refit()
    return set(chain(*state.store.refit_sources()[latest[0]])) if latest else set()


def refit_without(state: State, deleted: Collection[int]) -> int:
    """Fit again each refit that learned from the deleted shots, and count them."""
    in_use = state.refit_digest
    touched = {n: sources for n, sources in state.store.refit_sources().items() if set(deleted) & set(chain(*sources))}
    for number, sources in touched.items():
        left = (_usable_shots(state.model, state.store.shots(ids)) for ids in sources)
        store_refit(state, [shots for shots in left if shots], number)
    if state.refit_digest != in_use:
        state.commit_new_priors("fitted again after an erasure")
    return len(touched)


def _usable_shots(model: Model, shots: Shots) -> Shots:
    """A country's latest bona fide and attack shots that the priors can read. Empty if either side has too few."""
    usable = [
        s for s in shots if model.reads_whole(s.features) and not is_for_composite_check(model, s.label, s.features)
    ]
    sides = [side[-MAX_PER_SIDE:] for side in _sides(usable)]
    return [*sides[0], *sides[1]] if min(map(len, sides)) >= MIN_PER_SIDE else []


def _sides(shots: Shots) -> tuple[Shots, Shots]:
    return [s for s in shots if s.label == BONA_FIDE], [s for s in shots if s.label not in (BONA_FIDE, SPECIMEN)]


def _priors(model: Model, countries: Sequence[Shots]) -> dict[str, Prior]:
    return {
        name: _refitted(prior, [[np.stack([s.features[name] for s in side]) for side in _sides(c)] for c in countries])
        for name, prior in model.priors.items()
    }


def _refitted(prior: Prior, countries: list[list[Floats]]) -> Prior:
    """Turn the prior's direction by a ridge regression on how far each shot falls short of the aim.

    Each country gives its bona fide rows and its attacks' rows, which are measured from the midpoint of the two.
    The direction turns only as far as the shots ask, and the whitening stays, since the thresholds were fitted to both.
    """
    if not countries:
        return prior
    gap, direction, signed = np.linalg.norm(prior.step), unit(prior.step), []
    for real, fake in (map(prior.whitened, sides) for sides in countries):
        midpoint = (real.mean(axis=0) + fake.mean(axis=0)) / 2
        signed += [real - midpoint, midpoint - fake]
    rows = np.concatenate(signed)
    shortfalls = np.maximum(AIM * gap - rows @ direction, 0)
    duals = np.linalg.solve(rows @ rows.T + len(direction) * np.eye(len(rows)), shortfalls)
    return replace(prior, step=gap * unit(direction + duals @ rows))
