"""Video clips, sampled over their whole length at moments that a sender cannot foresee."""

import io
import random
from collections.abc import Container, Iterator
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

Packets = list["Packet[VideoStream]"]

MAX_CLIP_BYTES, MAX_SECONDS, MAX_PACKETS, MAX_FRAME_PIXELS = 300_000_000, 60, 15_000, 10_000_000
MAX_CLIP_PIXELS = 16 * 10**9  # in all its frames: a minute of 4K at 30 frames a second
TOO_MANY_PIXELS = f"its frames are past the limit of {MAX_CLIP_PIXELS // 10**6:,} MP in all"
# Seconds between samples. Every second gets one, and the jitter keeps an attacker from timing genuine frames to them.
GAPS = (0.8, 1.0)
MIN_SAMPLES = 4  # a shorter clip is sampled more densely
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
        in_play_order = sorted(packets, key=lambda packet: packet.pts or 0)
        wanted = _sampled(stream, in_play_order, random.Random(seed))
        for position, packet in enumerate(in_play_order):
            packet.pts = position  # so that a decoded frame tells its position
        missing = set(wanted)
        for run in _runs(packets, wanted):
            for frame in _decoded(stream, run, wanted):
                if frame.pts in missing and not frame.is_corrupt:
                    missing.remove(frame.pts)
                    yield _as_shown(frame, pixel_aspect)
        # Some packets decode to no frame, or are wrongly marked as keyframes. Like a player, take the next good frame.
        for frame in _decoded(stream, packets, range(len(packets))) if missing else ():
            if stands_for := {position for position in missing if position <= (frame.pts or 0)}:
                if frame.is_corrupt:  # a player would still show it, so skipping it could hide an attack
                    break
                yield _as_shown(frame, pixel_aspect)
                if not (missing := missing - stands_for):
                    break
        if missing:
            raise EOFError("some frames cannot be decoded")


def _sampled(stream: "VideoStream", in_play_order: Packets, chance: random.Random) -> set[int]:
    """The positions, in play order, of the frames to judge."""
    # A clip that was trimmed without encoding keeps the frames from the keyframe to the cut, marked to be discarded.
    if not (shown := {position: packet for position, packet in enumerate(in_play_order) if not packet.is_discard}):
        raise EOFError("it has no frames")
    ticks = [*np.diff([packet.pts or 0 for packet in shown.values()]), shown[max(shown)].duration or 0]
    ends = np.cumsum(np.clip(np.array(ticks) * float(stream.time_base or 0), MAX_SECONDS / MAX_PACKETS, MAX_SECONDS))
    stated = (stream.container.duration or 0) / 1e6  # type: ignore[attr-defined]
    ends[-1] = max(ends[-1], min(stated, MAX_SECONDS))  # if the sound goes on, the last frame stays on show
    pace = min(1, ends[-1] / MIN_SAMPLES)
    moments = [pace * chance.random()]
    while (moment := moments[-1] + pace * chance.uniform(*GAPS)) < ends[-1]:
        moments.append(moment)
    return set(np.array(list(shown))[np.searchsorted(ends, moments)].tolist())


def _runs(packets: Packets, wanted: set[int]) -> list[Packets]:
    """The packets from a keyframe up to each wanted one. In an open GOP, some frames need the keyframe before."""
    keyframes = [number for number, packet in enumerate(packets) if packet.is_keyframe]
    spans: list[tuple[int, int]] = []
    for last in (number for number, packet in enumerate(packets) if packet.pts in wanted):
        position = packets[last].pts or 0
        first = max((key for key in keyframes if key <= last and (packets[key].pts or 0) <= position), default=0)
        while spans and first <= spans[-1][1]:
            first = min(first, spans.pop()[0])
        spans.append((first, last))
    return [packets[first : last + 1] for first, last in spans]


def _decoded(stream: "VideoStream", run: Packets, wanted: Container[int | None]) -> Iterator["VideoFrame"]:
    decoder = stream.codec_context
    for packet in (*run, None):
        if packet and decoder.name == "h264":  # a frame that no other refers to can be skipped: often every second one
            decoder.skip_frame = "DEFAULT" if packet.pts in wanted else "NONREF"
        for frame in decoder.decode(packet):
            if frame.width * frame.height * len(run) > MAX_CLIP_PIXELS:  # the size can change on the way
                raise ImageTooLargeError(TOO_MANY_PIXELS)
            yield frame
    decoder.flush_buffers()


@contextmanager
def _video(content: bytes) -> Iterator["VideoStream"]:
    check_length(len(content), MAX_CLIP_BYTES)
    require("A video clip", "av")
    import av

    demuxer = "matroska" if content.startswith(WEBM_START) else "mov"
    with _sizes_doubted():
        container = av.open(io.BytesIO(content), "r", demuxer, OPTIONS, metadata_errors="replace")
    with container:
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


@contextmanager
def _sizes_doubted() -> Iterator[None]:
    """A MemoryError while demuxing means that the file states an absurd size, so it is reported as damage."""
    try:
        yield
    except MemoryError:
        raise EOFError("it states a size that cannot be true") from None


@_sizes_doubted()
def _packets(stream: "VideoStream") -> Packets:
    """The length is read from the packets: browsers state none, and a header can lie."""
    packets: Packets = []
    for packet in stream.container.demux(stream):  # type: ignore[attr-defined]
        if packet.is_corrupt:
            raise EOFError("a frame is incomplete")
        if packet.size:
            packets.append(packet)
            seconds = abs((packet.pts or 0) - (packets[0].pts or 0)) * packet.time_base
            if seconds > MAX_SECONDS or len(packets) > MAX_PACKETS:
                raise ImageTooLargeError(f"the clip is past the limit of {MAX_SECONDS} s or {MAX_PACKETS} frames")
    if len(packets) * stream.width * stream.height > MAX_CLIP_PIXELS:
        raise ImageTooLargeError(TOO_MANY_PIXELS)
    return packets


def _as_shown(frame: "VideoFrame", pixel_aspect: float) -> Pixels:
    check_size(frame.width, frame.height, MAX_FRAME_PIXELS)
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
