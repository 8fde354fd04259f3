"""The cards that the finder learns from: real and drawn ones, fronts and backs, restyled at random."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from fewpad.arrays import Floats, Pixels
from fewpad.imaging.geometry import resized, size_of


@dataclass
class Material:
    frames: list[tuple[Pixels, Floats]]
    real_cards: list[Pixels]
    drawn_cards: list[Pixels]
    photos_without_cards: list[Pixels]
    backs: list[Pixels]  # if there are any, cards also stand upright and lie in sleeves
    hard: bool  # with false edges inside cards, and faint true ones


def any_card(material: Material, rng: Generator) -> Pixels:
    pool = material.real_cards if rng.random() < 0.5 else material.drawn_cards
    card: NDArray[Any] = pool[rng.integers(len(pool))]
    if material.backs and (choice := rng.random()) < 0.45:
        card = _back(material, card, rng) if choice < 0.37 else _stood_up(card, rng)
    if material.hard and rng.random() < 0.6:
        card = _with_false_edges(card, rng)
    if rng.random() < 0.25:
        card = card[:, ::-1]
    if rng.random() < 0.25:
        card = np.repeat(card.mean(axis=2, keepdims=True), 3, axis=2)
    if rng.random() < 0.5:
        tints = rng.uniform(rng.choice([0.5, 0.8]), 1.05, (rng.integers(1, 4), rng.integers(1, 5), 3))
        card = card * cv2.resize(tints.astype(np.float32), size_of(card), interpolation=cv2.INTER_CUBIC)
    return np.ascontiguousarray(np.clip(card, 0, 255), np.uint8)


def _with_false_edges(card: Pixels, rng: Generator) -> Pixels:
    """Bands, frames and blank margins, such as passports have."""
    sheet = card.astype(np.float32)
    paper = np.percentile(card, 92, axis=(0, 1))
    if rng.random() < 0.5:  # lift the tinted ground to white, and keep the ink
        ground = cv2.blur(cv2.dilate(sheet, np.ones((9, 9), np.uint8)), (15, 15))
        sheet += rng.uniform(0.5, 1) * (sheet / (ground + 1) * paper - sheet)
    for _ in range(rng.integers(1, 5)):
        side = np.rot90(sheet, int(rng.integers(4)))
        start = int(len(side) * rng.choice([0, rng.uniform(0, 0.28)]))
        band = side[start : start + 1 + int(len(side) * rng.uniform(0, 0.14))]
        if rng.random() < 0.3:
            band[:] = paper
        else:
            band *= rng.uniform(0.35, 0.9) + rng.uniform(0, 0.15) * rng.standard_normal((*band.shape[:2], 1))
    return np.clip(sheet, 0, 255).astype(np.uint8)


def _back(material: Material, front: Pixels, rng: Generator) -> Pixels:
    """A drawn back, often with less on it, a magnetic stripe, or scraps of a front's print."""
    back = material.backs[rng.integers(len(material.backs))].copy()
    height, width = back.shape[:2]
    if rng.random() < 0.3:
        back[: int(height * rng.uniform(0.3, 0.68))] = np.median(back, axis=(0, 1))
    for _ in range(rng.choice([0, 0, 1, 3])):
        rows, columns = (int(length * rng.uniform(0.1, 0.45)) for length in (height, width))
        top, left = rng.integers(0, (height - rows, width - columns))
        scrap = resized(front, (width, height))[top : top + rows, width // 3 : width // 3 + columns]
        under = back[top : top + rows, left : left + columns]
        under[:] = under * np.minimum(1, scrap / (np.percentile(scrap, 75, axis=(0, 1)) + 1))
    if rng.random() < 0.25:
        top = int(height * rng.uniform(0.03, 0.12))
        back[top : top + int(height * rng.uniform(0.14, 0.24))] = rng.uniform(15, 70)
    return back


def _stood_up(card: Pixels, rng: Generator) -> Pixels:
    """One half of a card above the other, as on an upright design, and then laid on its side."""
    halves = np.split(card[:, : card.shape[1] // 2 * 2], 2, axis=1)[:: rng.choice([1, -1])]
    return resized(np.rot90(np.vstack(halves)).copy(), size_of(card))
