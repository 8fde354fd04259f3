"""Genuine cards to learn from: real designs restyled, and drawn ones, each issued to any number of holders."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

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
    typefaces,
    words,
)
from fewpad.data.drawn_cards import draw_card


@dataclass(frozen=True)
class RealCard:
    pixels: Array
    holder: str
    box: Array  # the portrait's top left and bottom right corners

    @property
    def portrait(self) -> Array:
        (left, top), (right, bottom) = self.box.astype(int)
        return self.pixels[top:bottom, left:right]


@dataclass(frozen=True)
class Design:
    issue: Callable[[int], Array]  # a holder's card, in a new capture if it is real
    box: Array
    has_one_holder: bool = False


def cut_out(portrait: Array) -> tuple[Array, Array]:
    """A head as it would print on white paper, and its outline."""
    photo = scaled(portrait, (120, 150)).astype(np.float32)
    photo = np.minimum(photo / np.quantile(photo, 0.9, axis=(0, 1)), 1)
    dark: Array = (blurred(photo.mean(axis=2), 2) < 0.7).astype(np.uint8)
    dark = cv2.morphologyEx(cv2.ellipse(dark, (60, 82), (33, 55), 0, 0, 360, 1, -1), cv2.MORPH_OPEN, np.ones((7, 7)))
    outline = max(cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=cv2.contourArea)
    return photo, blurred(cv2.fillPoly(np.zeros((150, 120), np.float32), [outline], 1), 1.2)


def portrait_of(rng: Generator, heads: list[tuple[Array, Array]], size: Array, *, grey: bool) -> tuple[Array, Array]:
    """A new person: any skin tone, pose and clothes, and at times a head covering or glasses."""
    photo, cover = pick(rng, heads)
    photo = photo ** log_uniform(rng, 0.6, 2) * rng.uniform(0.55, 1.05) * 255
    photo = photo * np.array([1, 0.8, 0.68], np.float32) ** rng.uniform(0.3, 1.4)
    body = np.zeros_like(cover)
    if rng.random() < 0.55:
        cv2.ellipse(body, (60, 165), (int(rng.uniform(55, 90)), int(rng.uniform(30, 50))), 0, 0, 360, 1, -1)
    if rng.random() < 0.25:
        cv2.ellipse(body, (60, 90), (int(rng.uniform(45, 60)), int(rng.uniform(70, 90))), 0, 0, 360, 1, -1)
    cloth = (
        rng.uniform(15, 220) * np.exp(rng.normal(0, 0.25, 3)) * (1 + 0.15 * clouds(rng, (120, 150), 12, 1)[..., None])
    )
    photo = photo * cover[..., None] + cloth * (1 - cover[..., None])
    for x in (43, 77) * (rng.random() < 0.15):
        cv2.ellipse(photo, (x, 72), (14, 9), 0, 0, 360, (30, 30, 30), 2)
    layers = np.dstack([photo.mean(axis=2, keepdims=True).repeat(3, 2) if grey else photo, np.maximum(cover, body)])
    # A large head is cut off by the window, in straight edges that are no seams.
    pose = cv2.getRotationMatrix2D(
        (rng.normal(60, 10), rng.uniform(80, 150)), rng.normal(0, 3), rng.uniform(0.85, 1.45)
    )
    layers = cv2.warpAffine(layers[:, :: pick(rng, (1, -1))].astype(np.float32), pose, (120, 150), borderMode=1)
    layers = scaled(layers, size)
    return layers[..., :3], layers[..., 3]


def tint(rng: Generator, level: float, spread: float) -> Array:
    return np.minimum(level * np.exp(rng.normal(0, spread, 3)), 255)


def ornaments(rng: Generator, count: int) -> Array:
    """Inks for a whole design: a wash, and boxes, bands and lettering that look like edits but are on every card."""
    wash = 245 * np.exp(-np.abs(clouds(rng, SIZE // 4, int(rng.integers(2, 7)))) * rng.uniform(0, 0.35) ** 2)
    inks = scaled(wash.astype(np.uint8), SIZE)
    for _ in range(count):
        corner, kind = rng.uniform(-0.05, 0.9, 2) * SIZE, rng.random()
        size = np.array([log_uniform(rng, 40, 500), log_uniform(rng, 14, 130)])
        if kind < 0.4:
            lay(inks, corner, block(size), tint(rng, pick(rng, (255, 255, 225, 180)), rng.uniform(0, 0.25)))
        elif kind < 0.55:
            cv2.rectangle(inks, corner.astype(int), (corner + size).astype(int), tint(rng, 110, 0.4).tolist(), 1)
        elif kind < 0.8:
            lay(inks, corner, rosette(rng, rng.uniform(40, 170)) * rng.uniform(0.2, 1), tint(rng, 130, 0.5))
        else:
            lay(
                inks,
                corner,
                words(rng, pick(rng, pick(rng, typefaces())), size[0] / 2, rng.uniform(12, 38)),
                tint(rng, 60, 0.6),
            )
    return inks


def with_fittings(rng: Generator, design: Design) -> Design:
    """Boxes that differ between genuine cards: a chip or foil that glints, a bar code, a stamp by the portrait."""
    kinds = np.flatnonzero(rng.random(3) < (0.25, 0.12, 0.12))
    sizes = rng.uniform([(40, 35), (70, 18), (60, 60)], [(100, 80), (220, 60), (120, 120)])
    corners = rng.uniform(5, SIZE - sizes)
    metal, dye = tint(rng, rng.uniform(70, 200), 0.2), tint(rng, 110, 0.5)
    foil = metal * (1 - 0.4 * scaled(rosette(rng, 60), sizes[0]))[..., None]
    stamp, modules = rosette(rng, sizes[2, 0]), (int(pick(rng, (1, 1, sizes[1, 1] / 3))), int(sizes[1, 0] / 3))

    def issue(holder: int) -> Array:
        card = design.issue(holder)
        if 0 in kinds:
            lay(card, corners[0], block(sizes[0]), foil * tint(rng, 100, 0.1) / 100 * log_uniform(rng, 0.6, 1.6))
        if 1 in kinds:
            bars = (np.random.default_rng(holder).random(modules) < 0.5).astype(np.float32)
            lay(card, corners[1], scaled(bars.repeat(3, 0).repeat(3, 1), sizes[1]), 40)
        if 2 in kinds:
            lay(card, design.box[1] - sizes[2] / 2 + rng.normal(0, 10, 2), stamp * 0.6, dye, as_ink=True)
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
        card, photo = design.issue(holder), scaled(holders[holder].portrait, size).astype(np.float32)
        photo = (photo / paper_of(photo, 0.85)) ** (skin * gamma)
        lay(card, design.box[0] - 4, window, photo * backdrop * paper_of(card[::3, ::3]))
        return card

    return Design(issue, design.box, len({sitter.holder for sitter in sitters}) == 1)


def zoomed(rng: Generator, design: Design) -> Design:
    """About the portrait, so that a few designs give many sizes of face and print."""
    scale, centre = log_uniform(rng, 0.8, 1.45) * np.exp(rng.normal(0, 0.07, 2)), design.box.mean(axis=0)
    half = np.minimum(scale * (design.box[1] - centre), SIZE / 2 - 12)
    scale, place = half / (design.box[1] - centre), np.clip(centre + rng.normal(0, 20, 2), half + 8, SIZE - half - 8)
    matrix = np.column_stack([np.diag(scale), place - scale * centre])

    def issue(holder: int) -> Array:
        return cv2.warpAffine(design.issue(holder), matrix, SIZE.tolist(), borderMode=cv2.BORDER_REPLICATE)

    return replace(design, issue=issue, box=np.array([place - half, place + half]))


def reshape_head(rng: Generator, card: Array, box: Array) -> None:
    """Grow or shrink it in place, up to the portrait's border, which stays: a few holders then stand for many."""
    (left, top), (right, bottom) = box.astype(int)
    portrait = card[top:bottom, left:right]

    def stretched(length: int) -> Array:
        along, growth, shift = np.linspace(-1, 1, length), rng.uniform(-0.12, 0.3), rng.normal(0, 0.05)
        return (along - (growth * along + shift) * (1 - along**6) + 1) * (length - 1) / 2

    x, y = np.meshgrid(stretched(right - left), stretched(bottom - top))
    moved = cv2.remap(portrait, x.astype(np.float32), y.astype(np.float32), 1, borderMode=cv2.BORDER_REPLICATE)
    lay(card, (left, top), cv2.blur(np.pad(block(portrait.shape[1::-1])[4:-4, 4:-4], 4), (7, 7)), moved)


def restyled(rng: Generator, cards: list[RealCard]) -> Design:
    """A real design, often under more inks, so that a few designs and grey prints stand for many."""
    holders = sorted({card.holder for card in cards})
    inks = ornaments(rng, int(rng.integers(5))) if rng.random() < 0.6 else None
    box = cards[0].box
    if inks is not None and rng.random() < 0.35:
        lay(inks, box[0], block(box[1] - box[0]), tint(rng, rng.uniform(190, 255), 0.1))

    def issue(holder: int) -> Array:
        pixels = pick(rng, [card for card in cards if card.holder == holders[holder % len(holders)]]).pixels
        card = np.array(pixels)
        if rng.random() < 0.6:
            reshape_head(rng, card, box)
        return card if inks is None else cv2.multiply(card, inks, scale=1 / 235)

    return Design(issue, box, len(holders) == 1)


def fictional(rng: Generator) -> Design:
    """One of the demo's cards, with a design that neither the demo nor a test uses."""
    number = int(rng.integers(300_000, 400_000))

    @cache
    def artwork(holder: int) -> Array:
        return cv2.resize(
            np.asarray(draw_card(number, 8 * number + holder)), SIZE.tolist(), interpolation=cv2.INTER_AREA
        )

    # The portrait is the largest patch in which holders differ.
    differs = (np.ptp([artwork(holder) for holder in range(3)], axis=0).max(axis=2) > 0).astype(np.uint8)
    patches = cv2.connectedComponentsWithStats(cv2.morphologyEx(differs, cv2.MORPH_OPEN, np.ones((25, 25))))[2][1:]
    left, top, width, height, _ = patches[patches[:, 4].argmax()]
    return Design(lambda holder: artwork(holder).copy(), np.array([[left, top], [left + width, top + height]]))


def security_print(rng: Generator, real: list[RealCard]) -> Array:
    card = ornaments(rng, int(rng.integers(2, 9)))
    lines, x = np.zeros(SIZE[::-1], np.uint8), np.arange(0, SIZE[0] + 8, 8)
    for _ in range(rng.integers(3)):
        period, swing, slope, drift = rng.uniform((8, 2, -0.5, 0), (70, 30, 0.5, 0.08))
        y = np.arange(-300, 700, log_uniform(rng, 4, 16))[:, None]
        waves = np.stack(np.broadcast_arrays(x, y + slope * x + swing * np.sin(x / period + y * drift)), axis=2)
        cv2.polylines(lines, list((waves * 8).astype(np.int32)), False, 255, 1, cv2.LINE_AA, 3)
    strength = np.clip(0.7 + 0.4 * clouds(rng, SIZE, 4, 1), 0, 1) * log_uniform(rng, 0.05, 0.4) / 255
    lay(card, (0, 0), lines * strength, tint(rng, 120, 0.4))
    for _ in range(rng.integers(4)):  # scraps of real print
        size = rng.uniform((60, 30), (300, 110)).astype(int)
        left, top = rng.integers(0, SIZE - size)
        scrap = pick(rng, real).pixels[top : top + size[1], left : left + size[0]]
        scrap = np.minimum(scrap / (np.quantile(scrap[::4, ::4], 0.8, axis=(0, 1)) + 1), 1) * 255
        lay(card, rng.uniform(0, SIZE - size), block(size) * rng.uniform(0.1, 0.6), scrap, as_ink=True)
    return card


def drawn(rng: Generator, real: list[RealCard], heads: list[tuple[Array, Array]]) -> Design:
    blank, size = security_print(rng, real), rng.uniform(125, 215) * np.array([1, rng.uniform(1.15, 1.4)])
    size, on_left = size.astype(int), rng.random() < 0.7
    corner = np.array([rng.uniform(10, 50), rng.uniform(45, SIZE[1] - 8 - size[1])])
    corner[0] = corner[0] if on_left else SIZE[0] - size[0] - corner[0]
    left, right = (corner[0] + size[0] + rng.uniform(4, 30), 590) if on_left else (rng.uniform(15, 130), corner[0] - 8)
    face, small, ink = pick(rng, typefaces()), pick(rng, typefaces()), tint(rng, 70, 0.5)
    lay(blank, (rng.uniform(20, 200), 8), words(rng, small[0], rng.uniform(200, 400), rng.uniform(16, 34)), ink)
    has_zone, height, fields, y = rng.random() < 0.35, rng.uniform(11, 22), [], rng.uniform(45, 80)
    while y < (270 if has_zone else 340):
        columns = rng.integers(1, 4)
        for x in np.linspace(left, right, columns + 1)[:-1]:
            lay(blank, (x, y), words(rng, small[2], rng.uniform(30, 120), rng.uniform(7, 11)), ink)
            longest = (right - left) / columns * rng.uniform(0.4, 0.95)
            fields.append(
                ((x, y + 10), pick(rng, face), longest, height * pick(rng, (1, 1, 1, 1.4)), rng.random() < 0.5)
            )
        y += height + rng.uniform(11, 30)
    if has_zone:
        lay(blank, (0, 305), block((600, 80)) * rng.random(), (240, 240, 235))
        fields += [((20, y), face[3], 560, 20, False) for y in (315, 348)]
    backdrop = tint(rng, rng.uniform(170, 255), pick(rng, (0.02, 0.05, 0.25))) if rng.random() < 0.45 else None
    backdrop_spread, grey, black = pick(rng, (0.01, 0.03, 0.08)), rng.random() < 0.5, rng.uniform(10, 80)
    window = blurred(np.pad(block(size - 8), 4), pick(rng, (0, 0, 0, 3)))
    ghost, signature = rng.uniform((left, 60), (right - 70, 280)), rng.uniform((30, 230), (430, 330))
    ghost_scale, ghost_strength = rng.uniform(0.25, 0.55), rng.uniform(0.3, 1) * (rng.random() < 0.5)

    def issue(holder: int, seed: int = int(rng.integers(2**32))) -> Array:
        person, card = np.random.default_rng([seed, holder]), blank.copy()
        photo, cover = portrait_of(person, heads, size, grey=grey)
        if backdrop is not None:  # holders bring their own photo, so its backdrop varies
            shade = np.exp(person.normal(0, backdrop_spread) + person.normal(0, backdrop_spread / 4, 3) * (not grey))
            lay(card, corner, window, np.minimum(backdrop * shade, 255))
        lay(card, corner, cover * window, photo, as_ink=backdrop is None)
        small_size = size * ghost_scale
        lay(card, ghost, scaled(cover, small_size) * ghost_strength, scaled(photo, small_size), as_ink=True)
        for place, line, longest, tall, varies in fields:
            if not varies or person.random() < 0.9:
                lay(
                    card,
                    place,
                    words(person, line, longest * (person.uniform(0.25, 1.2) if varies else 1), tall),
                    black,
                )
        lay(card, signature + person.normal(0, 6, 2), scribble(person, *person.uniform((60, 22), (190, 60))), black)
        return card

    return Design(issue, np.stack([corner, corner + size]))
