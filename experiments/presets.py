"""Fit the presets that ship in the package: `python -m experiments.presets DATA`.

DATA holds `recapture/`, `dlc2021-edges/` and `midv500/`. The card finder has its own recipe, in `experiments/finder`.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from experiments.annotated_frames import midv500_frames
from fewpad.classes import BONA_FIDE
from fewpad.data import LabelledPhoto, read_collection
from fewpad.data.fitted_photos import FittedPhotos
from fewpad.detector.model import PRESET_FOLDER
from fewpad.learning.presets.model_card import model_card
from fewpad.learning.presets.recipes import DEFAULT, RECIPES
from fewpad.learning.presets.samples import Sample, samples_of
from fewpad.learning.presets.shipped import with_shipped_parts
from fewpad.learning.presets.training import Folds, fit_model

TERMS = """\
The fitted files in this folder are under [CC BY-SA 4.0](https://creativecommons.org/licenses/by-sa/4.0/), apart from
fewpad's code, because they derive from DLC-2021. **Some of the source photos state no terms.** `fewpad fit
--standalone` makes a model from your own photos that uses none of this.

The `*_id` and `*passport` domains are 96 px patches across the edges of mock IDs and of screens that show them. They
are from DLC-2021 (Polevoy et al., Smart Engines; faces by Generated Photos; CC BY-SA 2.5), as cut by
github.com/steviedale/dlc_2021. The cameras are phone photos of everyday objects, screens and prints, not of ID cards:

| Domain | Made by | Terms |
|---|---|---|
| `camera_a` | github.com/Lord-Siddi/spot-the-fake-photo | None stated |
| `camera_b` | github.com/shrimantasatpati/Spot-the-Fake-Photo | None stated |
| `camera_c` | github.com/Ishika-Tanwar/real-screen-recapture-detector | None stated |
| `camera_d` | github.com/DEVANSH263/SalesCode-Spot-The-Fake-Photo | None stated |
| `camera_e` | github.com/sonam0-0/screen-recapture-detection | None stated |
| `camera_h` | github.com/HarshitBhalia/Spot-the-Fake-Photo | None stated |
| `camera_m` | github.com/RamanSanga/Salescode_Assignment | None stated |
| `camera_n` | github.com/sachinkholia/SalesCodeAI | None stated |
| `camera_p` | github.com/yash2607-del/Salescode-ai-screen_recapture_detector | None stated |

The `midv500_*` domains are video frames of laminated specimens from MIDV-500 (Arlazarov et al.; specimens in the public
domain or under public licences). They have no attacks, so screens and prints of them were simulated.

The labels are those of the photos' publishers. No genuine ID is among them. The type classifier's projection is fitted
on drawn cards alone. `experiments/presets.py` makes these files again, and `docs/accuracy.md` gives the error rates of
the same recipe on domains left out of the fit."""


def preset_photos(data: Path) -> list[LabelledPhoto]:
    frames = [
        LabelledPhoto(f.path, f"midv500_{f.country}", BONA_FIDE, f.path.stem, tuple(map(tuple, f.quad.tolist())))
        for f in midv500_frames(data / "midv500")
    ]
    return [*read_collection(data / "recapture", data / "dlc2021-edges", cropped=True), *frames]


def preset_samples(data: Path) -> list[Sample]:
    """The views of `default` include those of `fast`."""
    return samples_of(preset_photos(data), DEFAULT.views)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=PRESET_FOLDER)
    args = parser.parse_args()
    folds = Folds.of(samples := preset_samples(args.data))
    for name in RECIPES:
        model = with_shipped_parts(fit_model(name, samples, folds))
        replace(model, card=model_card(model, TERMS), graphs={}).save(args.out / name)  # the presets share the graphs
        FittedPhotos(preset_photos(args.data)).write(args.out / name)


if __name__ == "__main__":
    main()
