"""PDFs, judged as a reader sees them. Every card that a page shows must lie in a photo, with nothing drawn over it.

The page is rendered at each photo's own resolution. A card is untouched if that gives the photo's pixels all over it.
"""

import io
import json
import math
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from fewpad.arrays import Floats, Pixels
from fewpad.errors import ImageError, ImageTooLargeError
from fewpad.inputs.sources import check_length
from fewpad.inputs.stills import check_size, matrix_orientation, open_still, still_pixels, upright

CardFinder = Callable[[Pixels], list[Floats]]  # gives the corners of each card in a picture

MAX_PDF_BYTES, MAX_PDF_SECONDS, MAX_PHOTOS = 100_000_000, 10, 20
TOO_COSTLY = f"the PDF is damaged, or reading it takes more than the limit of 2 GB or {MAX_PDF_SECONDS} s"
# PDFium is not thread-safe, and a few kilobytes can make it inflate gigabytes. So it gets a process, with limits.
READER = Path(__file__).with_name("pdf_reader.py")
MIN_CARD_SHARE, PAPER_LEVEL = 0.02, 240  # of a page's area; of 255
CARD_RIM = 0.02  # the card's outer 2% may be drawn over, as by a border around the photo
MAX_PROFILE_ERROR = 40  # levels by which PDFium's coarse colour tables may be off


@dataclass(eq=False)
class PagePhoto:
    """A picture on a page, as the reader describes it."""

    record: dict[str, Any]
    parts: list[bytes]
    cards: list[Floats] = field(default_factory=list)  # in the pixels of `shown`

    def __post_init__(self) -> None:
        self.size = self.record["size"]
        self.shown = self._placed(_array(self.parts[0], self.size))
        self._changed = self._placed(_array(self.parts[1], self.size)[..., 0])

    def _placed(self, stored: Pixels) -> Pixels:
        """Cropped and turned as on the page."""
        left, top, right, bottom = self.record["box"]
        turned = upright(stored[top:bottom, left:right], matrix_orientation(*self.record["matrix"][:4]))
        return np.ascontiguousarray(turned)

    def outline(self) -> Floats:
        """Its corners in the page's preview."""
        left, top, right, bottom = self.record["box"]
        corners = [(left, top, 1), (right, top, 1), (right, bottom, 1), (left, bottom, 1)]
        return np.asarray(corners @ np.reshape(self.record["matrix"], (3, 2)), np.float32)

    def lies_under(self, other: "PagePhoto") -> bool:
        return all(cv2.pointPolygonTest(self.outline(), corner, True) > -1 for corner in other.outline().tolist())

    def covers(self, card: Floats) -> bool:
        """Whether the page draws anything over this card."""
        inner = card + CARD_RIM * (card.mean(axis=0) - card)
        inside = cv2.fillConvexPoly(np.zeros(self.shown.shape[:2], np.uint8), inner.round().astype(np.int32), 1)
        return bool(self._changed[inside > 0].any())

    def pixels(self) -> Pixels:
        """As shown, but decoded as the photo's own file would be: PDFium's colour rounding would pass for grain."""
        check_size(*self.shown.shape[1::-1])
        samples, profile = self.parts[2:]
        if self.record["jpeg"]:
            image = open_still(samples)
        elif len(samples) == 3 * math.prod(self.size):
            image = Image.frombytes("RGB", self.size, samples)
        else:
            return self.shown
        if list(image.size) != self.size:
            raise ImageError("a picture in the PDF is not of its declared size, so viewers differ on what it shows")
        if profile:
            image.info["icc_profile"] = profile
        exact = self._placed(still_pixels(image, samples, orientation=1))  # also refuses a JPEG that is cut off
        # The page may read the samples otherwise than a JPEG decoder does: inverted, say, or through a palette.
        if cv2.norm(exact, self.shown, cv2.NORM_INF, (self._changed == 0).view(np.uint8)) > MAX_PROFILE_ERROR:
            return self.shown
        return np.where(self._changed[..., None], self.shown, exact) if self._changed.any() else exact


def card_photos(content: bytes, find_cards: CardFinder | None) -> list[PagePhoto]:
    """The photos that show a card, in order. If none does, all the photos, since the caller may know better."""
    find_cards, pages = find_cards or _any_solid_area, _pages(content)
    photos = [photo for _, on_page in pages for photo in on_page]
    if not photos:
        raise ImageError(f"the PDF shows no photo that takes at least {MIN_CARD_SHARE:.0%} of its page")
    if len(photos) > MAX_PHOTOS:
        raise ImageTooLargeError(f"the PDF shows {len(photos)} photos, past the limit of {MAX_PHOTOS}")
    for photo in photos:
        photo.cards = find_cards(photo.shown)
    if not any(photo.cards for photo in photos):
        for photo in photos:
            photo.cards = [_corners(photo.shown)]
    untouched = []
    for number, (preview, on_page) in enumerate(pages, start=1):
        covered = [photo for photo in on_page if any(map(photo.covers, photo.cards))]
        sound = [photo for photo in on_page if photo.cards and photo not in covered]
        # A background picture under the card's photo seems to hold a covered card. That is no edit.
        is_edited = not all(any(map(photo.lies_under, sound)) for photo in covered)
        if is_edited or _shows_another_card(preview, sound, find_cards):
            raise ImageError(f"page {number} of the PDF draws over a card, or draws a card; send the photo itself")
        untouched += sound
    return untouched


def _shows_another_card(preview: Pixels, photos: list[PagePhoto], find_cards: CardFinder) -> bool:
    """Paints the photos out in the paper's colour, and looks at what is left."""
    taken = np.zeros(preview.shape[:2], np.uint8)
    for photo in photos:
        cv2.fillConvexPoly(taken, photo.outline().round().astype(np.int32), 1)
    is_left = cv2.dilate(taken, np.ones((5, 5), np.uint8)) == 0
    if not (preview[is_left] < PAPER_LEVEL).any():
        return False
    rest = np.where(is_left[..., None], preview, np.median(preview[is_left], axis=0).astype(np.uint8))
    return any(cv2.contourArea(card) >= MIN_CARD_SHARE * taken.size for card in find_cards(rest))


def largest_photo_size(content: bytes) -> tuple[int, int]:
    width, height = max(
        (photo.size for _, photos in _pages(content) for photo in photos), key=math.prod, default=(0, 0)
    )
    return width, height


def _any_solid_area(pixels: Pixels) -> list[Floats]:
    """Without a card finder, anything solid may be a card. Text and rules are too thin to count."""
    solid = cv2.erode((pixels.min(axis=2) < PAPER_LEVEL).astype(np.uint8), np.ones((7, 7), np.uint8))
    return [_corners(pixels)] if solid.mean() >= MIN_CARD_SHARE else []


def _corners(pixels: Pixels) -> Floats:
    height, width = pixels.shape[:2]
    return np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)


def _array(part: bytes, size: list[int]) -> Pixels:
    return np.frombuffer(part, np.uint8).reshape(size[1], size[0], -1)


def _pages(content: bytes) -> list[tuple[Pixels, list[PagePhoto]]]:
    """Each page's preview, and its photos."""
    pages: list[tuple[Pixels, list[PagePhoto]]] = []
    for record, parts in _records(content):
        if "refusal" in record:
            raise (ImageTooLargeError if record["is_past_limit"] else ImageError)(record["refusal"])
        if "page" in record:
            pages.append((_array(parts[0], record["page"]), []))
        elif "box" in record:
            pages[-1][1].append(PagePhoto(record, parts))
    return pages


def _records(content: bytes) -> Iterator[tuple[dict[str, Any], list[bytes]]]:
    check_length(len(content), MAX_PDF_BYTES)
    command = [sys.executable, "-P", str(READER), str(MAX_PDF_SECONDS)]
    try:  # the reader limits its own processor time. This limit is for one that hangs
        run = subprocess.run(command, input=content, capture_output=True, timeout=6 * MAX_PDF_SECONDS)
    except subprocess.TimeoutExpired:
        raise ImageTooLargeError(TOO_COSTLY) from None
    except OSError as error:
        raise ImportError(f"The PDF reader cannot be started: {error}") from error
    if not run.stdout:
        raise ImportError(f"The PDF reader cannot be started: {run.stderr.decode(errors='replace')[-200:]}")
    if run.returncode:
        raise ImageTooLargeError(TOO_COSTLY)
    output = io.BytesIO(run.stdout)
    for record in map(json.loads, output):
        yield record, [output.read(length) for length in record["lengths"]]
