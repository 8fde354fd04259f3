"""From an upload as people send it to upright sRGB pixels. Only the content decides, never the name."""

import re
from collections.abc import Iterator

from fewpad.arrays import Pixels
from fewpad.errors import ImageError
from fewpad.inputs.clips import WEBM_START, clip_frames, clip_size
from fewpad.inputs.pdf import CardFinder, card_photos, largest_photo_size
from fewpad.inputs.sources import ImageSource, Source, failure_reasons, faults_named, name_of, read_source
from fewpad.inputs.stills import HEIF_START, SEQUENCE_START, open_still, still_pixels

__all__ = [
    "CardFinder",
    "ImageSource",
    "Source",
    "decode",
    "decode_frames",
    "failure_reasons",
    "format_and_size",
    "is_clip",
    "name_of",
    "read_source",
    "sides_in",
]

PDF_START = re.compile(rb"(\xef\xbb\xbf)?\s{0,1000}%PDF-")
MOV_START = re.compile(rb"\0...(ftyp|moov|wide|free|skip)|....mdat", re.DOTALL)


def decode(source: ImageSource, find_cards: CardFinder | None = None) -> Pixels:
    """The pixels of one photo. In a PDF, `find_cards` tells cards from logos; without it, any picture may be a card."""
    read = read_source(source)
    with faults_named(read.name):
        if not isinstance(content := read.content, bytes):
            return content
        if is_clip(read):
            raise ImageError("this is a video clip, which can be checked, but here a photo is needed")
        if not PDF_START.match(content):
            return still_pixels(open_still(content), content)
        if len(photos := card_photos(content, find_cards)) > 1:
            raise ImageError(
                f"the PDF holds several photos ({len(photos)}); send each on its own, or check it as a document"
            )
        return photos[0].pixels()


def decode_frames(source: ImageSource, find_cards: CardFinder | None = None) -> Iterator[Pixels]:
    """A photo, or a frame from each second of a clip. One `Source` gives the same frames each time."""
    read = read_source(source)
    if isinstance(read.content, bytes) and is_clip(read):
        with faults_named(read.name):
            yield from clip_frames(read.content, read.seed)
    else:
        yield decode(read, find_cards)


def sides_in(source: Source, find_cards: CardFinder | None) -> list[Source]:
    """Each card that a PDF shows, as an upload of its own. Any other upload is one side."""
    if not (isinstance(source.content, bytes) and PDF_START.match(source.content)):
        return [source]
    with faults_named(source.name):
        return [
            Source(source.name, pixels, whole=source, quad=card if len(photo.cards) > 1 else None)
            for photo in card_photos(source.content, find_cards)
            for pixels in [photo.pixels()]
            for card in photo.cards
        ]


def is_clip(source: Source) -> bool:
    content = source.content
    if not isinstance(content, bytes) or HEIF_START.match(content) or SEQUENCE_START.match(content):
        return False
    return content.startswith(WEBM_START) or bool(MOV_START.match(content))


def format_and_size(source: ImageSource) -> tuple[str, tuple[int, int]]:
    """The file's format and size in pixels, for limits and audits. No score may depend on them."""
    read = read_source(source)
    with faults_named(read.name):
        if not isinstance(content := read.content, bytes):
            return "array", (content.shape[1], content.shape[0])
        if is_clip(read):
            return "video", clip_size(content)
        if PDF_START.match(content):
            return "PDF", largest_photo_size(content)
        image = open_still(content)
    return str(image.format), image.size
