"""The fitted parts that every model takes from fewpad, unless it is standalone."""

from dataclasses import replace

from fewpad.detector.composite_networks import CompositeSettings
from fewpad.detector.model import SHIPPED_COMPOSITE, SHIPPED_FINDER, Model

COMPOSITE_SETTINGS = CompositeSettings(view=(400, 256), grid=(24, 16, 25), reads_grain=True)  # of the shipped graphs


def with_shipped_parts(model: Model) -> Model:
    """The card finder and the composite check."""
    graphs = {path.name: path.read_bytes() for path in (SHIPPED_FINDER, *SHIPPED_COMPOSITE)}
    settings = model.settings.model_copy(update={"composite": COMPOSITE_SETTINGS})
    return replace(model, settings=settings, graphs={**model.graphs, **graphs})
