"""One picture of a verdict: the marked photo, and beside it the reason and each cue's share."""

import textwrap

from PIL import Image, ImageDraw, ImageFont

from fewpad.explanation.evidence import FAKE, INSET_SIZE, Evidence, colour_of
from fewpad.explanation.words import OUTCOMES, cue_shares, deciding_cue, notes, sentence

PANEL_WIDTH, MAX_PANEL_HEIGHT, MARGIN = 440, 2000, 24
INK, SOFT = (24, 33, 47), (86, 97, 115)


def picture_of(evidence: Evidence) -> Image.Image:
    photo, panel = evidence.photo(), _panel(evidence)
    picture = Image.new("RGB", (photo.width + panel.width, max(photo.height, panel.height)), "white")
    picture.paste(photo)
    picture.paste(panel, (photo.width, 0))
    return picture


def _panel(evidence: Evidence) -> Image.Image:
    verdict, panel = evidence.verdict, Image.new("RGB", (PANEL_WIDTH, MAX_PANEL_HEIGHT), "white")
    pen, top = ImageDraw.Draw(panel), MARGIN

    def write(text: str, size: int = 16, colour: tuple[int, int, int] = SOFT) -> None:
        nonlocal top
        for line in textwrap.wrap(text, 760 // size):
            pen.text((MARGIN, top), line, colour, ImageFont.load_default(size))
            top += round(1.35 * size)
        top += 10 * bool(text)

    write(OUTCOMES[verdict.outcome], 34, colour_of(verdict))
    write(sentence(verdict), 19, INK)
    for note in notes(verdict):
        write(note)
    if verdict.outcome in ("bona_fide", "attack"):
        write(f"{verdict.country}: score {verdict.score:.3f}, pass mark {verdict.threshold:.3f}")
    shares, axis = cue_shares(verdict), PANEL_WIDTH - MARGIN - 80
    for cue, share in shares.items():
        left, right = sorted((axis, axis + 80 * share / max(3, *map(abs, shares.values()))))
        pen.rectangle((left, top + 3, right, top + 16), FAKE if cue == deciding_cue(verdict) else SOFT)
        pen.line((axis, top, axis, top + 19), INK)
        write(cue.title, colour=INK)
    if shares:
        write("Bars start at a typical real card. To the left is suspect.", 14)
    write(evidence.caption())
    for title, inset in evidence.insets().items():
        panel.paste(inset, (MARGIN, top))
        top += INSET_SIZE[1] + 4
        write(title, 14)
    return panel.crop((0, 0, PANEL_WIDTH, top + MARGIN))
