"""Image files and Pillow images."""

import io
import re
from importlib import import_module
from itertools import islice

import numpy as np
from PIL import ExifTags, Image, ImageSequence, JpegImagePlugin

from fewpad.arrays import Pixels
from fewpad.errors import ImageError
from fewpad.inputs.colour import CodePoints, in_srgb, profile_transform
from fewpad.inputs.jpeg import whole_jpeg
from fewpad.inputs.limits import check_size
from fewpad.inputs.orientation import exif_orientation, upright

PILLOW_FORMATS = ("Jpeg", "Png", "Tiff", "WebP", "Bmp", "Avif")
HEIF_START = re.compile(rb"....ftyp(hei[cxms]|mif1|avif)", re.DOTALL)
SEQUENCE_START = re.compile(rb"....ftyp(hev[cxms]|msf1|avis)", re.DOTALL)
CODE_POINTS = {
    "AVIF": re.compile(rb"\0\0\0\x13colrnclx\0(.)\0(.)", re.DOTALL),
    "PNG": re.compile(rb"\0\0\0\x04cICP(.)(.)\0[\0\1]", re.DOTALL),
}
HEADER_BYTES = 100_000
TIFF_PREVIEW_OR_MASK, MAX_TIFF_PARTS = 0b101, 100


def open_still(content: bytes) -> Image.Image:
    """Reads only the header."""
    if SEQUENCE_START.match(content):
        raise ImageError("the file is an animation; save one of its frames, or send a video clip")
    image = _opened(content)
    if (pages := _pages(image)) > 1:
        raise ImageError(f"the file holds {pages} pages or frames; save each as an image of its own")
    return image


def _opened(content: bytes) -> Image.Image:
    # Image.open would refuse a 200 MP photo, and its limit is a global that belongs to the host program.
    for name in PILLOW_FORMATS:
        import_module(f"PIL.{name}ImagePlugin")  # one at a time: loading all of Pillow's slows a cold start
        reader, recognises = Image.OPEN[name.upper()]
        if recognises and recognises(content[:32]) is True:
            try:
                return reader(io.BytesIO(content), "")
            except SyntaxError:
                if not HEIF_START.match(content):  # HEIC and AVIF can start alike
                    raise
    if not HEIF_START.match(content):
        raise ImageError("this is not a JPEG, PNG, TIFF, WebP, BMP, HEIC or AVIF image, a PDF or a video clip")
    from pillow_heif import HeifImageFile

    return HeifImageFile(io.BytesIO(content), "")


def _pages(image: Image.Image) -> int:
    """Phones add previews and depth maps, which we skip. Pages and animations could hide a second card."""
    if image.format != "TIFF":
        return getattr(image, "n_frames", 1) if image.format in ("PNG", "WEBP", "AVIF") else 1
    parts = islice(ImageSequence.Iterator(image), MAX_TIFF_PARTS)
    if not (pages := [part.tell() for part in parts if not _is_preview(part)]):
        raise ImageError("only a preview of the photo can be read, as in a raw file; save it as a JPEG")
    image.seek(pages[0])
    return len(pages)


def _is_preview(part: Image.Image) -> bool:
    tags = part.getexif()
    return bool(tags.get(ExifTags.Base.NewSubfileType, 0) & TIFF_PREVIEW_OR_MASK)


def still_pixels(image: Image.Image, content: bytes = b"", orientation: int | None = None) -> Pixels:
    """`content` is the file that `image` has open. `orientation` overrules its own."""
    check_size(*image.size)
    profile = bytes(image.info.get("icc_profile") or b"")
    stored: Pixels | Image.Image = image
    if isinstance(image, JpegImagePlugin.JpegImageFile) and (content := content or _unread_file(image)):
        stored = whole_jpeg(image, content)
    if isinstance(stored, Image.Image):
        stored.load()
        stored = np.asarray(in_srgb(stored, profile, _code_points(image, content)))
    elif profile_transform(profile, "RGB"):
        stored = np.asarray(in_srgb(Image.fromarray(stored), profile))
    return upright(stored, orientation or exif_orientation(image))


def _unread_file(image: JpegImagePlugin.JpegImageFile) -> bytes:
    """The file behind the caller's `Image.open`, unless its pixels have been loaded or are to be scaled."""
    if not (image.tile and image.fp) or image.decoderconfig or image.tell() or image.tile[0].offset:
        return b""
    image.fp.seek(0)
    return image.fp.read()


def _code_points(image: Image.Image, content: bytes) -> CodePoints | None:
    if tags := image.info.get("nclx_profile"):
        return tags["color_primaries"], tags["transfer_characteristics"]
    pattern = CODE_POINTS.get(image.format or "")  # Pillow does not pass these on
    found = pattern and pattern.search(content, 0, HEADER_BYTES)
    return (ord(found[1]), ord(found[2])) if found else None
