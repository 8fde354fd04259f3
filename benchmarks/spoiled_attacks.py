"""Does spoiling an attack help it? `python -m benchmarks.spoiled_attacks DATA MODELS`.

DATA holds `recapture/`, and MODELS is the folder that `benchmarks.unseen_domains --save` filled, so each camera is
judged by a model that has not seen it.
"""

import argparse
import io
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from PIL import Image, ImageFilter, ImageOps

import fewpad
from fewpad.imaging.decode import decode
from fewpad.progress import tracked

SHOTS, QUERIES = 4, 12


def shrunk(image: Image.Image, side: int) -> Image.Image:
    return ImageOps.contain(image, (side, side))


def compressed(image: Image.Image, quality: int = 15) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


def lit(image: Image.Image, gains: tuple[float, float, float], black: int = 0) -> Image.Image:
    return compressed(image.point([round(black + gain * level) for gain in gains for level in range(256)]), 95)


SPOILS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "as taken": lambda image: image,
    "dimmed to 55%": lambda image: lit(image, (0.55, 0.55, 0.55)),
    "dimmed in night mode": lambda image: lit(image, (0.7, 0.58, 0.38)),
    "washed out": lambda image: lit(image, (0.6, 0.6, 0.6), 50),
    "shrunk to 740 px": lambda image: shrunk(image, 740),
    "shrunk to 740 px and enlarged": lambda image: shrunk(image, 740).resize(image.size),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(max(image.size) / 500)),
    "JPEG quality 15": compressed,
    "JPEG quality 15, then resized to 80%": lambda image: shrunk(compressed(image), int(0.8 * max(image.size))),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("--recipe", default="fast")
    args = parser.parse_args()
    warnings.simplefilter("ignore", fewpad.SupportWarning)
    passed: dict[str, list[bool]] = defaultdict(list)
    for camera in sorted((args.data / "recapture").iterdir()):
        photos = {folder.name: sorted(folder.iterdir()) for folder in camera.iterdir()}
        model = args.models / f"{args.recipe}-without-{camera.name}"
        with tempfile.TemporaryDirectory() as folder, fewpad.Registry(folder, model) as registry:
            registry.register_country({label: paths[:SHOTS] for label, paths in photos.items()}, "x", cropped=True)
            genuine = registry.check_many(photos["bona_fide"][SHOTS : SHOTS + QUERIES], cropped=True, verify_type=False)
            passed["bona fide photos, for comparison"] += map(bool, genuine)
            for path in tracked(photos["screen"][SHOTS : SHOTS + QUERIES], camera.name):
                image = Image.fromarray(decode(path))
                for name, spoil in SPOILS.items():
                    passed[name].append(bool(registry.check(spoil(image), cropped=True, verify_type=False)))
    for name, results in passed.items():
        print(f"| {name} | {sum(results)} of {len(results)} |")


if __name__ == "__main__":
    main()
