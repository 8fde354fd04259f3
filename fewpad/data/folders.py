"""Read photos from folders as people make them."""

import os
from collections.abc import Iterator
from pathlib import Path

from fewpad.classes import class_named
from fewpad.data.photos import LabelledPhoto
from fewpad.errors import DataError, shortened

_CLUTTER_NAMES = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r", ".ds_store", ".directory"}
_SIDECAR_SUFFIXES = {".aae", ".xmp"}
_NOTE_SUFFIXES = {".txt", ".md", ".csv", ".json"}


def _is_clutter(path: Path) -> bool:
    """What operating systems and photo programs leave behind."""
    return (
        path.name.casefold() in _CLUTTER_NAMES
        or path.name.startswith(("._", ".trashed-", ".git"))
        or path.name.endswith(":Zone.Identifier")
        or path.suffix.casefold() in _SIDECAR_SUFFIXES
        or (path.name.startswith(".") and path.is_dir())
    )


def _entries(folder: Path) -> list[Path]:
    try:
        paths = [path for path in sorted(folder.iterdir()) if not _is_clutter(path)]
    except OSError as error:
        raise DataError(f"{shortened(str(folder))}: cannot be read as a folder: {error.strerror}") from None
    # An iPhone saves a Live Photo as a still with a video of the same name.
    stills = {path.stem for path in paths if path.suffix.casefold() != ".mov"}
    return [path for path in paths if path.suffix.casefold() != ".mov" or path.stem not in stills]


def files_under(folder: Path, *, keep_unreadable: bool = False, _above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file but clutter, in a fixed order. A name says nothing about whether a file is an image.

    With `keep_unreadable`, an unreadable subfolder is yielded like a file, so that it gets an error row.
    """
    if (real := folder.resolve()) in _above:  # a link back up the tree
        return
    for path in _entries(folder):
        if os.path.isdir(path) and (not keep_unreadable or os.access(path, os.R_OK | os.X_OK)):
            yield from files_under(path, keep_unreadable=keep_unreadable, _above=(*_above, real))
        else:
            yield path


def subfolders(folder: Path, level: str) -> list[Path]:
    entries = _entries(folder)
    for path in entries:
        if not path.is_dir() and path.suffix.casefold() not in _NOTE_SUFFIXES:
            raise DataError(f"{path}: this file is in no {level} folder. Move it into one.")
    return [path for path in entries if path.is_dir()]


def read_country(folder: Path) -> list[LabelledPhoto]:
    """`<class>/[<subject>/]<photo>`"""
    photos = []
    for class_folder in subfolders(folder, "class"):
        try:
            label = class_named(class_folder.name)
        except DataError as error:
            raise DataError(f"{class_folder}: {error}") from None
        for path in files_under(class_folder):
            parts = path.relative_to(class_folder).parts
            subject = parts[0] if len(parts) > 1 else f"{class_folder.name}/{path.name}"
            photos.append(LabelledPhoto(path, folder.name, label, subject))
    return photos


def read_countries(root: Path) -> list[LabelledPhoto]:
    """`<country>/<class>/[<subject>/]<photo>`"""
    return [photo for folder in subfolders(root, "country") for photo in read_country(folder)]
