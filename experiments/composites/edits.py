"""Composites made by script: digital pastes and blends, and paper laid over the card."""

import cv2
import numpy as np
from numpy.random import Generator

from experiments.composites.designs import tint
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
    scaled,
    typefaces,
    words,
)

PAD = 20  # around a patch, for its feathering, tilt and shadow
MIN_CHANGE = 0.06  # of the paper's level, along the rim. A fainter edit teaches only to guess


def under(card: Array, corner: Array, size: Array) -> Array:
    return cv2.getRectSubPix(
        card, size.astype(int).tolist(), (corner.astype(int) + (size.astype(int) - 1) / 2).tolist()
    )


def swap_portrait(rng: Generator, card: Array, box: Array, donor: Array, donor_box: Array) -> Array:
    """Edit the card in place, and return the cover of the edit."""
    growth = rng.normal(0.01, pick(rng, (0.01, 0.04, 0.07)), (2, 2)) * [[-1], [1]]
    box, shift = box + growth * (box[1] - box[0]), rng.normal(0, 3, 2)
    donor_box = donor_box + growth * (donor_box[1] - donor_box[0]) * rng.integers(2)
    size = (box[1] - box[0]).astype(int)
    patch = scaled(under(donor, donor_box[0] + shift, donor_box[1] - donor_box[0]), size).astype(np.float32)
    old, cover, style = under(card, box[0], size), block(size), rng.random()
    if rng.random() < (0.3 if style < 0.7 else 0.9):
        patch *= paper_of(old, 0.85) / paper_of(patch, 0.85) * np.exp(rng.normal(0, pick(rng, (0.01, 0.06))))
    else:
        patch *= tint(rng, 100, pick(rng, (0.02, 0.06, 0.15))) / 100 * log_uniform(rng, 0.7, 1.25)
    if rng.random() < 0.12:  # an oval, or a head cut out with scissors
        turn = np.linspace(0, 2 * np.pi, pick(rng, (9, 14, 40)))[:-1]
        outline = np.stack([np.sin(turn), np.cos(turn)], 1) * rng.uniform(0.36, 0.52) + rng.normal(
            0, 0.1 / len(turn), (len(turn), 2)
        )
        cover = cv2.fillPoly(0 * cover, [((outline + 0.5) * size).astype(np.int32)], 1)
    elif style < 0.35 and rng.random() < 0.35:  # a print's white margin
        patch = scaled(
            np.pad(
                patch,
                [(rim := int(rng.integers(2, 9)),) * 2, (rim, rim), (0, 0)],
                constant_values=paper_of(old).max() * 1.1,
            ),
            size,
        )
    feather = rng.uniform(1, 5) if style > 0.7 else 0
    crooked = 0 if feather else pick(rng, (0.5, 2, 4, 7))
    return stick(rng, card, box[0], patch, cover, feather=feather, crooked=crooked, is_paper=style < 0.35)


def overwrite(rng: Generator, card: Array, box: Array, donor: Array) -> Array:
    size = np.array([log_uniform(rng, 60, 300), log_uniform(rng, 17, 54)]).astype(int)
    corners = rng.uniform(8, SIZE - size - 8, (12, 2))
    is_beside = ((corners + size < box[0] + 10) | (corners > box[1] - 10)).any(axis=1)
    # Mostly where there is print to hide.
    corner = max(
        corners[np.argsort(~is_beside)[:3]], key=lambda corner: cv2.meanStdDev(under(card, corner, size))[1].sum()
    )
    old, fill, is_paper = under(card, corner, size), rng.random(), rng.random() < 0.35
    paper = paper_of(old, rng.uniform(0.55, 0.85))
    if fill < 0.65:
        colour = paper * np.exp(rng.normal(0, pick(rng, (0, 0.02, 0.07))) + rng.normal(0, 0.01, 3))
        colour = np.full(3, paper.max() * rng.uniform(0.95, 1.25)) if rng.random() < 0.2 else colour
        patch = block(size)[..., None] * colour
    elif fill < 0.8:  # the text is rubbed out
        patch = blurred(cv2.morphologyEx(old, cv2.MORPH_CLOSE, np.ones((7, 7))), rng.uniform(1, 4)) * 0.98
    else:  # cut from elsewhere
        patch = under(pick(rng, (card, donor)), pick(rng, corners), size).astype(np.float32)
        patch *= (paper / paper_of(patch)) ** rng.uniform(0.5, 1) * np.exp(rng.normal(0, 0.04))
    if fill < 0.8 and rng.random() < 0.92:
        room = size * rng.uniform((0.6, 0.5), (0.98, 1))
        text = words(rng, pick(rng, pick(rng, typefaces())), *room)
        text = cv2.dilate(text, np.ones((2, 2))) if rng.random() < 0.25 else text
        lay(patch, (size - room) * (rng.uniform(0, 0.5), 0.5), text, paper * rng.uniform(0.03, 0.4))
    feather = rng.uniform(0.7, 2) * (not is_paper and rng.random() < 0.25)
    return stick(
        rng, card, corner, patch, block(size), feather=feather, crooked=pick(rng, (0, 0.4, 1.2)), is_paper=is_paper
    )


def stick(
    rng: Generator,
    card: Array,
    corner: Array,
    patch: Array,
    cover: Array,
    *,
    feather: float,
    crooked: float,
    is_paper: bool,
) -> Array:
    size, corner = np.array(cover.shape[::-1]), corner.astype(int) - PAD
    patch = blurred(patch.astype(np.float32), pick(rng, (0, 0, 0, 0.6, 1.2)))
    if is_paper:  # another printer's tones and grain
        level = patch.max() + 1
        patch = (
            level * (np.maximum(patch, 0) / level) ** log_uniform(rng, 0.7, 1.3) * (1 + 0.015 * clouds(rng, size, 3))
        )
        patch *= 1 + rng.uniform(0, 0.04) * rng.standard_normal((*cover.shape, 1), np.float32)
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * size
    matrix = cv2.getPerspectiveTransform(
        square.astype(np.float32), (square + PAD + rng.normal(0, crooked, (4, 2))).astype(np.float32)
    )
    padded = (size + 2 * PAD).tolist()
    patch = cv2.warpPerspective(patch, matrix, padded, borderMode=cv2.BORDER_REPLICATE)
    cover = cv2.warpPerspective(cover, matrix, padded)
    cover = np.clip(blurred(cover, feather) * 1.5 - 0.5, 0, 1) if feather else cover
    old = under(card, corner, size + 2 * PAD)
    if is_paper:  # it casts a shadow on one side, and its cut edge catches the light
        dx, dy = rng.integers(-3, 4, 2)
        lay(card, np.add(corner, (dx, dy)), blurred(cover, rng.uniform(0.5, 2.5)) * rng.uniform(0.1, 0.6), 0)
        patch = patch * (
            1 + rng.uniform(-0.2, 0.3) * np.maximum(cover - np.roll(cover, np.sign((dy, dx)), (0, 1)), 0)[..., None]
        )
    lay(card, corner, cover, patch)
    rim = ((cover > 0.5) & (cv2.erode(cover, np.ones((21, 21))) < 0.5)).astype(np.uint8)
    change = sum(cv2.mean(cv2.absdiff(under(card, corner, size + 2 * PAD), old), rim)) / paper_of(old).sum()
    whole = np.zeros((*SIZE[::-1], 1), np.uint8)
    if change < MIN_CHANGE:
        lay(card, corner, np.ones_like(cover), old)
    else:
        lay(whole, corner, cover, 255)
    return whole[..., 0]
