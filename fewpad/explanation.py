"""A picture of a verdict: the card's outline, each region's evidence, and each cue's share of the score."""

import textwrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from fewpad.detector.embedding import Embedding
from fewpad.detector.features import TILE_BOXES, TILE_ODDS
from fewpad.imaging.geometry import Pixels
from fewpad.results import Verdict

PHOTO_SIDE = 900
PANEL_SIZE = (420, 640)
MARGIN = 20
GENUINE, SUSPECT, UNDECIDED, INK = (20, 120, 200), (215, 60, 30), (170, 115, 0), (30, 30, 30)
OUTCOME_COLOURS = {"bona_fide": GENUINE, "attack": SUSPECT}
LEGEND = "Squares are the regions read for texture. Red speaks for an attack and blue against; solid is more certain."


def explain(pixels: Pixels, embedding: Embedding, verdict: Verdict) -> Image.Image:
    photo = ImageOps.contain(Image.fromarray(pixels), (PHOTO_SIDE, PHOTO_SIDE))
    scale = photo.width / pixels.shape[1]
    colour = OUTCOME_COLOURS.get(verdict.outcome, UNDECIDED)
    has_tiles = TILE_ODDS in embedding.features
    if embedding.quad is not None:
        pen = ImageDraw.Draw(photo, "RGBA")
        if has_tiles:
            odds = embedding.features[TILE_ODDS]
            for box, value in zip(embedding.features[TILE_BOXES] * scale, odds, strict=True):
                tint = GENUINE if value >= 0 else SUSPECT
                pen.rectangle(box.tolist(), (*tint, int(110 * np.tanh(abs(value) / 4))), (*tint, 200))
        pen.polygon((np.array(embedding.quad) * scale).ravel().tolist(), outline=colour, width=4)
    page = Image.new("RGB", (photo.width + PANEL_SIZE[0], max(photo.height, PANEL_SIZE[1])), "white")
    page.paste(photo)
    page.paste(_panel(verdict, colour, has_tiles), (photo.width, 0))
    return page


def _panel(verdict: Verdict, colour: tuple[int, int, int], has_tiles: bool) -> Image.Image:
    panel = Image.new("RGB", PANEL_SIZE, "white")
    pen, font = ImageDraw.Draw(panel), ImageFont.load_default(16)
    pen.text((MARGIN, MARGIN), verdict.outcome.replace("_", " "), colour, ImageFont.load_default(34))
    facts = [
        *([f"Country: {verdict.country}"] if verdict.country else []),
        *([f"Score {verdict.score:.3f}, threshold {verdict.threshold:.3f}"] if verdict.score is not None else []),
        *([f"Likeliest species: {verdict.attack}"] if verdict.attack else []),
        *verdict.reasons.values(),
    ]
    y = 75
    for line in (line for fact in facts for line in textwrap.wrap(fact, 46)):
        pen.text((MARGIN, y), line, INK, font)
        y += 22
    if verdict.cues:
        pen.text((MARGIN, y + 20), "Cues, against this country's typical genuine card", INK, font)
        y += 50
        axis, unit_width = 280, 110 / max(2, *map(abs, verdict.cues.values()))
        for name, share in verdict.cues.items():
            pen.text((MARGIN, y), name, INK, font)
            pen.text((150, y), f"{share:+.1f}", INK, font, anchor="ra")
            left, right = sorted((axis, axis + share * unit_width))
            pen.rectangle((left, y + 2, right, y + 17), GENUINE if share >= 0 else SUSPECT)
            pen.line((axis, y - 3, axis, y + 23), INK)
            y += 26
    if has_tiles:
        pen.multiline_text((MARGIN, y + 20), textwrap.fill(LEGEND, 48), (100, 100, 100), font)
    return panel
