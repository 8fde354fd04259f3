"""The fitted parts that every model takes from fewpad, unless it is standalone."""

from dataclasses import replace

from fewpad.detector.model import FINDER_FILE, SHIPPED_FINDER, Model


def with_shipped_parts(model: Model) -> Model:
    return replace(model, graphs={**model.graphs, FINDER_FILE: SHIPPED_FINDER.read_bytes()})
