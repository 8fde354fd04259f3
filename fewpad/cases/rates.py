"""Error rates of labelled cases, with counts and intervals."""

from collections.abc import Iterable
from typing import NamedTuple

from fewpad.calibration.bounds import effective_size, interval
from fewpad.classes import BONA_FIDE
from fewpad.results import Rate


class Trial(NamedTuple):
    label: str
    subject: str
    score: float
    is_error: bool


def rates(trials: Iterable[Trial]) -> dict[str, Rate]:
    """By label, bona fide first. Several cases of one subject count for less than as many strangers' would."""
    by_label: dict[str, list[Trial]] = {}
    for trial in sorted(trials, key=lambda trial: (trial.label != BONA_FIDE, trial.label)):
        by_label.setdefault(trial.label, []).append(trial)
    return {label: _rate(of_label) for label, of_label in by_label.items()}


def rate_name(label: str) -> str:
    return "BPCER" if label == BONA_FIDE else f"APCER, {label}"


def _rate(trials: list[Trial]) -> Rate:
    errors, count = sum(trial.is_error for trial in trials), len(trials)
    size = effective_size([trial.score for trial in trials], [trial.subject for trial in trials], 0.95)
    return Rate(errors, count, errors / count, *interval(errors, count, size))
