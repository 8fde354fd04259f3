"""What the browser's own encoding does to scores: `python -m benchmarks.browser_encoding CAMERA MODEL [...]`.

The arguments are those of `benchmarks.tries`. Each photo goes through Chromium's fake camera and the viewfinder's
own `camera.js`. Shots stay the camera's files, as when staff register a design from their own photos.
"""

import base64
import io
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from selenium.webdriver.chrome.webdriver import WebDriver

from benchmarks.fake_camera import FakeCamera
from benchmarks.tries import cameras_and_models, embedded, episodes, photos_by_class
from fewpad.imaging.decode import decode
from fewpad.server.capture.settings import VIEWFINDER

OFFSET = 4  # so that the browser's JPEG blocks do not fall on the file's own, which would hide their effect
OPEN = """
    const [source, done] = arguments, video = document.createElement("video");
    import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })))
        .then(({ Camera }) => (window.camera = new Camera(video)).open(new AbortController().signal))
        .then(done);
"""
TAKE = """
    const [done] = arguments, reader = new FileReader();
    reader.onload = () => done(reader.result.split(",")[1]);
    setTimeout(() => camera.preview().then(() => reader.readAsDataURL(camera.photo())), 300);
"""


def taken(driver: WebDriver) -> bytes:
    return base64.b64decode(driver.execute_async_script(TAKE))


def through_browser(paths: list[Path]) -> Iterator[bytes]:
    """Each is turned to lie across one video frame, and is cut out of the browser's JPEG again without loss."""
    sizes = np.array([sorted(Image.open(path).size) for path in paths])
    frame = np.zeros((*(sizes.max(axis=0) + OFFSET + 15) // 16 * 16, 3), np.uint8)
    with tempfile.TemporaryDirectory() as scratch:
        camera, page = FakeCamera(Path(scratch, "camera.y4m"), frame), Path(scratch, "page.html")
        page.touch()
        with camera.in_chromium() as driver:
            driver.get(page.as_uri())
            driver.execute_async_script(OPEN, (VIEWFINDER / "camera.js").read_text("utf-8"))
            for pixels in map(decode, paths):
                turns = int(pixels.shape[0] > pixels.shape[1])
                lying = np.rot90(pixels, turns)
                place = np.s_[OFFSET : OFFSET + lying.shape[0], OFFSET : OFFSET + lying.shape[1]]
                frame[place] = lying
                camera.show(frame)
                frames = (decode(taken(driver))[place] for _ in range(10))  # the first may still show the last photo
                seen = next(each for each in frames if np.abs(each[::4, ::4] - lying[::4, ::4].astype(int)).mean() < 5)
                Image.fromarray(np.rot90(seen, -turns)).save(content := io.BytesIO(), "PNG", compress_level=1)
                yield content.getvalue()


def main() -> None:
    print("From the file and from the browser: the mean score, and the percent that pass. Then the mean change's size")
    means = defaultdict(list)
    for camera, model in cameras_and_models(__doc__):
        classes, rows = photos_by_class(camera), defaultdict(list)
        files = {label: embedded(model, paths) for label, paths in classes.items()}
        frames = {label: embedded(model, [*through_browser(paths)]) for label, paths in classes.items()}
        for assessor, label, numbers in episodes(model, files):
            for before, after in ([assessor.verdict(each[label][n]) for each in (files, frames)] for n in numbers):
                old, new = before.score or 0, after.score or 0
                rows[label].append([old, new, 100 * bool(before), 100 * bool(after), abs(new - old)])
        for label, each in rows.items():
            means[label].append(mean := np.mean(each, axis=0))
            print(f"{camera.name}, {len(files[label])} {label}:", *mean.round(3), flush=True)
    for label, averages in means.items():
        print(f"Mean, {label}:", *np.mean(averages, axis=0).round(3))


if __name__ == "__main__":
    main()
