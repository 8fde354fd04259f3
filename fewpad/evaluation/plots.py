"""A report's charts, as SVG."""

import io
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fewpad.classes import BONA_FIDE
from fewpad.evaluation.metrics import ErrorCurves
from fewpad.evaluation.results import Results
from fewpad.evaluation.scores import Trial, answered_scores
from fewpad.imaging.geometry import Floats

DET_TICKS = (0.001, 0.01, 0.05, 0.2, 0.5, 0.8)
# Told apart with any kind of colour blindness. The first is for bona fide.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}

_deviates = np.vectorize(NormalDist().inv_cdf, otypes=[float])


def det_and_histogram(trials: Sequence[Trial], species: Sequence[str]) -> bytes:
    """The draws are pooled, each measured from its own threshold."""
    real, attacks = answered_scores([trial._replace(score=trial.score - trial.threshold) for trial in trials])
    colours = {label: COLOURS[number % len(COLOURS)] for number, label in enumerate((BONA_FIDE, *species))}
    with matplotlib.rc_context(STYLE):
        figure = Figure((7, 2.9), layout="constrained")
        det, histogram = figure.subplots(1, 2, width_ratios=(1, 1.25))
        curves = ErrorCurves.of(real, attacks)
        for label, apcer in curves.apcer.items():
            det.plot(_on_det_axis(apcer), _on_det_axis(curves.bpcer), color=colours[label])
        _label_det(det)
        classes = {BONA_FIDE: real, **attacks}
        edges = np.histogram_bin_edges(np.concatenate(list(classes.values())), 36)
        bars = [
            histogram.stairs(
                np.histogram(scores, edges)[0] / len(scores) * 100, edges, fill=True, alpha=0.55, color=colours[label]
            )
            for label, scores in classes.items()
        ]
        histogram.axvline(0, color="black", linewidth=0.8, linestyle="--")
        histogram.set(xlabel="Score above the threshold", ylabel="% of the class")
        histogram.legend(bars, list(classes), frameon=False)
        return _svg(figure)


def sweep(results: Results) -> bytes:
    with matplotlib.rc_context(STYLE):
        figure = Figure((7, 3.2), layout="constrained")
        axes, lines = figure.subplots(), {}
        for number, method in enumerate(results.methods):
            means = {n: mean for n in results.shot_counts if (mean := results.unseen_mean(method, n))}
            if means:
                colour, marker = COLOURS[number % len(COLOURS)], "os^D"[number % 4]
                rates = [100 * mean.figures["eer"] for mean in means.values()]
                (lines[method],) = axes.plot(list(means), rates, marker=marker, color=colour)
        axes.set_xscale("log", base=2)
        axes.set_xticks(results.shot_counts, [str(shots) for shots in results.shot_counts])
        axes.set(xlabel="Shots a class", ylabel="EER, %", ylim=(0, None))
        figure.legend(list(lines.values()), list(lines), loc="outside right upper", frameon=False)
        return _svg(figure)


def _on_det_axis(rates: Floats | Sequence[float]) -> Floats:
    return _deviates(np.clip(rates, DET_TICKS[0], 1 - DET_TICKS[0]))


def _label_det(axes: Axes) -> None:
    places, labels = _on_det_axis(DET_TICKS), [f"{100 * tick:g}" for tick in DET_TICKS]
    limits = (places[0] - 0.1, places[-1] + 0.3)
    axes.plot(limits, limits, color="#bbbbbb", linewidth=0.6)
    axes.set_xticks(places, labels)
    axes.set_yticks(places, labels)
    axes.set(xlim=limits, ylim=limits, xlabel="APCER, %", ylabel="BPCER, %")
    axes.grid(color="#eeeeee")


def _svg(figure: Figure) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()
