"""The presets of earlier releases. They ship because exports of formats 1 and 2 name their model and do not hold it."""

from pathlib import Path

FOLDER = Path(__file__).with_name("presets")
# Each edition, and the folders of the graphs that it shares with the others.
EDITIONS = {
    **dict.fromkeys(("default-1", "fast-1"), ("finder",)),
    **dict.fromkeys(("default-2", "fast-2"), ("finder", "composite")),
}


def shared_graphs(edition: str) -> list[Path]:
    return [graph for name in EDITIONS[edition] for graph in (FOLDER / name).glob("*.onnx")]
