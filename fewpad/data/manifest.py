"""A CSV manifest: path, country, class and, optionally, subject and corners."""

import re
from pathlib import Path

from fewpad.classes import class_named
from fewpad.data.photos import LabelledPhoto
from fewpad.errors import DataError
from fewpad.results import Corners
from fewpad.tables import Row, read_table

REQUIRED = ("path", "country", "class")
CORNER_COLUMNS = tuple(f"{axis}{corner}" for corner in "1234" for axis in "xy")


def read_manifest(manifest: Path) -> list[LabelledPhoto]:
    """Paths are relative to the manifest's folder."""
    photos: dict[Path, LabelledPhoto] = {}
    for row in read_table(manifest, REQUIRED):
        if empty := [column for column in REQUIRED if not row[column]]:
            raise DataError(f"{row.place}: the {empty[0]} is empty.")
        if misnamed := [name for name in row.cells if "subject" in name and "subject" not in row.cells]:
            raise DataError(f"{manifest}: rename the column {misnamed[0]!r} to 'subject'.")
        path = manifest.parent / row["path"].replace("\\", "/")
        if not path.is_file():
            raise DataError(f"{row.place}: there is no file {path}.")
        if path in photos:
            raise DataError(f"{row.place}: {row['path']} is listed twice.")
        try:
            label = class_named(row["class"])
        except DataError as error:
            raise DataError(f"{row.place}: {error}") from None
        photos[path] = LabelledPhoto(path, row["country"], label, row["subject"] or row["path"], _corners(row))
    return list(photos.values())


def _corners(row: Row) -> Corners | None:
    if any(row[column] for column in CORNER_COLUMNS):
        numbers = [row.number(column) for column in CORNER_COLUMNS]
    elif row["corners"]:
        numbers = [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", row["corners"])]
    else:
        return None
    if len(numbers) != len(CORNER_COLUMNS):
        raise DataError(f"{row.place}: the corners {row['corners']!r} are not eight numbers, x1 y1 to x4 y4.")
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))
