import io
import socket
import struct
import zlib

import numpy as np
import pytest
from documents import stream
from pictures import CARD, RED_IN_P3, display_p3, encoded, error_of
from PIL import ImageChops

from fewpad import ImageError, ImageTooLargeError
from fewpad.imaging.decode import decode, format_and_size
from fewpad.inputs.pdf import READER

PHOTO = CARD.resize((560, 350))
JPEG = encoded(PHOTO, "JPEG", quality=90)
PLACED = "q 160 0 0 100 20 50 cm /Photo Do Q"
SMALL = "q 64 0 0 40 10 10 cm /Photo Do Q"  # as much of the page as a card takes of A4
CARD_SHAPE = " 0.2 0.4 0.8 rg 20 80 160 100 re f"


def picture(data=JPEG, codec="DCTDecode", size=PHOTO.size, colours="/DeviceRGB", more=""):
    shape = f"/Width {size[0]}/Height {size[1]}/BitsPerComponent 8"
    return stream(f"/Subtype/Image{shape}/ColorSpace{colours}/Filter/{codec}{more}", data)


def pdf(drawing=PLACED, photo=None, page="", pages=1, catalog="", second_page=""):
    """Written by hand, so that the reader is not tested against its own library."""
    resources = "/XObject<</Photo 5 0 R/Logo 6 0 R/Turned 7 0 R>>/Font<</F<</Subtype/Type1/BaseFont/Helvetica>>>>"
    kids = ["3 0 R"] * pages + ["9 0 R"] * bool(second_page)
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>".encode(),
        f"<</Type/Pages/Count {len(kids)}/Kids[{' '.join(kids)}]>>".encode(),
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Contents 4 0 R/Resources<<{resources}>>{page}>>".encode(),
        stream("", drawing.encode()) if isinstance(drawing, str) else drawing,
        photo or picture(),
        picture(encoded(RED_IN_P3, "JPEG"), size=RED_IN_P3.size),
        stream("/Subtype/Form/BBox[0 0 200 200]/Matrix[-1 0 0 -1 200 200]", PLACED.encode()),
        stream("/N 3", display_p3()),
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Contents 10 0 R/Resources<<{resources}>>>>".encode(),
        stream("", second_page.encode()),
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % item for item in enumerate(objects, start=1))
    return b"%PDF-1.7\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF"


def test_the_photo_comes_at_its_own_pixels():
    letterhead = " q 20 0 0 20 0 170 cm /Logo Do Q BT /F 9 Tf 30 180 Td (Scan) Tj 0 -80 Td 3 Tr (hidden OCR) Tj ET"
    assert error_of(decode(pdf(PLACED + letterhead)), decode(JPEG)) == 0
    assert error_of(decode(pdf(photo=picture(zlib.compress(PHOTO.tobytes()), "FlateDecode"))), np.asarray(PHOTO)) == 0
    assert error_of(decode(encoded(PHOTO, "PDF", quality=90, resolution=300)), decode(JPEG)) == 0
    assert format_and_size(io.BytesIO(pdf())) == ("PDF", PHOTO.size)


def test_paper_and_text_hide_nothing():
    text = " 0 g BT /F 4 Tf 5 TL 5 195 Td " + f"({'A letter that comes with the scan. ' * 3})' " * 26 + "ET"
    assert error_of(decode(pdf("1 g 0 0 200 200 re f " + SMALL + text, second_page=text)), decode(JPEG)) == 0


@pytest.mark.parametrize(
    "content",
    [pdf(page="/CropBox[60 70 200 200]"), pdf("1 g 0 0 200 200 re f 60 70 140 130 re W n " + PLACED)],
    ids=["CropBox", "clipping path"],
)
def test_a_cropped_photo_is_the_part_that_shows(content):
    pixels = decode(content)
    assert pixels.shape[:2] == pytest.approx((280, 420), abs=1)
    assert error_of(pixels[1:279, -419:-1], decode(JPEG)[1:279, -419:-1]) == 0


@pytest.mark.parametrize("is_inverted", [True, False])
def test_a_cmyk_jpeg_has_the_colours_that_the_page_gives_it(is_inverted):
    inks = PHOTO.convert("CMYK")
    data = encoded(inks if is_inverted else ImageChops.invert(inks), "JPEG", quality=95)  # Pillow inverts inks
    photo = picture(data, colours="/DeviceCMYK", more="/Decode[1 0 1 0 1 0 1 0]" * is_inverted)
    assert error_of(decode(pdf(photo=photo)), np.asarray(PHOTO)) < 12


def test_the_pixel_limit_goes_by_the_jpegs_own_size():
    huge = bytearray(JPEG)
    struct.pack_into(">2H", huge, huge.index(b"\xff\xc0") + 5, 9000, 9000)
    for read in (decode, format_and_size):
        with pytest.raises(ImageTooLargeError, match="limit of 64 MP"):
            read(pdf(photo=picture(bytes(huge))))


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        (pdf(page="/Rotate 90"), lambda pixels: np.rot90(pixels, -1)),
        (pdf("0 160 -100 0 150 20 cm /Photo Do"), np.rot90),
        (pdf("160 0 0 -100 20 150 cm /Photo Do"), np.flipud),
        (pdf("0 1 -1 0 200 0 cm /Turned Do"), lambda pixels: np.rot90(pixels, -1)),
    ],
    ids=range(4),
)
def test_it_is_turned_as_the_page_shows_it(content, shown):
    assert error_of(decode(content), shown(decode(JPEG))) == 0


@pytest.mark.parametrize("codec", ["DCTDecode", "FlateDecode"])
def test_the_documents_profile_is_applied(codec):
    red = RED_IN_P3.resize(PHOTO.size)
    data = encoded(red, "JPEG", quality=100) if codec == "DCTDecode" else zlib.compress(red.tobytes())
    assert decode(pdf(photo=picture(data, codec, colours="[/ICCBased 8 0 R]")))[0, 0].tolist() == pytest.approx(
        (255, 0, 0), abs=9
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pdf("/Logo Do"), "no photo"),
        (pdf(PLACED + " 50 0 0 30 0 0 cm /Photo Do"), r"several photos \(2\)"),
        (pdf(pages=2), r"several photos \(2\)"),
        (pdf(pages=11), "11 pages, past the limit of 10"),
        (pdf(photo=picture(size=(9000, 9000))), "limit of 64 MP"),
        (pdf(PLACED + " 30 0 0 40 30 70 cm /Logo Do"), "draws over a card"),
        (pdf(PLACED + " BT /F 9 Tf 90 100 Td (Another name) Tj ET"), "draws over a card"),
        (pdf("160 0 0 100 900 900 cm /Photo Do"), "shows no photo"),
        (pdf(page="/Annots[<</Subtype/Square/Rect[90 90 110 99]/IC[1 0 0]>>]"), "draws over a card"),
        (pdf("16 0 0 10 0 0 cm /Photo Do"), "shows no photo"),
        (pdf(SMALL + CARD_SHAPE), "draws a card"),
        (pdf(SMALL + " 160 0 0 100 20 80 cm /Logo Do"), "several photos"),
        (pdf(second_page=CARD_SHAPE, drawing=SMALL), "draws a card"),
        (pdf(photo=picture(JPEG[: len(JPEG) // 2] + b"\xff\xd9")), "cut off"),
        (pdf()[:40], "the PDF is cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_any_other_pdf_is_refused_with_the_cause(content, cause):
    with pytest.raises(ImageError, match=cause):
        decode(content)


@pytest.mark.parametrize("limit", ["memory", "time"])
def test_a_small_file_cannot_take_much_memory_or_time_on_any_system(limit, monkeypatch, tmp_path):
    """The reader runs as on Windows, with no `resource` module."""
    (reader := tmp_path / "reader.py").write_text(f"""
import runpy, sys
main = runpy.run_path({str(READER)!r})["main"]
sys.modules["resource"], sys.platform = None, "win32"
main.__globals__["MAX_MEMORY"] = {150_000_000 if limit == "memory" else 2**31}
main()""")
    monkeypatch.setattr("fewpad.inputs.pdf.READER", reader)
    monkeypatch.setattr("fewpad.inputs.pdf.MAX_PDF_SECONDS", 1 if limit == "time" else 10)
    assert error_of(decode(pdf()), decode(JPEG)) == 0
    drawing = b" " * 200_000_000 if limit == "memory" else b"0 0 m 200 200 l 0 200 l B* " * 100_000
    with pytest.raises(ImageTooLargeError, match="limit of 2 GB or"):
        decode(pdf(stream("/Filter/FlateDecode", zlib.compress(drawing, 1))))


def test_it_reaches_no_file_or_address_that_it_names(tmp_path):
    (other := tmp_path / "other.jpg").write_bytes(JPEG)
    with pytest.raises(ImageError):
        decode(pdf(photo=picture(b"", more=f"/F({other})/FFilter/DCTDecode")))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        actions = f"/OpenAction<</S/URI/URI({url})/Next<</S/JavaScript/JS(app.launchURL('{url}'))>>>>"
        assert error_of(decode(pdf(photo=picture(more=f"/F<</FS/URL/F({url})>>"), catalog=actions)), decode(JPEG)) == 0
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
