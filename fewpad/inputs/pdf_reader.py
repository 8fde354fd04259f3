"""A script that `pdf.py` runs: a PDF on stdin; on stdout a line to say it started, a line of JSON, and the photo.

It imports nothing of fewpad, so that it starts quickly. No form or script engine is set up, and PDFium opens no file
or address that a document names.
"""

import ctypes
import json
import math
import sys
from contextlib import suppress
from typing import Any

import pypdfium2 as pdfium
from PIL import Image, ImageChops, ImageFilter
from pypdfium2 import raw

MAX_PAGES, MAX_PIXELS, MAX_MEMORY = 10, 64_000_000, 2**30
MIN_PHOTO_SIZE = (280, 500)  # that of the smallest card that can pass. Logos and stamps are smaller
PREVIEW_SIDE, MAX_COVERED_SHARE = 800, 0.001
MIN_SHOWN_SHARE, MIN_PAGE_SHARE = 0.95, 0.02  # a card at its true size takes 7% of an A4 page
PAPER_LEVEL = 240


class RefusalError(Exception):
    """The cause, and whether it is a limit."""


def only_photo(document: pdfium.PdfDocument) -> pdfium.PdfImage:
    if len(document) > MAX_PAGES:
        raise RefusalError(f"the PDF has {len(document)} pages, past the limit of {MAX_PAGES}", True)
    images = [image for page in document for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
    if any(math.prod(image.get_px_size()) > MAX_PIXELS for image in images):
        raise RefusalError(f"a picture in the PDF is past the limit of {MAX_PIXELS // 10**6} MP", True)
    photos = list(filter(is_photo, images))
    if not photos:
        raise RefusalError("the PDF holds no photo of at least {1} x {0} pixels".format(*MIN_PHOTO_SIZE), False)
    if len(photos) > 1:
        raise RefusalError(f"the PDF holds several photos ({len(photos)}); send each on its own", False)
    if is_misleading(photos[0], document):
        raise RefusalError("the PDF hides its photo, dwarfs it or draws over it; send the photo itself", False)
    return photos[0]


def is_photo(image: pdfium.PdfImage) -> bool:
    short, long = sorted(image.get_px_size())
    return short >= MIN_PHOTO_SIZE[0] and long >= MIN_PHOTO_SIZE[1]


def is_misleading(photo: pdfium.PdfImage, document: pdfium.PdfDocument) -> bool:
    """A reader of the PDF would then see another card than the one that is judged."""
    page, matrix = photo.page, placing(photo)
    whole = preview(page)
    for other in page.get_objects():
        if other.type != raw.FPDF_PAGEOBJ_FORM and ctypes.addressof(other.raw.contents) != ctypes.addressof(
            photo.raw.contents
        ):
            raw.FPDFPageObj_SetIsActive(other, False)
    alone = preview(page, with_notes=False)
    shown = alone.getchannel("A").point(lambda alpha: 255 * (alpha == 255))
    # Only within it, since a border is harmless.
    changes = ImageChops.difference(whole.convert("RGB"), alone.convert("RGB")).convert("L").histogram(core(shown))
    drawn, seen = abs(matrix.a * matrix.d - matrix.b * matrix.c), area(shown, page)
    is_hidden = seen < max(MIN_SHOWN_SHARE * drawn, MIN_PAGE_SHARE * math.prod(page.get_size()))
    if is_hidden or sum(changes[8:]) >= MAX_COVERED_SHARE * sum(changes):
        return True
    whole.paste(0, mask=shown)
    others = (each for each in document if not any(map(is_photo, each.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))))
    return painted(whole, page) > seen or any(painted(preview(each), each) > seen for each in others)


def preview(page: pdfium.PdfPage, with_notes: bool = True) -> Image.Image:
    return page.render(PREVIEW_SIDE / max(page.get_size()), draw_annots=with_notes, fill_color=(0, 0, 0, 0)).to_pil()


def core(mask: Image.Image) -> Image.Image:
    return mask.filter(ImageFilter.BoxBlur(3)).point(lambda share: 255 * (share == 255))


def area(mask: Image.Image, page: pdfium.PdfPage) -> float:
    return mask.histogram()[255] / math.prod(mask.size) * math.prod(page.get_size())


def painted(picture: Image.Image, page: pdfium.PdfPage) -> float:
    """The area of solid colour. Text and rules are too thin to count."""
    on_paper = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("L")
    return area(core(on_paper.point(lambda level: 255 * (level < PAPER_LEVEL))), page)


def placing(photo: pdfium.PdfImage) -> pdfium.PdfMatrix:
    matrix, holder = photo.get_matrix(), photo
    while holder := holder.container:
        matrix = matrix.multiply(holder.get_matrix())
    return matrix.rotate(photo.page.get_rotation())


def described(photo: pdfium.PdfImage) -> tuple[dict[str, Any], bytes]:
    matrix = placing(photo)
    length = ctypes.c_size_t()
    raw.FPDFImageObj_GetIccProfileDataDecoded(photo, photo.page, None, 0, length)
    profile = (ctypes.c_uint8 * length.value)()
    raw.FPDFImageObj_GetIccProfileDataDecoded(photo, photo.page, profile, length.value, length)
    (width, height), codecs = photo.get_px_size(), photo.get_filters(skip_simple=True)
    # The samples themselves where we can read them, since PDFium applies a profile coarsely.
    is_jpeg, data = codecs == ["DCTDecode"], bytes(photo.get_data(decode_simple=True))
    if not is_jpeg and (codecs or not profile or len(data) != 3 * width * height):
        picture = photo.get_bitmap().to_pil().convert("RGB")
        (width, height), data, profile = picture.size, picture.tobytes(), (ctypes.c_uint8 * 0)()
    downwards = matrix.a, -matrix.b, -matrix.c, matrix.d
    return {"is_jpeg": is_jpeg, "size": (width, height), "matrix": downwards, "profile": bytes(profile).hex()}, data


def main() -> None:
    print("started", flush=True)
    with suppress(ImportError, ValueError):  # Windows has no such limits, and a host may have set lower ones
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold the ID
        resource.setrlimit(resource.RLIMIT_CPU, (int(sys.argv[1]),) * 2)
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    try:
        header, data = described(only_photo(pdfium.PdfDocument(sys.stdin.buffer.read())))
    except RefusalError as error:
        header, data = {"refusal": error.args[0], "is_past_limit": error.args[1]}, b""
    except pdfium.PdfiumError as error:
        cause = "locked with a password" if error.err_code == raw.FPDF_ERR_PASSWORD else "cut off or damaged"
        header, data = {"refusal": f"the PDF is {cause}", "is_past_limit": False}, b""
    print(json.dumps(header), flush=True)
    sys.stdout.buffer.write(data)


if __name__ == "__main__":
    main()
