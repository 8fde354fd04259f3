"""JPEG, whose decoders fill whatever is missing with grey and carry on."""

import re

import numpy as np
import simplejpeg
from PIL import Image

from fewpad.arrays import Pixels

LOSSES = re.compile("premature end of data segment|bad (Huffman|arithmetic) code|instead of RST")  # libjpeg's words
MARKER = re.compile(rb"\xff[^\x00\xd0-\xd8\xff]")
START_OF_SCAN, END_OF_IMAGE = 0xDA, 0xD9


def whole_jpeg(image: Image.Image, content: bytes) -> Pixels | Image.Image:
    """The stored pixels, if all are there: an RGB file's as an array, with no copy, and any other's in `image`."""
    if image.info.get("progressive") and not _has_every_scan(content):
        raise EOFError("its last scans are missing")
    try:
        if image.mode == "RGB":
            return simplejpeg.decode_jpeg(content)
        simplejpeg.decode_jpeg(content, min_height=1, min_width=1)
    except ValueError as warning:
        if LOSSES.search(str(warning)):
            raise
        # Cameras write harmless oddities, but libjpeg gives only its first warning, which can hide a loss.
        last_pixels = np.asarray(image.crop((max(0, image.width - 8), image.height - 1, *image.size)))
        if np.isin(last_pixels, (127, 128)).all():
            raise EOFError("its last rows are missing") from None
    return image


def _has_every_scan(content: bytes) -> bool:
    """A progressive file that is cut between two scans draws no warning."""
    unfinished: dict[int, set[int]] = {}  # each colour's coefficients that lack their last bit
    position = 0
    while (marker := MARKER.search(content, position)) and marker[0][1] != END_OF_IMAGE:
        position = marker.end() + int.from_bytes(content[marker.end() : marker.end() + 2])
        if marker[0][1] == START_OF_SCAN:
            *colours, first, last, bits = content[marker.end() + 3 : position]
            for colour in colours[::2]:
                unfinished.setdefault(colour, set(range(64))).difference_update(
                    () if bits & 15 else range(first, last + 1)
                )
    return bool(marker) and not any(unfinished.values())
