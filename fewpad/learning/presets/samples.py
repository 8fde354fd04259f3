"""The frozen features of labelled photos and of their augmentations ("takes"), cached by the photo's content."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from fewpad.classes import BONA_FIDE
from fewpad.data import retakes
from fewpad.data.camera_chain import recaptured
from fewpad.data.photos import LabelledPhoto, by_country, has_both_sides
from fewpad.data.reading import PhotoReader, warn_of_missing_cards
from fewpad.detector.features import TEXTURE, Features
from fewpad.detector.views import FrozenView
from fewpad.errors import DataError
from fewpad.files import photo_digest
from fewpad.imaging.views import Card
from fewpad.progress import tracked

CHANGES: dict[str, Callable[[Card, Generator], Card]] = {
    "retaken": retakes.retaken,
    "recoloured": retakes.recoloured,
    "sharpened": retakes.sharpened,
    "denoised": retakes.denoised,
    "recompressed": retakes.recompressed,
    "grainy": retakes.grainy,
    "patched": retakes.patched,
}


class Take(NamedTuple):
    """One version of a photo."""

    change: str | None = None  # a key of CHANGES
    number: int = 0  # tells apart two random draws of one change
    simulated: str | None = None  # the class that the photo is first simulated to be


AS_TAKEN = Take()
PATCH_TAKES = (AS_TAKEN, Take("retaken"), Take("recoloured"), Take("recompressed"))
FILTERED = (Take("sharpened"), Take("denoised"))  # a photo gets one of them, by chance
PHOTO_TAKES = (*PATCH_TAKES, Take("retaken", 1), Take("patched"))
# For a domain that has no attacks. Its bona fide photos pass through the simulated camera too, so that is no cue.
SIMULATED_TAKES = (
    *(Take(change, simulated=label) for label in (BONA_FIDE, "screen") for change in (None, "retaken")),
    *(Take("recompressed", simulated="screen"), Take("retaken", simulated="print"), Take("grainy")),
)


@dataclass(frozen=True)
class Sample:
    photo: LabelledPhoto
    take: Take
    features: Features
    is_patch: bool

    @property
    def domain(self) -> str:
        return self.photo.country

    @property
    def label(self) -> str:
        return self.take.simulated or self.photo.label


def samples_of(photos: Sequence[LabelledPhoto], views: Sequence[FrozenView]) -> list[Sample]:
    without_attacks = {name for name, group in by_country(photos).items() if not has_both_sides(group)}
    samples: list[Sample] = []
    seen: dict[bytes, LabelledPhoto] = {}
    for photo in tracked(photos, "Embedding"):
        takes = list(takes_of(photo, views, simulates=photo.country in without_attacks and photo.label == BONA_FIDE))
        twin = seen.setdefault(takes[0].features[TEXTURE].tobytes(), photo)
        if twin.label != photo.label:
            raise DataError(f"{twin.path} and {photo.path} are one photo in two classes.")
        samples += takes
    warn_of_missing_cards(photos)
    return samples


def takes_of(photo: LabelledPhoto, views: Sequence[FrozenView], simulates: bool = False) -> Iterator[Sample]:
    """The photo as taken comes first. A patch has only the first view, which is the tiles."""
    reader = PhotoReader(photo)

    @cache
    def card_of(take: Take) -> Card:
        card = reader.card
        rng = np.random.default_rng([zlib.crc32(card.pixels[::8, ::8].tobytes()), zlib.crc32(str(take).encode())])
        card = recaptured(card, take.simulated, rng) if take.simulated else card
        return CHANGES[take.change](card, rng) if take.change else card

    def read(view: FrozenView, take: Take) -> Features:
        return reader.cached(f"{view.model_dump_json()} {take}", lambda _: view.extract(card_of(take)))

    is_patch = reader.framing == "patch"
    filtered = FILTERED[int(photo_digest(photo.path), 16) % 2]
    for take in (*(PATCH_TAKES if is_patch else PHOTO_TAKES), filtered, *SIMULATED_TAKES * simulates):
        parts = [read(view, take) for view in (views[:1] if is_patch else views)]
        if all(parts):  # or else a retake has shrunk a small card to a patch
            yield Sample(photo, take, {name: values for part in parts for name, values in part.items()}, is_patch)
