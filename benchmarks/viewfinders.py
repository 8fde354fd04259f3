"""How soon a hint follows a frame, and how many viewfinders two cores serve: `python -m benchmarks.viewfinders DATA`.

DATA holds `dlc2021/`. It needs Linux and Chromium, takes under a minute, and wants an idle machine.
"""

import argparse
import io
import itertools
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil
from PIL import Image

from benchmarks.fake_camera import FakeCamera
from benchmarks.stages import frames_of_4k
from benchmarks.throughput import registered, service
from fewpad.imaging.decode import decode
from fewpad.imaging.geometry import resized

TARGET_MS, INTERVAL, SECONDS = 300, 0.25, 3
COUNTS = (1, 4, 6, 8, 10, 12, 24)
# From the moment a frame is taken from the video to the moment its outline and hint are in the page.
TIME_HINTS = """
    window.delays = [];
    const { drawImage } = CanvasRenderingContext2D.prototype, { setAttribute } = Element.prototype;
    let taken;
    CanvasRenderingContext2D.prototype.drawImage = function (source, ...rest) {
        if (source instanceof HTMLVideoElement) taken = performance.now();
        drawImage.call(this, source, ...rest);
    };
    Element.prototype.setAttribute = function (name, value) {
        if (name === "points" && value) delays.push(performance.now() - taken);
        setAttribute.call(this, name, value);
    };
"""


def preview_of(frame: Path) -> bytes:
    """As the viewfinder makes it."""
    Image.fromarray(resized(decode(frame), (720, 1280))).save(content := io.BytesIO(), "JPEG", quality=70)
    return content.getvalue()


def viewfinder(client: httpx.Client, previews: list[bytes], delay: float) -> list[float]:
    """The milliseconds that each hint took. A refused preview costs a second, as in the browser."""
    session, times = client.post("/sessions").raise_for_status().json(), []
    path, headers = f"/sessions/{session['id']}/previews", {"Authorization": f"Bearer {session['token']}"}
    time.sleep(delay)
    end = time.monotonic() + SECONDS
    for preview in itertools.takewhile(lambda _: time.monotonic() < end, itertools.cycle(previews)):
        began = time.monotonic()
        if not client.post(path, content=preview, headers=headers).is_success:
            time.sleep(1)
        times.append(1000 * (spent := time.monotonic() - began))
        time.sleep(max(0, INTERVAL - spent))
    return times


def checks(client: httpx.Client, photo: bytes) -> str:
    answers, end = [], time.monotonic() + SECONDS
    while time.monotonic() < end:
        answers.append(client.post("/check", content=photo))
    seconds = np.median([answer.elapsed.total_seconds() for answer in answers])
    return f"{1000 * seconds:.0f} ms, {sum(not answer.is_success for answer in answers)} of {len(answers)} refused"


def in_browser(client: httpx.Client, frame: Path, scratch: Path, size: tuple[int, int]) -> list[float]:
    """The frame is darkened, so that it is never captured."""
    with FakeCamera(scratch / f"{size[0]}.y4m", resized(decode(frame), size) // 6).in_chromium() as driver:
        driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": TIME_HINTS})
        driver.get(client.post("/sessions").json()["url"])
        time.sleep(2 * SECONDS)
        return driver.execute_script("return delays.slice(1)")


def spread(times: list[float]) -> str:
    return f"median {np.median(times):.0f} ms, 95th percentile {np.percentile(times, 95):.0f} ms, of {len(times)} hints"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    frames = frames_of_4k(parser.parse_args().data)
    previews, photo, served = [*map(preview_of, frames)], frames[0].read_bytes(), 0
    with (
        tempfile.TemporaryDirectory() as scratch,
        service(registered(Path(scratch), "fast", frames)) as (port, process),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
        ThreadPoolExecutor(max(COUNTS)) as pool,
    ):

        def crowd(count: int) -> "itertools.chain[float]":
            starts = np.linspace(0, INTERVAL, count, endpoint=False)
            return itertools.chain.from_iterable(pool.map(lambda start: viewfinder(client, previews, start), starts))

        print(f"/check alone: {checks(client, photo)}", flush=True)
        for count in COUNTS:
            before = sum(psutil.Process(process).cpu_times()[:2])
            times = [*crowd(count)]
            cpu = 1000 * (sum(psutil.Process(process).cpu_times()[:2]) - before) / len(times)
            cost = f"; {cpu:.0f} ms of CPU a preview" if max(times) < 1000 else ""  # a refusal costs none
            print(f"{count} viewfinders: {spread(times)}{cost}", flush=True)
            served = count if np.percentile(times, 95) <= TARGET_MS else served
        running = crowd(max(COUNTS))
        print(f"/check beside {max(COUNTS)} viewfinders: {checks(client, photo)}", flush=True)
        list(running)
        whole = in_browser(client, frames[0], Path(scratch), (1080, 1920))
        print(f"From frame to hint in Chromium, on the same cores, with a 1080p camera: {spread(whole)}")
    print(f"Two cores serve {served} viewfinders with 95% of hints within {TARGET_MS} ms.")
    raise SystemExit(bool(not served or np.percentile(whole, 95) > TARGET_MS))


if __name__ == "__main__":
    main()
