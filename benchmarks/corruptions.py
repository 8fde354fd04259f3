"""Send seeded corruptions of drawn images to the service: `python -m benchmarks.corruptions [--count 10000]`."""

import argparse
import io
import tempfile
import time
from collections import Counter
from collections.abc import Iterator

import numpy as np
from PIL import Image

import fewpad
from fewpad.data.drawn_cards import draw_card
from fewpad.data.simulation import photograph
from fewpad.progress import tracked

FORMS = (
    *(("JPEG", mode) for mode in ("RGB", "L", "CMYK")),
    *(("PNG", mode) for mode in ("RGB", "RGBA", "P", "I;16")),
    *((form, "RGB") for form in ("TIFF", "WEBP", "BMP", "AVIF")),
)
SIZES = ((160, 120), (160, 120), (1, 1), (300, 2), (3, 200))


def corruptions(count: int) -> Iterator[tuple[bytes, dict[str, str]]]:
    """Each with the options to check it with. Most damage is in the headers, where it does most."""
    rng, scene, exif = np.random.default_rng(0), Image.fromarray(photograph(draw_card(1))[0]), Image.Exif()
    exif[274] = 6
    originals = []
    for (form, mode), size in ((kind, size) for kind in FORMS for size in SIZES):
        scene.resize(size).convert("L" if mode == "I;16" else "RGB").convert(mode).save(
            saved := io.BytesIO(), form, exif=exif
        )
        originals.append(saved.getvalue())
    for number in range(count):
        content = bytearray(originals[rng.integers(len(originals))])
        for _ in range(rng.integers(1, 5)):
            place, length = (
                int(rng.integers(min(len(content), rng.choice([40, 700, 10**6])) + 1)),
                int(rng.integers(1, 9)),
            )
            kind = rng.choice(
                ["random", "ones", "zeros", "insert", "delete", "cut"], p=[0.3, 0.15, 0.15, 0.15, 0.15, 0.1]
            )
            new = {"ones": b"\xff" * length, "zeros": bytes(length), "delete": b"", "cut": b""}.get(
                kind, rng.bytes(length)
            )
            content[place : {"insert": place, "cut": len(content)}.get(kind, place + length)] = new
        yield bytes(content), {"cropped": str(number % 2 == 0), "verify_type": "false"}


def main() -> None:
    from fastapi.testclient import TestClient

    from fewpad.server.access import Access
    from fewpad.server.app import create_app
    from fewpad.server.limits import Limits

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    count, token = parser.parse_args().count, "x" * 16
    answers, slowest = Counter[int](), 0.0
    with tempfile.TemporaryDirectory() as folder, fewpad.Registry(folder, "fast") as registry:
        registry.register_country([photograph(draw_card(1))[0]], "drawn")
        app = create_app(registry, Access(token), Limits())
        with TestClient(app, raise_server_exceptions=False, headers={"Authorization": f"Bearer {token}"}) as client:
            for number, (content, options) in enumerate(tracked(corruptions(count), "Sending", total=count)):
                began = time.monotonic()
                answers[code := client.post("/check", params=options, content=content).status_code] += 1
                slowest = max(slowest, time.monotonic() - began)
                if code >= 500:
                    print(f"Corruption {number} gave {code}.", flush=True)
    print(f"Answers by status: {dict(answers)}. The slowest took {slowest:.1f} s.")
    raise SystemExit(max(answers) >= 500)


if __name__ == "__main__":
    main()
