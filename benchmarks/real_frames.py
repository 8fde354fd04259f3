"""How real cards of a new design are received: `python -m benchmarks.real_frames DATA MODELS`.

DATA holds `midv500/`, and MODELS is the folder that `benchmarks.unseen_domains --save` filled, so each type is judged
by a head that has not seen it.
"""

import argparse
import tempfile
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

import fewpad
from fewpad.detector.model import PRESETS
from fewpad.imaging.decode import decode

SHOTS, NOISE = 4, 5


def outcomes(data: Path, models: Path, recipe: str) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    rng = np.random.default_rng(0)
    for design in sorted(path for path in (data / "midv500").iterdir() if path.is_dir()):
        model, paths = models / f"{recipe}-without-midv500_{design.name}", sorted(design.glob("[0-9]*.jpg"))
        with tempfile.TemporaryDirectory() as folder, fewpad.Registry(folder, model) as registry:
            frames = registry.embed(paths)
            registry.register_country(frames[:SHOTS], "x")
            counts["four bona fide frames"].update(v.outcome for v in registry.check_many(frames[SHOTS:]))
            noisy = (np.uint8(rng.normal(decode(path), NOISE).clip(0, 255)) for path in paths[SHOTS:])
            counts["the same, with sensor noise"].update(v.outcome for v in registry.check_many(noisy))
            if (specimen := design / "specimen.jpg").exists():
                registry.register_country({"specimen": specimen}, "x", replace=True)
                counts["a specimen alone"].update(v.outcome for v in registry.check_many(frames))
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path)
    args = parser.parse_args()
    warnings.simplefilter("ignore", fewpad.SupportWarning)
    print("| Model | Registered from | Frames | Pass | Retry | Attack |")
    for recipe in PRESETS:
        for name, own in outcomes(args.data, args.models, recipe).items():
            print(f"| `{recipe}` | {name} | {own.total()} | {own['bona_fide']} | {own['retry']} | {own['attack']} |")


if __name__ == "__main__":
    main()
