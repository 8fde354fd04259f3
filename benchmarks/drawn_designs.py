"""Finding and typing among many designs, SIMULATED: `python -m benchmarks.drawn_designs`.

Fronts, plain backs and upright designs are registered together, each from one specimen, and then looked for in
simulated photos of other holders' cards, at any quarter turn.
"""

import argparse
import tempfile
import warnings
from collections import Counter
from itertools import product

import numpy as np

import fewpad
from fewpad.data.drawn_cards import draw_back, draw_card, draw_upright
from fewpad.data.simulation import Presentation, photograph
from fewpad.imaging.geometry import iou, ordered
from fewpad.progress import tracked

FIRST_DESIGN = 1000  # apart from those that the finder and the type classifier were fitted on
PRESENTATIONS: tuple[Presentation, ...] = ("bona_fide", "print", "screen")
FAMILIES = {"fronts": draw_card, "backs": draw_back, "upright": draw_upright}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", type=int, default=50, help="of each family")
    parser.add_argument("--model", default="fast")
    args = parser.parse_args()
    designs = list(product(FAMILIES, range(FIRST_DESIGN, FIRST_DESIGN + args.designs)))
    found, named = Counter[str](), Counter[str]()
    warnings.simplefilter("ignore", fewpad.SupportWarning)
    with tempfile.TemporaryDirectory() as folder, fewpad.Registry(folder, args.model) as registry:
        for family, design in tracked(designs, "Registering", "design"):
            registry.register_country({"specimen": FAMILIES[family](design)}, f"{family} {design}")
        for family, design in tracked(designs, "Identifying", "design"):
            for holder, presentation in enumerate(PRESENTATIONS, start=1):
                pixels, quad = photograph(FAMILIES[family](design, holder), presentation, seed=design)
                for _ in range((design + holder) % 4):
                    pixels, quad = np.rot90(pixels), np.stack([quad[:, 1], pixels.shape[1] - quad[:, 0]], axis=1)
                seen = registry.identify(pixels)
                found[family] += seen.quad is not None and iou(ordered(seen.quad), ordered(quad)) >= 0.9
                named[family] += seen.country == f"{family} {design}"
    print(f"| Simulated, among {len(designs)} designs | Photos | Found at IoU 0.9 | Named |")
    for family in FAMILIES:
        print(f"| {family} | {args.designs * len(PRESENTATIONS)} | {found[family]} | {named[family]} |")


if __name__ == "__main__":
    main()
