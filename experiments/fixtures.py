"""Make the files that every later release must open: `python -m experiments.fixtures FOLDER`.

Run it only for a new format, into a new folder of `tests/fixtures`. All is made from drawn cards.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path

from PIL import Image

import fewpad
from fewpad.data.drawn_cards import draw_card
from fewpad.data.simulation import Presentation, photograph
from fewpad.detector.model import Model
from fewpad.imaging.geometry import rectified
from fewpad.learning.config_files import load_config
from fewpad.learning.presets.fit import fit
from fewpad.learning.train import train

DESIGNS = {"north": 1, "south": 3}
KINDS: tuple[Presentation, ...] = ("bona_fide", "screen")
TINY = {"backbone.name": "test_resnet", "backbone.pretrained": False, "backbone.stage": 1, "training.rounds": 1}


def drawn(path: Path, design: int, holder: int, kind: Presentation) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    frame = photograph(draw_card(design, holder), kind, seed=100 * design + holder)
    Image.fromarray(rectified(*frame, (760, 480))).save(path, quality=85)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    out = parser.parse_args().folder
    out.mkdir(parents=True)
    photos = [drawn(out / f"{kind}.jpg", DESIGNS["north"], 20, kind) for kind in KINDS]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for country, kind, holder in ((c, kind, holder) for c in DESIGNS for kind in KINDS for holder in range(3)):
            drawn(scratch / f"data/{country}/{kind}/{holder}/photo.jpg", DESIGNS[country], holder, kind)
        fit([scratch / "data"], scratch / "fitted", recipe="fast", cropped=True, standalone=True)
        data = {"data.paths": [scratch / "data"], "data.cropped": True, "training.steps": 30, "episodes.shots": 2}
        train(load_config("patches", TINY | data), scratch / "trained")
        replace(Model.load(scratch / "trained"), finder=None).save(out / "model")

        with fewpad.Registry(out / "registry", scratch / "fitted") as registry:
            for country in DESIGNS:
                registry.register_country(scratch / "data" / country, cropped=True)
            registry.refit(force=True)
            others = [
                drawn(scratch / f"{holder}.jpg", DESIGNS["north"], holder, "bona_fide") for holder in range(5, 10)
            ]
            registry.calibrate("north", others, bpcer=0.5, cropped=True)
            registry.export(out / "countries.fewpad")
            expected = {"registry": [registry.check(photo, cropped=True) for photo in photos]}
        with fewpad.Registry(scratch / "registry", out / "model") as registry:
            registry.register_country(dict(zip(KINDS, photos, strict=True)), "north", cropped=True)
            expected["model"] = [registry.check(photo, cropped=True) for photo in photos]
    (out / "registry/.lock").unlink(missing_ok=True)
    figures = {name: [[v.outcome, v.score, v.threshold] for v in verdicts] for name, verdicts in expected.items()}
    (out / "expected.json").write_text(json.dumps(figures, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
