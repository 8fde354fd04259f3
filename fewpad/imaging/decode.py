"""From an upload as people send it to upright sRGB pixels. Only the content decides, never the name."""

from fewpad.arrays import Pixels
from fewpad.errors import ImageError
from fewpad.inputs.clips import clip_frames, clip_size, is_clip
from fewpad.inputs.pdf import is_pdf, pdf_pixels, pdf_size
from fewpad.inputs.sources import ImageSource, Source, failure_reasons, faults_named, name_of, read_source
from fewpad.inputs.stills import open_still, still_pixels

__all__ = [
    "ImageSource",
    "Source",
    "decode",
    "decode_frames",
    "failure_reasons",
    "format_and_size",
    "name_of",
    "read_source",
]


def decode(source: ImageSource) -> Pixels:
    """The pixels of one photo."""
    read = read_source(source)
    with faults_named(read.name):
        if not isinstance(content := read.content, bytes):
            return content
        if is_clip(content):
            raise ImageError("this is a video clip, which can be checked, but here a photo is needed")
        return pdf_pixels(content) if is_pdf(content) else still_pixels(open_still(content), content)


def decode_frames(source: ImageSource) -> list[Pixels]:
    """A photo, or a few sharp and well-spaced frames of a video clip, in their order."""
    read = read_source(source)
    if not (isinstance(read.content, bytes) and is_clip(read.content)):
        return [decode(read)]
    with faults_named(read.name):
        return clip_frames(read.content)


def format_and_size(source: ImageSource) -> tuple[str, tuple[int, int]]:
    """As stored, and from a file's header alone. For limits and audits; no score may use it."""
    read = read_source(source)
    with faults_named(read.name):
        if not isinstance(content := read.content, bytes):
            return "array", (content.shape[1], content.shape[0])
        if is_clip(content):
            return "video", clip_size(content)
        if is_pdf(content):
            return "PDF", pdf_size(content)
        image = open_still(content)
    return str(image.format), image.size
