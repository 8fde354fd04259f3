"""A view cuts images from a card and runs a network on them. Its settings are stored, so old shots stay comparable."""

from typing import Annotated, ClassVar, Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from fewpad.arrays import Floats, Pixels
from fewpad.detector.features import ENCODED, TEXTURE, TILE_BOXES, TILES, Features
from fewpad.detector.pooling import POOLINGS, log_covariance, moments
from fewpad.imaging.geometry import card_size, resized
from fewpad.imaging.views import (
    MIN_WHOLE_SIDE,
    Card,
    Levels,
    TileSet,
    aliased_view,
    card_box,
    context_view,
    cut_tiles,
    evenly_lit,
    jigsaw_view,
)
from fewpad.runtime.backbones import PinnedBackbone
from fewpad.runtime.networks import load_backbone, load_graph

TILE_BATCH = 6  # larger batches outgrow the processor's cache


class View(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    backbone: PinnedBackbone

    @property
    def fills_cores(self) -> bool:
        return self.backbone.is_transformer


class TileView(View):
    kind: Literal["tiles"] = "tiles"
    side: int = Field(ge=32, multiple_of=32)
    sets: tuple[TileSet, ...] = Field(min_length=1)
    is_levelled: bool = False
    levels_saturation: bool = False
    covariances: tuple[int, ...] = ()  # the backbone's outputs whose log-covariance is pooled too. All give moments

    def extract(self, card: Card) -> Features:
        tiles, network = cut_tiles(card, self.sets, self.side), load_backbone(self.backbone)
        pixels = tiles.pixels
        if self.is_levelled:
            pixels = np.stack(list(map(Levels.of(card, self.levels_saturation).detail, pixels)))
        rows = np.vstack([self._pooled(network(batch)) for batch in in_batches(pixels)])
        # Half of an edge tile is table. The tile network has learned to read past it, but a mean would not.
        inside = rows[tiles.on_card] if tiles.on_card.any() else rows
        return {TILES: rows, TILE_BOXES: tiles.boxes, TEXTURE: inside.mean(axis=0)}

    def _pooled(self, outputs: list[Floats]) -> Floats:
        return np.hstack([*map(moments, outputs), *(log_covariance(outputs[index]) for index in self.covariances)])


class WholeView(View):
    """One levelled image of the whole card. A patch has none."""

    side: int = Field(ge=32, multiple_of=32)
    # Each feature's name, its pooling, and the backbone's outputs that it is made of.
    features: dict[str, tuple[Literal["means", "moments", "token_moments", "log_covariance"], tuple[int, ...]]]
    levels_saturation: bool = False

    def cut(self, card: Card) -> Pixels:
        raise NotImplementedError

    def extract(self, card: Card) -> Features:
        if round(card_size(card.quad)[1]) < MIN_WHOLE_SIDE:
            return {}
        outputs = load_backbone(self.backbone)(Levels.of(card, self.levels_saturation).stretched(self.cut(card))[None])
        return {
            name: np.hstack([POOLINGS[pooling](outputs[index])[0] for index in chosen])
            for name, (pooling, chosen) in self.features.items()
        }


class AliasedView(WholeView):
    kind: Literal["aliased"] = "aliased"
    margin: float = Field(ge=0)

    def cut(self, card: Card) -> Pixels:
        return aliased_view(card, self.margin, self.side)


class JigsawView(WholeView):
    kind: Literal["jigsaw"] = "jigsaw"
    card_lengths: tuple[int | None, ...] = Field(min_length=1)

    def cut(self, card: Card) -> Pixels:
        return jigsaw_view(card, self.card_lengths, self.side)


class ContextView(View):
    """The card with its surroundings, in the photo's own light."""

    kind: Literal["context"] = "context"
    side: int = Field(ge=32, multiple_of=32)
    margin: float = Field(ge=0)
    min_side: int  # anything smaller is a patch, with no scene to read
    features: dict[str, tuple[int, ...]]  # each feature's name, and the backbone's outputs that it is made of

    def extract(self, card: Card) -> Features:
        if round(card_size(card.quad)[1]) < self.min_side:
            return {}
        view, mask = context_view(card, self.margin, self.side)
        outputs = load_backbone(self.backbone)(view[None])
        # Earlier outputs describe surfaces, and the table's is no evidence. The last reads the whole scene.
        masks = [*[mask] * (len(outputs) - 1), None]
        return {
            name: np.hstack([moments(outputs[index], masks[index])[0] for index in chosen])
            for name, chosen in self.features.items()
        }


class EncoderView(BaseModel):
    """What a trained network sees, in training and in a registry alike."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    # The card's bounding box as a square, or with its own shape, or tiles as the presets cut them.
    kind: Literal["square", "unwarped", "tiles"] = "square"
    side: int = Field(default=224, ge=16, le=4096)
    sets: tuple[TileSet, ...] = ()
    is_levelled: bool = True  # exposure, tint, contrast and saturation are taken out

    def cut(self, card: Card) -> Pixels:
        views = self._as_lit(card)
        return np.stack(list(map(Levels.of(card).stretched, views))) if self.is_levelled else views

    def _as_lit(self, card: Card) -> Pixels:
        if self.kind == "tiles":
            return cut_tiles(card, self.sets, self.side).pixels
        box = card_box(card)
        height, width = np.maximum(1, np.round(np.array(box.shape[:2]) * min(1, self.side / max(box.shape))))
        size = (self.side, self.side) if self.kind == "square" else (int(width), int(height))
        return np.array(resized(box, size)[None])


class EncodedView(BaseModel):
    """A view through the model's own `encoder.onnx`."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    fills_cores: ClassVar[bool] = True

    kind: Literal["encoder"] = "encoder"
    view: EncoderView

    def extract(self, card: Card, graph: bytes) -> Features:
        rows = np.vstack([load_graph(graph)(batch)[0] for batch in in_batches(self.view.cut(card))])
        return {ENCODED: rows, TEXTURE: rows.mean(axis=0)}


class LayoutView(View):
    """The rectified card as a grid of features, which tells one design from another."""

    size: tuple[int, int]
    output: int
    dimensions: int = Field(ge=1)  # kept of each cell
    min_similarity: float = Field(gt=0, lt=1)  # of two cards of one design

    def grids(self, flat: Pixels) -> Floats:
        """Channels last: the card as it lies, then upside down."""
        view = evenly_lit(resized(flat, self.size))
        maps = load_backbone(self.backbone)(np.stack([view, cv2.flip(view, -1)]))[self.output].transpose(0, 2, 3, 1)
        # Subtract each row's and column's mean: that comes from the card's rim or the photo's quality, not the design.
        maps = maps - maps.mean(axis=1, keepdims=True)
        return np.asarray(maps - maps.mean(axis=2, keepdims=True), np.float32)


FrozenView = TileView | AliasedView | JigsawView | ContextView
AnyView = Annotated[FrozenView | EncodedView, Field(discriminator="kind")]


def in_batches(views: Pixels) -> list[Pixels]:
    return np.split(views, range(TILE_BATCH, len(views), TILE_BATCH))
