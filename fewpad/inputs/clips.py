"""Video clips. A clip is decoded from start to end, as a player does, and sampled at random moments."""

import io
import math
import random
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
from fewpad.inputs.sources import check_length
from fewpad.inputs.stills import check_size, matrix_orientation, upright
from fewpad.runtime.parallel import is_worker, usable_cores

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream

MAX_CLIP_BYTES, MAX_SECONDS, MAX_PACKETS, MAX_FRAME_PIXELS = 300_000_000, 60, 15_000, 10_000_000
MAX_CLIP_PIXELS = 16 * 10**9  # in all its frames: a minute of 4K at 30 frames a second
# Seconds from one sample to the next. Any second holds one, and no rhythm of genuine frames can be sure to meet them.
GAPS = (0.8, 1.0)
MIN_SAMPLES = 4  # a shorter clip is sampled more densely
MIN_FRAME_SECONDS = MAX_SECONDS / MAX_PACKETS
UNTAGGED = 2  # as a colour space, in ITU-T H.273
WEBM_START = b"\x1a\x45\xdf\xa3"
CODECS = ("h264", "hevc", "vp8", "vp9", "libdav1d", "mpeg4", "mjpeg", "prores")
# With the demuxer named and no protocol allowed, FFmpeg can open nothing that a file refers to.
OPTIONS = {
    "protocol_whitelist": "none",
    "enable_drefs": "0",
    "codec_whitelist": ",".join(CODECS),
    "max_pixels": str(MAX_FRAME_PIXELS),
}


def clip_size(content: bytes) -> tuple[int, int]:
    with _video(content) as stream:
        return stream.width, stream.height


def clip_frames(content: bytes, seed: int) -> Iterator[Pixels]:
    """The frames on show at random moments, at most a second apart. Sharpness plays no part: a sender can choose it."""
    with _video(content) as stream:
        packets, pixel_aspect = _packets(stream), float(stream.sample_aspect_ratio or 1)
        moments = _moments(_seconds(stream, packets), random.Random(seed))
        is_empty, moment = True, next(moments)
        for frame, until in _on_show(stream, packets):
            is_empty = False
            if moment < until:
                yield _as_shown(frame, pixel_aspect)
                moment = next((later for later in moments if later >= until), math.inf)
        if is_empty:
            raise EOFError("no frame can be decoded")


def _moments(seconds: float, chance: random.Random) -> Iterator[float]:
    pace = min(1, seconds / MIN_SAMPLES)
    moment = pace * chance.random()
    while moment < seconds:
        yield moment
        moment += pace * chance.uniform(*GAPS)


def _seconds(stream: "VideoStream", packets: list["Packet[VideoStream]"]) -> float:
    """How long it plays. If the sound goes on, the last frame stays on show."""
    shown = [packet for packet in packets if not packet.is_discard]  # a trimmed clip keeps frames from before its cut
    ends = [(packet.pts or 0) + (packet.duration or 0) for packet in shown]
    ticks = max(ends, default=0) - min((packet.pts or 0 for packet in shown), default=0)
    stated = min(MAX_SECONDS, (stream.container.duration or 0) / 1e6)  # type: ignore[attr-defined]
    return max(float(ticks * (stream.time_base or 0)), stated, (len(shown) or 1) * MIN_FRAME_SECONDS)


def _on_show(stream: "VideoStream", packets: list["Packet[VideoStream]"]) -> Iterator[tuple["VideoFrame", float]]:
    """Each frame, and the second at which the next replaces it. Time stamps that stand still or go back hide none."""
    last, clock, pixels = None, 0.0, 0
    for packet in (*packets, None):
        for frame in stream.codec_context.decode(packet):
            check_size(frame.width, frame.height, MAX_FRAME_PIXELS)
            _check_total(pixels := pixels + frame.width * frame.height)  # the size can change on the way
            if frame.is_corrupt:
                raise EOFError("a frame is damaged")
            if last:
                ticks = (frame.pts or 0) - (last.pts or 0)
                yield last, (clock := clock + max(float(ticks * (stream.time_base or 0)), MIN_FRAME_SECONDS))
            last = frame
    if last:
        yield last, math.inf


def _check_total(pixels: int) -> None:
    if pixels > MAX_CLIP_PIXELS:
        raise ImageTooLargeError(f"its frames are past the limit of {MAX_CLIP_PIXELS // 10**6:,} MP in all")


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
        stream.codec_context.options = {"max_pixels": OPTIONS["max_pixels"]}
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
            seconds = abs((packet.pts or 0) - (packets[0].pts or 0)) * packet.time_base
            if seconds > MAX_SECONDS or len(packets) > MAX_PACKETS:
                raise ImageTooLargeError(f"the clip is past the limit of {MAX_SECONDS} s or {MAX_PACKETS} frames")
    _check_total(len(packets) * stream.width * stream.height)
    return packets


def _as_shown(frame: "VideoFrame", pixel_aspect: float) -> Pixels:
    # Players take untagged HD for BT.709, and only smaller video for BT.601, which is FFmpeg's default.
    is_hd = max(frame.width, frame.height) >= 1280 or min(frame.width, frame.height) > 576
    matrix_name = "ITU709" if is_hd and frame.colorspace == UNTAGGED else None
    pixels = np.ascontiguousarray(frame.to_ndarray(format="rgb24", src_colorspace=matrix_name, threads=1), np.uint8)
    if table := colour_table(frame.color_primaries, frame.color_trc):
        pixels = np.asarray(Image.fromarray(pixels).filter(table))
    if pixel_aspect != 1:
        check_size(*(size := (round(frame.width * pixel_aspect), frame.height)), MAX_FRAME_PIXELS)
        pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC), np.uint8)
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    return upright(pixels, matrix_orientation(a, b, c, d))
