"""Make the manual's picture of the viewfinder from drawn cards: `python tests/capture_screenshot.py`."""

import io
import tempfile
from pathlib import Path

from conftest import NORTH, SOUTH, photo, shots
from customers import Session, blurred, far, two_sided
from PIL import Image, ImageOps
from serving import connected
from test_viewfinder import Phone

import fewpad
from benchmarks.fake_camera import FakeCamera

WIDTH, HEIGHT, GAP = 360, 600, 12
FRONT, BACK = photo(NORTH, 5), photo(SOUTH, 5)
STEPS = {"card_too_small": far(FRONT), "blurred": blurred(FRONT), "turn_over": FRONT, "done": BACK}


def main():
    sheet = Image.new("RGB", (len(STEPS) * (WIDTH + 2 + GAP) - GAP, HEIGHT + 2), "white")
    with tempfile.TemporaryDirectory() as scratch, fewpad.Registry(Path(scratch, "registry"), "fast") as registry:
        for name, design in (("north", NORTH), ("south", SOUTH)):
            registry.register_country(shots(design, ["bona_fide"]), name)
        two_sided(registry)
        camera = FakeCamera(Path(scratch, "camera.y4m"), far(FRONT))
        with connected(registry) as client, camera.in_chromium() as driver:
            (phone := Phone(driver, None, scratch)).open(Session(client).url, WIDTH, HEIGHT)
            for number, (hint, scene) in enumerate(STEPS.items()):
                camera.show(scene)
                phone.is_told(hint)
                screen = ImageOps.expand(Image.open(io.BytesIO(driver.get_screenshot_as_png())), 1, "#8691a3")
                sheet.paste(screen, (number * (screen.width + GAP), 0))
    sheet.save(Path(__file__).parent.parent / "docs/capture.webp", quality=85)


if __name__ == "__main__":
    main()
