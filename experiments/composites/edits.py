"""Composites made by script. Each edit changes the card in place, and returns its cover as bytes."""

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
    scaled,
    tint,
    typefaces,
    under,
    words,
)
from fewpad.imaging.geometry import UNIT_SQUARE

PAD = 26  # around a patch, for its feathering, tilt and shadow


def swap_portrait(
    rng: Generator, card: Array, box: Array, donor: Array, donor_box: Array, *, is_paper: bool, is_printed: bool
) -> Array:
    """Pasted, or feathered in at the card's own tone. A printed one has the tones of another printer."""
    growth = rng.normal(0, pick(rng, (0.01, 0.04, 0.07)), (2, 2)) * [[-1], [1]]
    box = box + growth * (box[1] - box[0])
    donor_box = donor_box + growth * (donor_box[1] - donor_box[0]) * (rng.random() < 0.7) + rng.normal(0, 2.5, 2)
    size, is_blended = (box[1] - box[0]).astype(int), not (is_paper or is_printed) and rng.random() < 0.52
    patch, cover = _resampled(rng, donor, donor_box, size), block(size)
    if not is_printed and rng.random() < (0.9 if is_blended else 0.15):
        gain = paper_of(under(card, box[0], size), 0.85) / paper_of(patch, 0.85)
        patch = cv2.transform(patch, np.diag(gain * np.exp(rng.normal(0, pick(rng, (0, 0.01, 0.05))))))
    elif is_paper or is_printed or rng.random() < 0.4:
        tones = tint(rng, 100, pick(rng, (0.02, 0.07, 0.15))) * log_uniform(rng, 0.007, 0.012)
        patch = cv2.transform(patch, np.diag(tones))
    if rng.random() < 0.12:  # an oval, or a head cut out with scissors
        cover = _oval(rng, size, rng.uniform(0.36, 0.52), pick(rng, (9, 14, 40)))
    elif is_paper and rng.random() < 0.35:  # a print's white margin
        rim = int(rng.integers(3, 12))
        patch = scaled(
            np.pad(patch, [(rim, rim), (rim, rim), (0, 0)], constant_values=paper_of(patch).max() * 1.1), size
        )
    feather, crooked = (rng.uniform(1.5, 7), 0) if is_blended else (0, pick(rng, (0.7, 2.5, 5, 8)))
    return stick(rng, card, box[0], patch, cover, feather=feather, crooked=crooked, is_paper=is_paper)


def swap_face(rng: Generator, card: Array, box: Array, donor: Array, donor_box: Array) -> Array:
    """Within the portrait's border. The difference along the rim is spread inwards, as in Poisson blending."""
    size = (box[1] - box[0]).astype(int)
    patch, old = _resampled(rng, donor, donor_box, size), under(card, box[0], size).astype(np.float32)
    if rng.random() < 0.6:
        patch = cv2.transform(patch, np.diag(paper_of(old, 0.7) / paper_of(patch, 0.7)))
    cover = _oval(rng, size, rng.uniform(0.24, 0.46), 40)
    outside, gap = 1 - scaled(cover, size // 4), scaled(old - patch, size // 4)
    outside *= blurred(outside, 1) < 0.9
    weighted = np.dstack([gap * outside[..., None], outside])
    spread = sum(blurred(weighted, sigma) / sigma**1.5 for sigma in (1, 3, 10))
    patch = patch + scaled(np.asarray(spread)[..., :3] / (np.asarray(spread)[..., 3:] + 1e-9), size)
    return stick(rng, card, box[0], patch, cover, feather=rng.uniform(1.5, 5), crooked=0, is_paper=False)


def _resampled(rng: Generator, donor: Array, box: Array, size: Array) -> Array:
    matrix = np.column_stack([np.diag((box[1] - box[0]) / size), box[0]])
    flags = cv2.WARP_INVERSE_MAP | pick(rng, (cv2.INTER_LINEAR, cv2.INTER_CUBIC))
    return cv2.warpAffine(donor, matrix, size.tolist(), None, flags, cv2.BORDER_REPLICATE).astype(np.float32)


def _oval(rng: Generator, size: Array, radius: float, corners: int) -> Array:
    turn = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    outline = np.stack([np.sin(turn), np.cos(turn)], 1) * radius + rng.normal(0, 0.1 / corners, (corners, 2))
    return cv2.fillPoly(0 * block(size), [((outline + rng.normal(0.5, 0.015, 2)) * size).astype(np.int32)], 1)


def overwrite(rng: Generator, card: Array, portrait: Array, donor: Array, *, is_paper: bool) -> Array:
    """A box of plain colour, of smudged background or from elsewhere, mostly with new text on it."""
    size = np.array([log_uniform(rng, 110, 400), log_uniform(rng, 26, 70)]).astype(int)
    corners = rng.uniform(10, SIZE - size - 10, (16, 2))
    is_beside = ((corners + size < portrait[0] + 12) | (corners > portrait[1] - 12)).any(axis=1)
    # Mostly where there is print to hide.
    corner = max(corners[np.argsort(~is_beside)[:5]], key=lambda at: cv2.meanStdDev(under(card, at, size))[1].sum())
    old, fill = under(card, corner, size), rng.random()
    paper = paper_of(old, rng.uniform(0.55, 0.85))
    if fill < 0.72:
        colour = paper * np.exp(rng.normal(0, pick(rng, (0, 0, 0.02, 0.07))) + rng.normal(0, 0.005, 3))
        colour = np.full(3, paper.max() * rng.uniform(0.95, 1.25)) if rng.random() < 0.15 else colour
        patch = cv2.merge([block(size) * level for level in colour.tolist()])
    elif fill < 0.87:
        patch = blurred(cv2.morphologyEx(old, cv2.MORPH_CLOSE, np.ones((9, 9))), rng.uniform(1, 5)) * np.float32(0.98)
    else:
        patch = under(pick(rng, (card, donor)), pick(rng, corners), size).astype(np.float32)
        patch *= (paper / paper_of(patch)) ** rng.uniform(0.5, 1) * np.exp(rng.normal(0, 0.04))
    if fill < 0.87 and rng.random() < 0.92:
        room = size * rng.uniform((0.6, 0.5), (0.98, 1))
        lay(patch, (size - room) * (rng.uniform(0, 0.5), 0.5), _text(rng, room), paper * rng.uniform(0.03, 0.4))
    feather = rng.uniform(1, 2.5) * (not is_paper and rng.random() < 0.25)
    crooked = pick(rng, (0, 0.5, 1.5))
    return stick(rng, card, corner, patch, block(size), feather=feather, crooked=crooked, is_paper=is_paper)


def _text(rng: Generator, size: Array) -> Array:
    text = words(rng, pick(rng, pick(rng, typefaces())), *size)
    return cv2.dilate(text, np.ones((pick(rng, (2, 3)),) * 2)) if rng.random() < 0.3 else text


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
    patch = blurred(patch.astype(np.float32), pick(rng, (0, 0, 0, 0, 0.5, 0.8)))
    if is_paper:  # another printer's tones and grain
        level = patch.max() + 1
        patch = level * (np.maximum(patch, 0) / level) ** log_uniform(rng, 0.7, 1.3)
        patch *= 1 + 0.015 * clouds(rng, size, 3)
        patch *= 1 + rng.uniform(0, 0.04) * rng.standard_normal((*cover.shape, 1), np.float32)
    square, padded = UNIT_SQUARE * size, (size + 2 * PAD).tolist()
    placed = square + PAD + rng.normal(0, crooked, (4, 2))
    matrix = cv2.getPerspectiveTransform(square.astype(np.float32), placed.astype(np.float32))
    patch = cv2.warpPerspective(patch, matrix, padded, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
    cover = cv2.warpPerspective(cover, matrix, padded)
    cover = np.clip(blurred(cover, feather) * 1.5 - 0.5, 0, 1) if feather else blurred(cover, rng.uniform(0, 0.7))
    if is_paper:  # it casts a shadow on one side, and its cut edge catches the light
        shift = rng.integers(-4, 5, 2)
        lay(card, corner + shift, blurred(cover, rng.uniform(0.7, 3)) * rng.uniform(0.1, 0.6), 0)
        edge = np.maximum(cover - np.roll(cover, 2 * np.sign(shift), (1, 0)), 0)
        patch = patch * (1 + rng.uniform(-0.2, 0.3) * edge[..., None])
    lay(card, corner, cover, patch)
    whole = np.zeros(SIZE[::-1], np.uint8)
    lay(whole[..., None], corner, cover, 255)
    return whole
