"""The photos that the presets are fitted on. `python -m experiments.preset_data DATA WORK` prepares them.

DATA holds `recapture/`, `dlc2021-edges/` and `midv500/`.
WORK gets the mosaics, and two manifests for `fewpad benchmark`: `midv500.csv`, and `whole.csv` (no patches).
"""

import argparse
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image

from experiments.annotated_frames import midv500_frames
from fewpad.classes import BONA_FIDE
from fewpad.data import LabelledPhoto, read_collection
from fewpad.data.retakes import PATCH_SIDE, mosaic_of
from fewpad.imaging.decode import decode
from fewpad.imaging.geometry import resized
from fewpad.tables import write_table

PATCHES = "dlc2021-edges"
MIN_PATCHES = 8  # of a clip, for a mosaic


def preset_photos(data: Path, work: Path) -> list[LabelledPhoto]:
    frames = [
        LabelledPhoto(f.path, f"midv500_{f.country}", BONA_FIDE, f.path.stem, tuple(map(tuple, f.quad.tolist())))
        for f in midv500_frames(data / "midv500")
    ]
    cameras, patches = (read_collection(data / name, cropped=True) for name in ("recapture", PATCHES))
    return [*frames, *cameras, *mosaics(patches, work / "mosaics"), *patches]


def mosaics(patches: Sequence[LabelledPhoto], folder: Path) -> Iterator[LabelledPhoto]:
    """Each clip's patches as one whole picture: the only real photos of screens that show IDs."""
    clips = defaultdict(list)
    for patch in patches:
        clips[Path(patch.country, patch.label, patch.subject, f"{patch.path.name.split('_')[0]}.jpg")].append(patch)
    for name, clip in clips.items():
        if len(clip) >= MIN_PATCHES:
            if not (path := folder / name).exists():
                pixels = np.stack([resized(decode(patch.path), (PATCH_SIDE, PATCH_SIDE)) for patch in clip])
                path.parent.mkdir(parents=True, exist_ok=True)
                rng = np.random.default_rng(zlib.crc32(name.as_posix().encode()))
                Image.fromarray(mosaic_of(pixels, rng)).save(path, quality=97)
            yield replace(clip[0], path=path)


def write_manifest(path: Path, photos: Sequence[LabelledPhoto]) -> None:
    columns = ("path", "country", "class", "subject", "corners")
    rows = ((p.path, p.country, p.label, p.subject, " ".join(map(str, chain(*p.quad or ())))) for p in photos)
    write_table(path, columns, (dict(zip(columns, row, strict=True)) for row in rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    photos = preset_photos(args.data.resolve(), args.work.resolve())
    write_manifest(args.work / "midv500.csv", [photo for photo in photos if photo.quad])
    write_manifest(args.work / "whole.csv", [photo for photo in photos if PATCHES not in photo.path.parts])


if __name__ == "__main__":
    main()
