"""The limits on any upload. They are checked from headers, before the work that they bound."""

from fewpad.errors import ImageError, ImageTooLargeError

MAX_BYTES = 1_000_000_000
MAX_PIXELS = 256_000_000
# Tiles are sized by a card's length, so only a bound on the shape makes a check's memory follow the pixel count.
MAX_ASPECT, MAX_STRIP_LENGTH = 20, 2000


def check_length(length: int, limit: int = MAX_BYTES) -> None:
    if length > limit:
        raise ImageTooLargeError(f"the file is larger than the limit of {limit // 10**6} MB")


def check_size(width: int, height: int, limit: int = MAX_PIXELS) -> None:
    if width * height > limit:
        raise ImageTooLargeError(f"{width} x {height} pixels is past the limit of {limit // 10**6} MP")
    if not width * height:
        raise ImageError("the image has no pixels")
    if max(width, height) > max(MAX_STRIP_LENGTH, MAX_ASPECT * min(width, height)):
        raise ImageTooLargeError(f"{width} x {height} pixels is a strip, past the limit of {MAX_ASPECT} to 1")
