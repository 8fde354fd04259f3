"""The figures of a list of trials, with intervals from resampling its subjects and its support draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean
from typing import Any

import numpy as np

from fewpad.arrays import Floats
from fewpad.calibration.distributions import t_critical_value
from fewpad.classes import BONA_FIDE
from fewpad.data.photos import has_both_sides, in_class_order
from fewpad.evaluation.metrics import FIGURES, ErrorCurves, av_rank
from fewpad.evaluation.scores import Trial, grouped

RESAMPLES = 400
CONFIDENCE = 0.95
MAX_CELLS = 2_000_000  # resamples times trials, held at once


@dataclass(frozen=True)
class Summary:
    """Fractions. They are means over the support draws, and then over countries. NaN if a side has no score."""

    figures: dict[str, float]
    resampled: Floats  # a row of figures for each resample
    subjects: int  # on the side, bona fide or attack, that has fewer
    errors: dict[str, float]  # at the trials' thresholds, by class: the BPCER, and each species' APCER
    unanswered: dict[str, float]  # by class
    retries: dict[str, float]  # by class, where a check's rules were run
    counts: dict[str, int]  # of trials, by class

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """Resampling few subjects understates their spread, so the percentiles are widened (Hesterberg, 2015)."""
        if self.subjects < 2:
            return {}
        deviations = t_critical_value(CONFIDENCE, self.subjects - 1) * math.sqrt(self.subjects / (self.subjects - 1))
        tail = NormalDist().cdf(-deviations)
        lows, highs = np.nanquantile(self.resampled, (tail, 1 - tail), axis=0).tolist()
        # Resampling cannot find errors that the sample lacks. The binomial bound says how many it could have missed.
        highs = [high or 1 - ((1 - CONFIDENCE) / 2) ** (1 / self.subjects) for high in highs]
        # A figure that hangs on the one best attack lies at the edge of its resamples, and its mean over draws beyond.
        ends = zip(FIGURES, lows, highs, strict=True)
        return {name: (min(low, self.figures[name]), max(high, self.figures[name])) for name, low, high in ends}

    def as_dict(self) -> dict[str, Any]:
        apcers = {label: rate for label, rate in self.errors.items() if label != BONA_FIDE}
        return {
            **self.figures,
            "av_rank": av_rank(self.figures),
            "intervals": self.intervals,
            "apcer": max(apcers.values(), default=None),
            "apcer_by_species": apcers,
            "bpcer": self.errors.get(BONA_FIDE),
            "apnrr": max(rate for label, rate in self.unanswered.items() if label != BONA_FIDE),
            "bpnrr": self.unanswered[BONA_FIDE],
            "bona_fide_retries": self.retries.get(BONA_FIDE),
            "attack_retries": max((rate for label, rate in self.retries.items() if label != BONA_FIDE), default=None),
            "counts": self.counts,
        }


def summarise(trials: Sequence[Trial]) -> Summary:
    return mean_of([_one_country(group) for group in grouped(trials, lambda trial: trial.country).values()])


def mean_of(countries: Sequence[Summary]) -> Summary:
    """The interval is for these countries, not for countries at large."""

    def means(tables: list[dict[str, float]]) -> dict[str, float]:
        names = dict.fromkeys(name for table in tables for name in table)
        return {name: fmean(table[name] for table in tables if name in table) for name in names}

    subjects = [summary.subjects for summary in countries]
    labels = in_class_order(label for summary in countries for label in summary.counts)
    return Summary(
        means([summary.figures for summary in countries]),
        np.mean([summary.resampled for summary in countries], axis=0),
        sum(subjects) if min(subjects) > 1 else 1,
        means([summary.errors for summary in countries]),
        means([summary.unanswered for summary in countries]),
        means([summary.retries for summary in countries]),
        {label: sum(summary.counts.get(label, 0) for summary in countries) for label in labels},
    )


def _one_country(trials: Sequence[Trial]) -> Summary:
    answered = [trial for trial in trials if not math.isnan(trial.score)]
    draws = [group for group in grouped(answered, lambda trial: trial.draw).values() if has_both_sides(group)]
    by_class = grouped(trials, lambda trial: trial.label)
    unanswered = {label: fmean(math.isnan(trial.score) for trial in group) for label, group in by_class.items()}
    retries = {c: fmean(t.outcome == "retry" for t in group) for c, group in by_class.items() if group[0].outcome}
    counts = {label: len(group) for label, group in by_class.items()}
    if not draws:
        nothing = np.full((RESAMPLES, len(FIGURES)), np.nan)
        return Summary(dict.fromkeys(FIGURES, math.nan), nothing, 0, {}, unanswered, retries, counts)
    subjects = {name: number for number, name in enumerate(sorted({trial.subject for trial in answered}))}
    # Seeded by the country, so that methods are resampled alike and countries apart.
    rng = np.random.default_rng(list(trials[0].country.encode(errors="replace")))
    by_draw, chunk = [], max(1, MAX_CELLS // max(len(subjects), *map(len, draws)))
    tables = [_columns(group, subjects) for group in draws]
    for start in range(0, RESAMPLES, chunk):
        weights = _counts(len(subjects), min(chunk, RESAMPLES - start), rng)
        by_draw.append(np.stack([_figures(table, weights) for table in tables], axis=1))
    figures = np.concatenate(by_draw)
    draw_weights = _counts(len(draws), RESAMPLES, rng)[..., None] * ~np.isnan(figures)
    with np.errstate(invalid="ignore"):
        resampled = np.nansum(figures * draw_weights, axis=1) / draw_weights.sum(axis=1)

    sides = grouped(answered, lambda trial: str(trial.label == BONA_FIDE)).values()
    judged = grouped((trial for trial in answered if not math.isnan(trial.threshold)), lambda trial: trial.label)
    as_drawn = np.mean([_figures(table, np.ones(len(subjects))) for table in tables], axis=0)
    return Summary(
        dict(zip(FIGURES, as_drawn.tolist(), strict=True)),
        resampled,
        min(len({trial.subject for trial in side}) for side in sides),
        {label: fmean((t.score >= t.threshold) != (label == BONA_FIDE) for t in judged[label]) for label in judged},
        unanswered,
        retries,
        counts,
    )


def _counts(size: int, resamples: int, rng: np.random.Generator) -> Floats:
    """How often each item turns up in each resample."""
    return rng.multinomial(size, np.full(size, 1 / size), resamples).astype(float)


def _columns(trials: Sequence[Trial], subjects: dict[str, int]) -> dict[str, tuple[Floats, np.ndarray]]:
    by_class = grouped(trials, lambda trial: trial.label)
    return {
        label: (np.array([t.score for t in by_class[label]]), np.array([subjects[t.subject] for t in by_class[label]]))
        for label in in_class_order(by_class)
    }


def _figures(table: dict[str, tuple[Floats, np.ndarray]], subject_weights: Floats) -> Floats:
    scores = [values for values, _ in table.values()]
    weights = [subject_weights[..., owners] for _, owners in table.values()]
    return ErrorCurves.weighted(scores, weights, list(table)[1:]).figures()


def in_percent(summary: Summary, figure: str) -> str:
    """Such as `7.2 (5.9 to 8.8)`."""
    ends = summary.intervals.get(figure)
    return f"{100 * summary.figures[figure]:.1f}" + (f" ({100 * ends[0]:.1f} to {100 * ends[1]:.1f})" if ends else "")
