"""Image files and Pillow images: whole, within the limits, upright and in sRGB."""

import io
import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from itertools import islice
from typing import Any

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageSequence, JpegImagePlugin

from fewpad.arrays import Pixels
from fewpad.errors import ImageError, ImageTooLargeError
from fewpad.inputs.colour import CodePoints, in_srgb, profile_transform

MAX_PIXELS = 256_000_000
# A card's tiles grow with its length, so a 1,000,000 x 52 strip would take far more memory than its pixels suggest.
MAX_ASPECT, MAX_STRIP_LENGTH = 20, 2000
PILLOW_FORMATS = ("Jpeg", "Png", "Tiff", "WebP", "Bmp", "Avif")
HEIF_START = re.compile(rb"....ftyp(hei[cxms]|mif1|avif)", re.DOTALL)
SEQUENCE_START = re.compile(rb"....ftyp(hev[cxms]|msf1|avis)", re.DOTALL)
CODE_POINTS = {
    "AVIF": re.compile(rb"\0\0\0\x13colrnclx\0(.)\0(.)", re.DOTALL),
    "PNG": re.compile(rb"\0\0\0\x04cICP(.)(.)\0[\0\1]", re.DOTALL),
}
HEADER_BYTES = 100_000
TIFF_PREVIEW_OR_MASK, MAX_TIFF_PARTS = 0b101, 100
JPEG_LOSSES = re.compile("premature end of data segment|bad (Huffman|arithmetic) code|instead of RST")  # from libjpeg
JPEG_END = b"\xff\xd9"
# By EXIF orientation: from the stored pixels to the upright ones.
TURNS: dict[int, Callable[[Pixels], Any]] = {
    2: lambda pixels: cv2.flip(pixels, 1),
    3: lambda pixels: cv2.flip(pixels, -1),
    4: lambda pixels: cv2.flip(pixels, 0),
    5: cv2.transpose,
    6: lambda pixels: cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE),
    7: lambda pixels: cv2.flip(cv2.transpose(pixels), -1),
    8: lambda pixels: cv2.rotate(pixels, cv2.ROTATE_90_COUNTERCLOCKWISE),
}


def check_size(width: int, height: int, limit: int = MAX_PIXELS) -> None:
    if width * height > limit:
        raise ImageTooLargeError(f"{width} x {height} pixels is past the limit of {limit // 10**6} MP")
    if not width * height:
        raise ImageError("the image has no pixels")
    if max(width, height) > max(MAX_STRIP_LENGTH, MAX_ASPECT * min(width, height)):
        raise ImageTooLargeError(f"{width} x {height} pixels is a strip, past the limit of {MAX_ASPECT} to 1")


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
        return getattr(image, "n_frames", 1) if image.format in ("PNG", "WEBP", "AVIF", "HEIF") else 1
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
        stored = _whole_jpeg(image, content)
    if isinstance(stored, Image.Image):
        stored.load()
        stored = np.asarray(in_srgb(stored, profile, _code_points(image, content)))
    elif profile_transform(profile, "RGB"):
        stored = np.asarray(in_srgb(Image.fromarray(stored), profile))
    return upright(stored, orientation or _exif_orientation(image))


def _whole_jpeg(image: Image.Image, content: bytes) -> Pixels | Image.Image:
    """Refuses a file that ends within a scan, which decoders would fill up with grey in silence.

    A progressive file that ends between two scans shows the whole picture, only coarser, so the gates may judge it.
    An RGB file's pixels come as an array, which saves a copy. For any other, `image` is given back.
    """
    content = content if content.endswith(JPEG_END) else content + JPEG_END  # so that only lost data draws a warning
    try:
        if image.mode == "RGB":
            return simplejpeg.decode_jpeg(content)
        simplejpeg.decode_jpeg(content, min_height=1, min_width=1)
    except ValueError as warning:
        if JPEG_LOSSES.search(str(warning)):
            raise
        # libjpeg reports only its first warning, so a camera's harmless oddity can hide a loss. Look for the grey.
        last_pixels = np.asarray(image.crop((max(0, image.width - 8), image.height - 1, *image.size)))
        if np.isin(last_pixels, (127, 128)).all():
            raise EOFError("its last rows are missing") from None
    return image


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


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """Not ImageOps.exif_transpose: it copies every photo, and fails on tags that it cannot write back."""
    return TURNS[orientation](pixels) if orientation in TURNS else pixels


def _exif_orientation(image: Image.Image) -> int:
    with suppress(Exception):  # unreadable EXIF leaves a photo as it is stored, as in a viewer
        return int(image.getexif()[ExifTags.Base.Orientation])
    return 1


def matrix_orientation(a: float, b: float, c: float, d: float) -> int:
    """The EXIF orientation nearest to showing the stored point (x, y) at (ax + cy, bx + dy), with y pointing down."""
    is_transposed = abs(a) < abs(b)
    across, down = (c, b) if is_transposed else (a, d)
    by_flips = {(False, False): 1, (True, False): 2, (True, True): 3, (False, True): 4}
    return by_flips[across < 0, down < 0] + (4 if is_transposed else 0)
