"""Type accuracy among many designs, SIMULATED: `python -m benchmarks.drawn_designs`.

Each drawn design is registered from one specimen, and then looked for in simulated photos of other holders' cards.
"""

import argparse
import tempfile
import warnings

import numpy as np

import fewpad
from fewpad.data.drawn_cards import draw_card
from fewpad.data.simulation import Presentation, photograph
from fewpad.progress import tracked

FIRST_DESIGN = 1000  # apart from those that the finder and the type classifier were fitted on
PRESENTATIONS: tuple[Presentation, ...] = ("bona_fide", "print", "screen")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", type=int, default=150)
    count = parser.parse_args().designs
    designs = range(FIRST_DESIGN, FIRST_DESIGN + count)
    warnings.simplefilter("ignore", fewpad.SupportWarning)
    with tempfile.TemporaryDirectory() as folder, fewpad.Registry(folder, "fast") as registry:
        for design in tracked(designs, "Registering", "design"):
            registry.register_country({"specimen": draw_card(design)}, str(design))
        right = 0
        for design in tracked(designs, "Identifying", "design"):
            for holder, presentation in enumerate(PRESENTATIONS, start=1):
                pixels, _ = photograph(draw_card(design, holder), presentation, seed=design)
                right += registry.identify(np.rot90(pixels, design + holder)).country == str(design)
    total = count * len(PRESENTATIONS)
    print(f"Simulated: type right for {right} of {total} photos ({right / total:.1%}) among {count} drawn designs")


if __name__ == "__main__":
    main()
