"""Labelled photos from wherever the user keeps them."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from fewpad.classes import SPECIMEN
from fewpad.data.folders import read_countries
from fewpad.data.manifest import read_manifest
from fewpad.data.photos import LabelledPhoto
from fewpad.discovery import modules_in
from fewpad.errors import DataError


def read_collection(*sources: str | os.PathLike[str], cropped: bool = False) -> list[LabelledPhoto]:
    """Each source is a folder of countries, a CSV manifest or DLC-2021. Specimens (artwork) are left out.

    With `cropped` each image is all card. Otherwise the finder locates the cards that have no corners.
    """
    photos = [photo for source in sources for photo in _read(Path(source).expanduser()) if photo.label != SPECIMEN]
    if not photos:
        raise DataError(f"There are no labelled photos in {', '.join(map(str, sources))}.")
    spellings: dict[str, str] = {}
    for name in sorted({photo.country for photo in photos}):
        if (other := spellings.setdefault(" ".join(name.casefold().split()), name)) != name:
            raise DataError(f"The countries {other!r} and {name!r} look like one. Spell them alike, or apart.")
    return [replace(photo, subject=_plain(photo.subject), cropped=cropped) for photo in photos]


def without(photos: Sequence[LabelledPhoto], countries: Sequence[str]) -> list[LabelledPhoto]:
    require_countries(countries, photos)
    return [photo for photo in photos if photo.country not in countries]


def require_countries(names: Iterable[str], photos: Sequence[LabelledPhoto]) -> None:
    known = {photo.country for photo in photos}
    if unknown := set(names) - known:
        raise DataError(f"The data has no such country as {min(unknown)!r}. It has: {', '.join(sorted(known))}.")


def _plain(subject: str) -> str:
    """Spreadsheets turn 07 into 7 or 7.0. Two spellings of one subject must not end up on two sides of a split."""
    number = re.fullmatch(r"'?0*(\d+)([.,]0+)?", subject)
    return number[1] if number else " ".join(subject.casefold().split())


def _read(source: Path) -> list[LabelledPhoto]:
    if source.is_file():
        return read_manifest(source)
    readings = (import_module(module).read(source) for module in modules_in("fewpad.data.datasets").values())
    return next(filter(None, readings), None) or read_countries(source)
