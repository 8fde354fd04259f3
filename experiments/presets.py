"""Fit the presets that ship in the package: `python -m experiments.presets DATA`.

DATA holds `recapture/` and `dlc2021-edges/`. The card finder has its own recipe, in `experiments/finder`.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from fewpad.learning.presets.estimators import fit_model

from fewpad.data.collection import read_collection
from fewpad.data.provenance import Provenance
from fewpad.detector.model import PRESET_FOLDER, SHIPPED_FINDER
from fewpad.learning.presets.fit import samples_of
from fewpad.learning.presets.model_card import model_card
from fewpad.learning.presets.recipes import RECIPES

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

The labels are those of the photos' publishers. No genuine ID is among them. The type classifier's projection is fitted
on drawn cards alone. `experiments/presets.py` makes these files again, and `docs/accuracy.md` gives the error rates of
the same recipe on domains left out of the fit."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=PRESET_FOLDER)
    args = parser.parse_args()
    photos = read_collection(args.data / "recapture", args.data / "dlc2021-edges")
    for name in RECIPES:
        model = fit_model(name, samples_of(photos, name, None))
        card = model_card(replace(model, finder=SHIPPED_FINDER.read_bytes()), TERMS)
        replace(model, card=card).save(args.out / name)
        Provenance(photos).write(args.out / name)


if __name__ == "__main__":
    main()
