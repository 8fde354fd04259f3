"""From an image as people send it to upright sRGB pixels. Only the content decides, never the name."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
import pi_heif
import simplejpeg
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageSequence

from fewpad.errors import ImageError, ImageTooLargeError
from fewpad.imaging.geometry import Pixels

ImageSource = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Image.Image | NDArray[Any]

MOST_PIXELS = 256_000_000
MOST_BYTES = 1_000_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "AVIF", "HEIF")
UPRIGHT: dict[int, Callable[[Pixels], Any]] = {  # by EXIF orientation
    2: lambda pixels: cv2.flip(pixels, 1),
    3: lambda pixels: cv2.flip(pixels, -1),
    4: lambda pixels: cv2.flip(pixels, 0),
    5: cv2.transpose,
    6: lambda pixels: cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE),
    7: lambda pixels: cv2.flip(cv2.transpose(pixels), -1),
    8: lambda pixels: cv2.rotate(pixels, cv2.ROTATE_90_COUNTERCLOCKWISE),
}

pi_heif.register_heif_opener()


def name_of(source: object) -> str:
    """What messages call an image."""
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    name = getattr(source, "filename", None) or getattr(source, "name", None)
    return name if isinstance(name, str) else f"<{type(source).__name__}>"


def decode(source: ImageSource) -> Pixels:
    with _faults_named(source):
        if isinstance(source, np.ndarray):
            is_plain = source.dtype == np.uint8 and source.shape[2:] == (3,) and 0 < source.size <= 3 * MOST_PIXELS
            return np.ascontiguousarray(source) if is_plain else _pixels(_from_array(source))
        if isinstance(source, Image.Image):
            return _pixels(source)
        content = _read(source)
        return _pixels(_open(content), content)


def format_and_size(source: ImageSource) -> tuple[str, tuple[int, int]]:
    """From a file's header alone. For limits and audits; no score may use it."""
    with _faults_named(source):
        image = _open(_read(source))
    return str(image.format), image.size


@contextmanager
def _faults_named(source: ImageSource) -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        raise type(error)(f"{name_of(source)}: {error}") from error.__cause__
    except Image.DecompressionBombError as error:  # Pillow's TIFF reader applies its own
        raise ImageTooLargeError(
            f"{name_of(source)}: the image is past Pillow's limit for its format: {error}"
        ) from error
    except Exception as error:  # decoders raise all kinds on damaged data
        raise ImageError(f"{name_of(source)}: the image is cut off or damaged ({error})") from error


def _read(source: object) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    try:
        if isinstance(source, str | os.PathLike):
            path = Path(source)
            _check_length(path.stat().st_size)
            if not path.is_file():
                kind = "a folder" if path.is_dir() else "not a regular file"
                raise ImageError(f"this is {kind}" + ("" if os.access(path, os.R_OK) else ", and may not be read"))
            return path.read_bytes()
        if not hasattr(source, "read"):
            raise ImageError("give a path, bytes, a file object, a Pillow image or an RGB array")
        if isinstance(source, io.TextIOBase):
            raise ImageError("the file is open as text; open it with mode 'rb'")
        if hasattr(source, "seekable") and source.seekable():
            source.seek(0)  # type: ignore[attr-defined]
        return bytes(source.read(MOST_BYTES + 1))
    except (OSError, ValueError) as error:
        raise ImageError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from error


def _check_length(length: int) -> None:
    if length > MOST_BYTES:
        raise ImageTooLargeError(f"the file is larger than the limit of {MOST_BYTES // 10**6} MB")


def _open(content: bytes) -> Image.Image:
    _check_length(len(content))
    if not content:
        raise ImageError("the file is empty")
    Image.init()
    failure: Exception = ImageError("this is not a JPEG, PNG, TIFF, WebP, BMP, HEIC or AVIF image")
    # Image.open would refuse a 200 MP photo, and its limit is a global that belongs to the host program.
    for reader, recognises in (Image.OPEN[name] for name in FORMATS):
        if recognises and recognises(content[:32]) is True:
            try:
                image = reader(io.BytesIO(content), "")
            except SyntaxError as error:  # HEIC and AVIF can start alike
                failure = error
                continue
            _check_single(image)
            return image
    raise failure


def _check_single(image: Image.Image) -> None:
    """Phones add previews and depth maps, which we skip. Pages and animations could hide a second card."""
    if image.format == "TIFF":
        is_preview = 1
        pages = sum(not page.getexif().get(254, 0) & is_preview for page in ImageSequence.Iterator(image))
        image.seek(0)
    else:
        pages = getattr(image, "n_frames", 1) if image.format in ("PNG", "WEBP") else 1
    if pages > 1:
        raise ImageError(f"the file holds {pages} pages or frames; save each as an image of its own")


def _from_array(array: NDArray[Any]) -> Image.Image:
    if array.dtype == np.uint16:
        array = (array >> 8).astype(np.uint8)
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ImageError(f"expected uint8 pixels shaped (height, width, 3), not {array.dtype} {array.shape}")
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


def _pixels(image: Image.Image, content: bytes | None = None) -> Pixels:
    if image.width * image.height > MOST_PIXELS:
        raise ImageTooLargeError(
            f"{image.width} x {image.height} pixels is past the limit of {MOST_PIXELS // 10**6} MP"
        )
    if not image.width * image.height:
        raise ImageError("the image has no pixels")
    profile = image.info.get("icc_profile")
    is_plain_jpeg = image.format == "JPEG" and image.mode == "RGB" and not (profile and _to_srgb(bytes(profile), "RGB"))
    if content and is_plain_jpeg:
        # The same decoder as Pillow's, but straight into the array. Pillow has the last word on an odd file.
        with suppress(ValueError):
            return _upright(simplejpeg.decode_jpeg(content), image)
    image.load()
    return _upright(np.asarray(_in_srgb(image)), image)


def _upright(pixels: Pixels, image: Image.Image) -> Pixels:
    # Not ImageOps.exif_transpose: it copies every photo, and fails on tags that it cannot write back.
    turn = None
    with suppress(SyntaxError):  # unreadable EXIF leaves a photo as it is stored, as in a viewer
        turn = UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return pixels if turn is None else turn(pixels)


def _in_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode == "F":
        raise ImageError("floating-point pixels have no agreed range; save it with 8 or 16 bits")
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    if profile and (transform := _to_srgb(bytes(profile), image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the pixels are sRGB already, or if the profile is unusable: viewers then assume sRGB too."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (source.profile.profile_description or "").startswith("sRGB"):
            return None
        intent = ImageCms.Intent.RELATIVE_COLORIMETRIC
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB", intent)
    except (OSError, ImageCms.PyCMSError):
        return None
