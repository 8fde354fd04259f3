"""A card that fits no design well may be mirrored, loosely cut, or two cards that touch. The designs tell which."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from fewpad.arrays import Floats, Pixels
from fewpad.detector.embedding import Embedding, cards_in, embed_card, layout_of
from fewpad.detector.features import LAYOUT, framing_of, measures_of
from fewpad.detector.model import Model
from fewpad.imaging.finder import each_half_hidden, working_copy
from fewpad.imaging.geometry import area, ordered, shared_area
from fewpad.imaging.quality import FLAT_SIZE
from fewpad.imaging.views import Card, flat_view


def looked_again(
    model: Model, pixels: Pixels, first: Embedding, similarity: Callable[[Floats], float], *, has_corners: bool
) -> Embedding:
    """`similarity` is that of a layout to the nearest design. `first` stands unless another is far nearer."""
    if first.quad is None or framing_of(first.features) == "patch":
        return first
    if (nearest := similarity(first.features[LAYOUT])) >= model.policy.sure_similarity:
        return first
    needed = max(model.settings.layout.min_similarity, nearest + model.policy.min_similarity_gain)
    card, known = Card(pixels, ordered(first.quad), framing_of(first.features) == "crop"), measures_of(first.features)
    for outline, count in _outlines(model, card, bool(known["declared_crop"]), has_corners):
        flat = flat_view(outline, FLAT_SIZE)
        for is_mirrored in (True,) if outline is card else (False, True):
            if similarity(layout_of(model, flat[:, ::-1].copy() if is_mirrored else flat)) >= needed:
                facts = {"cards": max(count, known["cards"]), "declared_crop": known["declared_crop"]}
                return replace(embed_card(model, outline, first.name, facts, is_mirrored), digest=first.digest)
    return first


def _outlines(model: Model, card: Card, is_declared_crop: bool, has_corners: bool) -> Iterator[tuple[Card, int]]:
    """Where else the card may lie, and how many cards there would be."""
    yield card, 1
    if has_corners or not model.finder:
        return
    finder = model.settings.finder_backbone, model.finder
    if is_declared_crop:
        yield from ((replace(card, quad=inner.quad), 1) for inner in cards_in(card.pixels, *finder)[:1])
        return
    small, scale = working_copy(card.pixels)
    for photo in each_half_hidden(small, card.quad / scale):
        halves = (Card(card.pixels, half.quad * scale, half.is_crop) for half in cards_in(photo, *finder))
        yield from ((half, 2) for half in halves if 0.2 < shared_area(half.quad, card.quad) / area(card.quad) < 0.7)
