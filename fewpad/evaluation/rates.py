"""A share of trials, such as the BPCER at a threshold, with its count and an exact binomial interval."""

from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean, variance
from typing import NamedTuple, Self

from fewpad.calibration.distributions import f_quantile
from fewpad.evaluation.scores import Trial, grouped

CONFIDENCE = 0.95


class Rate(NamedTuple):
    value: float
    events: int
    trials: int
    subjects: float  # the effective sample size
    draw_variance: float  # of the value, from the luck of the support draws

    @classmethod
    def of(cls, trials: Sequence[Trial], is_event: Callable[[Trial], bool]) -> Self:
        """A subject counts once, since its photos tend to fail together and every draw scores them again."""
        events, sizes = sum(map(is_event, trials)), Counter(trial.subject for trial in trials).values()
        subjects = len(trials) ** 2 / sum(size**2 for size in sizes)  # fewer if a few give most trials (Kish)
        by_draw = [fmean(map(is_event, group)) for group in grouped(trials, lambda trial: trial.draw).values()]
        draw_variance = variance(by_draw) / len(by_draw) if len(by_draw) > 1 else 0
        return cls(events / len(trials), events, len(trials), subjects, draw_variance)

    @classmethod
    def mean(cls, rates: Sequence[Self], *, is_repeat: bool) -> Self:
        """Of several countries or, with `is_repeat`, of several models on the same photos, which adds no subjects."""
        values, events, trials, subjects, draw_variances = zip(*rates, strict=True)
        samples = 1 if is_repeat else len(rates)
        effective_subjects = samples / fmean(1 / count for count in subjects)
        return cls(fmean(values), sum(events), sum(trials), effective_subjects, fmean(draw_variances) / samples)

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper-Pearson. No error among 3 subjects gives 0 to 71%, and among 100 it gives 0 to 3.6%."""
        spread = self.value * (1 - self.value)
        size = spread / (spread / self.subjects + self.draw_variance) if spread else self.subjects
        return _lower_bound(self.value * size, size), 1 - _lower_bound((1 - self.value) * size, size)


def _lower_bound(events: float, size: float) -> float:
    if not events:
        return 0.0
    rest = size - events + 1
    weight = events * f_quantile((1 - CONFIDENCE) / 2, 2 * events, 2 * rest)
    return weight / (weight + rest)
