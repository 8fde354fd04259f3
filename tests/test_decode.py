import io
import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

from fewpad import ImageError
from fewpad.data.drawn_cards import draw_card
from fewpad.imaging.decode import decode

CARD = draw_card(1).resize((160, 100))
PIXELS = np.asarray(CARD)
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


def encoded(image, kind, **options):
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()


def error_of(pixels, expected=PIXELS):
    assert pixels.shape == expected.shape
    assert pixels.dtype == np.uint8
    return np.abs(pixels.astype(int) - expected).mean()


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP", "WEBP"])
def test_lossless_formats_give_the_same_pixels(kind):
    assert error_of(decode(encoded(CARD, kind, lossless=True))) == 0


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "AVIF"])
def test_lossy_formats_come_close(kind):
    assert error_of(decode(encoded(CARD, kind, quality=95))) < 4


def test_heic_is_read_upright():
    # CARD, stored on its side with a rotation, as phones do.
    assert error_of(decode(Path(__file__).parent / "files/turned-card.heic")) < 4


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP", "JPEG", "AVIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_out_upright(kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    content = encoded(
        Image.fromarray(STORED[orientation]), kind, exif=exif, **({"quality": 95} if kind != "TIFF" else {})
    )
    assert error_of(decode(content)) < 4
    assert error_of(decode(Image.open(io.BytesIO(content)))) < 4


@pytest.mark.parametrize(("mode", "kind"), [("CMYK", "TIFF"), ("CMYK", "JPEG"), ("RGBA", "PNG"), ("P", "PNG")])
def test_colour_modes(mode, kind):
    image = CARD.quantize() if mode == "P" else CARD.convert(mode)
    assert error_of(decode(encoded(image, kind, **({"quality": 98} if kind == "JPEG" else {})))) < 3


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled_not_clipped(kind):
    grey = CARD.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert error_of(decode(encoded(deep, kind)), np.asarray(grey.convert("RGB"))) == 0


def test_what_is_transparent_is_not_judged():
    hidden = CARD.convert("RGBA")
    hidden.putalpha(0)
    assert (decode(encoded(hidden, "PNG")) == 255).all()


def display_p3():
    """lcms's own sRGB profile, with the primaries of Display P3."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {b"rXYZ": (0.5151, 0.2412, -0.001), b"gXYZ": (0.292, 0.6922, 0.0419), b"bXYZ": (0.1571, 0.0666, 0.7841)}
    for tag, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65536) for value in xyz))
    return bytes(profile).replace("sRGB".encode("utf-16-be"), "wide".encode("utf-16-be"))


def test_wide_gamut_is_converted():
    red_in_p3 = Image.new("RGB", (8, 8), (234, 51, 35))
    assert decode(encoded(red_in_p3, "PNG", icc_profile=display_p3()))[0, 0] == pytest.approx((255, 0, 0), abs=4)


def test_a_broken_profile_means_srgb():
    assert error_of(decode(encoded(CARD, "PNG", icc_profile=b"nonsense"))) == 0


def test_unreadable_exif_means_upright():
    assert error_of(decode(encoded(CARD, "PNG", exif=b"Exif\0\0garbagegarbage"))) == 0


def test_motion_photos_and_depth_maps_give_the_still():
    still = encoded(CARD, "JPEG")
    assert error_of(decode(still + b"\0\0\0\x18ftypmp42" + bytes(5000)), decode(still)) == 0
    with_depth = encoded(CARD, "MPO", save_all=True, append_images=[Image.new("RGB", (40, 25))])
    assert error_of(decode(with_depth), decode(still)) == 0


@pytest.mark.parametrize("name", ["no extension", "really a png.jpg", "cédula (1) 身份证.JPEG", "-[x].png"])
def test_names_do_not_matter(tmp_path, name):
    (tmp_path / name).write_bytes(encoded(CARD, "PNG"))
    assert error_of(decode(tmp_path / name)) == 0
    assert error_of(decode(str(tmp_path / name))) == 0


def test_a_file_object_may_have_been_read_before():
    upload = io.BytesIO(encoded(CARD, "PNG"))
    upload.read()
    assert error_of(decode(upload)) == 0


def claiming_size(width, height):
    content = bytearray(encoded(Image.new("1", (8, 8)), "PNG"))
    struct.pack_into(">II", content, 16, width, height)
    struct.pack_into(">I", content, 29, zlib.crc32(content[12:29]))
    return bytes(content)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>404</html>", "not a JPEG"),
        (encoded(CARD, "GIF"), "not a JPEG"),
        (claiming_size(30_000, 30_000), "limit of 256 MP"),
        (encoded(CARD, "TIFF", save_all=True, append_images=[CARD]), "2 pages"),
        (encoded(CARD.convert("F"), "TIFF"), "floating-point"),
        *((encoded(CARD, kind)[:-400], "cut off") for kind in ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "AVIF")),
    ],
    ids=lambda value: value if isinstance(value, str) else value[:4].hex(),
)
def test_bad_files_are_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "upload.jpg").write_bytes(content)
    with pytest.raises(ImageError, match=rf"upload\.jpg: .*{cause}"):
        decode(tmp_path / "upload.jpg")


def test_what_is_no_file_is_named(tmp_path):
    with pytest.raises(ImageError, match=r"gone\.jpg: cannot be read"):
        decode(tmp_path / "gone.jpg")
    with pytest.raises(ImageError, match="folder"):
        decode(tmp_path)
    with pytest.raises(ImageError, match="not a regular file"):
        decode(os.devnull)


def test_a_200_megapixel_photo_is_read_without_lifting_pillows_limit():
    limit = Image.MAX_IMAGE_PIXELS
    assert decode(encoded(Image.new("L", (16_320, 12_240)), "JPEG")).shape == (12_240, 16_320, 3)
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("source", [PIXELS / 255, PIXELS.transpose(2, 0, 1), PIXELS[:0], None, 3])
def test_other_things_are_refused(source):
    with pytest.raises(ImageError):
        decode(source)
