"""Draw what decided a verdict, on the photo and in close-ups. Evidence that did not decide is left out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageDraw

from fewpad.arrays import Floats, Pixels
from fewpad.detector.features import COLOUR, LAYOUT, TILE_BOXES, TILE_ODDS, Features
from fewpad.explanation.words import GRAIN, deciding_cue
from fewpad.imaging.geometry import resized, size_of
from fewpad.imaging.measures import COLOUR_GRID
from fewpad.results import Verdict

PHOTO_SIDE, INSET_SIZE = 900, (288, 180)
REAL, FAKE, DOUBT = (10, 150, 110), (225, 45, 30), (205, 135, 0)
CARD_MARGIN = 0.1  # of its length
MAX_TILES = 6  # more would hide the card
CHROMA_TO_RGB = np.array([[1 / 2, -1 / 2, 0], [1 / 3, 1 / 3, -2 / 3]])  # from red-green and yellow-blue
CHROMA_GAIN = 1200  # levels: the strongest pattern fills most of the range


def colour_of(verdict: Verdict) -> tuple[int, int, int]:
    return {"bona_fide": REAL, "attack": FAKE}.get(verdict.outcome, DOUBT)


@dataclass(frozen=True, eq=False)
class Evidence:
    """A verdict with what it was read from. It shows the ID: keep it from the customer."""

    verdict: Verdict
    pixels: Pixels = field(repr=False)
    features: Features = field(default_factory=dict, repr=False)
    bona_fide: Sequence[Features] = field(default=(), repr=False)  # the shots of the country that judged it

    def window(self) -> tuple[Floats, Floats]:
        """The top left corner and the size of the part that `photo` shows: the card with a margin."""
        if self.verdict.quad is None or "several_cards" in self.verdict.reasons:
            return np.zeros(2, np.float32), np.array(size_of(self.pixels), np.float32)
        quad = np.array(self.verdict.quad, np.float32)
        span = np.ptp(quad, axis=0)
        return self._around(quad, span + 2 * CARD_MARGIN * span.max())

    def photo(self) -> Image.Image:
        """With the card's outline, and the regions that count against it."""
        corner, size = self.window()
        scale = PHOTO_SIDE / size.max()
        photo = self._part(corner, size, (max(1, round(size[0] * scale)), max(1, round(size[1] * scale))))
        pen = ImageDraw.Draw(photo, "RGBA")

        def outline(corners: Floats, colour: tuple[int, int, int], width: int, tint: int = 0) -> None:
            path = ((corners[[0, 1, 2, 3, 0, 1]] - corner) * scale).ravel().tolist()
            if tint:
                pen.polygon(path[:8], (*colour, tint))
            pen.line(path, "white", width + 4, "curve")
            pen.line(path, colour, width, "curve")

        if self.verdict.quad is not None:
            outline(np.array(self.verdict.quad, np.float32), colour_of(self.verdict), 4)
        for region in self.regions():
            outline(region, FAKE, 8 if self.verdict.region else 4, tint=45)
        return photo

    def regions(self) -> list[Floats]:
        """The corners of each region that counts against the card, the worst first."""
        if self.verdict.outcome == "attack" and self.verdict.region is not None:
            return [np.array(self.verdict.region, np.float32)]
        usual = [shot[TILE_ODDS] for shot in self.bona_fide if TILE_ODDS in shot]
        if not (self._grain_decided and usual and {TILE_ODDS, TILE_BOXES} <= self.features.keys()):
            return []
        odds, limit = self.features[TILE_ODDS], np.quantile(np.concatenate(usual), 0.05)
        boxes = self.features[TILE_BOXES][np.argsort(odds)[: min(MAX_TILES, (odds < limit).sum())]]
        if "mirrored" in self.verdict.reasons:  # the tiles were cut from the photo turned the right way round
            boxes = boxes * (-1, 1, -1, 1) + (self.pixels.shape[1], 0) * 2
        return list(boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]])

    def caption(self) -> str:
        if self._colour_decided:
            return "The colours in the two small pictures are much amplified."
        if self.regions():
            return "Red marks the suspect part." if self.verdict.region else "Red marks the most suspect grain."
        return "The evidence lies in the card as a whole, not in one spot." if deciding_cue(self.verdict) else ""

    def insets(self) -> dict[str, Image.Image]:
        """Small pictures of the evidence, by title."""
        if self._colour_decided:
            facing, pattern = self.features[LAYOUT][0], self.features[COLOUR][0]
            usual = np.mean([shot[COLOUR][np.argmax(shot[LAYOUT] @ facing)] for shot in self.bona_fide], axis=0)
            return {"Colours of this card": _colours(pattern), "Colours of real cards": _colours(usual)}
        if regions := self.regions():
            return {"Marked part, up close": self._close_up(regions[0], 1.3 if self.verdict.region else 0.6)}
        if self._grain_decided:
            return {"The middle, up close": self._close_up(np.array(self.verdict.quad, np.float32), 0.15)}
        return {}

    @property
    def _colour_decided(self) -> bool:
        return self.verdict.rule == "grey_copy" and bool(self.bona_fide)

    @property
    def _grain_decided(self) -> bool:
        return deciding_cue(self.verdict) == GRAIN

    def _close_up(self, corners: Floats, share: float) -> Image.Image:
        shape = np.array(INSET_SIZE)
        scale = min(share * max(np.ptp(corners, axis=0) / shape), *(size_of(self.pixels) / shape))
        return self._part(*self._around(corners, scale * shape), INSET_SIZE)

    def _around(self, corners: Floats, size: Floats) -> tuple[Floats, Floats]:
        """A window of about that size, moved and trimmed to lie within the photo."""
        whole = np.array(size_of(self.pixels))
        size = size.round().clip(1, whole)
        return ((corners.min(axis=0) + corners.max(axis=0) - size) // 2).clip(0, whole - size), size

    def _part(self, corner: Floats, size: Floats, shown: tuple[int, int]) -> Image.Image:
        (left, top), (right, bottom) = corner.astype(int), (corner + size).astype(int)
        return Image.fromarray(resized(self.pixels[top:bottom, left:right], shown))


def _colours(pattern: Floats) -> Image.Image:
    levels = 170 + CHROMA_GAIN * pattern.reshape(*COLOUR_GRID[::-1], 2) @ CHROMA_TO_RGB
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8)).resize(INSET_SIZE)
