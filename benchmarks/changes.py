"""What an attacker may do to a photo of a screen, and what may befall an honest holder's frame."""

import io
from collections.abc import Callable

import av
import cv2
import numpy as np

from fewpad.arrays import Floats, Pixels
from fewpad.data.retakes import as_jpeg
from fewpad.imaging.geometry import grown, resized, size_of, to_photo
from fewpad.imaging.views import saturating


def saved(pixels: cv2.typing.MatLike, quality: int = 95) -> Pixels:
    return as_jpeg(np.clip(pixels, 0, 255).astype(np.uint8), np.int64(quality))


def scaled(pixels: Pixels, factor: float) -> Pixels:
    return np.asarray(cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA), np.uint8)


def blurred(pixels: Pixels, radius: float) -> Pixels:
    return np.asarray(cv2.GaussianBlur(pixels, (0, 0), radius), np.uint8)


def as_h264(pixels: Pixels) -> Pixels:
    """The first frame of a clip at x264's default quality."""
    even, file = np.ascontiguousarray(pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2]), io.BytesIO()
    with av.open(file, "w", "mp4") as clip:
        stream = clip.add_stream("libx264", 10, options={"preset": "veryfast"})
        (stream.width, stream.height), stream.pix_fmt = size_of(even), "yuv420p"
        clip.mux([*stream.encode(av.VideoFrame.from_ndarray(even, "rgb24")), *stream.encode()])
    with av.open(io.BytesIO(file.getvalue()), "r") as clip:
        return np.asarray(next(clip.decode(video=0)).to_ndarray(format="rgb24"), np.uint8)


def with_glare(pixels: Pixels, quad: Floats) -> Pixels:
    spot = to_photo(np.array([[0.3, 0.1], [0.8, 0.1], [0.8, 0.8], [0.3, 0.8]]), quad).astype(np.int32)
    return saved(cv2.add(pixels, blurred(np.asarray(cv2.fillConvexPoly(0 * pixels, spot, (255,) * 3), np.uint8), 9)))


def twice(pixels: Pixels, quad: Floats) -> Pixels:
    (left, top), (right, bottom) = (end(grown(quad, 0.15), axis=0).clip(0).astype(int) for end in (np.min, np.max))
    return np.vstack([pixels[top:bottom, left:right]] * 2)


EDITS: dict[str, Callable[[Pixels], Pixels]] = {
    "dimmed in night mode": lambda pixels: saved(cv2.transform(pixels, np.diag([0.7, 0.58, 0.38]))),
    "faded by 45%": lambda pixels: saved(cv2.transform(pixels, saturating(0.55))),
    "hue turned by 30 degrees": lambda pixels: saved(cv2.transform(pixels, cv2.Rodrigues(np.full(3, 0.3))[0])),
    "sharpened": lambda pixels: saved(cv2.addWeighted(pixels, 2.5, blurred(pixels, 2), -1.5, 0)),
    "denoised": lambda pixels: saved(cv2.bilateralFilter(pixels, 7, 40, 3)),
    "H.264": as_h264,
    "JPEG quality 15": lambda pixels: saved(pixels, 15),
    "JPEG quality 15, resized to 80%": lambda pixels: scaled(saved(pixels, 15), 0.8),
    "shrunk to 560 px": lambda pixels: scaled(pixels, 560 / max(pixels.shape)),
    "shrunk to 480 px and enlarged": lambda pixels: resized(scaled(pixels, 480 / max(pixels.shape)), size_of(pixels)),
    "shrunk to 360 px": lambda pixels: scaled(pixels, 360 / max(pixels.shape)),
    "blurred": lambda pixels: blurred(pixels, max(pixels.shape) / 500),
}
MISHAPS: dict[str, Callable[[Pixels, Floats], Pixels]] = {
    "sensor noise": lambda pixels, _: saved(np.random.default_rng(0).normal(pixels, 5), 92),
    "mirrored": lambda pixels, _: pixels[:, ::-1].copy(),
    "out of focus": lambda pixels, _: blurred(pixels, 5),
    "dark": lambda pixels, _: saved(pixels // 7, 92),
    "washed out": lambda pixels, _: saved(pixels * 0.25 + 170),
    "coarse JPEG": lambda pixels, _: saved(pixels, 8),
    "red and blue exchanged": lambda pixels, _: pixels[..., ::-1].copy(),
    "glare": with_glare,
    "cut off": lambda pixels, quad: pixels[:, : int(quad[:, 0].min() + 0.85 * np.ptp(quad[:, 0]))].copy(),
}
