"""Fictional ID cards. A design seed fixes the artwork and layout, a holder seed the portrait and the text."""

import colorsys
import string
from functools import cache
from typing import SupportsInt

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter, ImageFont

Colour = tuple[int, int, int]
Box = tuple[float, float, float, float]

WIDTH = 1012
CARD_HEIGHT = 638  # ID-1
PASSPORT_HEIGHT = 712  # ID-3


def draw_card(design: int, holder: int = 0) -> Image.Image:
    """The flat artwork of one card. About a third of the designs are passport pages."""
    layout, person = np.random.default_rng([0, design]), np.random.default_rng([1, design, holder])
    is_passport = layout.random() < 0.35
    height = PASSPORT_HEIGHT if is_passport else CARD_HEIGHT
    hue = layout.random()
    card = _security_print(layout, hue, height)
    pen = ImageDraw.Draw(card)
    ink = _colour(hue + layout.normal(0, 0.1), 0.8, layout.uniform(0.15, 0.55))

    top = _header(pen, layout, hue, ink)
    bottom = height - (150 if is_passport else 30)
    portrait_width = int(layout.uniform(220, 320))
    portrait_height = min(int(portrait_width * layout.uniform(1.2, 1.35)), bottom - top)
    on_left = layout.random() < 0.7
    margin = int(layout.uniform(20, 80))
    portrait_x = margin if on_left else WIDTH - margin - portrait_width
    portrait_y = int(layout.uniform(top, bottom - portrait_height))
    left, right = (portrait_x + portrait_width + 25, WIDTH - 20) if on_left else (margin, portrait_x - 25)

    for _ in range(layout.integers(1, 4)):
        x, y = layout.uniform(left + 60, right - 60), layout.uniform(top + 60, bottom - 60)
        _emblem(pen, layout, x, y, layout.uniform(35, 110), _colour(layout.random(), layout.uniform(0.2, 0.7), 0.8))
    portrait = _portrait(person, grey=layout.random() < 0.4)
    card.paste(portrait.resize((portrait_width, portrait_height)), (portrait_x, portrait_y))
    if layout.random() < 0.4:
        corner = (int(layout.uniform(left + 250, right - 100)), int(layout.uniform(top, bottom - 120)))
        card.paste(portrait.resize((95, 120)), corner, Image.new("L", (95, 120), 130))
    _fields(pen, layout, person, (left, top, right, bottom), ink)
    _signature(pen, person, layout.uniform(left, right - 220), bottom - 45)
    if is_passport:
        _machine_readable_zone(pen, layout, person, height)
    return card


def draw_back(design: int, holder: int = 0) -> Image.Image:
    """A plain back: a pale card with a few fields, and a bar code, three machine-readable lines or both."""
    layout, person = np.random.default_rng([2, design]), np.random.default_rng([3, design, holder])
    hue, style = layout.random(), layout.choice(["lines", "bars", "both"])
    paper = Image.new("RGB", (WIDTH, CARD_HEIGHT), _colour(hue, 0.04, 0.96))
    card = Image.blend(paper, _security_print(layout, hue, CARD_HEIGHT), layout.uniform(0, 0.5))
    pen, top = ImageDraw.Draw(card), layout.uniform(10, 40)
    if style != "lines":
        rows = layout.choice([1, 14])
        width, height = np.asarray(layout.integers((350, 70), (850, 130))).tolist()
        bars = Image.fromarray(person.random((rows, width // 5)) < 0.5).resize((width, height))
        card.paste((25, 25, 25), (int(layout.uniform(30, WIDTH - 30 - width)), int(top + 15)), bars)
        top += height + 20
    left, bottom = layout.uniform(30, 400), layout.uniform(top + 140, 560 if style == "bars" else 450)
    _fields(pen, layout, person, (left, top, layout.uniform(left + 450, WIDTH - 60), bottom), _colour(hue, 0.6, 0.3))
    for row in range(3) if style != "bars" else ():
        line = _letters(person, person.integers(12, 28), string.ascii_uppercase + string.digits).ljust(30, "<")
        for column, letter in enumerate(line):
            pen.text((50 + 30.5 * column, 440 + 55 * row), letter, (20, 20, 20), _font(40))
    return card


def draw_upright(design: int, holder: int = 0) -> Image.Image:
    """A card that stands on its short side, with the portrait above the fields."""
    layout, person = np.random.default_rng([4, design]), np.random.default_rng([5, design, holder])
    hue, width = layout.random(), int(layout.uniform(220, 320))
    card = _security_print(layout, hue, CARD_HEIGHT).transpose(Image.Transpose.ROTATE_90)
    pen, ink = ImageDraw.Draw(card), _colour(hue, 0.8, layout.uniform(0.15, 0.55))
    top = _header(pen, layout, hue, ink) + int(layout.uniform(5, 60))
    x, y, radius = layout.uniform((80, 200, 35), (560, 900, 110))
    _emblem(pen, layout, x, y, radius, _colour(layout.random(), 0.5, 0.8))
    portrait = _portrait(person, grey=layout.random() < 0.4).resize((width, int(1.3 * width)))
    card.paste(portrait, (int(layout.uniform(25, card.width - 25 - width)), top))
    _fields(pen, layout, person, (30, top + portrait.height, card.width - 60, card.height - 20), ink)
    _signature(pen, person, layout.uniform(40, 400), card.height - 55)
    return card


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _colour(hue: float, saturation: float, value: float) -> Colour:
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue % 1, saturation, value))
    return red, green, blue


def _letters(rng: Generator, count: SupportsInt, alphabet: str = string.ascii_uppercase) -> str:
    return "".join(rng.choice(list(alphabet), int(count)))


def _security_print(rng: Generator, hue: float, height: int) -> Image.Image:
    strength = rng.uniform(0.08, 0.45)
    tints = [[_colour(hue + rng.normal(0, 0.15), strength * rng.random(), 0.95) for _ in range(4)] for _ in range(2)]
    card = Image.fromarray(np.array(tints, np.uint8)).resize((WIDTH, height), Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(card, "RGBA")
    x = np.arange(0, WIDTH + 8, 8)
    for _ in range(2):
        period, swing, slope, drift = rng.uniform((20, 5, -0.4, 0), (120, 50, 0.4, 0.05))
        line = (*_colour(hue + rng.normal(0, 0.2), 0.6, 0.7), int(rng.uniform(15, 50)))
        for y in range(-450, height + 450, rng.integers(11, 26)):
            pen.line(
                np.stack([x, y + slope * x + swing * np.sin(x / period + y * drift)], axis=1).ravel().tolist(), line
            )
    for _ in range(rng.integers(0, 4)):
        blot = rng.uniform((0, 0), (WIDTH, height)) + rng.normal(0, 150, (5, 2))
        pen.polygon(blot.ravel().tolist(), (*_colour(rng.random(), 0.6, 0.8), int(rng.uniform(20, 70))))
    return card


def _header(pen: ImageDraw.ImageDraw, rng: Generator, hue: float, ink: Colour) -> int:
    """Draw the title and flag, and return the height that they take."""
    height = int(rng.uniform(75, 140))
    if rng.random() < 0.35:
        pen.rectangle((0, 0, WIDTH, height - 10), _colour(hue, rng.uniform(0.3, 0.8), rng.uniform(0.4, 0.8)))
        ink = (250, 250, 250)
    x = rng.uniform(140, 380)
    title = f"SPECIMEN {_letters(rng, rng.integers(4, 12))}"
    pen.text((x, 8), title, ink, _font(int(rng.uniform(28, 46))), stroke_width=int(rng.integers(2)))
    pen.text((x, height - 36), "FICTIONAL " + _letters(rng, rng.integers(5, 25)), ink, _font(19))
    x = rng.choice([22, WIDTH - 125])
    if rng.random() < 0.5:
        _emblem(pen, rng, x + 50, height / 2, height / 2 - 8, ink)
    else:
        for stripe in range(3):
            pen.rectangle((x, 14 + 18 * stripe, x + 100, 32 + 18 * stripe), _colour(*rng.uniform((0, 0.4, 0.2), 1)))
    return height


def _emblem(pen: ImageDraw.ImageDraw, rng: Generator, x: float, y: float, radius: float, colour: Colour) -> None:
    angles = np.linspace(0, 2 * np.pi, 160)
    outline = 1 + rng.uniform(0, 0.35) * np.cos(rng.integers(3, 13) * angles)
    for ring in np.linspace(0.2, 0.8, rng.integers(2, 8)):
        reach = radius * ring * outline
        points = np.stack([x + reach * np.sin(angles), y - reach * np.cos(angles)], axis=1)
        pen.line(points.ravel().tolist(), colour, int(rng.integers(2, 7)))


def _portrait(rng: Generator, *, grey: bool) -> Image.Image:
    portrait = Image.new("RGB", (200, 260), _colour(rng.random(), 0.06, rng.uniform(0.8, 0.98)))
    pen = ImageDraw.Draw(portrait)
    shade = rng.uniform(0.45, 0.95)
    skin, shadow = _colour(0.06, 0.35, shade), _colour(0.04, 0.45, shade * 0.75)
    hair = _colour(0.08, 0.5, rng.uniform(0.05, 0.5))
    half = rng.uniform(46, 58)
    pen.ellipse((88 - half, 18, 112 + half, rng.uniform(140, 250)), hair)
    pen.ellipse((0, 205, 200, 340), _colour(*rng.uniform(0, (1, 0.5, 0.8))))
    pen.rectangle((76, 170, 124, 222), shadow)
    pen.ellipse((100 - half, rng.uniform(38, 58), 100 + half, 198), skin)
    for x in (78, 122):
        pen.ellipse((x - 11, 108, x + 11, 119), (225, 220, 215))
        pen.ellipse((x - 5, 108, x + 5, 119), (45, 35, 30))
        pen.line((x - 14, 100, x + 14, 99), hair, 4)
    pen.line((102, 118, 92, 146, 108, 146), shadow, 3)
    pen.ellipse((82, 162, 118, 171), _colour(0.99, 0.5, shade * 0.7))
    portrait = portrait.filter(ImageFilter.GaussianBlur(1.3))
    return portrait.convert("L").convert("RGB") if grey else portrait


def _fields(pen: ImageDraw.ImageDraw, layout: Generator, person: Generator, box: Box, ink: Colour) -> None:
    left, top, right, bottom = box
    size, bold = int(layout.uniform(20, 34)), int(layout.integers(2))
    y = top + layout.uniform(5, 40)
    while y < bottom - 90:
        columns = layout.integers(1, 4)
        for x in np.linspace(left, right, columns + 1)[:-1] + layout.uniform(0, 30):
            pen.text((x, y), _letters(layout, layout.integers(5, 16), string.ascii_lowercase), ink, _font(16))
            alphabet = string.digits if layout.random() < 0.4 else string.ascii_uppercase
            length = layout.integers(2, 3 + 12 // columns) + person.integers(3)
            pen.text((x, y + 17), _letters(person, length, alphabet), (25, 25, 30), _font(size), stroke_width=bold)
        y += size + layout.uniform(24, 55)


def _signature(pen: ImageDraw.ImageDraw, rng: Generator, x: float, y: float) -> None:
    along = np.linspace(0, 1, 90)
    turns = rng.uniform(20, 50)
    points = np.stack([x + 190 * along + 14 * np.cos(turns * along), y + 20 * np.sin(turns * along**1.4)], axis=1)
    pen.line(points.ravel().tolist(), (30, 30, 70), 3)


def _machine_readable_zone(pen: ImageDraw.ImageDraw, layout: Generator, person: Generator, height: int) -> None:
    if layout.random() < 0.5:
        pen.rectangle((0, height - 145, WIDTH, height), (240, 240, 235))
    lines = ("P<UTO" + _letters(person, person.integers(10, 22)), _letters(person, 30, string.digits))
    for row, line in enumerate(lines):
        for column, letter in enumerate(line.ljust(44, "<")):
            pen.text((40 + 21.3 * column, height - 120 + 52 * row), letter, (20, 20, 20), _font(28))
