"""Whole frames with the card's corners, from DLC-2021 and MIDV-500."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewpad.arrays import Floats
from fewpad.data.datasets.dlc2021 import read_dlc2021


@dataclass(frozen=True)
class AnnotatedFrame:
    path: Path
    country: str
    subject: str
    quad: Floats  # from the card's own top left corner, clockwise


def dlc2021_frames(clips: Path) -> list[AnnotatedFrame]:
    """The frames under DLC-2021's `clips` folder that are both present and annotated."""
    return [
        AnnotatedFrame(photo.path, photo.country, photo.subject, np.array(photo.quad, np.float32))
        for photo in read_dlc2021(clips)
        if photo.quad
    ]


def midv500_frames(root: Path) -> list[AnnotatedFrame]:
    """`<type>/<frame>.jpg`, each beside a `.json` with its `quad`. A type has one document."""
    return [
        AnnotatedFrame(
            path.with_suffix(".jpg"), path.parent.name, "", np.array(json.loads(path.read_bytes())["quad"], np.float32)
        )
        for path in sorted(root.glob("*/*.json"))
    ]
