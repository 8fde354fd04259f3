"""Send seeded corruptions to every route that takes a body: `python -m benchmarks.corruptions [--count 10000]`."""

import argparse
import base64
import io
import json
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import av
import httpx
import numpy as np
import pillow_heif
from fastapi.testclient import TestClient
from numpy.random import Generator
from PIL import Image

from fewpad import Registry, Verdict
from fewpad.data.drawn_cards import draw_card
from fewpad.data.simulation import photograph
from fewpad.progress import tracked
from fewpad.server import Access, Limits, create_app

DESIGN = 4
FORMS = (
    *(("JPEG", mode) for mode in ("RGB", "L", "CMYK")),
    *(("PNG", mode) for mode in ("RGB", "RGBA", "P", "I;16")),
    *((form, "RGB") for form in ("TIFF", "WEBP", "BMP", "AVIF")),
)
SIZES = ((160, 120), (160, 120), (1, 1), (2000, 1), (3, 200))
DAMAGE = {"random": 0.3, "ones": 0.15, "zeros": 0.15, "insert": 0.15, "delete": 0.15, "cut": 0.1}
ODD_VALUES: tuple[object, ...] = (
    None,
    "",
    "\0",
    "\ud800",
    "x" * 300,
    -1,
    10**30,
    1e308,
    float("nan"),
    True,
    [],
    [10**30],
    [[]],
    {},
)
# Each with the fields that its photos go under.
PHOTO_ROUTES = {
    "POST /check?verify_type=false": ["photo"],
    "POST /check?country=drawn&explain=true&display=true": ["photo"],
    "POST /check/frames?verify_type=false": ["photo", "photo"],
    "POST /check/document?": ["front", "back"],
    "POST /identify?": ["photo"],
    "POST /rectify?": ["photo"],
    "POST /preview": ["photo"],
    "PUT /countries/new?replace=true": ["bona_fide/a subject"],
    "POST /shots?country=drawn": ["screen"],
    "POST /calibrate?country=drawn&apcer=0.5&confidence=0.5": ["print", "print"],
}
ERASE, FROM_VERDICTS = "POST /erase", "POST /calibrate/verdicts?country=drawn&apcer=0.5&confidence=0.5"
ERASURE = {"subject": "nobody", "country": "drawn", "shots": [], "force": False}


def sound_files() -> list[bytes]:
    scene, exif = Image.fromarray(photograph(draw_card(DESIGN))[0]), Image.Exif()
    exif[274] = 6
    files = [io.BytesIO() for _ in range(len(FORMS) * len(SIZES) + 4)]
    for file, ((form, mode), size) in zip(
        files, ((variant, size) for variant in FORMS for size in SIZES), strict=False
    ):
        scene.resize(size).convert("L" if mode == "I;16" else "RGB").convert(mode).save(file, form, exif=exif)
    small, (pdf, heic, mp4, webm) = scene.resize(SIZES[0]), files[-4:]
    small.save(pdf, "PDF", creationDate=None, modDate=None)
    pillow_heif.from_pillow(small).save(heic)
    for file, container, codec in ((mp4, "mp4", "mpeg4"), (webm, "webm", "libvpx")):
        with av.open(file, "w", container, {"fflags": "bitexact"}) as clip:
            stream: Any = clip.add_stream(codec, 10, width=small.width, height=small.height)
            for frame in (*(av.VideoFrame.from_ndarray(np.asarray(small)) for _ in range(3)), None):
                clip.mux(stream.encode(frame))
    return [file.getvalue() for file in files + files[-4:] * 3]  # as often as the other formats


def damaged(sound: bytes, rng: Generator) -> bytes:
    """Most damage is in the headers, where it does most."""
    content = bytearray(sound)
    for _ in range(rng.integers(1, 5)):
        place, length = int(rng.integers(min(len(content), rng.choice([40, 700, 10**6])) + 1)), int(rng.integers(1, 9))
        damage = rng.choice(list(DAMAGE), p=list(DAMAGE.values()))
        new = {"ones": b"\xff" * length, "zeros": bytes(length), "delete": b"", "cut": b""}.get(
            damage, rng.bytes(length)
        )
        content[place : {"insert": place, "cut": len(content)}.get(damage, place + length)] = new
    return bytes(content)


def with_odd_value(sound: dict[str, Any], rng: Generator) -> dict[str, Any]:
    field = list(sound)[rng.integers(len(sound))]
    is_nested = isinstance(sound[field], dict) and sound[field] and rng.random() < 0.8
    return sound | {
        field: with_odd_value(sound[field], rng) if is_nested else ODD_VALUES[rng.integers(len(ODD_VALUES))]
    }


def packed(fields: list[str], files: list[bytes], rng: Generator) -> tuple[bytes, str]:
    """A body and its type: the file itself, JSON or a form."""
    way = rng.integers(0 if fields == ["photo"] else 1, 3)
    if way == 0:
        return files[0], "application/octet-stream"
    if way == 1:
        texts = defaultdict(list)
        for field, file in zip(fields, files, strict=True):
            texts[field].append(base64.b64encode(file).decode())
        return json.dumps(texts).encode(), "application/json"
    media_type = "multipart/form-data; boundary=fewpad-boundary"
    return httpx.Request(
        "POST", "/", headers={"Content-Type": media_type}, files=[*zip(fields, files, strict=True)]
    ).read(), media_type


def corruptions(count: int, verdict: Callable[[], Verdict]) -> Iterator[tuple[str, bytes, str]]:
    """Each a route, a body and its type. One body in five is damaged as a whole, and the rest in a photo or a value."""
    rng, originals, routes = np.random.default_rng(0), sound_files(), [*PHOTO_ROUTES, ERASE, FROM_VERDICTS]
    for route in (routes[number % len(routes)] for number in range(count)):
        as_a_whole = rng.random() < 0.2
        if route in PHOTO_ROUTES:
            first, *rest = (originals[rng.integers(len(originals))] for _ in PHOTO_ROUTES[route])
            body, media_type = packed(PHOTO_ROUTES[route], [first if as_a_whole else damaged(first, rng), *rest], rng)
            route += f"&cropped={rng.random() < 0.5}" * ("?" in route)
        else:
            sound = ERASURE if route == ERASE else verdict().to_dict() | {"label": "print", "subject": "another"}
            odd = with_odd_value(sound, rng)
            body, media_type = json.dumps(odd if route == ERASE else [odd]).encode(), "application/json"
        yield route, damaged(body, rng) if as_a_whole else body, media_type


def answers_to(client: httpx.Client | TestClient, count: int, registry: Registry) -> Iterator[tuple[str, int, float]]:
    """Each route's path, its status and its time."""
    registry.register_country([photograph(draw_card(DESIGN))[0]], "drawn")
    (card,) = registry.embed([photograph(draw_card(DESIGN, 1), seed=1)[0]])
    for route, body, media_type in corruptions(count, lambda: registry.check(card, country="drawn")):
        (method, address), began = route.split(), time.monotonic()
        status = client.request(method, address, content=body, headers={"Content-Type": media_type}).status_code
        yield address.partition("?")[0], status, time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    count, token = parser.parse_args().count, "x" * 16
    statuses, slowest = defaultdict[str, Counter[int]](Counter), 0.0
    with tempfile.TemporaryDirectory() as folder, Registry(folder, "fast") as registry:
        app = create_app(registry, Access(admin_token=token), Limits())
        with TestClient(app, raise_server_exceptions=False, headers={"Authorization": f"Bearer {token}"}) as client:
            answers = tracked(answers_to(client, count, registry), "Sending", total=count)
            for number, (path, status, seconds) in enumerate(answers):
                statuses[path][status] += 1
                slowest = max(slowest, seconds)
                if status >= 500:
                    print(f"Corruption {number} gave {status} at {path}.", flush=True)
    for path, counts in statuses.items():
        print(f"{path}: {dict(sorted(counts.items()))}")
    print(f"The slowest took {slowest:.1f} s.")
    raise SystemExit(max(map(max, statuses.values())) >= 500)


if __name__ == "__main__":
    main()
