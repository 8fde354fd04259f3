"""Teach the model's priors what the registry's own countries agree on. It needs no photos."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from safetensors.numpy import save

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE, SPECIMEN
from fewpad.detector.enrolment import Enrolment, is_left_to_seams
from fewpad.detector.features import framing_of
from fewpad.detector.model import Model, arrays_of
from fewpad.detector.parts import PRIOR_RANK, Prior
from fewpad.errors import RefusedChangeError
from fewpad.evaluation.metrics import eer
from fewpad.progress import tracked
from fewpad.registry.shots import StoredShot, support_of
from fewpad.registry.state import State, priors_digest

Shots = Sequence[StoredShot]  # of one country

MODEL_WORTH = 12  # the model's own prior counts as this many countries
MIN_COUNTRIES, MAX_COUNTRIES, MAX_MEASURED = 2, 100, 20
MIN_PER_SIDE, MAX_PER_SIDE = 2, 12
MAX_LEFT_OUT = 32  # shots of one country


def teachers(state: State) -> list[Shots]:
    """The countries that a prior can learn from: a seeded choice, if there are very many."""
    if not state.model.priors:
        raise RefusedChangeError("This model has no linear prior to refit. Train it again with `fewpad train`.")
    rows, chosen = state.store.countries(), []
    for place in np.random.default_rng(0).permutation(len(rows)):
        if shots := _teaching(state.model, state.store.current_shots(rows[place].id)):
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
    """The EER under the priors in use, which were refitted on the shots `in_use`, and under new ones."""
    margins: list[dict[bool, list[float]]] = [{True: [], False: []} for _ in range(2)]
    for own in tracked(countries[:MAX_MEASURED], "Leaving each country out", "country"):
        others = [shots for shots in countries if shots is not own]
        earlier = [kept for shots in others if (kept := _teaching(model, [s for s in shots if s.id in in_use]))]
        for teaching, found in zip((earlier, others), margins, strict=True):
            for shot, margin in left_out_margins(replace(model, refitted=_priors(model, teaching)), own):
                found[shot.label == BONA_FIDE].append(margin)
    before, after = (eer(found[True], {"attack": found[False]}) for found in margins)
    return before, after


def left_out_margins(model: Model, shots: Shots) -> Iterator[tuple[StoredShot, float]]:
    """How far above the threshold each shot lies, in deviations, for a country registered from the others."""
    for start in range(min(len(shots), MAX_LEFT_OUT)):
        left_out = shots[start::MAX_LEFT_OUT]
        others = [shot for place, shot in enumerate(shots) if place % MAX_LEFT_OUT != start]
        if any(shot.label == BONA_FIDE for shot in others):
            head = Enrolment(model, support_of(others))
            for shot in left_out:
                if shot.label != SPECIMEN and not is_left_to_seams(model, shot.label, shot.features):
                    yield shot, head.evidence(shot.features) + head.margins[framing_of(shot.features)]


def store_refit(state: State, countries: Sequence[Shots], number: int | None = None) -> None:
    content = save(arrays_of(dict(_priors(state.model, countries))))
    state.store.put_refit(priors_digest(content), [[shot.id for shot in shots] for shots in countries], content, number)


def shots_in_use(state: State) -> set[int]:
    latest = state.store.latest_refit()
    return set(chain(*state.store.refit_sources()[latest[0]])) if latest else set()


def refit_without(state: State, deleted: Collection[int]) -> int:
    """Fit again each refit that learned from the deleted shots, and count them."""
    touched = {n: sources for n, sources in state.store.refit_sources().items() if set(deleted) & set(chain(*sources))}
    for number, sources in touched.items():
        left = (_teaching(state.model, state.store.shots(ids)) for ids in sources)
        store_refit(state, [shots for shots in left if shots], number)
    return len(touched)


def _teaching(model: Model, shots: Shots) -> Shots:
    usable = [s for s in shots if model.reads_whole(s.features) and not is_left_to_seams(model, s.label, s.features)]
    sides = [side[-MAX_PER_SIDE:] for side in _sides(usable)]
    return [*sides[0], *sides[1]] if min(map(len, sides)) >= MIN_PER_SIDE else []


def _sides(shots: Shots) -> tuple[Shots, Shots]:
    return [s for s in shots if s.label == BONA_FIDE], [s for s in shots if s.label not in (BONA_FIDE, SPECIMEN)]


def _priors(model: Model, countries: Sequence[Shots]) -> dict[str, Prior]:
    return {
        name: _taught(prior, [[np.stack([s.features[name] for s in side]) for side in _sides(c)] for c in countries])
        for name, prior in model.priors.items()
    }


def _taught(prior: Prior, countries: list[list[Floats]]) -> Prior:
    """Each country gives its bona fide rows and its attacks' rows."""
    if not countries:
        return prior
    share = len(countries) / (len(countries) + MODEL_WORTH)
    sides = [side for own in countries for side in own]
    residuals = np.concatenate([(side - side.mean(axis=0)) / np.sqrt((len(side) - 1) * len(sides)) for side in sides])
    deviation, old_residuals = prior.spread()
    space = Prior.whitening(
        prior.centre,
        np.sqrt((1 - share) * deviation**2 + share * (residuals**2).sum(axis=0)),
        np.concatenate([np.sqrt(1 - share) * old_residuals, np.sqrt(share) * residuals]).astype(np.float32),
        max(PRIOR_RANK, len(prior.axes)),
    )
    steps = [real.mean(axis=0) - fake.mean(axis=0) for real, fake in countries]
    step = (1 - share) * prior.plain_step() + share * np.mean(steps, axis=0)
    return replace(space, step=space.whitened(space.centre + step).astype(np.float32))
