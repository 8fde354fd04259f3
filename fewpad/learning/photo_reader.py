"""From a labelled photo to what a model reads of its card, cached."""

import hashlib
import warnings
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from fewpad.data.cache import Arrays, cached
from fewpad.data.photos import LabelledPhoto
from fewpad.detector.embedding import cards_in, checked_quad
from fewpad.detector.features import EncoderView, Features
from fewpad.detector.model import SHIPPED_FINDER, Trained
from fewpad.detector.settings import Recipe
from fewpad.files import photo_digest
from fewpad.imaging.decode import decode
from fewpad.imaging.geometry import Pixels
from fewpad.imaging.views import LEAST_WHOLE_SIDE, Card
from fewpad.learning.presets.recipes import FINDER_BACKBONE
from fewpad.progress import tracked


class PhotoReader:
    """A photo's own corners come first. Without them or a finder, or if none is found, the whole image is the card."""

    def __init__(self, photo: LabelledPhoto, finder: bytes | None) -> None:
        self._photo, self._finder = photo, finder
        self._key = f"{photo_digest(photo.path)} {photo.quad or (finder and _digest(finder))}"
        self._pixels = cache(lambda: decode(photo.path))

    @property
    def shows_no_card(self) -> bool:
        return bool(self._finder and not self._photo.quad and not len(self._found()))

    def views(self, view: EncoderView) -> Pixels:
        if view.kind == "unwarped":  # nearly as large as the photo
            return view.cut(self._card())
        return self._cached(view.model_dump_json(), lambda card: {"views": view.cut(card)})["views"]

    def cue_features(self, recipe: Recipe) -> Features:
        tiles, context = (self._cached(view.model_dump_json(), view.extract) for view in (recipe.tiles, recipe.context))
        return tiles | context

    def trained_features(self, model: Trained) -> Features:
        return self._cached(f"{_digest(model.encoder)} {model.settings.view.model_dump_json()}", model.extract)

    def _cached(self, name: str, extract: Callable[[Card], Arrays]) -> Arrays:
        return cached(f"{self._key} {name}", lambda: extract(self._card()))

    def _card(self) -> Card:
        pixels = self._pixels()
        if self._photo.quad:
            return Card.at(pixels, checked_quad(self._photo.quad, pixels, str(self._photo.path)))
        return Card.at(pixels, quads[0]) if self._finder and len(quads := self._found()) else Card.whole(pixels)

    def _found(self) -> np.ndarray:
        def find() -> Arrays:
            pixels = self._pixels()
            can_hold_a_card = min(pixels.shape[:2]) >= LEAST_WHOLE_SIDE
            cards = (
                cards_in(pixels, FINDER_BACKBONE, self._finder)
                if self._finder and can_hold_a_card
                else [Card.whole(pixels)]
            )
            return {"quads": np.array([card.quad for card in cards], np.float32)}

        return cached(f"{self._key} quads", find)["quads"]


def finder_for(cropped: bool) -> bytes | None:
    return None if cropped else SHIPPED_FINDER.read_bytes()


def readers(photos: Iterable[LabelledPhoto], finder: bytes | None, description: str) -> Iterable[PhotoReader]:
    """One at a time, with progress, and with a warning at the end if some showed no card."""
    without_card = []
    for photo in tracked(photos, description):
        reader = PhotoReader(photo, finder)
        yield reader
        if reader.shows_no_card:
            without_card.append(photo.path)
    if without_card:
        count, first = len(without_card), without_card[0]
        warnings.warn(f"No card was found in {count} photos, such as {first}. Each was taken whole.", stacklevel=2)


@cache
def _digest(graph: bytes) -> str:
    return hashlib.sha256(graph).hexdigest()
