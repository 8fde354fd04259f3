import io
import os
import struct
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from pictures import CARD, PIXELS, RED_IN_P3, SRGB, STORED, display_p3, encoded, error_of
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from PIL.TiffImagePlugin import AppendingTiffWriter

from fewpad import ImageError
from fewpad.imaging.decode import decode
from fewpad.inputs.colour import in_srgb, profile_transform


@pytest.mark.parametrize("file_format", ["PNG", "TIFF", "BMP", "WEBP"])
def test_lossless_formats_give_the_same_pixels(file_format):
    assert error_of(decode(encoded(CARD, file_format, lossless=True))) == 0


@pytest.mark.parametrize("file_format", ["JPEG", "WEBP", "AVIF"])
def test_lossy_formats_come_close(file_format):
    assert error_of(decode(encoded(CARD, file_format, quality=95))) < 4


def test_heic_is_read_upright():
    # CARD, stored on its side with a rotation, as phones do.
    assert error_of(decode(Path(__file__).parent / "files/turned-card.heic")) < 4


@pytest.mark.parametrize("file_format", ["PNG", "TIFF", "WEBP", "JPEG", "AVIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_out_upright(file_format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    content = encoded(
        Image.fromarray(STORED[orientation]),
        file_format,
        exif=exif,
        **({"quality": 95} if file_format != "TIFF" else {}),
    )
    assert error_of(decode(content)) < 4
    assert error_of(decode(Image.open(io.BytesIO(content)))) < 4


@pytest.mark.parametrize(("mode", "file_format"), [("CMYK", "TIFF"), ("CMYK", "JPEG"), ("RGBA", "PNG"), ("P", "PNG")])
def test_colour_modes(mode, file_format):
    image = CARD.quantize() if mode == "P" else CARD.convert(mode)
    assert error_of(decode(encoded(image, file_format, **({"quality": 98} if file_format == "JPEG" else {})))) < 3


@pytest.mark.parametrize("file_format", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled_not_clipped(file_format):
    grey = CARD.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert error_of(decode(encoded(deep, file_format)), np.asarray(grey.convert("RGB"))) == 0


def test_what_is_transparent_is_not_judged():
    hidden = CARD.convert("RGBA")
    hidden.putalpha(0)
    assert (decode(encoded(hidden, "PNG")) == 255).all()


@pytest.mark.parametrize("file_format", ["PNG", "JPEG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_a_profile_counts_by_what_it_does_not_by_its_name(file_format):
    content = encoded(
        RED_IN_P3, file_format, icc_profile=display_p3(), **({} if file_format == "TIFF" else {"quality": 100})
    )
    assert decode(content)[0, 0].tolist() == pytest.approx((255, 0, 0), abs=9)


def test_an_srgb_profile_changes_nothing_whatever_its_name():
    renamed = SRGB.replace("sRGB".encode("utf-16-be"), "mine".encode("utf-16-be"))
    assert profile_transform(renamed, "RGB") is None


@pytest.mark.parametrize("file_format", ["HEIF", "AVIF", "PNG"])
def test_code_points_count_like_a_profile(file_format):
    chunks = PngInfo()
    chunks.add(b"cICP", bytes([12, 13, 0, 1]))
    options = {"HEIF": {"color_primaries": 12, "transfer_characteristics": 13}, "PNG": {"pnginfo": chunks}}
    content = encoded(RED_IN_P3, file_format, quality=100, **options.get(file_format, {})).replace(
        b"nclx\0\1", b"nclx\0\x0c"
    )
    assert decode(content)[0, 0].tolist() == pytest.approx((255, 0, 0), abs=9)


@pytest.mark.parametrize(("transfer", "paper_white"), [(16, 0.58), (18, 0.75)])  # by ITU-R BT.2408
def test_hdr_paper_is_light_and_not_burnt_out(transfer, paper_white):
    paper = Image.new("RGB", (8, 8), (round(255 * paper_white),) * 3)
    assert in_srgb(paper, None, (9, transfer)).getpixel((0, 0)) == pytest.approx((225, 225, 225), abs=2)


@pytest.mark.parametrize(("mode", "file_format"), [("L", "PNG"), ("L", "JPEG"), ("LA", "PNG"), ("I;16", "PNG")])
def test_a_grey_profile_is_applied(mode, file_format):
    header = bytearray(SRGB[:128].replace(b"RGB ", b"GRAY"))
    linear = header + struct.pack(">I4sII4s8x", 1, b"kTRC", 144, 12, b"curv")
    struct.pack_into(">I", linear, 0, len(linear))
    half_the_light = Image.new(mode, (16, 16), {"L": 128, "LA": (128, 255), "I;16": 128 * 257}[mode])
    assert decode(encoded(half_the_light, file_format, icc_profile=bytes(linear)))[0, 0].tolist() == pytest.approx(
        (188,) * 3, abs=1
    )


def test_a_broken_profile_means_srgb():
    assert error_of(decode(encoded(CARD, "PNG", icc_profile=b"nonsense"))) == 0


@pytest.mark.parametrize("file_format", ["PNG", "JPEG", "WEBP"])
@pytest.mark.parametrize("exif", [b"garbagegarbage", b"", b"II", b"II*\0", b"MM\0*\0\0", b"II+\0\x08\0\0\0"])
def test_unreadable_exif_means_upright(file_format, exif):
    assert (
        error_of(decode(encoded(CARD, file_format, exif=b"Exif\0\0" + exif)), decode(encoded(CARD, file_format))) == 0
    )


def tiff_of(*parts):
    out = io.BytesIO()
    with AppendingTiffWriter(out) as writer:
        for image, is_preview in parts:
            image.save(writer, "TIFF", tiffinfo={254: int(is_preview)})
            writer.newFrame()
    return out.getvalue()


@pytest.mark.parametrize("order", [1, -1])
def test_a_tiffs_preview_is_skipped_wherever_it_stands(order):
    assert error_of(decode(tiff_of(*[(CARD.resize((40, 25)), True), (CARD, False)][::order]))) == 0


JPEGS = {
    "plain": encoded(CARD, "JPEG"),
    "progressive": encoded(CARD, "JPEG", progressive=True),
    "restarts": encoded(CARD, "JPEG", restart_marker_rows=1),
    "grey": encoded(CARD.convert("L"), "JPEG"),
    "cmyk": encoded(CARD.convert("CMYK"), "JPEG"),
    "profile": encoded(CARD, "JPEG", icc_profile=display_p3()),
    "harmless oddity": encoded(CARD, "JPEG").replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1),
}


@pytest.mark.parametrize("name", JPEGS)
@pytest.mark.parametrize("end", [b"\xff\xd9", b""])
def test_a_jpeg_cut_short_is_never_filled_in(name, end, monkeypatch):
    monkeypatch.setattr("PIL.ImageFile.LOAD_TRUNCATED_IMAGES", True)  # as many host programs do
    whole = JPEGS[name]
    assert decode(whole).shape == PIXELS.shape
    start = whole.index(b"\xff\xda")
    last_scan = np.linspace(whole.rindex(b"\xff\xda") + 40, len(whole) - 200, 6, dtype=int)
    for cut in {start + 40, *last_scan}:
        for source in (whole[:cut] + end, Image.open(io.BytesIO(whole[:cut] + end))):
            with pytest.raises(ImageError, match="cut off"):
                decode(source)


@pytest.mark.parametrize("end", [b"\xff\xd9", b""])
def test_a_progressive_jpeg_without_its_last_scan_is_read(end):
    whole = JPEGS["progressive"]
    assert 0 < error_of(decode(whole[: whole.rindex(b"\xff\xc4")] + end), decode(whole)) < 6


def test_a_heic_with_two_images_is_refused_like_a_tiff_with_two_pages():
    both = pillow_heif.from_pillow(CARD)
    both.add_from_pillow(CARD.rotate(180))
    both.save(content := io.BytesIO())
    with pytest.raises(ImageError, match="holds 2 pages or frames"):
        decode(content)
    assert decode(encoded(CARD, "HEIF", thumbnails=[64])).shape == PIXELS.shape


def test_a_jpeg_that_is_grey_by_design_is_whole():
    content = encoded(Image.new("RGB", (64, 64), (128, 128, 128)), "JPEG")
    assert (decode(content) == 128).all()
    assert (decode(Image.open(io.BytesIO(content))) == 128).all()


def test_a_plain_jpeg_is_decoded_with_no_copy():
    content = encoded(CARD.resize((1600, 1000)), "JPEG", icc_profile=SRGB)
    decode(content)
    tracemalloc.start()
    size = decode(content).nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size <= peak < 1.02 * size


def test_the_heic_decoder_has_the_fixes_for_crafted_files():
    assert tuple(map(int, pillow_heif.libheif_version().split("."))) >= (1, 23, 4)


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
        (claiming_size(1_000_000, 52), "1000000 x 52 pixels is a strip"),
        (claiming_size(52, 1_000_000), "is a strip"),
        (tiff_of((CARD, True)), "only a preview"),
        (encoded(CARD, "AVIF", save_all=True, append_images=[CARD.rotate(180)]), "animation"),
        (encoded(CARD.convert("F"), "TIFF"), "floating-point"),
        *(
            (encoded(CARD, file_format)[:-400], "cut off")
            for file_format in ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "AVIF")
        ),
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


def test_a_heif_that_claims_too_many_items_is_damaged_and_the_machine_is_not_to_blame():
    content = bytearray((Path(__file__).with_name("files") / "turned-card.heic").read_bytes())
    count = content.index(b"iloc") + 10
    content[count : count + 2] = b"\xff\xff"
    with pytest.raises(ImageError, match=r"damaged.*limit"):
        decode(content)
