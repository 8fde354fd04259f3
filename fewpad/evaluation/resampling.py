"""The bootstrap of one country's EER and BPCER figures, over its subjects and its support draws."""

from collections.abc import Sequence

import numpy as np

from fewpad.arrays import Floats
from fewpad.data.photos import in_class_order
from fewpad.evaluation.scores import Trial, grouped
from fewpad.metrics import ErrorCurves

RESAMPLES = 400
MAX_CELLS = 2_000_000  # resamples times trials, held at once

Columns = dict[str, tuple[Floats, np.ndarray]]  # by class: the scores, and the number of each one's subject


def bootstrap(draws: Sequence[Sequence[Trial]]) -> tuple[Floats, Floats]:
    """The figures, averaged over the draws, and a row of them for each resample. Every trial has a score."""
    subjects = {name: number for number, name in enumerate(sorted({t.subject for draw in draws for t in draw}))}
    # Seeded by the country, so that all methods get the same resamples, and different countries independent ones.
    rng = np.random.default_rng(list(draws[0][0].country.encode(errors="replace")))
    by_draw, chunk = [], max(1, MAX_CELLS // max(len(subjects), *map(len, draws)))
    tables = [_columns(draw, subjects) for draw in draws]
    for start in range(0, RESAMPLES, chunk):
        weights = _counts(len(subjects), min(chunk, RESAMPLES - start), rng)
        by_draw.append(np.stack([_figures(table, weights) for table in tables], axis=1))
    figures = np.concatenate(by_draw)
    draw_weights = _counts(len(draws), RESAMPLES, rng)[..., None] * ~np.isnan(figures)
    with np.errstate(invalid="ignore"):
        resampled = np.nansum(figures * draw_weights, axis=1) / draw_weights.sum(axis=1)
    return np.mean([_figures(table, np.ones(len(subjects))) for table in tables], axis=0), resampled


def _counts(size: int, resamples: int, rng: np.random.Generator) -> Floats:
    """How often each item turns up in each resample."""
    return rng.multinomial(size, np.full(size, 1 / size), resamples).astype(float)


def _columns(trials: Sequence[Trial], subjects: dict[str, int]) -> Columns:
    by_class = grouped(trials, lambda trial: trial.label)
    return {
        label: (np.array([t.score for t in by_class[label]]), np.array([subjects[t.subject] for t in by_class[label]]))
        for label in in_class_order(by_class)
    }


def _figures(table: Columns, subject_weights: Floats) -> Floats:
    scores = [values for values, _ in table.values()]
    weights = [subject_weights[..., subjects] for _, subjects in table.values()]
    return ErrorCurves.weighted(scores, weights, list(table)[1:]).figures()
