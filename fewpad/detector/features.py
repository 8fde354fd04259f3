"""Views through backbones. The settings are data in the model folder, since a registry cannot embed again."""

from collections.abc import Mapping, Sequence
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from fewpad.detector.backbones import Backbone
from fewpad.detector.runtime import load_backbone
from fewpad.imaging.geometry import Floats, Pixels, card_size, resized
from fewpad.imaging.quality import Kind, Measures, photo_kind
from fewpad.imaging.views import Card, TileSet, card_box, context_view, cut_tiles, evenly_lit

Features = dict[str, Floats]
Support = Mapping[str, Sequence[Features]]

TILES = "tiles"  # a row for each tile
TILE_ODDS = "tile_odds"  # what the tile network makes of those rows. An embedding keeps only this
TILE_BOXES = "tile_boxes"
TEXTURE = "texture"  # the mean of the tiles that lie on the card
ENCODED = "encoded"  # a trained network's embedding; a row for each of its views
CONTEXT = "context"  # absent from a patch
LAYOUT = "layout"  # a row for each way up
COLOUR = "colour"  # likewise
MEASURE = "measure."  # starts the name of each measure of the photo, which is one value
CONDITION = "condition"  # shots of registry format 2 hold these measures in one array instead:
CONDITION_MEASURES = ("length", "aspect", "detail", "flatness", "glare", "brightness", "shown_length", "shown_height")
FRAMED = "framed"  # present if the card was found within a larger photo
TILE_BATCH = 6  # larger batches outgrow the processor's cache


def measures_of(features: Features) -> Measures:
    if CONDITION in features:
        return Measures(zip(CONDITION_MEASURES, features[CONDITION].tolist(), strict=True))
    named = (name for name in features if name.startswith(MEASURE))
    return Measures({name.removeprefix(MEASURE): features[name].item() for name in named})


def kind_of(features: Features) -> Kind:
    return photo_kind(measures_of(features), FRAMED in features)


def map_statistics(maps: Floats, mask: Pixels | None = None) -> Floats:
    """Each channel's mean and log deviation: what a surface is like, wherever things lie on it."""
    if maps.ndim == 2:  # pooled already
        return maps
    cells = maps.reshape(*maps.shape[:2], -1)
    if mask is not None:
        cover = resized(mask, (maps.shape[3], maps.shape[2])).ravel()
        cells = cells[..., cover >= 0.8 * cover.max()]
    means = np.einsum("bcn->bc", cells) / cells.shape[2]
    centred = cells - means[..., None]
    deviations = np.sqrt(np.vecdot(centred, centred) / cells.shape[2])  # a third of the time of `std`
    return np.concatenate([means, np.log(deviations + 1e-3)], axis=1)


class View(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    backbone: Backbone


class TileView(View):
    side: int = Field(ge=32, multiple_of=32)
    sets: tuple[TileSet, ...] = Field(min_length=1)

    def extract(self, card: Card) -> Features:
        tiles, network = cut_tiles(card, self.sets, self.side), load_backbone(self.backbone)
        batches = np.split(tiles.pixels, range(TILE_BATCH, len(tiles.pixels), TILE_BATCH))
        rows = np.vstack([np.hstack([map_statistics(maps) for maps in network(batch)]) for batch in batches])
        # Half of an edge tile is table. The tile network has learned to read past it, but a mean would not.
        inside = rows[tiles.on_card] if tiles.on_card.any() else rows
        return {TILES: rows, TILE_BOXES: tiles.boxes, TEXTURE: inside.mean(axis=0)}


class ContextView(View):
    side: int = Field(ge=32, multiple_of=32)
    margin: float = Field(ge=0)
    least_side: int  # anything smaller is a patch, with no scene to read
    outputs: dict[str, tuple[int, ...]]  # each feature's name, and the backbone's outputs that it is made of

    def extract(self, card: Card) -> Features:
        if round(card_size(card.quad)[1]) < self.least_side:
            return {}
        view, mask = context_view(card, self.margin, self.side)
        outputs = load_backbone(self.backbone)(view[None])
        # Earlier outputs describe surfaces, and the table's is no evidence. The last reads the whole scene.
        masks = [*[mask] * (len(outputs) - 1), None]
        return {
            name: np.hstack([map_statistics(outputs[index], masks[index])[0] for index in chosen])
            for name, chosen in self.outputs.items()
        }


class EncoderView(BaseModel):
    """What a trained network sees, in training and in a registry alike."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    # The card's bounding box as a square, or with its own shape, or tiles as the presets cut them.
    kind: Literal["square", "unwarped", "tiles"] = "square"
    side: int = Field(default=224, ge=16, le=4096)
    sets: tuple[TileSet, ...] = ()

    def cut(self, card: Card) -> Pixels:
        if self.kind == "tiles":
            return cut_tiles(card, self.sets, self.side).pixels
        box = card_box(card)
        height, width = np.maximum(1, np.round(np.array(box.shape[:2]) * min(1, self.side / max(box.shape))))
        size = (self.side, self.side) if self.kind == "square" else (int(width), int(height))
        return np.array(resized(box, size)[None])


class LayoutView(View):
    """The rectified card as a grid of features, which tells one design from another."""

    size: tuple[int, int]
    output: int
    dimensions: int = Field(ge=1)  # kept of each cell
    least_similarity: float = Field(gt=0, lt=1)  # of two cards of one design

    def grids(self, flat: Pixels) -> Floats:
        """Channels last: the card as it lies, then upside down."""
        view = evenly_lit(resized(flat, self.size))
        maps = load_backbone(self.backbone)(np.stack([view, cv2.flip(view, -1)]))[self.output].transpose(0, 2, 3, 1)
        # What a whole row or column shares is the card's rim or the photo's quality, not the design.
        maps = maps - maps.mean(axis=1, keepdims=True)
        return np.asarray(maps - maps.mean(axis=2, keepdims=True), np.float32)
