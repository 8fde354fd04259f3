"""New holders, made from the few portraits on the real cards."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from experiments.composites.drawing import (
    Array,
    block,
    blurred,
    clouds,
    lay,
    log_uniform,
    pick,
    scaled,
    tint,
    under,
)


@dataclass(frozen=True)
class RealCard:
    pixels: Array
    holder: str
    box: Array  # the portrait's top left and bottom right corners

    @property
    def portrait(self) -> Array:
        (left, top), (right, bottom) = self.box.astype(int)
        return self.pixels[top:bottom, left:right]


def cut_out(portrait: Array) -> tuple[Array, Array]:
    """A head as it would print on white paper, and its outline."""
    photo = scaled(portrait, (180, 225)).astype(np.float32)
    photo = np.minimum(photo / np.quantile(photo, 0.9, axis=(0, 1)), 1)
    dark: Array = (blurred(photo.mean(axis=2), 3) < 0.7).astype(np.uint8)
    dark = cv2.morphologyEx(cv2.ellipse(dark, (90, 123), (50, 82), 0, 0, 360, 1, -1), cv2.MORPH_OPEN, np.ones((9, 9)))
    outline = max(cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=cv2.contourArea)
    return photo, blurred(cv2.fillPoly(np.zeros((225, 180), np.float32), [outline], 1), 1.5)


def portrait_of(rng: Generator, heads: list[tuple[Array, Array]], size: Array, *, grey: bool) -> tuple[Array, Array]:
    """A new person: any skin tone, pose and clothes, and at times a head covering or glasses."""
    photo, cover = pick(rng, heads)
    photo = photo ** log_uniform(rng, 0.6, 2) * rng.uniform(0.55, 1.05) * 255
    photo = photo * np.array([1, 0.8, 0.68], np.float32) ** rng.uniform(0.3, 1.4)
    body = np.zeros_like(cover)
    if rng.random() < 0.55:
        cv2.ellipse(body, (90, 248), (int(rng.uniform(80, 135)), int(rng.uniform(45, 75))), 0, 0, 360, 1, -1)
    if rng.random() < 0.25:
        cv2.ellipse(body, (90, 135), (int(rng.uniform(68, 90)), int(rng.uniform(105, 135))), 0, 0, 360, 1, -1)
    cloth = (
        rng.uniform(15, 220) * np.exp(rng.normal(0, 0.25, 3)) * (1 + 0.15 * clouds(rng, (180, 225), 12, 1)[..., None])
    )
    photo = photo * cover[..., None] + cloth * (1 - cover[..., None])
    for x in (65, 115) * (rng.random() < 0.15):
        cv2.ellipse(photo, (x, 108), (21, 14), 0, 0, 360, (30, 30, 30), int(rng.integers(1, 5)))
    layers = np.dstack([photo.mean(axis=2, keepdims=True).repeat(3, 2) if grey else photo, np.maximum(cover, body)])
    # A large head is cut off by the window, in straight edges that are no seams.
    pose = cv2.getRotationMatrix2D(
        (rng.normal(90, 15), rng.uniform(120, 225)), rng.normal(0, 3), rng.uniform(0.85, 1.45)
    )
    layers = cv2.warpAffine(layers[:, :: pick(rng, (1, -1))].astype(np.float32), pose, (180, 225), borderMode=1)
    layers = blurred(scaled(layers, size), pick(rng, (0, 0, 0.7, 1.2)))  # holders bring photos of any sharpness
    return layers[..., :3], layers[..., 3]


def with_skin_tone(rng: Generator, card: Array, box: Array) -> Array:
    """Mostly darker, since the real cards have only pale faces. It follows the camera, so the grain dims with it."""
    card, size = card.copy(), (box[1] - box[0]).astype(int)
    outline = rng.normal((40, 57), (2, 4)).tolist(), rng.uniform((40, 56), (60, 86)).tolist(), 0
    face = blurred(cv2.ellipse(np.zeros((100, 80), np.float32), outline, 1, -1), rng.uniform(0.7, 5))
    tone = np.array([1, 0.9, 0.82], np.float32) ** pick(rng, (0, 0, 1)) * log_uniform(rng, 0.3, 1.1)
    lay(card, box[0], scaled(face, size), under(card, box[0], size) * tone)
    return card


def reshape_head(rng: Generator, card: Array, box: Array) -> None:
    """Grow or shrink it in place, up to the portrait's border, which stays: a few holders then stand for many."""
    (left, top), (right, bottom) = box.astype(int)
    portrait = card[top:bottom, left:right]

    def stretched(length: int) -> Array:
        along, growth, shift = np.linspace(-1, 1, length), rng.uniform(-0.12, 0.3), rng.normal(0, 0.05)
        return (along - (growth * along + shift) * (1 - along**6) + 1) * (length - 1) / 2

    x, y = np.meshgrid(stretched(right - left), stretched(bottom - top))
    moved = cv2.remap(portrait, x.astype(np.float32), y.astype(np.float32), cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
    if rng.random() < 0.25:  # glasses
        frames, (y, apart, width, height) = (
            np.zeros((200, 160), np.uint8),
            rng.uniform((85, 18, 30, 16), (110, 26, 44, 34)),
        )
        thickness = pick(rng, (1, 2, 3, 4, 5))
        for x in (80 - apart, 80 + apart):
            cv2.ellipse(frames, ((x, y), (width, height), 0), 255, thickness, cv2.LINE_AA)
        cover = blurred(scaled(frames, moved.shape[1::-1]), rng.uniform(0.6, 1.4)) / np.float32(255)
        lay(moved, (0, 0), cover, rng.uniform(20, 120), as_ink=True)
    if rng.random() < 0.3:  # a scarf, a turban or a mass of hair
        veil = np.zeros((100, 80), np.float32)
        cv2.ellipse(veil, ((40, rng.uniform(25, 70)), rng.uniform((55, 50), (80, 130)).tolist(), 0), 1, -1)
        cv2.ellipse(veil, ((40, rng.uniform(52, 62)), rng.uniform((36, 50), (50, 70)).tolist(), 0), 0, -1)
        cloth = (
            tint(rng, rng.uniform(25, 170), pick(rng, (0, 0.3)))
            * (1 + 0.1 * clouds(rng, moved.shape[1::-1], 9, 1))[..., None]
        )
        lay(moved, (0, 0), scaled(blurred(veil, 0.5), moved.shape[1::-1]), cloth, as_ink=True)
    lay(card, (left, top), cv2.blur(np.pad(block(portrait.shape[1::-1])[4:-4, 4:-4], 4), (7, 7)), moved)
