"""Fit the presets that ship in the package: `python -m experiments.presets DATA WORK`.

DATA holds `recapture/`, `dlc2021-edges/` and `midv500/`. The card finder has its own recipe, in `experiments/finder`.
"""

import argparse
import shutil
from pathlib import Path

from experiments.preset_data import preset_photos
from fewpad.detector.model import CARD_FILE, GRAPH_FILES, PRESET_FOLDER
from fewpad.learning.fit import fitted_model
from fewpad.learning.presets.recipes import RECIPES
from fewpad.learning.saving.model_card import model_card

TERMS = """\
The fitted files in this folder are under [CC BY-SA 4.0](https://creativecommons.org/licenses/by-sa/4.0/), apart from
fewpad's code, because they derive from DLC-2021. **Some of the source photos state no terms.** `fewpad fit
--standalone` makes a model from your own photos that uses none of this.

The `*_id` and `*passport` domains are 96 px patches across the edges of mock IDs and of screens that show them. They
are from DLC-2021 (Polevoy et al., Smart Engines; faces by Generated Photos; CC BY-SA 2.5), as cut by
github.com/steviedale/dlc_2021. Each clip's patches also count as one whole picture, laid side by side. The cameras are
phone photos of everyday objects, screens and prints, not of ID cards:

| Domain | Made by | Terms |
|---|---|---|
| `camera_a` | github.com/Lord-Siddi/spot-the-fake-photo | None stated |
| `camera_b` | github.com/shrimantasatpati/Spot-the-Fake-Photo | None stated |
| `camera_c` | github.com/Ishika-Tanwar/real-screen-recapture-detector | None stated |
| `camera_d` | github.com/DEVANSH263/SalesCode-Spot-The-Fake-Photo | None stated |
| `camera_e` | github.com/sonam0-0/screen-recapture-detection | None stated |
| `camera_g` | github.com/agrawalanshika/Screen-Recapture-Detection | None stated |
| `camera_h` | github.com/HarshitBhalia/Spot-the-Fake-Photo | None stated |
| `camera_i` | github.com/maanya14/Fake-photo-detector | None stated |
| `camera_j` | github.com/MANYAGOEL123/spot-the-fake-photo | None stated |
| `camera_k` | github.com/Raghava44u/salescode_ai | None stated |
| `camera_l` | github.com/Adityatomar28/spot-fake-photo | None stated |
| `camera_m` | github.com/RamanSanga/Salescode_Assignment | None stated |
| `camera_n` | github.com/sachinkholia/SalesCodeAI | None stated |
| `camera_p` | github.com/yash2607-del/Salescode-ai-screen_recapture_detector | None stated |

The `midv500_*` domains are video frames of laminated specimens from MIDV-500 (Arlazarov et al.; specimens in the public
domain or under public licences). They have no attacks, so screens and prints of them were simulated.

The labels are those of the photos' publishers. No genuine ID is among them. The type classifier's projection is fitted
on drawn cards alone. `experiments/presets.py` makes these files again, and `docs/accuracy.md` gives the error rates of
the same recipe on domains left out of the fit."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path, help="gets the mosaics")
    parser.add_argument("--out", type=Path, default=PRESET_FOLDER)
    parser.add_argument("--recipes", nargs="+", default=list(RECIPES))
    args = parser.parse_args()
    photos = preset_photos(args.data, args.work)
    for name in args.recipes:
        model, folder = fitted_model(photos, name), args.out / name
        shutil.rmtree(folder, ignore_errors=True)
        model.save(folder)
        card = model_card(model.detector(), model.description, TERMS, "cc-by-sa-4.0")
        (folder / CARD_FILE).write_text(card, encoding="utf-8")
        for graph in GRAPH_FILES:  # the presets share them
            (folder / graph).unlink(missing_ok=True)


if __name__ == "__main__":
    main()
