"""A benchmark's figures, as objects and as `results.csv` and `sweep.csv`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fewpad.evaluation.metrics import FIGURES
from fewpad.evaluation.scores import Trial
from fewpad.evaluation.summary import Summary, mean_of, summarise
from fewpad.tables import write_table

COLUMNS = (
    *("method", "country", "unseen", "shots", *FIGURES, "av_rank", "apcer", "bpcer", "apnrr", "bpnrr"),
    *(f"{figure}_{end}" for figure in FIGURES for end in ("low", "high")),
)


@dataclass(frozen=True)
class Cell:
    method: str
    country: str
    shots: int
    is_unseen: bool
    trials: list[Trial]

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.trials)

    @property
    def has_figures(self) -> bool:
        return not math.isnan(self.summary.figures["eer"])


@dataclass(frozen=True)
class Results:
    shots: int
    protocol: str
    cells: list[Cell]
    cautions: list[str]

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(cell.method for cell in self.cells))

    @property
    def shot_counts(self) -> list[int]:
        return sorted({cell.shots for cell in self.cells})

    def of(self, method: str, shots: int | None = None) -> list[Cell]:
        return [cell for cell in self.cells if (cell.method, cell.shots) == (method, shots or self.shots)]

    def unseen_mean(self, method: str, shots: int | None = None) -> Summary | None:
        summaries = [cell.summary for cell in self.of(method, shots) if cell.is_unseen]
        return mean_of(summaries) if summaries else None

    def write(self, out: Path) -> None:
        write_table(out / "results.csv", COLUMNS, self._rows(self.shots))
        write_table(out / "sweep.csv", COLUMNS, (row for shots in self.shot_counts for row in self._rows(shots)))

    def _rows(self, shots: int) -> Iterator[dict[str, Any]]:
        for cell in (cell for method in self.methods for cell in self.of(method, shots)):
            row = {"method": cell.method, "country": cell.country, "unseen": cell.is_unseen, "shots": shots}
            for figure, (low, high) in cell.summary.intervals.items():
                row |= {f"{figure}_low": low, f"{figure}_high": high}
            yield row | cell.summary.as_dict()


def in_percent(summary: Summary, figure: str) -> str:
    """Such as `7.2 (5.9 to 8.8)`."""
    ends = summary.intervals.get(figure)
    return f"{100 * summary.figures[figure]:.1f}" + (f" ({100 * ends[0]:.1f} to {100 * ends[1]:.1f})" if ends else "")
