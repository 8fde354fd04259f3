"""Whole frames with the card's corners, from DLC-2021 and MIDV-500."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewpad.imaging.geometry import Floats


@dataclass(frozen=True)
class AnnotatedFrame:
    path: Path
    country: str
    subject: str
    quad: Floats  # from the card's own top left corner, clockwise


def dlc2021_frames(clips: Path) -> list[AnnotatedFrame]:
    """The frames under DLC-2021's `clips` folder that are both present and annotated."""
    frames = []
    for annotations in sorted(clips.glob("annotations/*/*.json")):
        country, clip = annotations.parent.name, annotations.stem
        for entry in json.loads(annotations.read_bytes())["_via_img_metadata"].values():
            path = clips / "images" / country / clip / entry["filename"]
            for region in entry["regions"]:
                if region["region_attributes"].get("field_name") == "doc_quad" and path.exists():
                    shape = region["shape_attributes"]
                    quad = np.array([shape["all_points_x"], shape["all_points_y"]], np.float32).T.copy()
                    frames.append(AnnotatedFrame(path, country, clip.split(".")[0], quad))
    return frames


def midv500_frames(root: Path) -> list[AnnotatedFrame]:
    """`<type>/<frame>.jpg`, each beside a `.json` with its `quad`. A type has one document."""
    return [
        AnnotatedFrame(
            path.with_suffix(".jpg"), path.parent.name, "", np.array(json.loads(path.read_bytes())["quad"], np.float32)
        )
        for path in sorted(root.glob("*/*.json"))
    ]
