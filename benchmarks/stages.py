"""Where a check's time goes, on one core: `python -m benchmarks.stages DATA`. DATA holds `dlc2021/`."""

import argparse
import math
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from fewpad.data.collection import read_collection
from fewpad.detector.embedding import cards_in
from fewpad.detector.model import PRESETS, Model
from fewpad.imaging.decode import decode, format_and_size
from fewpad.imaging.measures import colour_pattern
from fewpad.imaging.quality import FLAT_SIZE
from fewpad.imaging.views import flat_view
from fewpad.loading import load_model

Result = TypeVar("Result")

FRAMES, PIXELS = 12, 2160 * 3840


def frames_of_4k(data: Path) -> list[Path]:
    paths = (photo.path for photo in read_collection(data / "dlc2021") if photo.country == "alb_id")
    return [path for path in paths if math.prod(format_and_size(path)[1]) == PIXELS][:FRAMES]


def stage_microseconds(model: Model, path: Path) -> Counter[str]:
    spent = Counter[str]()

    def timed(stage: str, work: Callable[[], Result]) -> Result:
        start = time.process_time()
        result = work()
        spent[stage] += round(1e6 * (time.process_time() - start))
        return result

    finder = model.finder
    assert finder
    pixels = timed("Decode", lambda: decode(path))
    card = timed("Find the card", lambda: cards_in(pixels, model.settings.finder_backbone, finder))[0]
    for view, job in zip(model.settings.views, model.jobs(card), strict=True):
        timed(view.kind.title(), job.run)
    flat = timed("Type", lambda: flat_view(card, FLAT_SIZE))
    timed("Type", lambda: model.layout_projection(model.settings.layout.grids(flat)))
    timed("Quality and colour", lambda: (colour_pattern(flat), model.policy.gates.measure(card, flat)))
    if composite := model.composite:
        timed("Regions", lambda: composite.regions(flat))
    return spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    frames = frames_of_4k(parser.parse_args().data)
    for name in PRESETS:
        model = load_model(name)
        stage_microseconds(model, frames[0])
        total = sum((stage_microseconds(model, path) for path in frames), Counter[str]())
        print(name, ", ".join(f"{stage} {value / len(frames) / 1000:.0f} ms" for stage, value in total.items()))


if __name__ == "__main__":
    main()
