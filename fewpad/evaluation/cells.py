"""One method's trials on one country under one condition, and its row in the tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from fewpad.evaluation.conditions import Condition
from fewpad.evaluation.episode_map import Point
from fewpad.evaluation.scores import Trial
from fewpad.evaluation.summary import Summary, mean_of, summarise
from fewpad.metrics import FIGURES

RATES = ("av_rank", "apcer", "bpcer", "apnrr", "bpnrr", "bona_fide_retries", "attack_retries")


@dataclass(frozen=True)
class Cell:
    method: str
    country: str  # across domains, the fold
    condition: Condition
    is_unseen: bool
    trials: list[Trial] = field(repr=False)  # of all training seeds
    points: list[Point] = field(repr=False)  # of its first episode
    fold: str = ""
    is_transductive: bool = False

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.trials)

    @property
    def has_figures(self) -> bool:
        return not math.isnan(self.summary.figures["eer"])

    @property
    def row(self) -> dict[str, Any]:
        names = {"method": self.method, "country": self.country, "unseen": self.is_unseen}
        return names | self.columns_for(self.summary) | {"fold": self.fold}

    def columns_for(self, summary: Summary) -> dict[str, Any]:
        """A table's columns for a summary: this cell's, or the mean of several cells like it."""
        row: dict[str, Any] = {"shots": self.condition.shots, **{n: summary.values.get(n) for n in (*FIGURES, *RATES)}}
        for name in (*FIGURES, "apcer", "bpcer"):
            row[f"{name}_low"], row[f"{name}_high"] = summary.intervals.get(name, (None, None))
        row |= {"attack_shots": self.condition.attack_shots, "protocol": self.condition.protocol}
        row |= {"seeds": len(summary.by_seed) or 1, "transductive": self.is_transductive}
        return row | {name: summary.values[name] for name in summary.by_species("apcer").values()}


def mean_over(cells: Sequence[Cell]) -> Summary:
    """Each country counts once, even in a matrix, where several models were measured on it."""
    countries = dict.fromkeys(cell.country for cell in cells)
    return mean_of([mean_of([c.summary for c in cells if c.country == name], is_repeat=True) for name in countries])
