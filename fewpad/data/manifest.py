"""A CSV manifest: path, country, class and, optionally, subject and corners."""

import math
import os
import re
import unicodedata
from collections.abc import Callable
from functools import cache
from pathlib import Path

from fewpad.classes import class_named
from fewpad.data.photos import LabelledPhoto
from fewpad.errors import DataError, shortened
from fewpad.results import Corners
from fewpad.tables import Row, decimal_marks, read_table

REQUIRED = ("path", "country", "class")
CORNER_COLUMNS = tuple(f"{axis}{corner}" for corner in "1234" for axis in "xy")


def read_manifest(manifest: Path) -> list[LabelledPhoto]:
    """Paths are relative to the manifest's folder."""
    photos: dict[Path, LabelledPhoto] = {}
    names_in = cache(_names_in)
    for row in read_table(manifest, REQUIRED):
        if empty := [column for column in REQUIRED if not row[column]]:
            raise DataError(f"{row.place}: the {empty[0]} is empty.")
        if misnamed := [name for name in row.cells if "subject" in name and "subject" not in row.cells]:
            raise DataError(f"{manifest}: rename the column {misnamed[0]!r} to 'subject'.")
        path = _as_on_disk(manifest.parent / row["path"].replace("\\", "/"), names_in)
        if not os.path.isfile(path):
            raise DataError(f"{row.place}: there is no file {shortened(str(path))}.")
        if path in photos:
            raise DataError(f"{row.place}: {row['path']} is listed twice.")
        try:
            label = class_named(row["class"])
        except DataError as error:
            raise DataError(f"{row.place}: {error}") from None
        photos[path] = LabelledPhoto(path, row["country"], label, row["subject"] or row["path"], _corners(row))
    return list(photos.values())


def _as_on_disk(path: Path, names_in: Callable[[Path], dict[str, str]]) -> Path:
    """macOS stores accents apart from their letters, and cells have them joined."""
    if os.path.exists(path) or path == path.parent or str(path).isascii():
        return path
    folder = _as_on_disk(path.parent, names_in)
    return folder / names_in(folder).get(path.name, path.name)


def _names_in(folder: Path) -> dict[str, str]:
    return {unicodedata.normalize("NFC", name): name for name in (os.listdir(folder) if os.path.isdir(folder) else ())}


def _corners(row: Row) -> Corners | None:
    if any(texts := [row[column] for column in CORNER_COLUMNS]):
        marks = set[str]().union(*(row.column_marks.get(column, ()) for column in CORNER_COLUMNS))
    elif row["corners"]:
        texts = re.findall(r"[-\N{MINUS SIGN}]?\d+(?:\.\d+)?(?:e[-+]?\d+)?", row["corners"])
        marks = decimal_marks(texts)
    else:
        return None
    numbers = [row.parsed(text, "corner", marks) for text in texts]
    if len(numbers) != len(CORNER_COLUMNS) or not all(map(math.isfinite, numbers)):
        raise DataError(
            f"{row.place}: the corners {shortened(' '.join(texts))!r} are not eight numbers, x1 y1 to x4 y4."
        )
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))
