"""Which photos a model was fitted on, so that a renamed country is still recognised."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from fewpad.data.photos import LabelledPhoto, counts_of
from fewpad.errors import ImageError
from fewpad.files import photo_digest

FILE_NAME = "fitted_photos.txt"
DIGITS = 12  # of each file's SHA-256


@dataclass(frozen=True)
class FittedPhotos:
    photos: Sequence[LabelledPhoto] = ()  # fitted in this process. The `earlier` fields come from a model folder
    earlier_counts: Mapping[str, dict[str, int]] = field(default_factory=dict)
    earlier_digests: frozenset[str] = frozenset()

    @classmethod
    def read(cls, folder: Path, fitted_on: Mapping[str, dict[str, int]]) -> "FittedPhotos":
        record = folder / FILE_NAME
        return cls((), fitted_on, frozenset(record.read_text(encoding="ascii").split() if record.exists() else ()))

    def write(self, folder: Path) -> None:
        (folder / FILE_NAME).write_text("".join(f"{digest}\n" for digest in sorted(self._digests)), encoding="ascii")

    def plus(self, photos: Iterable[LabelledPhoto]) -> "FittedPhotos":
        return replace(self, photos=list(dict.fromkeys([*self.photos, *photos])))

    @property
    def fitted_on(self) -> dict[str, dict[str, int]]:
        """Photos by domain and class."""
        return {**self.earlier_counts, **counts_of(self.photos)}

    def has_seen(self, photos: Sequence[LabelledPhoto]) -> bool:
        """Whether any of these photos, or a country of the same name, was in the training."""
        is_named = {photo.country.casefold() for photo in photos} & {domain.casefold() for domain in self.fitted_on}
        return bool(is_named or (self._digests and self._digests & _digests_of(photos)))

    @cached_property
    def _digests(self) -> frozenset[str]:
        return self.earlier_digests | _digests_of(self.photos)


def _digests_of(photos: Iterable[LabelledPhoto]) -> set[str]:
    digests = set()
    for photo in photos:
        with suppress(ImageError):  # an unreadable file is reported where it is decoded
            digests.add(photo_digest(photo.path)[:DIGITS])
    return digests
