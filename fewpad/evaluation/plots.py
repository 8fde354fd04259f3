"""Matplotlib figures. They are made without pyplot, so nothing opens a window."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from statistics import NormalDist
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE
from fewpad.data.photos import in_class_order
from fewpad.evaluation.episode_map import ByClass, Point, points_of
from fewpad.evaluation.scores import Trial, answered_scores
from fewpad.metrics import ErrorCurves

DET_TICKS = (0.001, 0.01, 0.05, 0.2, 0.5, 0.8)
CHANCE = 50  # the EER of guessing, in percent
# Readers with any colour blindness can tell these apart. The first is for bona fide.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}

_deviates = np.vectorize(NormalDist().inv_cdf, otypes=[float])


@matplotlib.rc_context(STYLE)
def det_curves(methods: Mapping[str, Sequence[Trial]]) -> Figure:
    figure = Figure((6.5, 4.2), layout="constrained")
    axes = _det_axes(figure.subplots())
    for (method, trials), style in zip(methods.items(), _styles(), strict=False):
        curves = ErrorCurves.of(*_margins(trials))
        axes.plot(_on_det_axis(curves.pooled_apcer), _on_det_axis(curves.bpcer), label=method, **style)
    return _with_legend(figure, axes.lines)


@matplotlib.rc_context(STYLE)
def eer_by_shots(methods: Mapping[str, Mapping[int, float]]) -> Figure:
    figure = Figure((6.5, 3.2), layout="constrained")
    axes, counts = figure.subplots(), sorted({shots for rates in methods.values() for shots in rates})
    for (method, rates), style in zip(methods.items(), _styles(), strict=False):
        axes.plot(list(rates), [100 * rate for rate in rates.values()], marker="o", label=method, **style)
    axes.set_xscale("log", base=2)
    axes.set_xticks(counts, [str(shots) for shots in counts])
    axes.set(xlabel="Shots a class", ylabel="EER, %", ylim=(0, None))
    return _with_legend(figure, axes.lines)


@matplotlib.rc_context(STYLE)
def eer_matrix(rows: Mapping[str, Mapping[str, float]], title: str) -> Figure:
    """A heat map by training and test country. A pair that was not measured stays blank."""
    tested = sorted({country for row in rows.values() for country in row})
    figure = Figure((2.5 + 0.5 * len(tested), 1.8 + 0.35 * len(rows)), layout="constrained")
    axes, rates = figure.subplots(), np.array([[100 * row.get(c, np.nan) for c in tested] for row in rows.values()])
    if rates.size:
        axes.imshow(rates, cmap="Oranges", vmin=0, vmax=CHANCE, aspect="auto")
    for row, column in np.argwhere(~np.isnan(rates)):
        colour = "white" if rates[row, column] > 0.7 * CHANCE else "black"
        axes.text(column, row, f"{rates[row, column]:.1f}", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(tested)), tested, rotation=45, ha="right")
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(title=f"{title}: EER, %", xlabel="Tested on", ylabel="Trained on")
    return figure


def plot_episode(shots: ByClass, queries: ByClass) -> Figure:
    """A map of embeddings, given by class as `FewShotModel.embed` makes them, with each class's prototype."""
    return episode_map(points_of(shots, queries))


@matplotlib.rc_context(STYLE)
def episode_map(points: Sequence[Point], title: str = "") -> Figure:
    figure = Figure((6.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for label, colour in zip(in_class_order(point.label for point in points), cycle(COLOURS)):
        shots, queries = (np.reshape([p[2:] for p in points if p[:2] == (label, s)], (-1, 2)) for s in (True, False))
        axes.scatter(queries[:, 0], queries[:, 1], 12, colour, alpha=0.5, linewidths=0, label=f"{label}, queries")
        if len(shots):
            x, y = shots.T
            axes.scatter(x, y, 36, colour, marker="s", edgecolors="black", label=f"{label}, shots")
            axes.scatter(x.mean(), y.mean(), 240, colour, marker="*", edgecolors="black", label=f"{label}, prototype")
    axes.set(title=title, xlabel="First principal component", ylabel="Second", xticks=[], yticks=[])
    return _with_legend(figure, axes.collections)


@matplotlib.rc_context(STYLE)
def det_and_histogram(trials: Sequence[Trial], species: Sequence[str]) -> Figure:
    real, attacks = _margins(trials)
    colours = dict(zip((BONA_FIDE, *species), cycle(COLOURS)))
    figure = Figure((7, 2.9), layout="constrained")
    det, histogram = figure.subplots(1, 2, width_ratios=(1, 1))
    curves, classes = ErrorCurves.of(real, attacks), {BONA_FIDE: real, **attacks}
    for label, apcer in curves.apcer.items():
        _det_axes(det).plot(_on_det_axis(apcer), _on_det_axis(curves.bpcer), color=colours[label])
    edges = np.histogram_bin_edges(np.concatenate(list(classes.values())), 36)
    for label, scores in classes.items():
        shares = np.histogram(scores, edges)[0] / len(scores) * 100
        histogram.stairs(shares, edges, fill=True, alpha=0.55, color=colours[label], label=label)
    histogram.axvline(0, color="black", linewidth=0.8, linestyle="--")
    histogram.set(xlabel="Score above the threshold", ylabel="% of the class")
    return _with_legend(figure, histogram.patches)


def _margins(trials: Sequence[Trial]) -> tuple[list[float], dict[str, list[float]]]:
    """Each score minus its threshold, so that draws and countries with different thresholds can be pooled."""
    return answered_scores([trial._replace(score=trial.score - trial.threshold) for trial in trials])


def _styles() -> Iterable[dict[str, Any]]:
    return cycle({"color": colour, "linestyle": line} for line in ("-", "--", ":") for colour in COLOURS)


def _with_legend(figure: Figure, artists: Sequence[Any]) -> Figure:
    figure.legend(list(artists), [artist.get_label() for artist in artists], loc="outside right upper", frameon=False)
    return figure


def _on_det_axis(rates: Floats | Sequence[float]) -> Floats:
    return _deviates(np.clip(rates, DET_TICKS[0], 1 - DET_TICKS[0]))


def _det_axes(axes: Axes) -> Axes:
    places, labels = _on_det_axis(DET_TICKS), [f"{100 * tick:g}" for tick in DET_TICKS]
    limits = (places[0] - 0.1, places[-1] + 0.3)
    axes.set_xticks(places, labels)
    axes.set_yticks(places, labels)
    axes.set(xlim=limits, ylim=limits, xlabel="APCER, %", ylabel="BPCER, %")
    axes.grid(color="#eeeeee")
    return axes
