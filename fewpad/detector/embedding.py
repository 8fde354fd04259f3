"""From an image to everything that a registry needs to know about it."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from fewpad.arrays import Floats, Pixels
from fewpad.decision.rules import NO_CARD
from fewpad.detector.composite_networks import REGIONS
from fewpad.detector.design import TOP_SIDE
from fewpad.detector.features import COLOUR, FRAMED, LAYOUT, MEASURE, Features, measures_of
from fewpad.detector.model import Model
from fewpad.errors import ImageError, MissingFinderError, ModelError
from fewpad.imaging.decode import CardFinder, ImageSource, Source, decode, read_source
from fewpad.imaging.finder import card_at, find_cards
from fewpad.imaging.geometry import area, card_size, ordered, rectangle, shared_area, size_of, top_side
from fewpad.imaging.measures import colour_pattern
from fewpad.imaging.quality import FLAT_SIZE, Flaws, Measures, photo_framing
from fewpad.imaging.views import Card, flat_view
from fewpad.results import Corners
from fewpad.runtime.backbones import PinnedBackbone
from fewpad.runtime.networks import load_backbone, load_graph
from fewpad.runtime.parallel import Job, delaying_forks, together

MIRRORED_ORDER = [1, 0, 3, 2]  # swaps a quad's left and right corners


@dataclass(frozen=True, eq=False)
class Embedding:
    """Stands in for its image in any registry with the same model. It has no pixels, but is personal data."""

    name: str  # for messages; never stored
    model: str  # the model's fingerprint
    quad: Corners | None  # None if no card was found, and then there are no features
    flaws: Flaws  # the quality gates that it fails without comparison to any country's shots
    features: Features = field(repr=False)
    subject: str | None = field(default=None, repr=False)  # whose card it is, if it is a shot and that is known
    digest: str = field(default="", repr=False)  # of the image, for a verdict's provenance; never stored
    is_mirrored: bool = False  # if so, the features are of the flipped photo, but `quad` is in the original

    @property
    def card_quad(self) -> Floats:
        """`quad`, in the order of the rectified card's corners. For a mirrored photo, left and right are swapped."""
        quad = np.array(self.quad, np.float32)
        return quad[MIRRORED_ORDER] if self.is_mirrored else quad


def embed(
    model: Model,
    image: ImageSource | Embedding,
    *,
    cropped: bool = False,
    quad: ArrayLike | None = None,
    is_specimen: bool = False,
) -> Embedding:
    if isinstance(image, Embedding):
        if image.model != model.fingerprint:
            raise ModelError(f"{image.name}: this embedding comes from another model. Embed the image again.")
        return image
    source = read_source(image)
    return embed_pixels(
        model, decode(source, card_finder(model)), source, cropped=cropped, quad=quad, is_specimen=is_specimen
    )


@delaying_forks()
def embed_pixels(
    model: Model,
    pixels: Pixels,
    source: Source,
    *,
    cropped: bool = False,
    quad: ArrayLike | None = None,
    is_specimen: bool = False,
) -> Embedding:
    finder = (model.settings.finder_backbone, model.finder) if model.finder else None
    # A specimen is artwork, and often fills its image. If no card is found, the whole image is taken.
    cropped = cropped or (is_specimen and not finder and quad is None)
    cards = locate(pixels, source.name, finder, cropped=cropped, quad=quad)
    if not (cards := cards or ([Card.whole(pixels)] if is_specimen else [])):
        return Embedding(source.name, model.fingerprint, None, dict(NO_CARD), {}, digest=source.digest)
    facts = {"cards": model.policy.gates.several_cards.count(cards), "declared_crop": cropped}
    return replace(embed_card(model, cards[0], source.name, facts), digest=source.digest)


def embed_card(model: Model, card: Card, name: str, facts: Mapping[str, float], is_mirrored: bool = False) -> Embedding:
    """`facts` are measures from outside this card: how many cards the photo has, and if the caller called it a crop."""
    corners = corners_of(card.quad)
    if is_mirrored:
        quad = card.quad[MIRRORED_ORDER] * (-1, 1) + (card.pixels.shape[1], 0)
        card = replace(card, pixels=np.asarray(cv2.flip(card.pixels, 1), np.uint8), quad=quad.astype(np.float32))
    flat, gates = flat_view(card, FLAT_SIZE), model.policy.gates

    def measures() -> Features:
        found = {**gates.measure(card, flat), **facts, TOP_SIDE: top_side(card.quad)}
        values = {MEASURE + name: value for name, value in found.items()}
        return {
            name: np.array([value], np.float32)
            for name, value in (values | ({} if card.is_crop else {FRAMED: 1})).items()
        }

    def design() -> Features:
        colour = colour_pattern(flat)
        return {LAYOUT: layout_of(model, flat), COLOUR: np.stack([colour.ravel(), colour[::-1, ::-1].ravel()])}

    def regions() -> Features:
        length, height = card_size(card.quad)
        is_patch = photo_framing(Measures(length=length, aspect=length / height), is_framed=False) == "patch"
        return {REGIONS: model.composite.regions(flat)} if model.composite and not is_patch else {}

    # The jobs are independent, and each returns some of the features.
    features = dict(ChainMap(*together(*model.jobs(card), Job(measures), Job(regions), Job(design))))
    flaws = gates.flaws(measures_of(features), Measures())
    return Embedding(name, model.fingerprint, corners, flaws, features, is_mirrored=is_mirrored)


def corners_of(quad: Floats) -> Corners:
    """As in `verdict.quad`: plain floats, rounded to a tenth of a pixel."""
    return tuple((round(x, 1), round(y, 1)) for x, y in quad.tolist())


def layout_of(model: Model, flat: Pixels) -> Floats:
    """The vectors that identify a rectified card's design: one row as it lies, and one turned by 180 degrees."""
    return model.layout_projection(model.settings.layout.grids(flat))


def locate(
    pixels: Pixels,
    name: str,
    finder: tuple[PinnedBackbone, bytes] | None,
    *,
    cropped: bool = False,
    quad: ArrayLike | None = None,
) -> list[Card]:
    """The cards in a photo, largest first: where the caller says, or else where the finder sees them."""
    if quad is not None:
        if cropped:
            raise ImageError(f"{name}: give either the card's corners or cropped=True, not both")
        return [Card.at(pixels, checked_quad(quad, pixels, name))]
    if cropped:
        return [Card.whole(pixels)]
    if finder is None:
        raise MissingFinderError(f"{name}: this model has no card finder. Pass a crop (cropped=True) or its corners.")
    return cards_in(pixels, *finder)


def cards_in(pixels: Pixels, backbone: PinnedBackbone, finder: bytes) -> list[Card]:
    """The cards that the finder sees, largest first. `finder` is the ONNX decoder on top of `backbone`."""
    encoder, decoder = load_backbone(backbone), load_graph(finder)
    quads = find_cards(pixels, lambda view: decoder(*encoder(view[None])[2:])[0][0])
    return [card_at(pixels, quad) for quad in quads]


def card_finder(model: Model) -> CardFinder | None:
    backbone, graph = model.settings.finder_backbone, model.finder
    return (lambda pixels: [card.quad for card in cards_in(pixels, backbone, graph)]) if graph else None


def checked_quad(corners: ArrayLike, pixels: Pixels, name: str) -> Floats:
    """A caller's corners, in order. They must be convex, with at least a quarter of their area inside the image."""
    try:
        points = np.asarray(corners, np.float32)
    except (TypeError, ValueError):
        points = np.empty(0, np.float32)
    if points.shape != (4, 2) or not (np.abs(points) < 4 * max(pixels.shape)).all():
        raise ImageError(f"{name}: the corners must be four (x, y) pairs in the upright image's pixels")
    quad = ordered(points)
    if not cv2.isContourConvex(quad) or shared_area(quad, rectangle(size_of(pixels))) < max(64, area(quad) / 4):
        raise ImageError(f"{name}: the corners do not outline a card in this image; give them in pixels")
    return quad
