"""A PDF that holds one photo, which is taken at its own pixels and turned as the page shows it."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from PIL import Image

from fewpad.arrays import Pixels
from fewpad.errors import ImageError, ImageTooLargeError
from fewpad.inputs.limits import check_length
from fewpad.inputs.orientation import matrix_orientation
from fewpad.inputs.stills import open_still, still_pixels

MAX_PDF_BYTES, MAX_PDF_SECONDS = 100_000_000, 5
TOO_COSTLY = f"the PDF is damaged, or reading it takes more than the limit of 1 GB or {MAX_PDF_SECONDS} s"
PDF_START = re.compile(rb"(\xef\xbb\xbf)?\s{0,1000}%PDF-")
# PDFium is not thread-safe, and a few kilobytes can make it inflate gigabytes. So it gets a process, with limits.
READER = Path(__file__).with_name("pdf_reader.py")


def is_pdf(content: bytes) -> bool:
    return bool(PDF_START.match(content))


def pdf_pixels(content: bytes) -> Pixels:
    image, jpeg, orientation = _photo(content)
    return still_pixels(image, jpeg, orientation)


def pdf_size(content: bytes) -> tuple[int, int]:
    return _photo(content)[0].size


def _photo(content: bytes) -> tuple[Image.Image, bytes, int]:
    photo, data = _answer(content)
    jpeg = data if photo["is_jpeg"] else b""
    image = open_still(jpeg) if jpeg else Image.frombytes("RGB", photo["size"], data)
    if photo["profile"]:
        image.info["icc_profile"] = bytes.fromhex(photo["profile"])
    return image, jpeg, matrix_orientation(*photo["matrix"])


def _answer(content: bytes) -> tuple[dict[str, Any], bytes]:
    check_length(len(content), MAX_PDF_BYTES)
    command = [sys.executable, "-P", str(READER), str(MAX_PDF_SECONDS)]
    try:  # the reader limits its own processor time; the clock is for a system where it cannot
        run = subprocess.run(command, input=content, capture_output=True, timeout=12 * MAX_PDF_SECONDS)
    except subprocess.TimeoutExpired:
        raise ImageTooLargeError(TOO_COSTLY) from None
    except OSError as error:
        raise ImportError(f"The PDF reader cannot be started: {error}") from error
    has_started, _, rest = run.stdout.partition(b"\n")
    if not has_started:
        raise ImportError(f"The PDF reader cannot be started: {run.stderr.decode(errors='replace')[-200:]}")
    if run.returncode:
        raise ImageTooLargeError(TOO_COSTLY)
    header, _, data = rest.partition(b"\n")
    if "refusal" in (photo := json.loads(header)):
        raise (ImageTooLargeError if photo["is_past_limit"] else ImageError)(photo["refusal"])
    return photo, data
