import base64
import io
import random
import socket
import struct
from collections import Counter
from contextlib import suppress
from itertools import chain

import av
import cv2
import numpy as np
import pytest
from pictures import PIXELS, RED_IN_P3, STORED, error_of

from fewpad import ImageError, ImageTooLargeError
from fewpad.imaging.decode import Source, decode, decode_frames, format_and_size, read_source

SOFT = cv2.GaussianBlur(PIXELS, (0, 0), 4)
OPTIONS = {"libx264": {"crf": "12", "preset": "veryfast"}, "libx265": {"crf": "12", "x265-params": "log-level=0"}}


def clip(frames, container="mp4", codec="libx264", rate=10, keyframes=250, pix_fmt="yuv420p", muxing=None, **settings):
    out, options = io.BytesIO(), settings.pop("options", {})
    with av.open(out, "w", container, muxing) as file:
        stream = file.add_stream(
            codec,
            rate,
            OPTIONS.get(codec, {"qmin": "1", "qmax": "2"} if codec == "mpeg4" else {"b": "2M"}) | options,
            pix_fmt=pix_fmt,
        )
        stream.height, stream.width, stream.gop_size = *frames[0].shape[:2], keyframes
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        for pixels in frames:
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels))
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return out.getvalue()


@pytest.mark.parametrize(
    "form",
    [
        ("mp4", "libx264"),
        ("mov", "libx265"),
        ("mp4", "mpeg4"),
        ("webm", "libvpx"),
        ("webm", "libvpx-vp9"),
        ("matroska", "libx264"),
    ],
    ids="-".join,
)
def test_each_format_is_read(form):
    content = clip([PIXELS] * 6, *form)
    assert {error_of(frame) < 4 for frame in decode_frames(content)} == {True}
    assert format_and_size(content) == ("video", (160, 100))


def numbered(count):
    """Frames that tell their number: tens on the left, and units on the right."""
    return [
        np.repeat(np.full((64, 2, 3), np.array(divmod(n, 10))[:, None] * 20 + 30, np.uint8), 32, 1)
        for n in range(count)
    ]


def numbers_seen(content, seed):
    digits = [np.rint((frame[32, [8, 56], 1] - 30.0) / 20) for frame in decode_frames(Source("", content, seed))]
    return [int(10 * tens + units) for tens, units in digits]


def trimmed(content, seconds):
    """As `ffmpeg -ss SECONDS -c copy` does: from the keyframe before, with an edit list that hides the lead-in."""
    with av.open(io.BytesIO(content)) as source, av.open(out := io.BytesIO(), "w", "mp4") as file:
        stream, cut = file.add_stream_from_template(source.streams[0]), int(seconds / source.streams[0].time_base)
        source.seek(cut, stream=source.streams[0])
        for packet in source.demux():
            if packet.size:
                packet.pts, packet.dts, packet.stream = packet.pts - cut, packet.dts - cut, stream
                file.mux(packet)
    return out.getvalue()


ENCODINGS = {
    "one keyframe": "scenecut=0",
    "a keyframe a second": "scenecut=0:keyint=10",
    "three keyframes in open GOPs": "scenecut=0:keyint=36:open-gop=1:bframes=3:b-adapt=0",
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("cut", [0, 2, 4])
def test_no_second_goes_unseen_and_no_frame_can_be_foreseen(encoding, cut):
    content = clip(numbered(100), options={"x264-params": ENCODINGS[encoding]})
    content = trimmed(content, cut) if cut else content
    draws = [numbers_seen(content, seed) for seed in range(30)]
    for numbers in draws:
        assert 0 < min(gaps := np.diff([10 * cut - 1, *numbers, 100])) <= max(gaps) <= 10
    assert max(Counter(chain(*draws)).values()) < 12


@pytest.mark.parametrize("codec", ["libx264", "libx265", "libvpx-vp9"])
def test_frames_that_are_falsely_listed_as_keyframes_hide_nothing(codec):
    content = clip(numbered(60), codec=codec, options={"sc_threshold": "0"})
    with av.open(io.BytesIO(content)) as source, av.open(out := io.BytesIO(), "w", "mp4") as file:
        stream = file.add_stream_from_template(source.streams[0])
        for number, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.stream, packet.is_keyframe = stream, number % 10 == 0
            file.mux(packet)
    for seed in range(5):
        assert max(np.diff([-1, *sorted(numbers_seen(out.getvalue(), seed)), 60])) <= 10


def test_each_reading_draws_anew_and_one_source_keeps_its_frames():
    content = clip(numbered(100))
    assert len({read_source(content).seed for _ in range(5)}) == 5
    assert numbers_seen(content, 1) == numbers_seen(content, 1) != numbers_seen(content, 2)


def test_a_short_clip_still_gives_several_frames():
    assert len(numbers_seen(clip(numbered(10)), 0)) >= 4


@pytest.mark.parametrize(("size", "matrix"), [((720, 1280), "ITU709"), ((1280, 720), "ITU709"), ((480, 640), "ITU601")])
def test_untagged_video_has_the_colours_that_players_give_it(size, matrix):
    green = av.VideoFrame.from_ndarray(np.full((*size, 3), (40, 200, 60), np.uint8))
    stored = green.reformat(format="yuv420p", dst_colorspace=matrix).to_ndarray()
    with av.open(out := io.BytesIO(), "w", "mp4") as file:
        stream = file.add_stream("libx264", 10, height=size[0], width=size[1])
        file.mux(stream.encode(av.VideoFrame.from_ndarray(stored, "yuv420p")) + stream.encode())
    assert next(decode_frames(out))[9, 9].tolist() == pytest.approx((40, 200, 60), abs=4)


@pytest.mark.parametrize("media_type", ["video/webm;codecs=vp8,opus", 'video/webm; codecs="vp8, opus"'])
def test_a_data_url_may_list_codecs_as_chromium_does(media_type):
    url = f"data:{media_type};base64," + base64.b64encode(clip([PIXELS] * 3, "webm", "libvpx")).decode()
    assert error_of(next(decode_frames(url))) < 4


def test_a_browsers_recording_states_no_length():
    for container, codec, muxing in (("webm", "libvpx", {"live": "1"}), ("mp4", "libx264", {"movflags": "empty_moov"})):
        assert error_of(next(decode_frames(clip([PIXELS] * 3, container, codec, muxing=muxing)))) < 4
        with pytest.raises(ImageTooLargeError, match="limit of 60 s"):
            list(decode_frames(clip([PIXELS] * 63, container, codec, rate=1, muxing=muxing)))


@pytest.mark.parametrize(
    ("orientation", "matrix"), [(6, (0, 1, -1, 0)), (3, (-1, 0, 0, -1)), (8, (0, -1, 1, 0)), (2, (-1, 0, 0, 1))]
)
def test_the_tracks_rotation_is_applied(orientation, matrix):
    content = bytearray(clip([STORED[orientation]]))
    struct.pack_into(">2i4x2i", content, content.index(b"tkhd") + 44, *(value << 16 for value in matrix))
    assert error_of(next(decode_frames(content))) < 4


def test_a_wide_gamut_is_converted():
    content = clip([np.asarray(RED_IN_P3)], pix_fmt="yuv420p10le", color_primaries=12, color_trc=13)
    assert next(decode_frames(content))[0, 0].tolist() == pytest.approx((255, 0, 0), abs=15)


def test_any_other_clip_is_refused_with_the_cause(monkeypatch):
    whole = clip([PIXELS, SOFT] * 5, muxing={"movflags": "empty_moov"})
    sound = io.BytesIO()
    with av.open(sound, "w", "mp4") as file:
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 2048), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        file.mux((stream := file.add_stream("aac", 8000)).encode(silence) + stream.encode())
    for content, cause in (
        (whole[: whole.index(b"mdat") + 2000], "cut off"),
        (clip([PIXELS] * 5)[:-900], "cut off"),
        (sound.getvalue(), "no video"),
        (clip([PIXELS], "matroska", "ffv1"), "not in H.264"),
        (clip([np.zeros((3200, 3200, 3), np.uint8)], codec="mpeg4"), "limit of 10 MP"),
    ):
        with pytest.raises(ImageError, match=cause):
            list(decode_frames(content))
    monkeypatch.setattr("fewpad.inputs.clips.MAX_CLIP_PIXELS", 9 * 160 * 100)
    with pytest.raises(ImageTooLargeError, match="MP in all"):
        next(decode_frames(whole))
    with pytest.raises(ImageError, match=r"a video clip, .* a photo is needed"):
        decode(whole)


def test_it_reaches_no_file_or_address_that_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mp4").write_bytes(clip([PIXELS]))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.mp4"
        for playlist in ("ffconcat version 1.0\nfile other.mp4\n", f"#EXTM3U\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n"):
            for start in (b"", b"\0\0\0\x08free", b"\x1a\x45\xdf\xa3"):
                (tmp_path / "upload.m3u8").write_bytes(start + playlist.encode())
                with pytest.raises(ImageError):
                    list(decode_frames("upload.m3u8"))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_reference_movie_does_not_get_the_frames_of_the_file_that_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mov").write_bytes(whole := clip([PIXELS], "mov"))
    path = b"disk:other.mov\0\0"
    alias = bytes(14) + b"\4disk".ljust(40, b"\0") + bytes(80) + struct.pack(">2h16x2h", 1, 1, 2, len(path)) + path
    entry = struct.pack(">I4s", 12 + len(alias), b"alis") + alias + b"\xff\xff\0\0"
    start = whole.index(b"dref") + 12
    movie = bytearray(whole[:start] + entry + whole[start + 12 :])
    for box in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        place = movie.index(box) - 4
        struct.pack_into(">I", movie, place, int.from_bytes(movie[place : place + 4]) + len(entry) - 12)
    movie[movie.index(b"mdat") + 4 : movie.index(b"moov") - 4] = bytes(movie.index(b"moov") - movie.index(b"mdat") - 8)
    (tmp_path / "upload.mov").write_bytes(movie)
    with av.open("upload.mov", options={"enable_drefs": "1"}) as trusting:
        assert error_of(next(trusting.decode(video=0)).to_ndarray(format="rgb24")) < 4
    with pytest.raises(ImageError):
        list(decode_frames("upload.mov"))


def test_a_damaged_clip_gives_frames_or_names_the_damage():
    chance, whole = random.Random(0), clip(numbered(40), keyframes=10)
    for _ in range(150):
        damaged = bytearray(whole)
        for _ in range(chance.choice((1, 3, 10))):
            damaged[chance.randrange(12, len(whole))] = chance.randrange(256)
        with suppress(ImageError):
            assert list(decode_frames(Source("", bytes(damaged), seed=0)))
