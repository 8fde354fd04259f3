"""To 8-bit sRGB, from an ICC profile or from the code points (ITU-T H.273) of HEIC, AVIF, PNG and video."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms, ImageFilter

from fewpad.arrays import Floats
from fewpad.errors import ImageError

CodePoints = tuple[int, int]  # primaries and transfer function

P3_TO_SRGB = ((1.2249, -0.2249, 0), (-0.0421, 1.0421, 0), (-0.0196, -0.0786, 1.0982))
BT2020_TO_SRGB = ((1.6605, -0.5876, -0.0729), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1188))
WIDE_PRIMARIES = {9: BT2020_TO_SRGB, 11: P3_TO_SRGB, 12: P3_TO_SRGB}
LINEAR, PQ, HLG = 8, 16, 18  # viewers show the other transfer functions as sRGB's
HDR_WHITE_NITS = 203  # of white paper, by ITU-R BT.2408
TABLE_SIZE = 52  # a node at every fifth level


def in_srgb(image: Image.Image, profile: bytes | None, code_points: CodePoints | None = None) -> Image.Image:
    if image.mode == "F":
        raise ImageError("floating-point pixels have no agreed range; save it with 8 or 16 bits")
    # Grey pixels can come with a grey profile or with an RGB one.
    modes = ["CMYK"] if image.mode == "CMYK" else [Image.getmodebase(image.mode).replace("P", "RGB"), "RGB"]
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    for mode in modes:
        if transform := profile_transform(profile, mode):
            return transform.apply(image if image.mode == mode else image.convert(mode))
    image = image if image.mode == "RGB" else image.convert("RGB")
    return image.filter(table) if code_points and not profile and (table := colour_table(*code_points)) else image


@lru_cache(maxsize=8)
def profile_transform(profile: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if it would change nothing, whatever its name, or if it is unusable: viewers then assume sRGB too."""
    if not profile:
        return None
    try:
        source, intent = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.Intent.RELATIVE_COLORIMETRIC
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB", intent)
    except (OSError, ImageCms.PyCMSError):
        return None
    probe = Image.fromarray(np.uint8(_colour_cube(16)[None] * 255)).convert(mode)
    change = np.abs(np.asarray(transform.apply(probe), float) - np.asarray(probe.convert("RGB")))
    return transform if change.mean() > 0.75 else None


@lru_cache(maxsize=8)
def colour_table(primaries: int, transfer: int) -> ImageFilter.Color3DLUT | None:
    if primaries not in WIDE_PRIMARIES and transfer not in (LINEAR, PQ, HLG):
        return None
    light = _linear(_colour_cube(TABLE_SIZE), transfer) @ np.transpose(WIDE_PRIMARIES.get(primaries, np.eye(3)))
    if transfer in (PQ, HLG):  # highlights roll off, so that a white card does not read as glare
        light = np.where(light < 0.5, light, 1 - 0.25 / light.clip(0.5))
    light = light.clip(0, 1)
    levels = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return ImageFilter.Color3DLUT(TABLE_SIZE, levels.astype(np.float32))


def _colour_cube(size: int) -> Floats:
    """From 0 to 1, with red changing fastest."""
    return np.indices((size,) * 3).reshape(3, -1)[::-1].T / (size - 1)


def _linear(signal: Floats, transfer: int) -> Floats:
    """Light, with white paper at 1. The HDR curves are those of ITU-R BT.2100."""
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        return ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593018) * 10_000 / HDR_WHITE_NITS
    if transfer == HLG:
        scene = np.where(signal < 0.5, signal**2 / 3, (np.exp((signal - 0.5599107) / 0.1788328) + 0.2846689) / 12)
        return scene * (scene @ [[0.2627], [0.678], [0.0593]]) ** 0.2 * 1000 / HDR_WHITE_NITS
    if transfer == LINEAR:
        return signal
    return np.where(signal < 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
