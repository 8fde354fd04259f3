"""DLC-2021 as it is published: `clips/images/<type>/<document>.<code><serial>/<frame>.jpg`, and `clips/annotations`."""

import json
import re
from pathlib import Path

from fewpad.classes import BONA_FIDE
from fewpad.data.folders import files_under, subfolders
from fewpad.data.photos import LabelledPhoto
from fewpad.errors import DataError
from fewpad.results import Corners

CLASS_OF_CODE = {"or": BONA_FIDE, "cc": "print", "cg": "print", "re": "screen"}
CLIP_NAME = re.compile(rf"(\d+)\.({'|'.join(CLASS_OF_CODE)})\d+")


def read(root: Path) -> list[LabelledPhoto]:
    """`root` is `clips` or the folder above it."""
    for clips in (root / "clips", root):
        if any(CLIP_NAME.fullmatch(clip.name) for clip in clips.glob("images/*/*")):
            return read_dlc2021(clips)
    return []


def read_dlc2021(clips: Path) -> list[LabelledPhoto]:
    """The corners start at the card's own top left. Some frames have none."""
    photos = []
    for country in subfolders(clips / "images", "type"):
        for clip in subfolders(country, "clip"):
            if not (name := CLIP_NAME.fullmatch(clip.name)):
                raise DataError(f"{clip}: a clip is named like 00.or0001, with one of {', '.join(CLASS_OF_CODE)}.")
            quads = _quads(clips / "annotations" / country.name / f"{clip.name}.json")
            photos += [
                LabelledPhoto(path, country.name, CLASS_OF_CODE[name[2]], name[1], quads.get(path.name))
                for path in files_under(clip)
            ]
    return photos


def _quads(annotations: Path) -> dict[str, Corners]:
    if not annotations.exists():
        return {}
    try:
        return {
            entry["filename"]: tuple(zip(shape["all_points_x"], shape["all_points_y"], strict=True))
            for entry in json.loads(annotations.read_bytes())["_via_img_metadata"].values()
            for region in entry["regions"]
            if region["region_attributes"].get("field_name") == "doc_quad" and (shape := region["shape_attributes"])
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DataError(f"{annotations}: this is not a VIA annotation file ({error!r}).") from error
