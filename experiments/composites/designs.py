"""Genuine designs to learn from: real ones restyled, and what any design may be given."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from experiments.composites.drawing import (
    SIZE,
    Array,
    block,
    blurred,
    clouds,
    lay,
    log_uniform,
    paper_of,
    pick,
    rosette,
    scaled,
    scribble,
    text_lines,
    tint,
    typefaces,
    under,
    words,
)
from experiments.composites.portraits import RealCard, reshape_head


@dataclass(frozen=True)
class Design:
    issue: Callable[[int], Array]  # a holder's card, in a new capture if it is real
    box: Array
    has_one_holder: bool = False
    is_photo: bool = False  # and so has a printer's grain and a camera's noise already


def ornaments(rng: Generator, count: int) -> Array:
    """Inks for a whole design: a wash, and boxes, bands and lettering that look like edits but are on every card."""
    wash = 245 * np.exp(-np.abs(clouds(rng, SIZE // 4, int(rng.integers(2, 7)))) * rng.uniform(0, 0.35) ** 2)
    inks = scaled(wash.astype(np.uint8), SIZE)
    for _ in range(count):
        corner, style = rng.uniform(-0.05, 0.9, 2) * SIZE, rng.random()
        size = np.array([log_uniform(rng, 50, 660), log_uniform(rng, 18, 170)])
        if style < 0.4:
            lay(inks, corner, block(size), tint(rng, pick(rng, (255, 255, 225, 180)), rng.uniform(0, 0.25)))
        elif style < 0.55:
            cv2.rectangle(inks, corner.astype(int), (corner + size).astype(int), tint(rng, 110, 0.4).tolist(), 1)
        elif style < 0.8:
            lay(inks, corner, rosette(rng, rng.uniform(50, 220)) * rng.uniform(0.2, 1), tint(rng, 130, 0.5))
        else:
            lay(
                inks,
                corner,
                words(rng, pick(rng, pick(rng, typefaces())), size[0] / 2, rng.uniform(16, 50)),
                tint(rng, 60, 0.6),
            )
    return inks


def with_fittings(rng: Generator, design: Design) -> Design:
    """What differs between genuine cards: a chip or foil that glints, a bar code, a stamp, and a signature."""
    fitted = np.flatnonzero(rng.random(4) < (0.25, 0.12, 0.12, 0.5))
    sizes = rng.uniform([(50, 45), (90, 24), (80, 80)], [(130, 105), (290, 80), (160, 160)])
    corners = rng.uniform(5, SIZE - sizes)
    metal, dye = tint(rng, rng.uniform(70, 200), 0.2), tint(rng, 110, 0.5)
    foil = metal * (1 - 0.4 * scaled(rosette(rng, 60), sizes[0]))[..., None]
    stamp, modules = rosette(rng, sizes[2, 0]), (int(pick(rng, (1, 1, sizes[1, 1] / 3))), int(sizes[1, 0] / 3))

    signed_at = pick(rng, (rng.uniform(0, SIZE - (200, 80)), (design.box[0, 0], design.box[1, 1] - 30)))

    def issue(holder: int) -> Array:
        card = design.issue(holder)
        if 3 in fitted:
            signature = blurred(scribble(rng, *rng.uniform((70, 30), (280, 110))), rng.uniform(0.5, 1.1))
            lay(card, signed_at + rng.normal(0, 12, 2), signature, rng.uniform(20, 110), as_ink=True)
        if 0 in fitted:
            lay(card, corners[0], block(sizes[0]), foil * tint(rng, 100, 0.1) / 100 * log_uniform(rng, 0.6, 1.6))
        if 1 in fitted:
            bars = (np.random.default_rng(holder).random(modules) < 0.5).astype(np.float32)
            lay(card, corners[1], scaled(bars.repeat(3, 0).repeat(3, 1), sizes[1]), 40)
        if 2 in fitted:
            lay(card, design.box[1] - sizes[2] / 2 + rng.normal(0, 10, 2), stamp * 0.6, dye, as_ink=True)
        return card

    return replace(design, issue=issue)


def with_optional_lines(rng: Generator, design: Design) -> Design:
    """Values that only some holders have, such as a second line of a name. Else new text would mean an edit."""
    sample, places = design.issue(0), rng.uniform((100, 40), SIZE - (100, 40), (10, 2))
    places = places[((places < design.box[0] - 60) | (places > design.box[1] + 60)).any(axis=1)]
    blankest = sorted(
        places, key=lambda at: cv2.meanStdDev(under(sample, at - (120, 15), np.array([240, 30])))[1].sum()
    )

    def issue(holder: int) -> Array:
        card = design.issue(holder)
        lines = text_lines(card, design.box)
        for place in blankest[:3] if len(lines) else []:
            if rng.random() < 0.45:  # copied from the same photo, so that it is as sharp as the rest
                corner, size = max((pick(rng, lines) for _ in range(3)), key=lambda line: line[1].prod())
                line = under(card, corner - 2, size + 4)
                strokes = np.clip(1.15 - line[..., 1] / paper_of(line)[1], 0.25, 1) / 0.75 - 1 / 3
                lay(card, place - size / 2, np.minimum(strokes * rng.uniform(1, 1.4), 1), 0)
        return card

    return replace(design, issue=issue)


def with_real_portraits(rng: Generator, design: Design, sitters: list[RealCard]) -> Design:
    """Every holder's portrait is a real one, in one window. Else a real face on a new design would mean an edit."""
    size = (design.box[1] - design.box[0]).astype(int) + 8
    window = blurred(np.pad(block(size - 8), 4), pick(rng, (0, 0, 2)))
    backdrop = tint(rng, 100 * log_uniform(rng, 0.7, 1.15), pick(rng, (0.01, 0.04, 0.2))) / 100
    skin, gamma = np.array([0.7, 1, 1.25], np.float32) ** pick(rng, (0, 1, 1.5)), log_uniform(rng, 0.6, 1.5)
    holders = [pick(rng, sitters) for _ in range(8)]

    def issue(holder: int) -> Array:
        # Both lose the grain of their own photos, and the capture gives the whole card a new one.
        card, photo = blurred(design.issue(holder), float(design.is_photo)), scaled(holders[holder].portrait, size)
        photo = blurred(photo, 1).astype(np.float32)
        photo = (photo / paper_of(photo, 0.85)) ** (skin * gamma)
        lay(card, design.box[0] - 4, window, photo * backdrop * paper_of(card[::4, ::4]))
        return card

    return Design(issue, design.box, len({sitter.holder for sitter in sitters}) == 1)


def zoomed(rng: Generator, design: Design) -> Design:
    """About the portrait, so that a few designs give many sizes of face and print."""
    scale, centre = log_uniform(rng, 0.75, 1.35) * np.exp(rng.normal(0, 0.07, 2)), design.box.mean(axis=0)
    half = np.minimum(scale * (design.box[1] - centre), SIZE / 2 - 12)
    scale, place = half / (design.box[1] - centre), np.clip(centre + rng.normal(0, 20, 2), half + 8, SIZE - half - 8)
    matrix = np.column_stack([np.diag(scale), place - scale * centre])

    def issue(holder: int) -> Array:
        return cv2.warpAffine(design.issue(holder), matrix, SIZE.tolist(), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)

    return replace(design, issue=issue, box=np.array([place - half, place + half]))


def restyled(rng: Generator, cards: list[RealCard]) -> Design:
    """A real design, often under more inks, so that a few designs and grey prints stand for many."""
    holders = sorted({card.holder for card in cards})
    inks = ornaments(rng, int(rng.integers(5))) if rng.random() < 0.6 else None
    inks = None if inks is None else blurred(inks, 0.9)
    box = cards[0].box
    if inks is not None and rng.random() < 0.35:
        lay(inks, box[0], block(box[1] - box[0]), tint(rng, rng.uniform(190, 255), 0.1))

    def issue(holder: int) -> Array:
        pixels = pick(rng, [card for card in cards if card.holder == holders[holder % len(holders)]]).pixels
        card = np.array(pixels)
        if rng.random() < 0.6:
            reshape_head(rng, card, box)
        return card if inks is None else cv2.multiply(card, inks, scale=1 / 235)

    return Design(issue, box, len(holders) == 1, is_photo=True)
