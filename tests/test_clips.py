import io
import socket
import struct

import av
import cv2
import numpy as np
import pytest
from pictures import PIXELS, RED_IN_P3, STORED, error_of

from fewpad import ImageError, ImageTooLargeError
from fewpad.imaging.decode import decode, decode_frames, format_and_size

SOFT = cv2.GaussianBlur(PIXELS, (0, 0), 4)
OPTIONS = {"libx264": {"crf": "12", "preset": "veryfast"}, "libx265": {"crf": "12", "x265-params": "log-level=0"}}


def clip(frames, container="mp4", codec="libx264", rate=10, keyframes=250, pix_fmt="yuv420p", muxing=None, **settings):
    out = io.BytesIO()
    with av.open(out, "w", container, muxing) as file:
        stream = file.add_stream(
            codec,
            rate,
            OPTIONS.get(codec, {"qmin": "1", "qmax": "2"} if codec == "mpeg4" else {"b": "2M"}),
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
def test_only_sharp_frames_are_picked(form):
    content = clip([SOFT] * 12 + [PIXELS] * 6, *form)
    assert [error_of(frame) < 4 for frame in decode_frames(content)] == [True]
    assert format_and_size(content) == ("video", (160, 100))


@pytest.mark.parametrize("keyframes", [5, 30, 250])
def test_the_frames_come_from_the_start_the_middle_and_the_end(keyframes):
    scenes = [np.roll(PIXELS, 40 * scene, axis=1) for scene in range(3)]
    frames = decode_frames(clip([scene for scene in scenes for _ in range(20)], keyframes=keyframes))
    assert [error_of(frame, scene) < 4 for frame, scene in zip(frames, scenes, strict=True)] == [True] * 3


def test_a_browsers_recording_states_no_length():
    for container, codec, muxing in (("webm", "libvpx", {"live": "1"}), ("mp4", "libx264", {"movflags": "empty_moov"})):
        assert error_of(decode_frames(clip([PIXELS] * 3, container, codec, muxing=muxing))[0]) < 4
        with pytest.raises(ImageTooLargeError, match="limit of 60 s"):
            decode_frames(clip([PIXELS] * 63, container, codec, rate=1, muxing=muxing))


@pytest.mark.parametrize(
    ("orientation", "matrix"), [(6, (0, 1, -1, 0)), (3, (-1, 0, 0, -1)), (8, (0, -1, 1, 0)), (2, (-1, 0, 0, 1))]
)
def test_the_tracks_rotation_is_applied(orientation, matrix):
    content = bytearray(clip([STORED[orientation]]))
    struct.pack_into(">2i4x2i", content, content.index(b"tkhd") + 44, *(value << 16 for value in matrix))
    assert error_of(decode_frames(content)[0]) < 4


def test_a_wide_gamut_is_converted():
    content = clip([np.asarray(RED_IN_P3)], pix_fmt="yuv420p10le", color_primaries=12, color_trc=13)
    assert decode_frames(content)[0][0, 0].tolist() == pytest.approx((255, 0, 0), abs=15)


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
            decode_frames(content)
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
                    decode_frames("upload.m3u8")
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
        decode_frames("upload.mov")
