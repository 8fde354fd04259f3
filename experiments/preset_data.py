"""The photos that the presets are fitted on. `python -m experiments.preset_data DATA WORK` prepares them.

DATA holds `recapture/`, `dlc2021-edges/` and `midv500/`.
WORK gets the mosaics, and the manifest `midv500.csv`, for `fewpad benchmark`.
"""

import argparse
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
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

MIN_PATCHES = 8  # of a clip, for a mosaic


def preset_photos(data: Path, work: Path) -> list[LabelledPhoto]:
    frames = [
        LabelledPhoto(f.path, f"midv500_{f.country}", BONA_FIDE, f.path.stem, tuple(map(tuple, f.quad.tolist())))
        for f in midv500_frames(data / "midv500")
    ]
    cameras, patches = (read_collection(data / name, cropped=True) for name in ("recapture", "dlc2021-edges"))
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    columns = ("path", "country", "class", "subject", "corners")
    rows = (
        (photo.path, photo.country, photo.label, photo.subject, " ".join(map(str, np.ravel(photo.quad))))
        for photo in preset_photos(args.data.resolve(), args.work)
        if photo.quad
    )
    write_table(args.work / "midv500.csv", columns, (dict(zip(columns, row, strict=True)) for row in rows))


if __name__ == "__main__":
    main()
