"""Which photos a model was fitted on, so that a renamed country is still recognised."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fewpad.data.photos import LabelledPhoto
from fewpad.errors import ImageError
from fewpad.files import photo_digest

FILE_NAME = "fitted_photos.txt"
DIGITS = 12  # of each file's SHA-256


def record_photos(folder: Path, photos: Iterable[LabelledPhoto], parent: Path | None = None) -> None:
    """`parent` is the run that the backbone came from."""
    digests = sorted({photo_digest(photo.path)[:DIGITS] for photo in photos} | (_recorded(parent) if parent else set()))
    (folder / FILE_NAME).write_text("".join(f"{digest}\n" for digest in digests), encoding="ascii")


def has_seen(folder: Path, domains: Iterable[str], photos: Sequence[LabelledPhoto]) -> bool:
    """Whether the model in `folder`, fitted on `domains`, knows a country by its name or by any of its photos."""
    if {photo.country.casefold() for photo in photos} & {domain.casefold() for domain in domains}:
        return True
    digests = _recorded(folder)
    return any(_short_digest(photo.path) in digests for photo in photos)


def _recorded(folder: Path) -> set[str]:
    record = folder / FILE_NAME
    return set(record.read_text(encoding="ascii").split()) if record.exists() else set()


def _short_digest(path: Path) -> str:
    try:
        return photo_digest(path)[:DIGITS]
    except ImageError:  # reported as a photo with no answer
        return ""
