"""A small card, and ways to store it."""

import io
import struct

import numpy as np
import pillow_heif
from PIL import Image, ImageCms

from fewpad.data.drawn_cards import draw_card

CARD = draw_card(1).resize((160, 100))
PIXELS = np.asarray(CARD)
RED_IN_P3 = Image.new("RGB", (64, 64), (234, 51, 35))
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# Each EXIF orientation, and how a camera that writes it stores the upright picture.
STORED = {
    1: PIXELS,
    2: PIXELS[:, ::-1],
    3: PIXELS[::-1, ::-1],
    4: PIXELS[::-1],
    5: PIXELS.transpose(1, 0, 2),
    6: np.rot90(PIXELS),
    7: PIXELS.transpose(1, 0, 2)[::-1, ::-1],
    8: np.rot90(PIXELS, -1),
}


def encoded(image, file_format, **options):
    out = io.BytesIO()
    if file_format == "HEIF":
        pillow_heif.from_pillow(image).save(out, **options)
    else:
        image.save(out, file_format, **options)
    return out.getvalue()


def error_of(pixels, expected=PIXELS):
    assert pixels.shape == expected.shape
    assert pixels.dtype == np.uint8
    return np.abs(pixels.astype(int) - expected).mean()


def display_p3():
    """lcms's own sRGB profile, with the primaries of Display P3. Like Xiaomi's, its name starts with "sRGB"."""
    profile = bytearray(SRGB)
    primaries = {b"rXYZ": (0.5151, 0.2412, -0.001), b"gXYZ": (0.292, 0.6922, 0.0419), b"bXYZ": (0.1571, 0.0666, 0.7841)}
    for tag, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65536) for value in xyz))
    return bytes(profile)
