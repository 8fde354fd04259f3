"""Video clips. Decoding every frame would take seconds, so the sharpest are sought among the keyframes."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import Image

from fewpad.arrays import Pixels
from fewpad.errors import ImageError, ImageTooLargeError
from fewpad.extras import require
from fewpad.inputs.colour import colour_table
from fewpad.inputs.limits import check_length, check_size
from fewpad.inputs.orientation import matrix_orientation, upright
from fewpad.inputs.stills import HEIF_START, SEQUENCE_START
from fewpad.runtime.parallel import is_worker, usable_cores

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream

MAX_CLIP_BYTES, MAX_SECONDS, MAX_PACKETS, MAX_FRAME_PIXELS = 300_000_000, 60, 15_000, 10_000_000
MAX_FRAMES, MAX_KEYFRAMES, MAX_CANDIDATES = 3, 6, 12
DECODED_PIXELS = 80_000_000  # in all, where keyframes are too few: 38 frames of 1080p
MIN_SHARPNESS_SHARE = 0.1  # of the sharpest frame's
SHARPNESS_SIDE = 960
MOV_START = re.compile(rb"\0...(ftyp|moov|wide|free|skip)|....mdat", re.DOTALL)
WEBM_START = b"\x1a\x45\xdf\xa3"
CODECS = ("h264", "hevc", "vp8", "vp9", "libdav1d", "mpeg4", "mjpeg", "prores")
# With the demuxer named and no protocol allowed, FFmpeg can open nothing that a file refers to.
OPTIONS = {
    "protocol_whitelist": "none",
    "enable_drefs": "0",
    "codec_whitelist": ",".join(CODECS),
    "max_pixels": str(MAX_FRAME_PIXELS),
}


def is_clip(content: bytes) -> bool:
    is_image = HEIF_START.match(content) or SEQUENCE_START.match(content)
    return content.startswith(WEBM_START) or bool(MOV_START.match(content) and not is_image)


def clip_size(content: bytes) -> tuple[int, int]:
    with _video(content) as stream:
        return stream.width, stream.height


def clip_frames(content: bytes) -> list[Pixels]:
    """The sharpest frame of the clip's start, of its middle and of its end, less any that is far softer."""
    with _video(content) as stream:
        runs = _runs(_packets(stream), max(1, DECODED_PIXELS // (stream.width * stream.height)))
        count = sum(map(len, runs))
        sharpest: dict[int, tuple[float, VideoFrame]] = {}
        for number, frame in enumerate(_decoded(stream, runs)):
            if number % -(-count // MAX_CANDIDATES) == 0:
                check_size(frame.width, frame.height, MAX_FRAME_PIXELS)
                part, sharpness = min(number, count - 1) * MAX_FRAMES // count, _sharpness(frame)
                if part not in sharpest or sharpness > sharpest[part][0]:
                    sharpest[part] = sharpness, frame
        if not sharpest:
            raise EOFError("no frame can be decoded")
        floor = MIN_SHARPNESS_SHARE * max(sharpness for sharpness, _ in sharpest.values())
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        return [_as_shown(frame, pixel_aspect) for sharpness, frame in sharpest.values() if sharpness >= floor]


@contextmanager
def _video(content: bytes) -> Iterator["VideoStream"]:
    check_length(len(content), MAX_CLIP_BYTES)
    require("A video clip", "av")
    import av

    demuxer = "matroska" if content.startswith(WEBM_START) else "mov"
    with av.open(io.BytesIO(content), "r", demuxer, OPTIONS, metadata_errors="replace") as container:
        cover = av.stream.Disposition.attached_pic
        streams = [stream for stream in container.streams.video if not stream.disposition & cover]
        if len(streams) != 1:
            raise ImageError(f"the file holds {len(streams) or 'no'} video tracks, and a clip has one")
        stream = streams[0]
        if not stream.codec_context or stream.codec_context.name not in CODECS:
            raise ImageError("the clip is not in H.264, HEVC, VP8, VP9, AV1, MPEG-4, Motion JPEG or ProRes")
        if not stream.width:  # as FFmpeg leaves it past max_pixels
            raise ImageTooLargeError(f"its frames are damaged, or past the limit of {MAX_FRAME_PIXELS // 10**6} MP")
        check_size(stream.width, stream.height, MAX_FRAME_PIXELS)
        stream.codec_context.options = {"max_pixels": OPTIONS["max_pixels"], "err_detect": "explode"}
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.thread_count = 1 if is_worker() else min(4, usable_cores())
        yield stream


def _packets(stream: "VideoStream") -> list["Packet[VideoStream]"]:
    """The length is read from the packets: browsers state none, and a header can lie."""
    packets: list[Packet[VideoStream]] = []
    for packet in stream.container.demux(stream):  # type: ignore[attr-defined]
        if packet.is_corrupt:
            raise EOFError("a frame is incomplete")
        if packet.size:
            packets.append(packet)
            seconds = ((packet.pts or 0) - (packets[0].pts or 0)) * packet.time_base
            if seconds > MAX_SECONDS or len(packets) > MAX_PACKETS:
                raise ImageTooLargeError(f"the clip is past the limit of {MAX_SECONDS} s or {MAX_PACKETS} frames")
    return packets


def _runs(packets: list["Packet[VideoStream]"], affordable: int) -> list[list["Packet[VideoStream]"]]:
    """Evenly spaced keyframes. If they are few, each with as many of the next frames as can be afforded."""
    keys = [number for number, packet in enumerate(packets) if packet.is_keyframe]
    if len(keys) >= MAX_KEYFRAMES:
        return [[packets[keys[round(rank)]]] for rank in np.linspace(0, len(keys) - 1, MAX_KEYFRAMES)]
    ends = [*keys[1:], len(packets)]
    return [packets[key : min(end, key + 1 + affordable // len(keys))] for key, end in zip(keys, ends, strict=False)]


def _decoded(stream: "VideoStream", runs: list[list["Packet[VideoStream]"]]) -> Iterator["VideoFrame"]:
    for run in runs:
        for packet in (*run, None):
            yield from (frame for frame in stream.codec_context.decode(packet) if not frame.is_corrupt)
        stream.codec_context.flush_buffers()


def _sharpness(frame: "VideoFrame") -> float:
    """Of the middle, where the card is, and at a scale at which sensor noise counts for little."""
    scale = min(1, SHARPNESS_SIDE / max(frame.width, frame.height))
    width, height = (max(1, round(side * scale)) for side in (frame.width, frame.height))
    grey = frame.to_ndarray(width=width, height=height, format="gray", interpolation="AREA", threads=1)
    middle = grey[height // 8 : height - height // 8, width // 8 : width - width // 8]
    return cv2.norm(cv2.Laplacian(middle, cv2.CV_16S), cv2.NORM_L2SQR) / middle.size


def _as_shown(frame: "VideoFrame", pixel_aspect: float) -> Pixels:
    pixels = np.ascontiguousarray(frame.to_ndarray(format="rgb24", threads=1), np.uint8)
    if table := colour_table(frame.color_primaries, frame.color_trc):
        pixels = np.asarray(Image.fromarray(pixels).filter(table))
    if pixel_aspect != 1:
        check_size(*(size := (round(frame.width * pixel_aspect), frame.height)), MAX_FRAME_PIXELS)
        pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC), np.uint8)
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    return upright(pixels, matrix_orientation(a, b, c, d))
