"""A benchmark's figures, as objects, tables and plots."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from matplotlib.figure import Figure

from fewpad.errors import DataError
from fewpad.evaluation.cells import Cell, mean_over
from fewpad.evaluation.conditions import Condition
from fewpad.evaluation.plots import det_curves, eer_by_shots, eer_matrix, episode_map
from fewpad.evaluation.report import write_report
from fewpad.evaluation.summary import Summary
from fewpad.tables import write_table


@dataclass(frozen=True)
class Results:
    """What `benchmark` gives. `cautions` tell where the data gives its classes away."""

    shots: int
    protocol: str
    cells: list[Cell]
    cautions: list[str]
    is_matrix: bool = False

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(cell.method for cell in self.cells))

    @property
    def shot_counts(self) -> list[int]:
        """The numbers of shots in the sweep."""
        conditions = (cell.condition for cell in self.cells)
        return sorted({c.shots for c in conditions if c.shots == c.attack_shots})

    @property
    def conditions(self) -> list[Condition]:
        """The main and the unequal support sets, in each protocol. Those of the sweep are left out."""
        conditions = dict.fromkeys(cell.condition for cell in self.cells)
        return [c for c in conditions if c.shots == self.shots or c.shots != c.attack_shots]

    def label(self, method: str) -> str:
        """Its name in tables and plots. A transductive method has an advantage that no check has, so it is marked."""
        return f"{method} (transductive)" if self.of(method)[0].is_transductive else method

    def of(self, method: str, shots: int | Condition | None = None) -> list[Cell]:
        condition = shots if isinstance(shots, Condition) else Condition(shots or self.shots, shots or self.shots)
        return [cell for cell in self.cells if (cell.method, cell.condition) == (method, condition)]

    def unseen(self, method: str, shots: int | Condition | None = None) -> list[Cell]:
        return [cell for cell in self.of(method, shots) if cell.is_unseen]

    def unseen_mean(self, method: str, shots: int | Condition | None = None) -> Summary | None:
        return mean_over(cells) if (cells := self.unseen(method, shots)) else None

    def table(self) -> list[dict[str, Any]]:
        """For `pandas.DataFrame`: a row for each method, country, protocol and support set. Rates are fractions."""
        return [cell.row for cell in sorted(self.cells, key=lambda c: (c.condition.is_cross_domain, c.condition))]

    def means(self) -> list[dict[str, Any]]:
        """Like `table`, with the mean over the unseen countries in place of each country."""
        groups = (self.unseen(m, c) for m in self.methods for c in dict.fromkeys(c.condition for c in self.cells))
        return [{"method": cells[0].method} | cells[0].columns_for(mean_over(cells)) for cells in groups if cells]

    def matrix(self, method: str | None = None, figure: str = "eer") -> dict[str, dict[str, float]]:
        """A figure by training and then by unseen test country, for `pandas.DataFrame.from_dict(..., "index")`."""
        rows: dict[str, dict[str, float]] = {}
        for cell in self._chosen(method or self.methods[0], self.shots, None):
            if cell.is_unseen and cell.has_figures:
                rows.setdefault(cell.fold, {})[cell.country] = cell.summary.values[figure]
        return rows

    def plot_det(self, country: str | None = None, *, cross_domain: bool = False) -> Figure:
        """A curve for each method, with the species and the unseen countries pooled."""
        shown = (self._shown(m, Condition(self.shots, self.shots, cross_domain), country) for m in self.methods)
        return det_curves({name: [t for cell in cells for t in cell.trials] for name, cells in shown if cells})

    def plot_shots(self, country: str | None = None) -> Figure:
        """Each method's mean EER by the number of shots."""
        rates: dict[str, dict[int, float]] = {}
        for method, shots in ((method, shots) for method in self.methods for shots in self.shot_counts):
            name, cells = self._shown(method, shots, country)
            if cells:
                rates.setdefault(name, {})[shots] = mean_over(cells).figures["eer"]
        return eer_by_shots(rates)

    def plot_matrix(self, method: str | None = None) -> Figure:
        """EER by training and test country. By default, of the first method."""
        return eer_matrix(self.matrix(method), self.label(method or self.methods[0]))

    def plot_episode(self, method: str | None = None, country: str | None = None) -> Figure:
        """A map of one episode's embeddings and prototypes. By default, of the first method and country."""
        cell = self._chosen(method or self.methods[0], self.shots, country)[0]
        return episode_map(cell.points, f"{self.label(cell.method)}, {cell.country}")

    def write(self, out: str | os.PathLike[str], *, with_images: bool = False) -> None:
        """The tables, the figures and `report.html`, to which `with_images` adds the photos that fared worst."""
        folder, rows = Path(out).expanduser(), self.table()
        main = [row for row in rows if row["shots"] == self.shots or row["shots"] != row["attack_shots"]]
        _write_rows(folder / "results.csv", main)
        _write_rows(folder / "sweep.csv", [row for row in rows if row["shots"] == row["attack_shots"]])
        _write_rows(folder / "means.csv", self.means())
        figures = {"det": self.plot_det(), "shots": self.plot_shots()}
        if any(condition.is_cross_domain for condition in self.conditions):
            figures["det-cross-domain"] = self.plot_det(cross_domain=True)
        for method in self.methods:
            figures[f"episode-{file_name(method)}"] = self.plot_episode(method)
            if self.is_matrix:
                figures[f"matrix-{file_name(method)}"] = self.plot_matrix(method)
        if self.is_matrix:
            _write_rows(folder / "matrix.csv", self._matrix_rows())
        for name, figure in figures.items():
            figure.savefig(folder / f"{name}.png", dpi=150)
        write_report(folder / "report.html", self.cells, with_images, results=self, charts=figures)

    def _matrix_rows(self) -> list[dict[str, Any]]:
        blanks = dict.fromkeys(f"eer_on_{country}" for country in sorted({cell.country for cell in self.cells}))
        return [
            {"method": self.label(method), "trained_on": training, **blanks}
            | {f"eer_on_{country}": rate for country, rate in rates.items()}
            for method in self.methods
            for training, rates in self.matrix(method).items()
        ]

    def _chosen(self, method: str, shots: int | Condition, country: str | None) -> list[Cell]:
        if not (cells := [cell for cell in self.of(method, shots) if country in (None, cell.country)]):
            raise DataError(f"These results have nothing of {method} on {country or 'any country'}.")
        return cells

    def _shown(self, method: str, shots: int | Condition, country: str | None) -> tuple[str, list[Cell]]:
        """Countries that a method was fitted on are plotted only if it has no others, and then its name says so."""
        cells = [cell for cell in self._chosen(method, shots, country) if cell.has_figures]
        unseen = [cell for cell in cells if cell.is_unseen]
        return (self.label(method), unseen) if unseen else (f"{self.label(method)} (fitted on these)", cells)


def file_name(name: str) -> str:
    """Percent-encoded, since names from a manifest can hold anything."""
    return quote(name, safe=" ", errors="replace").replace(".", "%2E")


def _write_rows(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    write_table(path, list(dict.fromkeys(column for row in rows for column in row)), rows)
