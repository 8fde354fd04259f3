"""The figures of a list of trials, with 95% intervals over its subjects, support draws and training seeds."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from statistics import NormalDist, fmean, stdev
from typing import Any

import numpy as np

from fewpad.arrays import Floats
from fewpad.calibration.distributions import t_critical_value
from fewpad.classes import BONA_FIDE
from fewpad.data.photos import has_both_sides, in_class_order
from fewpad.evaluation.rates import CONFIDENCE, Rate
from fewpad.evaluation.resampling import RESAMPLES, bootstrap
from fewpad.evaluation.scores import Trial, grouped
from fewpad.metrics import APCER_LIMITS, FIGURES, av_rank

Interval = tuple[float, float]

# What is counted in each class: its rate's name for bona fide, and for the attacks.
ERRORS, UNANSWERED, RETRIES = ("bpcer", "apcer"), ("bpnrr", "apnrr"), ("bona_fide_retries", "attack_retries")


@dataclass(frozen=True)
class Summary:
    """Fractions: means over the support draws, the training seeds and the countries. NaN if a side has no score."""

    figures: dict[str, float]
    resampled: Floats  # a row of figures for each resample
    ceilings: dict[str, float]  # the least upper end of each interval: the figure, or 1 if attacks are too few
    subjects: int  # the number of bona fide subjects or of attack subjects, whichever is smaller
    rates: dict[str, Rate]  # such as "bpcer", "apcer_of_screen" and "apnrr_of_screen"
    counts: dict[str, int]  # of trials, by class
    by_seed: dict[str, dict[str, float]] = field(default_factory=dict)  # the values of each training, if several

    @cached_property
    def values(self) -> dict[str, float]:
        """Every figure and rate. Plain `apcer`, `apnrr` and `attack_retries` are those of the worst species."""
        values = self.figures | {"av_rank": av_rank(self.figures)} | {n: rate.value for n, rate in self.rates.items()}
        return values | {name: max(values[n] for n in names) for name, names in self._species_rates.items()}

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """For the same names as `values`. EER and the BPCER figures have none with fewer than two subjects a side."""
        intervals = self._of_figures() | {name: rate.interval for name, rate in self.rates.items()}
        for name, names in self._species_rates.items():
            intervals[name] = max(intervals[n][0] for n in names), max(intervals[n][1] for n in names)
        return {name: self._widened_for_seeds(name, *ends) for name, ends in intervals.items()}

    def by_species(self, rate: str) -> dict[str, str]:
        """The name in `values` of each species' `apcer`, `apnrr` or `attack_retries`."""
        return {label: name for label in self.counts if (name := f"{rate}_of_{label}") in self.rates}

    def as_dict(self) -> dict[str, Any]:
        return {
            **{name: self.values.get(name) for name in (*FIGURES, "av_rank", *ERRORS, *UNANSWERED, *RETRIES)},
            "apcer_by_species": {species: self.values[name] for species, name in self.by_species("apcer").items()},
            "intervals": self.intervals,
            "counts": self.counts,
            "rate_counts": {name: {"events": rate.events, "trials": rate.trials} for name, rate in self.rates.items()},
        }

    @property
    def _species_rates(self) -> dict[str, list[str]]:
        names = {rate: list(self.by_species(rate).values()) for _, rate in (ERRORS, UNANSWERED, RETRIES)}
        return {rate: of_species for rate, of_species in names.items() if of_species}

    def _of_figures(self) -> dict[str, Interval]:
        """Resampling few subjects understates their spread, so the percentiles are widened (Hesterberg, 2015)."""
        if self.subjects < 2:
            return {}
        deviations = t_critical_value(CONFIDENCE, self.subjects - 1) * math.sqrt(self.subjects / (self.subjects - 1))
        tail = NormalDist().cdf(-deviations)
        # Resampling cannot find errors that the sample lacks. The binomial bound says how many it could have missed.
        missed = 1 - ((1 - CONFIDENCE) / 2) ** (1 / self.subjects)
        lows, highs = {}, {}
        for name, ends in zip(FIGURES, np.nanquantile(self.resampled, (tail, 1 - tail), axis=0).T, strict=True):
            # BPCER100 may hang on the single highest attack score, and then lie outside its own bootstrap percentiles.
            lows[name] = min(float(ends[0]), self.figures[name], 1 - missed)
            highs[name] = max(float(ends[1]), self.ceilings[name], missed)
        return {name: (lows[name], highs[name]) for name in FIGURES} | {"av_rank": (av_rank(lows), av_rank(highs))}

    def _widened_for_seeds(self, name: str, low: float, high: float) -> Interval:
        """Adds the seeds' t interval in quadrature, since the luck of a training is independent of the photos'."""
        values, mean = [run[name] for run in self.by_seed.values() if name in run], self.values[name]
        if len(values) < 2:
            return low, high
        margin = t_critical_value(CONFIDENCE, len(values) - 1) * stdev(values) / math.sqrt(len(values))
        return max(0, mean - math.hypot(mean - low, margin)), min(1, mean + math.hypot(high - mean, margin))


def summarise(trials: Sequence[Trial]) -> Summary:
    return mean_of([_one_country(group) for group in grouped(trials, lambda trial: trial.country).values()])


def mean_of(parts: Sequence[Summary], *, is_repeat: bool = False) -> Summary:
    """Of countries or, with `is_repeat`, of models on the same photos. The intervals hold for these countries only."""
    subjects = [part.subjects for part in parts]
    labels = in_class_order(label for part in parts for label in part.counts)
    return Summary(
        _merged([part.figures for part in parts]),
        np.mean([part.resampled for part in parts], axis=0),
        _merged([part.ceilings for part in parts]),
        min(subjects) if is_repeat or min(subjects) < 2 else sum(subjects),
        _merged([part.rates for part in parts], partial(Rate.mean, is_repeat=is_repeat)),
        {label: sum(part.counts.get(label, 0) for part in parts) for label in labels},
        _merged([part.by_seed for part in parts], _merged),
    )


def in_percent(summary: Summary, name: str) -> str:
    """Such as `7.2 (5.9 to 8.8)`. Empty if there is no such value."""
    if math.isnan(value := summary.values.get(name, math.nan)):
        return ""
    low, high = summary.intervals.get(name, (0, 1))
    return f"{100 * value:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def _merged(tables: Sequence[Mapping[str, Any]], mean: Callable[[list[Any]], Any] = fmean) -> dict[str, Any]:
    """Each name's mean over the tables that have it."""
    names = dict.fromkeys(name for table in tables for name in table)
    return {name: mean([table[name] for table in tables if name in table]) for name in names}


def _one_country(trials: Sequence[Trial]) -> Summary:
    runs = {seed: _one_training(group) for seed, group in grouped(trials, lambda trial: trial.seed).items()}
    by_seed = {seed: run.values for seed, run in runs.items()} if len(runs) > 1 else {}
    return replace(mean_of(list(runs.values()), is_repeat=True), by_seed=by_seed)


def _one_training(trials: Sequence[Trial]) -> Summary:
    answered = [trial for trial in trials if not math.isnan(trial.score)]
    judged = [trial for trial in answered if not math.isnan(trial.threshold)]
    rates = _rates(ERRORS, judged, lambda trial: (trial.score >= trial.threshold) != (trial.label == BONA_FIDE))
    rates |= _rates(UNANSWERED, trials, lambda trial: math.isnan(trial.score))
    rates |= _rates(RETRIES, [trial for trial in trials if trial.outcome], lambda trial: trial.outcome == "retry")
    counts = Counter(trial.label for trial in trials)
    if not (draws := [group for group in grouped(answered, lambda t: t.draw).values() if has_both_sides(group)]):
        nothing = dict.fromkeys(FIGURES, math.nan)
        return Summary(nothing, np.full((RESAMPLES, len(FIGURES)), np.nan), nothing, 0, rates, counts)
    values, resampled = bootstrap(draws)
    figures = dict(zip(FIGURES, values.tolist(), strict=True))
    # With 40 attacks, no threshold is known to pass only 1% of them, so BPCER100 could be anything above its value.
    attacks = max(min(Counter(t.label for t in draw if t.label != BONA_FIDE).values()) for draw in draws)
    ceilings = figures | {name: 1.0 for name, limit in APCER_LIMITS.items() if attacks * limit < 1}
    sides = grouped(answered, lambda trial: str(trial.label == BONA_FIDE)).values()
    return Summary(figures, resampled, ceilings, min(len({t.subject for t in side}) for side in sides), rates, counts)


def _rates(names: tuple[str, str], trials: Sequence[Trial], is_event: Callable[[Trial], bool]) -> dict[str, Rate]:
    return {
        names[0] if label == BONA_FIDE else f"{names[1]}_of_{label}": Rate.of(group, is_event)
        for label, group in grouped(trials, lambda trial: trial.label).items()
    }
