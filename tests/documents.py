"""PDFs of several pages and pictures, written by hand."""

from pictures import encoded
from PIL import Image

A4 = (595, 842)


def stream(entries, data):
    return f"<<{entries}/Length {len(data)}>>stream\n".encode() + data + b"\nendstream"


def image(pixels, more=""):
    picture = Image.fromarray(pixels)
    shape = f"/Width {picture.width}/Height {picture.height}/BitsPerComponent 8"
    return stream(
        f"/Subtype/Image{shape}/ColorSpace/DeviceRGB/Filter/DCTDecode{more}", encoded(picture, "JPEG", quality=95)
    )


def at(name, left, bottom, width, height):
    return f"q {width} 0 0 {height} {left} {bottom} cm /{name} Do Q "


def document(*drawings, page="", **images):
    """A drawing for each A4 page, and the images that they name."""
    names = "".join(f"/{name} {number} 0 R" for number, name in enumerate(images, start=3))
    resources = f"/Resources<</XObject<<{names}>>/Font<</F<</Subtype/Type1/BaseFont/Helvetica>>>>>>"
    numbers = range(3 + len(images), 3 + len(images) + 2 * len(drawings), 2)
    kids = " ".join(f"{number} 0 R" for number in numbers)
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(drawings)}/Kids[{kids}]>>".encode()]
    objects += images.values()
    for number, drawing in zip(numbers, drawings, strict=True):
        entries = f"/Type/Page/Parent 2 0 R/MediaBox[0 0 {A4[0]} {A4[1]}]/Contents {number + 1} 0 R{resources}{page}"
        objects += [f"<<{entries}>>".encode(), stream("", drawing.encode())]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % item for item in enumerate(objects, start=1))
    return b"%PDF-1.7\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF"
