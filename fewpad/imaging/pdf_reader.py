"""A script that `pdf.py` runs: a PDF on stdin; on stdout a line to say it started, a line of JSON, and the photo.

It imports nothing of fewpad, so that it starts quickly. No form or script engine is set up, and PDFium opens no file
or address that a document names.
"""

import ctypes
import json
import sys
from contextlib import suppress
from typing import Any

import pypdfium2 as pdfium
from PIL import Image, ImageChops, ImageFilter
from pypdfium2 import raw

MAX_PAGES, MAX_PIXELS, MAX_MEMORY = 10, 64_000_000, 2**30
MIN_PHOTO_SIZE = (280, 500)  # that of the smallest card that can pass. Logos and stamps are smaller
PREVIEW_SIDE, MAX_COVERED_SHARE = 800, 0.001


class RefusalError(Exception):
    """The cause, and whether it is a limit."""


def only_photo(document: pdfium.PdfDocument) -> pdfium.PdfImage:
    if len(document) > MAX_PAGES:
        raise RefusalError(f"the PDF has {len(document)} pages, past the limit of {MAX_PAGES}", True)
    images = [
        (image, sorted(image.get_px_size()))
        for page in document
        for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])
    ]
    if any(short * long > MAX_PIXELS for _, (short, long) in images):
        raise RefusalError(f"a picture in the PDF is past the limit of {MAX_PIXELS // 10**6} MP", True)
    photos = [image for image, (short, long) in images if short >= MIN_PHOTO_SIZE[0] and long >= MIN_PHOTO_SIZE[1]]
    if not photos:
        raise RefusalError("the PDF holds no photo of at least {1} x {0} pixels".format(*MIN_PHOTO_SIZE), False)
    if len(photos) > 1:
        raise RefusalError(f"the PDF holds several photos ({len(photos)}); send each on its own", False)
    if is_covered(photos[0]):
        raise RefusalError("the PDF hides its photo or draws over it; send the photo itself", False)
    return photos[0]


def is_covered(photo: pdfium.PdfImage) -> bool:
    """A reader of the page would then see another card than the one that is judged."""
    page = photo.page

    def preview(with_notes: bool) -> Image.Image:
        scale = PREVIEW_SIDE / max(page.get_size())
        return page.render(scale, draw_annots=with_notes, fill_color=(0, 0, 0, 0)).to_pil()

    whole = preview(with_notes=True)
    for other in page.get_objects():
        if other.type != raw.FPDF_PAGEOBJ_FORM and ctypes.addressof(other.raw.contents) != ctypes.addressof(
            photo.raw.contents
        ):
            raw.FPDFPageObj_SetIsActive(other, False)
    alone = preview(with_notes=False)
    shown = alone.getchannel("A").point(lambda alpha: 255 * (alpha == 255))
    inside = shown.filter(ImageFilter.BoxBlur(3)).point(lambda share: 255 * (share == 255))  # a border is harmless
    changes = ImageChops.difference(whole.convert("RGB"), alone.convert("RGB")).convert("L").histogram(inside)
    return sum(changes[8:]) >= MAX_COVERED_SHARE * sum(changes)


def described(photo: pdfium.PdfImage) -> tuple[dict[str, Any], bytes]:
    matrix, holder = photo.get_matrix(), photo
    while holder := holder.container:
        matrix = matrix.multiply(holder.get_matrix())
    matrix = matrix.rotate(photo.page.get_rotation())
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
