"""The features of labelled photos, as taken and as retaken, cached."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE
from fewpad.data.camera_chain import grainy, recaptured, relit, retaken
from fewpad.data.photos import LabelledPhoto, by_country, has_both_sides
from fewpad.data.reading import PhotoReader, warn_of_missing_cards
from fewpad.detector.features import FRAMED, TEXTURE, TILE_BOXES, TILES, Features
from fewpad.detector.views import FrozenView
from fewpad.errors import DataError
from fewpad.imaging.views import Card
from fewpad.progress import tracked

Take = tuple[str | None, int]  # what the photo is simulated to be, if anything, and a number. Number 0 is not retaken

RELIT, GRAINY = (None, 9), (None, 10)
LIGHT_CHANGES: dict[Take, Callable[[Card, Generator], Card]] = {RELIT: relit, GRAINY: grainy}
TAKES: tuple[Take, ...] = ((None, 0), (None, 1), (None, 2), RELIT)
# For a country that has no attacks. Its bona fide photos pass the same simulated camera, so that is no cue.
MORE_TAKES: tuple[Take, ...] = ((None, 6), (None, 7), (None, 8), GRAINY)
SIMULATED_TAKES: tuple[Take, ...] = ((BONA_FIDE, 0), (BONA_FIDE, 3), ("screen", 0), ("screen", 4), ("print", 5))


@dataclass(frozen=True)
class Sample:
    photo: LabelledPhoto
    take: Take
    features: Features

    @property
    def domain(self) -> str:
        return self.photo.country

    @property
    def label(self) -> str:
        return self.take[0] or self.photo.label

    @property
    def is_as_taken(self) -> bool:
        return self.take == TAKES[0]

    @property
    def is_simulated(self) -> bool:
        return self.take[0] is not None

    @property
    def is_whole(self) -> bool:
        """A patch has only the features of its tiles."""
        return bool(self.features.keys() - {TILES, TILE_BOXES, TEXTURE, FRAMED})


def moves_of(samples: Sequence[Sample], name: str, *, is_relit: bool) -> list[tuple[str, Floats]]:
    """How relighting, or else retaking, moves one feature of each photo. Each move comes with its domain."""
    as_taken = {sample.photo: sample.features[name] for sample in samples if sample.is_as_taken}
    changed = (s for s in samples if not (s.is_as_taken or s.is_simulated) and (s.take in LIGHT_CHANGES) == is_relit)
    return [(sample.domain, sample.features[name] - as_taken[sample.photo]) for sample in changed]


def samples_of(photos: Sequence[LabelledPhoto], views: Sequence[FrozenView]) -> list[Sample]:
    lacking = {name for name, own in by_country(photos).items() if not has_both_sides(own)}
    samples: list[Sample] = []
    seen: dict[bytes, LabelledPhoto] = {}
    for photo in tracked(photos, "Embedding"):
        is_simulated = photo.country in lacking and photo.label == BONA_FIDE
        samples += (own := list(takes_of(photo, views, TAKES + (SIMULATED_TAKES + MORE_TAKES) * is_simulated)))
        twin = seen.setdefault(own[0].features[TEXTURE].tobytes(), photo)
        if twin.label != photo.label:
            raise DataError(f"{twin.path} and {photo.path} are one photo in two classes.")
    warn_of_missing_cards(photos)
    return samples


def takes_of(photo: LabelledPhoto, views: Sequence[FrozenView], takes: Sequence[Take]) -> Iterator[Sample]:
    reader = PhotoReader(photo)

    @cache
    def taken(take: Take) -> Card:
        card, (species, number) = reader.card, take
        rng = np.random.default_rng([zlib.crc32(card.pixels[::8, ::8].tobytes()), zlib.crc32(str(take).encode())])
        card = recaptured(card, species, rng) if species else card
        return LIGHT_CHANGES.get(take, retaken)(card, rng) if number else card

    def read(view: FrozenView, take: Take) -> Features:
        def extract(card: Card) -> Features:
            return view.extract(taken(take)) | ({} if card.is_crop else {FRAMED: np.ones(1, np.float32)})

        return reader.cached(f"{view.model_dump_json()} {take}", extract)

    for take in takes:
        yield Sample(photo, take, {name: values for view in views for name, values in read(view, take).items()})
