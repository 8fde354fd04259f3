"""Decode a labelled photo, locate its card, and cache what a model extracts from it."""

import hashlib
import warnings
from collections.abc import Callable, Iterable
from functools import cache, cached_property

import numpy as np

from fewpad.arrays import Pixels
from fewpad.data.cache import Arrays, cached
from fewpad.data.photos import LabelledPhoto
from fewpad.detector.design import Design
from fewpad.detector.embedding import Embedding, embed_pixels, locate
from fewpad.detector.model import SHIPPED_FINDER, Model
from fewpad.detector.second_look import looked_again
from fewpad.files import photo_digest
from fewpad.imaging.decode import Source, decode, read_source
from fewpad.imaging.finder import card_at
from fewpad.imaging.geometry import card_size
from fewpad.imaging.quality import FRAMINGS, Framing
from fewpad.imaging.views import MIN_WHOLE_SIDE, Card
from fewpad.loading import load_model
from fewpad.runtime.backbones import PinnedBackbone


class PhotoReader:
    """It locates the card as a check does. Where none is found, training takes the whole image."""

    def __init__(self, photo: LabelledPhoto) -> None:
        self._photo, self._needs_finder = photo, not (photo.quad or photo.cropped)

    @property
    def shows_no_card(self) -> bool:
        return self._needs_finder and not len(self._found)

    @property
    def framing(self) -> Framing:
        def place(card: Card) -> Arrays:
            is_patch = round(card_size(card.quad)[1]) < MIN_WHOLE_SIDE
            return {"place": np.array(FRAMINGS.index("patch" if is_patch else "crop" if card.is_crop else "frame"))}

        return FRAMINGS[self.cached("framing", place)["place"].item()]

    def cached(self, key: str | None, extract: Callable[[Card], Arrays]) -> Arrays:
        """`key` names what `extract` gives. Without one nothing is kept."""
        return cached(f"{self._key} {key}", lambda: extract(self.card)) if key else extract(self.card)

    def embedding(self, model: Model) -> Embedding:
        return embed_pixels(model, self._pixels, self._source, cropped=self._is_crop, quad=self._photo.quad)

    def second_look(self, model: Model, first: Embedding, design: Design) -> Embedding:
        return looked_again(model, self._pixels, first, design.similarity, has_corners=bool(self._photo.quad))

    @cached_property
    def card(self) -> Card:
        if not self._needs_finder:
            return self._located()[0]
        return card_at(self._pixels, self._found[0]) if len(self._found) else Card.whole(self._pixels)

    @cached_property
    def _found(self) -> np.ndarray:
        found = cached(f"{self._key} quads", lambda: {"quads": np.array([c.quad for c in self._located()], np.float32)})
        return found["quads"]

    def _located(self) -> list[Card]:
        finder = _finder()[0] if self._needs_finder else None
        return locate(self._pixels, str(self._photo.path), finder, cropped=self._is_crop, quad=self._photo.quad)

    @property
    def _is_crop(self) -> bool:
        """A patch has no room for a card to be found in."""
        return not self._photo.quad and (self._photo.cropped or min(self._pixels.shape[:2]) < MIN_WHOLE_SIDE)

    @cached_property
    def _key(self) -> str:
        return f"{photo_digest(self._photo.path)} {_finder()[1] if self._needs_finder else self._photo.quad}"

    @cached_property
    def _source(self) -> Source:
        return read_source(self._photo.path)

    @cached_property
    def _pixels(self) -> Pixels:
        return decode(self._source)


def warn_of_missing_cards(photos: Iterable[LabelledPhoto]) -> None:
    without_card = [p.path for p in photos if not (p.quad or p.cropped) and PhotoReader(p).shows_no_card]
    if without_card:
        count, first = len(without_card), without_card[0]
        warnings.warn(f"No card was found in {count} photos, such as {first}. Each was taken whole.", stacklevel=2)


@cache
def _finder() -> tuple[tuple[PinnedBackbone, bytes], str]:
    """The presets', and its digest."""
    graph = SHIPPED_FINDER.read_bytes()
    return (load_model("fast").settings.finder_backbone, graph), hashlib.sha256(graph).hexdigest()
