"""Changes to a real frame, for `benchmarks.composites`. They share no code with the edits of training."""

import string
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from fewpad.arrays import Floats, Pixels
from fewpad.imaging.geometry import UNIT_SQUARE, card_size, grown, rectangle, rectified, size_of, to_photo

PORTRAIT, LABEL = (300, 390), (380, 60)
# A date or a number on each design that training never saw, from 0 to 1 across the card. Model-labelled.
VALUES = {
    "aze_passport": (0.635, 0.113, 0.77, 0.16),
    "est_id": (0.468, 0.648, 0.657, 0.705),
    "rus_internalpassport": (0.6, 0.41, 0.81, 0.47),
    "14": (0.435, 0.455, 0.66, 0.52),
    "22": (0.475, 0.648, 0.675, 0.705),
    "43": (0.34, 0.595, 0.52, 0.655),
}


@dataclass(frozen=True)
class Target:
    frame: Pixels
    quad: Floats
    portrait_box: Floats
    value_box: Floats
    donor: Pixels  # another holder's portrait, from another photo

    def corners(self, box: Floats) -> Floats:
        return to_photo(box[0] + UNIT_SQUARE * (box[1] - box[0]), self.quad)

    @property
    def portrait(self) -> Floats:
        return self.corners(self.portrait_box)

    def line(self, rng: Generator) -> Floats:
        """Somewhere beside the portrait."""
        (left, _), (right, _) = self.portrait_box
        start = (right + 0.05 if left < 0.5 else left - 0.36, rng.uniform(0.2, 0.6))
        return self.corners(start + np.array([(0, 0), (0.32, 0.075)]))

    def paper(self, corners: Floats) -> Floats:
        return paper_of(rectified(self.frame, corners, (120, 120)))

    def lay(self, corners: Floats, patch: Floats | Pixels, cover: Floats | None = None, feather: int = 0) -> None:
        left, top, width, height = cv2.boundingRect(corners.clip(0).astype(np.float32))
        under = self.frame[top : top + height, left : left + width]
        if cover is None:
            cover = np.pad(np.ones(np.subtract(patch.shape[:2], 2 * feather), np.float32), feather, "linear_ramp")
        matrix = cv2.getPerspectiveTransform(rectangle(size_of(patch)), (corners - (left, top)).astype(np.float32))
        paint = cv2.warpPerspective(patch.astype(np.float32), matrix, size_of(under), borderMode=cv2.BORDER_REPLICATE)
        share = cv2.warpPerspective(cover, matrix, size_of(under))[..., None]
        under[:] = (under + share * (paint - under)).round().clip(0, 255)

    def covered_by(self, corners: Floats, cover: Floats) -> Floats:
        """The cover, in the frame's pixels."""
        matrix = cv2.getPerspectiveTransform(rectangle(size_of(cover)), corners)
        return np.asarray(cv2.warpPerspective(cover, matrix, size_of(self.frame)), np.float32)

    def dye(self, cover: Floats, gain: float) -> None:
        """Darken part of the portrait as more ink would, which keeps the photo's grain."""
        gains = 1 + (gain - 1) * self.covered_by(self.portrait, cover)
        self.frame[:] = cv2.multiply(self.frame, cv2.merge([gains] * 3), dtype=cv2.CV_8U)


Change = Callable[[Generator, Target], None]


def edited(change: Change, rng: Generator, target: Target) -> Pixels:
    change(rng, copy := replace(target, frame=target.frame.copy()))
    return copy.frame


def evened(pixels: Pixels, quad: Floats) -> Pixels:
    """As a forger would hide an edit's grain: a blur of 1.1 px and noise of 3 levels, on a card 800 px long."""
    scale, (width, height) = card_size(quad)[0] / 800, size_of(pixels)
    noise = np.random.default_rng(0).standard_normal((round(height / scale), round(width / scale)), np.float32)
    grain = cv2.merge([cv2.resize(3 * noise, (width, height), interpolation=cv2.INTER_NEAREST)] * 3)
    return np.asarray(cv2.add(cv2.GaussianBlur(pixels, (0, 0), 1.1 * scale), grain, dtype=cv2.CV_8U), np.uint8)


def paper_of(picture: Pixels) -> Floats:
    return np.quantile(picture[::4, ::4], 0.8, axis=(0, 1)) + 1


def askew(rng: Generator, corners: Floats, share: float) -> Floats:
    return corners + rng.normal(0, share * np.ptp(corners, axis=0).max(), (4, 2))


def oval(centre: tuple[float, float], radii: tuple[float, float], thickness: int = -1, softness: float = 2) -> Floats:
    """Within the portrait."""
    middle, axes = (np.multiply(pair, PORTRAIT).astype(int).tolist() for pair in (centre, radii))
    shape = cv2.ellipse(np.zeros(PORTRAIT[::-1], np.float32), middle, axes, 0, 0, 360, 1, thickness)
    return np.asarray(cv2.GaussianBlur(shape, (0, 0), softness), np.float32)


def typed(letters: str, size: int) -> Floats:
    text = Image.new("L", LABEL)
    ImageDraw.Draw(text).text((6, LABEL[1] / 2), letters, 255, ImageFont.load_default(size), "lm")
    return np.asarray(text, np.float32) / 255


def label(rng: Generator, paper: Floats) -> Floats:
    letters = "".join(rng.choice(list(string.ascii_uppercase), 10))
    return paper * (1 - 0.8 * typed(letters, int(rng.uniform(30, 46)))[..., None])


def stick(rng: Generator, target: Target, corners: Floats, patch: Floats) -> None:
    """As paper would lie: a little crooked, with a shadow."""
    corners = askew(rng, corners, 0.008)
    shadow = (grown(corners, 0.015) + rng.normal(0, 2, 2)).astype(np.float32)
    target.lay(shadow, 0.65 * rectified(target.frame, shadow, size_of(patch)), feather=4)
    target.lay(corners, patch)


def toned(target: Target) -> Floats:
    return target.donor * target.paper(target.portrait) / paper_of(target.donor)


def pasted(rng: Generator, target: Target) -> None:
    target.lay(askew(rng, target.portrait, 0.02), target.donor)


def blended(_: Generator, target: Target) -> None:
    target.lay(target.portrait, toned(target), feather=18)


def poisson_face(_: Generator, target: Target) -> None:
    """An oval within the portrait's own border, by Poisson blending (Pérez et al., 2003)."""
    source = edited(lambda _, copy: copy.lay(copy.portrait, toned(copy)), _, target)
    mask = 255 * (target.covered_by(target.portrait, oval((0.5, 0.55), (0.3, 0.33))) > 0.5).astype(np.uint8)
    left, top, width, height = cv2.boundingRect(mask)
    target.frame[:] = cv2.seamlessClone(source, target.frame, mask, (left + width // 2, top + height // 2), 1)


def paper_portrait(rng: Generator, target: Target) -> None:
    stick(rng, target, target.portrait, 1.08 * target.donor * target.paper(target.line(rng)) / paper_of(target.donor))


def overwritten(rng: Generator, target: Target) -> None:
    target.lay(line := target.line(rng), label(rng, 0.98 * target.paper(line)))


def retyped(rng: Generator, target: Target) -> None:
    """Only the old strokes are inpainted, so the background stays. The new digits have their size and ink."""
    corners = target.corners(target.value_box)
    old = rectified(target.frame, corners, LABEL)
    paper, ink = paper_of(old), np.quantile(old, 0.03, axis=(0, 1))
    reach = 1 + 2 * round(card_size(corners)[1] / 16)
    is_dark = target.frame[..., 1] < paper[1] - 0.3 * (paper[1] - ink[1])
    strokes = is_dark & (target.covered_by(corners, np.ones(LABEL[::-1], np.float32)) > 0.5)
    target.frame[:] = cv2.inpaint(target.frame, cv2.dilate(strokes.astype(np.uint8), np.ones((reach, reach))), 3, 1)
    digits = np.asarray(cv2.GaussianBlur(typed("".join(rng.choice(list(string.digits), 11)), 56), (0, 0), 1))
    target.lay(corners, np.broadcast_to(ink, old.shape), digits.astype(np.float32))


def paper_label(rng: Generator, target: Target) -> None:
    stick(rng, target, line := target.line(rng), label(rng, 1.1 * target.paper(line)))


def darker_skin(_: Generator, target: Target) -> None:
    target.dye(oval((0.5, 0.6), (0.3, 0.36), softness=10), 0.5)


def glasses(_: Generator, target: Target) -> None:
    target.dye(np.maximum(*(oval((x, 0.48), (0.125, 0.07), thickness=6) for x in (0.36, 0.64))), 0.25)


def head_covering(_: Generator, target: Target) -> None:
    target.dye(oval((0.5, 0.6), (0.46, 0.56)) * (1 - oval((0.5, 0.58), (0.27, 0.3))), 0.3)


FORGERIES: tuple[Change, ...] = (pasted, blended, poisson_face, paper_portrait, overwritten, retyped, paper_label)
LOOKS: tuple[Change, ...] = (darker_skin, glasses, head_covering)  # of an honest holder
