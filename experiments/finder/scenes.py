"""Training scenes for the card finder: real frames seen anew, and real or drawn cards laid on other photos."""

import string
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from experiments.finder.cards import Material, any_card
from fewpad.arrays import Floats, Pixels
from fewpad.imaging.finder import CLOSE_UP_MARGIN, CLOSE_UP_SIZE, MASK_STRIDE
from fewpad.imaging.geometry import (
    OUTSIDE_COLOUR,
    UNIT_SQUARE,
    area,
    card_size,
    grown,
    rectangle,
    rectified,
    resized,
    size_of,
    to_photo,
)

SIDE = CLOSE_UP_SIZE[0]
CANVAS = 448


def scene(material: Material, rng: Generator) -> tuple[Pixels, Pixels]:
    """A view, and the mask of the cards in it, hidden parts included."""
    staging = rng.choice(["real", "swapped", "laid", "empty", "crop"], p=[0.3, 0.17, 0.36, 0.09, 0.08])
    if staging in ("real", "swapped"):
        photo, quad = material.frames[rng.integers(len(material.frames))]
        photo, quads = photo.copy(), [quad]
        if staging == "swapped":
            _lay(photo, any_card(material, rng), quad, rng, light=_light_on(photo, quad))
    elif staging == "crop":
        photo = any_card(material, rng)
        quads = [rectangle(size_of(photo))]
    else:
        photo, quads = _background(material, rng), []
        _lay_distractors(photo, material, rng)
        if staging == "laid":
            quads = _lay_cards(photo, material, rng)
    if quads and staging != "crop":
        photo = _sleeved(photo, quads[0], rng) if material.backs and rng.random() < 0.08 else photo
        photo = _obstructed(photo, quads[0], rng)
    window = _window(photo, quads, rng)
    view = rectified(_camera_effects(photo, rng), window, CLOSE_UP_SIZE)
    to_view = cv2.getPerspectiveTransform(window, rectangle(CLOSE_UP_SIZE))
    quads = [cv2.perspectiveTransform(quad[None], to_view)[0] for quad in quads]
    if quads and staging != "crop" and rng.random() < 0.12:
        _cut_off(view, quads[0], rng)
    mask = np.zeros((SIDE, SIDE), np.uint8)
    for quad in quads:
        cv2.fillConvexPoly(mask, np.round((quad - 0.5) * 16).astype(np.int32), 255, shift=4)
    return view, resized(mask, (SIDE // MASK_STRIDE, SIDE // MASK_STRIDE))


def _turned(points: Floats, angle: float) -> Floats:
    cos, sin = np.cos(angle), np.sin(angle)
    return (points @ np.array([[cos, sin], [-sin, cos]])).astype(np.float32)


def _angle(rng: Generator) -> float:
    return rng.uniform(0, 2 * np.pi) if rng.random() < 0.3 else rng.integers(4) * np.pi / 2 + rng.normal(0, 0.1)


def _window(photo: Pixels, quads: list[Floats], rng: Generator) -> Floats:
    """Either the close-up that follows a rough guess, or a wide view."""
    if quads and rng.random() < 0.5:
        error = rng.choice([0.015, 0.04, 0.08, 0.14], p=[0.3, 0.3, 0.25, 0.15]) * card_size(quads[0])[0]
        guess = (quads[0] + rng.normal(0, error, (4, 2))).astype(np.float32)
        return np.roll(grown(guess, CLOSE_UP_MARGIN + rng.normal(0, 0.05)), rng.choice([0, 0, 2]), axis=0)
    if quads:
        long_side = card_size(quads[0])[0]
        side = long_side / rng.uniform(
            0.25, 1.4 if rng.random() < 0.4 else 0.7
        )  # in an overview, a crop is longer than SIDE
        centre = quads[0].mean(axis=0) + rng.uniform(-0.45, 0.45, 2) * (side - long_side)
    else:
        side, centre = CANVAS * rng.uniform(0.6, 1.2), np.array(size_of(photo)) / 2
    square = (UNIT_SQUARE - 0.5 + rng.normal(0, 0.02, (4, 2))) * side
    return (_turned(square, _angle(rng)) + centre).astype(np.float32)


def _light_on(photo: Pixels, quad: Floats) -> Floats:
    return np.percentile(rectified(photo, quad, (32, 20)), 85, axis=(0, 1)).astype(np.float32) / 240


def _lay(photo: Pixels, sheet: Pixels, quad: Floats, rng: Generator, light: Floats | float = 1.0) -> None:
    width, height = np.maximum(8, np.round(np.array(card_size(quad)) * 1.2)).astype(int)
    shape = Image.new("L", (width, height))
    ImageDraw.Draw(shape).rounded_rectangle((0, 0, width - 1, height - 1), rng.choice([0, 0.04 * width]), 255)
    matrix = cv2.getPerspectiveTransform(rectangle((width, height)) - 0.5, quad - 0.5)
    lit = np.clip(resized(sheet, (width, height)) * light, 0, 255).astype(np.uint8)
    warped = cv2.warpPerspective(lit, matrix, size_of(photo), borderMode=cv2.BORDER_REPLICATE)
    alpha = cv2.warpPerspective(np.asarray(shape, np.float32) / 255, matrix, size_of(photo))
    if rng.random() < 0.4:
        shadow = np.roll(cv2.blur(alpha, (5, 5)), rng.integers(-3, 4, 2), (0, 1)) * np.float32(rng.uniform(0.1, 0.5))
        photo[:] = cv2.blendLinear(np.zeros_like(photo), photo, shadow, 1 - shadow)
    photo[:] = cv2.blendLinear(warped, photo, alpha, 1 - alpha)


def _pose(rng: Generator, width: float, aspect: float, centre: Floats) -> Floats:
    corners = (UNIT_SQUARE - 0.5 + rng.normal(0, 0.025, (4, 2))) * (width, width / aspect)
    return (_turned(corners, _angle(rng)) + centre).astype(np.float32)


def _lay_cards(photo: Pixels, material: Material, rng: Generator) -> list[Floats]:
    centre = np.full(2, CANVAS / 2, np.float32)
    quads = [_pose(rng, rng.uniform(130, 250), rng.uniform(1.35, 1.7), centre)]
    light = rng.uniform(0.6, 1.05)
    surround = rng.random()
    if material.hard and rng.random() < 0.3:
        card = any_card(material, rng)
        paper = np.full((8, 8, 3), np.minimum(255, np.percentile(card, 92, axis=(0, 1)) * 1.04), np.uint8)
        _lay(photo, paper, grown(quads[0], rng.uniform(0.05, 0.6)) + rng.normal(0, 6, 2).astype(np.float32), rng, light)
        _lay(photo, card, quads[0], rng, light)
        return quads
    if surround < 0.25:  # an uncut sheet of paper, or the other page of a passport
        sheet: NDArray[Any] = np.full((8, 8, 3), rng.uniform(215, 255) * rng.uniform(0.96, 1, 3), np.uint8)
        reach = rng.uniform(0.02, (0.5, 0.5, 0.5, 1.5))
        if surround < 0.07:
            sheet, reach = cv2.blur(any_card(material, rng), (90, 90)), np.array([0, 1, 0.02, 0.02])
        corners = UNIT_SQUARE * (1 + reach[:2] + reach[2:]) - reach[:2]
        _lay(photo, sheet, to_photo(corners, quads[0]), rng, light)
    elif surround < 0.32:  # a phone's bezel
        _lay(photo, np.full((8, 8, 3), rng.uniform(5, 50), np.uint8), grown(quads[0], rng.uniform(0.03, 0.3)), rng)
    elif surround < 0.45:
        shift = np.array([rng.normal(0, 0.1), rng.uniform(1.12, 1.6)])[:: rng.choice([-1, 1])]
        quads.append(to_photo(UNIT_SQUARE + shift + rng.normal(0, 0.02, (4, 2)), quads[0]))
    for quad in quads:
        _lay(photo, any_card(material, rng), quad, rng, light)
    return quads


def _background(material: Material, rng: Generator) -> Pixels:
    choice = rng.random()
    if choice < 0.4:
        photo, quad = material.frames[rng.integers(len(material.frames))]
        above, below = photo[: max(0, int(quad[:, 1].min()) - 3)], photo[int(quad[:, 1].max()) + 3 :]
        strip = max(above, below, key=len)
        if len(strip) > 60:
            square = cv2.copyMakeBorder(strip, 0, max(0, strip.shape[1] - len(strip)), 0, 0, cv2.BORDER_REFLECT)
            return resized(square.astype(np.uint8), (CANVAS, CANVAS))
    if choice > 0.93:  # a scanner's lid, or a plain table
        return np.full((CANVAS, CANVAS, 3), rng.choice([255, 245, int(rng.integers(256))]), np.uint8)
    if choice > 0.85:
        return _printed_page(material, rng)
    photo = material.photos_without_cards[rng.integers(len(material.photos_without_cards))]
    return resized(photo, (CANVAS, CANVAS))


def _printed_page(material: Material, rng: Generator) -> Pixels:
    page = Image.new("L", (CANVAS, CANVAS), int(rng.uniform(190, 255)))
    size = int(rng.uniform(7, 18))
    lines = ("".join(rng.choice(list(string.ascii_lowercase + "     "), 900 // size)) for _ in range(CANVAS // size))
    ImageDraw.Draw(page).multiline_text((5, 0), "\n".join(lines), 30, ImageFont.load_default(size), spacing=2)
    pixels = np.array(page.convert("RGB"))
    _lay_distractors(pixels, material, rng)
    return pixels


def _lay_distractors(photo: Pixels, material: Material, rng: Generator) -> None:
    """Rectangles that are not cards: pictures and blank slips."""
    for _ in range(rng.choice([0, 0, 0, 1, 2])):
        sheet = material.photos_without_cards[rng.integers(len(material.photos_without_cards))]
        if rng.random() < 0.3:
            sheet = np.full((8, 8, 3), rng.uniform(150, 255, 3), np.uint8)
        _lay(photo, sheet, _pose(rng, rng.uniform(80, 260), rng.uniform(1, 2), rng.uniform(0, CANVAS, 2)), rng)


def _sleeved(photo: Pixels, quad: Floats, rng: Generator) -> Pixels:
    sleeve, corners = photo.copy(), grown(quad, rng.uniform(0.03, 0.09)).astype(np.int32)
    cv2.fillConvexPoly(sleeve, corners, [rng.uniform(150, 255)] * 3)
    sleeve = cv2.addWeighted(sleeve, haze := rng.uniform(0.05, 0.25), photo, 1 - haze, 0).astype(np.uint8)
    seam = cv2.polylines(sleeve.copy(), [corners], True, (255, 255, 255), int(rng.integers(1, 4)), cv2.LINE_AA)
    return cv2.addWeighted(seam, shine := rng.uniform(0.1, 0.6), sleeve, 1 - shine, 0).astype(np.uint8)


def _obstructed(photo: NDArray[Any], quad: Floats, rng: Generator) -> Pixels:
    """Fingers over the card's edge, glare, and hard shadows."""
    scale = np.sqrt(area(quad))
    if rng.random() < 0.25:
        skin = np.array([235, 175, 150]) * rng.uniform(0.4, 1) * rng.uniform(0.92, 1.05, 3)
        for _ in range(rng.integers(1, 4)):
            outward = np.array([rng.uniform(-0.5, 0.5), rng.choice([-0.5, 0.5])])[:: rng.choice([-1, 1])]
            tip, root = to_photo(0.5 + np.outer([rng.uniform(0.75, 1.05), 2], outward), quad).astype(int).tolist()
            for width, shade in ((0.2, 0.8), (0.15, 0.92), (0.08, 1)):
                cv2.line(photo, tip, root, (skin * shade).tolist(), max(1, int(scale * width)), cv2.LINE_AA)
    for colour, chance in ((255, 0.2), (0, 0.15)):
        if rng.random() < chance:
            veil: NDArray[Any] = np.zeros(photo.shape[:2], np.float32)
            axes = (scale * rng.uniform(0.04, (0.3, 0.6 if colour else 2))).astype(int).tolist()
            centre = to_photo(rng.uniform(0, 1, (1, 2)), quad)[0].astype(int).tolist()
            cv2.ellipse(veil, centre, axes, rng.uniform(0, 180), 0, 360, rng.uniform(0.3, 1 if colour else 0.6), -1)
            veil = cv2.blur(veil, (1 + int(scale * rng.uniform(0.02, 0.3)),) * 2)
            photo = cv2.blendLinear(np.full_like(photo, colour), photo, veil, 1 - veil)
    return photo


def _camera_effects(photo: NDArray[Any], rng: Generator) -> NDArray[Any]:
    if rng.random() < 0.2:
        photo = np.ascontiguousarray(photo[..., rng.permutation(3)])
    gain = rng.uniform(0.85, 1.15, 3) * (rng.uniform(0.75, 1.25) if rng.random() < 0.8 else rng.uniform(0.3, 0.8))
    curve = np.linspace(0, 1, 256)[:, None] ** rng.uniform(0.7, 1.4) * gain
    photo = cv2.LUT(photo, np.clip(255 * curve, 0, 255).astype(np.uint8)[None])
    return cv2.GaussianBlur(photo, (0, 0), rng.uniform(0.5, 3)) if rng.random() < 0.2 else photo


def _cut_off(view: Pixels, quad: Floats, rng: Generator) -> None:
    """Put the photo's border near or across the card."""
    direction = _turned(np.array([1, 0], np.float32), _angle(rng))
    reach = quad @ direction
    limit = reach.max() - rng.uniform(-0.08, 0.3) * np.ptp(reach)
    view[np.dstack(np.meshgrid(np.arange(SIDE), np.arange(SIDE))) @ direction > limit] = OUTSIDE_COLOUR
