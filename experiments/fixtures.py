"""Make the files that every later release must open: `python -m experiments.fixtures FOLDER`.

Run it once for each release, into a new folder of `tests/fixtures`. All is made from drawn cards.
"""

import argparse
import json
import sqlite3
import tempfile
import warnings
from contextlib import closing
from pathlib import Path

from PIL import Image

import fewpad
from fewpad.data.drawn_cards import draw_card
from fewpad.data.simulation import Presentation, photograph
from fewpad.imaging.geometry import rectified

NORTH, SOUTH = 1, 3  # designs
QUERIES: tuple[Presentation, ...] = ("bona_fide", "screen")


def drawn(folder: Path, design: int, holder: int, label: Presentation, *, cropped: bool = False) -> Path:
    path = folder / f"{'crop' if cropped else 'frame'}-{label}.jpg"
    folder.mkdir(parents=True, exist_ok=True)
    pixels, quad = photograph(draw_card(design, holder), label, seed=100 * design + holder)
    Image.fromarray(rectified(pixels, quad, (760, 480)) if cropped else pixels).save(path, quality=80)
    return path


def fill(registry: fewpad.Registry, scratch: Path) -> None:
    """A calibrated country of frames with a history, and one of crops."""
    for label in QUERIES:
        for holder in range(2):
            drawn(scratch / f"north/{label}/{holder}", NORTH, holder, label)
    registry.register_country(scratch / "north")
    registry.add_shots("north", [drawn(scratch, NORTH, 2, "bona_fide")], subject="2")
    others = [drawn(scratch / str(holder), NORTH, holder, "bona_fide") for holder in range(5, 10)]
    registry.calibrate("north", others, bpcer=0.5, force=True)
    crops = [drawn(scratch / str(holder), SOUTH, holder, "bona_fide", cropped=True) for holder in range(2)]
    registry.register_country(crops, "south", cropped=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    out = parser.parse_args().folder
    warnings.simplefilter("ignore", fewpad.SupportWarning)
    photos = [*(drawn(out, NORTH, 20, label) for label in QUERIES), drawn(out, SOUTH, 20, "bona_fide", cropped=True)]
    for preset in ("default", "fast"):
        with tempfile.TemporaryDirectory() as scratch, fewpad.Registry(out / preset / "registry", preset) as registry:
            fill(registry, Path(scratch))
            registry.export(out / preset / "countries.fewpad")
            verdicts = {photo.name: registry.check(photo, cropped=photo.name.startswith("crop")) for photo in photos}
            figures = {name: [v.outcome, v.country, v.score, v.threshold] for name, v in verdicts.items()}
            expected = {"model": registry.model.fingerprint, "verdicts": figures}
        (out / preset / "expected.json").write_text(json.dumps(expected, indent=1) + "\n", encoding="utf-8")
        (out / preset / "registry/.lock").unlink(missing_ok=True)
        # An export carries its model. So the registry's copy is emptied, for the tests to put back from there.
        with closing(sqlite3.connect(out / preset / "registry/registry.sqlite")) as database:
            database.executescript("UPDATE model_files SET content = x'' WHERE length(content) > 100000; VACUUM")


if __name__ == "__main__":
    main()
