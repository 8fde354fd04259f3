"""A script that `pdf.py` runs. It reads a PDF on stdin, and renders each page and each photo on it as a viewer would.

It writes records to stdout: a line of JSON, and then as many bytes as that line's `lengths` say. It imports nothing of
fewpad, so that it starts quickly. No form or script engine is set up, and PDFium opens nothing that a document names.
"""

import ctypes
import io
import json
import math
import os
import sys
import threading
import time
from typing import Any, NoReturn

import psutil
import pypdfium2 as pdfium
from PIL import Image, ImageChops, ImageDraw
from pypdfium2 import raw

MAX_PAGES, MAX_PIXELS, MAX_MEMORY = 10, 64_000_000, 2**31
MIN_PAGE_SHARE = 0.02  # a smaller picture is a logo or a stamp. A card at its true size takes 7% of an A4 page
PREVIEW_SIDE = 800
MAX_UNSEEN_CHANGE = 4  # of 255 levels
# PDFium rounds a picture's box outwards. A box that is this many pixels too small keeps it from being resampled.
INSET = 0.05


def write(*parts: bytes, **fields: Any) -> None:
    sys.stdout.buffer.writelines([json.dumps(fields | {"lengths": [*map(len, parts)]}).encode(), b"\n", *parts])
    sys.stdout.buffer.flush()


def refuse(cause: str, is_past_limit: bool = False) -> NoReturn:
    write(refusal=cause, is_past_limit=is_past_limit)
    sys.exit()


def write_document(document: pdfium.PdfDocument) -> None:
    if len(document) > MAX_PAGES:
        refuse(f"the PDF has {len(document)} pages, past the limit of {MAX_PAGES}", True)
    pages = {page: list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])) for page in document}
    if sum(pixel_count(image) for images in pages.values() for image in images) > MAX_PIXELS:
        refuse(f"the PDF's pictures are past the limit of {MAX_PIXELS // 10**6} MP", True)
    for page, images in pages.items():
        scale = PREVIEW_SIDE / max(page.get_size())
        preview = page.render(scale).to_pil().convert("RGB")
        write(preview.tobytes(), page=preview.size)
        for image in images:
            write_photo(image, scale)


def pixel_count(image: pdfium.PdfImage) -> int:
    """A JPEG has a size of its own, whatever the PDF declares."""
    count = math.prod(image.get_px_size())
    if image.get_filters(skip_simple=True) in (["DCTDecode"], ["JPXDecode"]):
        content = io.BytesIO(image.get_data(decode_simple=True))
        count = max(count, math.prod(Image.open(content, formats=["JPEG", "JPEG2000"]).size))
    return count


def write_photo(image: pdfium.PdfImage, preview_scale: float) -> None:
    """The page on this picture's own pixel grid, and a mask of where that differs from the picture."""
    page, placing = image.page, placing_of(image)
    page_share = abs(placing.a * placing.d - placing.b * placing.c) / math.prod(page.get_size())
    if not page_share >= MIN_PAGE_SHARE:
        return
    stored = image.get_bitmap().to_pil().convert("RGB")
    width, height = size = stored.size
    from_grid = pdfium.PdfMatrix().translate(-INSET, -INSET).scale(1 / (width - 2 * INSET), 1 / (height - 2 * INSET))
    from_grid = from_grid.multiply(pdfium.PdfMatrix(1, 0, 0, -1, 0, 1)).multiply(placing)
    shown = rendered(page, inverse(from_grid), size, "RGB")
    changed = ImageChops.difference(shown, stored).point(lambda level: 255 * (level > MAX_UNSEEN_CHANGE)).convert("L")
    del stored
    box = visible_box(image, inverse(from_grid), size) if changed.getbbox() else (0, 0, width, height)
    if box and page_share * (box[2] - box[0]) * (box[3] - box[1]) >= MIN_PAGE_SHARE * width * height:
        profile, codecs = profile_of(image), image.get_filters(skip_simple=True)
        is_jpeg = codecs == ["DCTDecode"]
        samples = bytes(image.get_data(decode_simple=True)) if is_jpeg or (profile and not codecs) else b""
        to_preview = from_grid.scale(preview_scale, preview_scale).get()
        write(shown.tobytes(), changed.tobytes(), samples, profile, size=size, box=box, jpeg=is_jpeg, matrix=to_preview)


def placing_of(image: pdfium.PdfImage) -> pdfium.PdfMatrix:
    """From the picture's unit square to the page as it is displayed: in points, from its top left corner."""
    matrix, holder = image.get_matrix(), image
    while holder := holder.container:
        matrix = matrix.multiply(holder.get_matrix())
    matrix = matrix.multiply(turn := pdfium.PdfMatrix().rotate(image.page.get_rotation()).scale(1, -1))
    left, top, *_ = turn.on_rect(*image.page.get_bbox())
    return matrix.translate(-left, -top)


def inverse(matrix: pdfium.PdfMatrix) -> pdfium.PdfMatrix:
    a, b, c, d, e, f = matrix.get()
    return pdfium.PdfMatrix(*(value / (a * d - b * c) for value in (d, -b, -c, a, c * f - d * e, b * e - a * f)))


def rendered(page: pdfium.PdfPage, to_grid: pdfium.PdfMatrix, size: tuple[int, int], mode: str) -> Image.Image:
    """As RGB on white paper, with annotations, or as RGBA on nothing. What lies off the page is blank."""
    is_opaque = mode == "RGB"
    bitmap = pdfium.PdfBitmap.new_native(*size, raw.FPDFBitmap_BGR if is_opaque else raw.FPDFBitmap_BGRA)
    bitmap.fill_rect(blank := (255, 255, 255, 255 * is_opaque), 0, 0, *size)
    flags = raw.FPDF_ANNOT * is_opaque
    raw.FPDF_RenderPageBitmapWithMatrix(bitmap, page, to_grid.to_raw(), raw.FS_RECTF(0, 0, *size), flags)
    (width, height), off_page, picture = page.get_size(), Image.new("1", size, 1), bitmap.to_pil()
    corners = [to_grid.on_point(*corner) for corner in ((0, 0), (width, 0), (width, height), (0, height))]
    ImageDraw.Draw(off_page).polygon(corners, 0)
    picture.paste(blank[: len(mode)], mask=off_page)
    return picture


def visible_box(image: pdfium.PdfImage, to_grid: pdfium.PdfMatrix, size: tuple[int, int]) -> tuple[int, ...] | None:
    """What is left of the picture by clipping paths, its mask and the page's edge."""
    address = ctypes.addressof(image.raw.contents)
    others = [
        other
        for other in image.page.get_objects()
        if other.type != raw.FPDF_PAGEOBJ_FORM and ctypes.addressof(other.raw.contents) != address
    ]
    for other in others:
        raw.FPDFPageObj_SetIsActive(other, False)
    box = rendered(image.page, to_grid, size, "RGBA").getbbox()
    for other in others:
        raw.FPDFPageObj_SetIsActive(other, True)
    return box


def profile_of(image: pdfium.PdfImage) -> bytes:
    raw.FPDFImageObj_GetIccProfileDataDecoded(image, image.page, None, 0, length := ctypes.c_size_t())
    profile = (ctypes.c_uint8 * length.value)()
    raw.FPDFImageObj_GetIccProfileDataDecoded(image, image.page, profile, length.value, length)
    return bytes(profile)


def exit_past_limits(seconds: float) -> None:
    """A watchdog thread, since Windows has no `setrlimit`, and macOS ignores its limit on memory."""
    process = psutil.Process()
    while time.process_time() < seconds and process.memory_info().rss < MAX_MEMORY:
        time.sleep(0.01)
    os._exit(1)


def main() -> None:
    write(started=True)
    threading.Thread(target=exit_past_limits, args=[float(sys.argv[1])], daemon=True).start()
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would hold the ID
    Image.MAX_IMAGE_PIXELS = None  # MAX_PIXELS applies in its place
    try:
        write_document(pdfium.PdfDocument(sys.stdin.buffer.read()))
    except (pdfium.PdfiumError, OSError) as error:
        is_locked = getattr(error, "err_code", None) == raw.FPDF_ERR_PASSWORD
        refuse(f"the PDF is {'locked with a password' if is_locked else 'cut off or damaged'}")


if __name__ == "__main__":
    main()
