"""Designs drawn from nothing, each issued to any number of holders."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from experiments.composites.designs import Design, ornaments
from experiments.composites.drawing import (
    SIZE,
    Array,
    block,
    blurred,
    clouds,
    lay,
    log_uniform,
    pick,
    scaled,
    scribble,
    tint,
    typefaces,
    words,
)
from experiments.composites.portraits import RealCard, portrait_of
from fewpad.data.drawn_cards import draw_card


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
    patches = cv2.connectedComponentsWithStats(cv2.morphologyEx(differs, cv2.MORPH_OPEN, np.ones((33, 33))))[2][1:]
    left, top, width, height, _ = patches[patches[:, 4].argmax()]
    return Design(lambda holder: artwork(holder).copy(), np.array([[left, top], [left + width, top + height]]))


def security_print(rng: Generator, real: list[RealCard]) -> Array:
    card = ornaments(rng, int(rng.integers(2, 9)))
    lines, x = np.zeros(SIZE[::-1], np.uint8), np.arange(0, SIZE[0] + 8, 8)
    for _ in range(rng.integers(3)):
        period, swing, slope, drift = rng.uniform((10, 2, -0.5, 0), (90, 40, 0.5, 0.06))
        y = np.arange(-400, 900, log_uniform(rng, 5, 20))[:, None]
        waves = np.stack(np.broadcast_arrays(x, y + slope * x + swing * np.sin(x / period + y * drift)), axis=2)
        cv2.polylines(lines, list((waves * 8).astype(np.int32)), False, 255, 1, cv2.LINE_AA, 3)
    strength = np.clip(0.7 + 0.4 * clouds(rng, SIZE, 4, 1), 0, 1) * log_uniform(rng, 0.05, 0.4) / 255
    lay(card, (0, 0), lines * strength, tint(rng, 120, 0.4))
    for _ in range(rng.integers(4)):  # scraps of real print
        size = rng.uniform((80, 40), (400, 150)).astype(int)
        left, top = rng.integers(0, SIZE - size)
        scrap = pick(rng, real).pixels[top : top + size[1], left : left + size[0]]
        scrap = np.minimum(scrap / (np.quantile(scrap[::4, ::4], 0.8, axis=(0, 1)) + 1), 1) * 255
        lay(card, rng.uniform(0, SIZE - size), block(size) * rng.uniform(0.1, 0.6), scrap, as_ink=True)
    return card


def drawn(rng: Generator, real: list[RealCard], heads: list[tuple[Array, Array]]) -> Design:
    blank, size = security_print(rng, real), rng.uniform(165, 285) * np.array([1, rng.uniform(1.15, 1.4)])
    size, on_left = size.astype(int), rng.random() < 0.7
    corner = np.array([rng.uniform(14, 80), rng.uniform(60, SIZE[1] - 8 - size[1])])
    corner[0] = corner[0] if on_left else SIZE[0] - size[0] - corner[0]
    left, right = (corner[0] + size[0] + rng.uniform(5, 40), 786) if on_left else (rng.uniform(20, 170), corner[0] - 8)
    face, small, ink = pick(rng, typefaces()), pick(rng, typefaces()), tint(rng, 70, 0.5)
    lay(blank, (rng.uniform(25, 260), 10), words(rng, small[0], rng.uniform(260, 530), rng.uniform(21, 45)), ink)
    has_zone, height, fields, y = rng.random() < 0.35, rng.uniform(15, 32), [], rng.uniform(60, 105)
    while y < (360 if has_zone else 450):
        columns = rng.integers(1, 4)
        for x in np.linspace(left, right, columns + 1)[:-1]:
            lay(blank, (x, y), words(rng, small[2], rng.uniform(40, 160), rng.uniform(9, 15)), ink)
            longest = (right - left) / columns * rng.uniform(0.4, 0.95)
            fields.append(
                ((x, y + 13), pick(rng, face), longest, height * pick(rng, (1, 1, 1, 1.4)), rng.random() < 0.5)
            )
        y += height + rng.uniform(15, 40)
    if has_zone:
        lay(blank, (0, 406), block((800, 106)) * rng.random(), (240, 240, 235))
        fields += [((26, y), face[3], 746, 27, False) for y in (420, 464)]
    backdrop = tint(rng, rng.uniform(170, 255), pick(rng, (0.02, 0.05, 0.25))) if rng.random() < 0.45 else None
    backdrop_spread, grey, black = pick(rng, (0.01, 0.03, 0.08)), rng.random() < 0.5, rng.uniform(10, 80)
    window = blurred(np.pad(block(size - 8), 4), pick(rng, (0, 0, 0, 3)))
    ghost, signature = rng.uniform((left, 80), (right - 90, 370)), rng.uniform((40, 300), (570, 440))
    ghost_scale, ghost_strength = rng.uniform(0.25, 0.55), rng.uniform(0.3, 1) * (rng.random() < 0.5)

    @cache
    def artwork(holder: int, seed: int = int(rng.integers(2**32))) -> Array:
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
        lay(card, signature + person.normal(0, 8, 2), scribble(person, *person.uniform((80, 30), (260, 90))), black)
        return card

    return Design(lambda holder: artwork(holder).copy(), np.stack([corner, corner + size]))
