"""A benchmark's figures, as objects, a table and plots."""

import math
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from matplotlib.figure import Figure

from fewpad.errors import DataError
from fewpad.evaluation.episode_map import Point
from fewpad.evaluation.metrics import FIGURES
from fewpad.evaluation.plots import det_curves, eer_by_shots, episode_map
from fewpad.evaluation.scores import Trial
from fewpad.evaluation.summary import Summary, mean_of, summarise
from fewpad.tables import write_table

COLUMNS = (
    *("method", "country", "unseen", "shots", *FIGURES, "av_rank", "apcer", "bpcer", "apnrr", "bpnrr"),
    *("bona_fide_retries", "attack_retries"),
    *(f"{figure}_{end}" for figure in FIGURES for end in ("low", "high")),
)


@dataclass(frozen=True)
class Cell:
    method: str
    country: str
    shots: int
    is_unseen: bool
    trials: list[Trial] = field(repr=False)
    points: list[Point] = field(repr=False)  # of its first episode

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.trials)

    @property
    def has_figures(self) -> bool:
        return not math.isnan(self.summary.figures["eer"])

    @property
    def row(self) -> dict[str, Any]:
        row = {"method": self.method, "country": self.country, "unseen": self.is_unseen, "shots": self.shots}
        for figure, (low, high) in self.summary.intervals.items():
            row |= {f"{figure}_low": low, f"{figure}_high": high}
        row |= self.summary.as_dict()
        return {column: row.get(column) for column in COLUMNS}


@dataclass(frozen=True)
class Results:
    """What `benchmark` gives. `cautions` tell where the data gives its classes away."""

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

    def table(self) -> list[dict[str, Any]]:
        """For `pandas.DataFrame`: a row for each method, country and number of shots. Rates are fractions."""
        return [cell.row for n in self.shot_counts for method in self.methods for cell in self.of(method, n)]

    def plot_det(self, country: str | None = None) -> Figure:
        """A curve for each method, with the species and the unseen countries pooled."""
        shown = (self._shown(method, self.shots, country) for method in self.methods)
        return det_curves({name: [t for cell in cells for t in cell.trials] for name, cells in shown if cells})

    def plot_shots(self, country: str | None = None) -> Figure:
        """Each method's mean EER by the number of shots."""
        rates: dict[str, dict[int, float]] = {}
        for method, shots in ((method, shots) for method in self.methods for shots in self.shot_counts):
            name, cells = self._shown(method, shots, country)
            if cells:
                rates.setdefault(name, {})[shots] = mean_of([cell.summary for cell in cells]).figures["eer"]
        return eer_by_shots(rates)

    def plot_episode(self, method: str | None = None, country: str | None = None) -> Figure:
        """A map of one episode's embeddings and prototypes. By default, of the first method and country."""
        cell = self._chosen(method or self.methods[0], self.shots, country)[0]
        return episode_map(cell.points, f"{cell.method}, {cell.country}")

    def write(self, out: str | os.PathLike[str], *, with_images: bool = False) -> None:
        """The tables, the figures and `report.html`, to which `with_images` adds the photos that fared worst."""
        from fewpad.evaluation.report import write_report

        folder, rows = Path(out).expanduser(), self.table()
        write_table(folder / "results.csv", COLUMNS, (row for row in rows if row["shots"] == self.shots))
        write_table(folder / "sweep.csv", COLUMNS, rows)
        figures = {"det": self.plot_det(), "shots": self.plot_shots()}
        for name, figure in (figures | {f"episode-{file_name(m)}": self.plot_episode(m) for m in self.methods}).items():
            figure.savefig(folder / f"{name}.png", dpi=150)
        write_report(self, folder / "report.html", with_images=with_images)

    def _chosen(self, method: str, shots: int, country: str | None) -> list[Cell]:
        if not (cells := [cell for cell in self.of(method, shots) if country in (None, cell.country)]):
            raise DataError(f"These results have nothing of {method} on {country or 'any country'}.")
        return cells

    def _shown(self, method: str, shots: int, country: str | None) -> tuple[str, list[Cell]]:
        """Countries that a method was fitted on are plotted only if it has no others, and then its name says so."""
        cells = [cell for cell in self._chosen(method, shots, country) if cell.has_figures]
        unseen = [cell for cell in cells if cell.is_unseen]
        return (method, unseen) if unseen else (f"{method} (fitted on these)", cells)


def file_name(name: str) -> str:
    """Names from a manifest can hold anything."""
    return quote(name, safe=" ", errors="replace").replace(".", "%2E")
