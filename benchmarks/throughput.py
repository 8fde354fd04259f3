"""Bulk runs and the service under load: `python -m benchmarks.throughput DATA memory|rates`. It needs Linux.

DATA holds `dlc2021/`. Run `rates` on an idle machine with two cores or more.
"""

import argparse
import http.client
import itertools
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from PIL import Image

from benchmarks.stages import frames_of_4k

FEWPAD = [sys.executable, "-m", "fewpad"]
WARM_UP, ROUNDS, OVERLOAD = 4, 3, 4
MIN_SHARE = 0.95  # of the bulk rate, for the service


def linked(folder: Path, photos: list[Path], count: int) -> Path:
    folder.mkdir()
    for number, photo in zip(range(count), itertools.cycle(photos)):
        (folder / f"{number:05}.jpg").symlink_to(photo.absolute())
    return folder


def registered(scratch: Path, model: str, frames: list[Path]) -> list[str]:
    (support := scratch / model).mkdir()
    linked(support / "bona_fide", frames, 4)
    option = ["--registry", str(scratch / f"{model}-registry")]
    subprocess.run([*FEWPAD, "register", support, "--model", model, *option], check=True, capture_output=True)
    return option


def peak_megabytes(process: int) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def on_cores(count: int) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))]


def warm_rate(times: list[float]) -> float:
    return (len(times) - WARM_UP - 1) / (times[-1] - times[WARM_UP])


def bulk_run(folder: Path, registry: list[str], cores: int) -> tuple[float, float]:
    """Files a second once it is warm, and the peak in MB."""
    command = [*on_cores(cores), *FEWPAD, "check", str(folder), "--format", "jsonl", *registry]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        times, peak = [], 0.0
        for _ in child.stdout or ():
            times.append(time.monotonic())
            peak = max(peak, peak_megabytes(child.pid))
    return warm_rate(times), peak


def memory(scratch: Path, frames: list[Path]) -> None:
    """Of each 200 files, four in a row have 12 MP. The others are thumbnails, to keep the run short."""
    large, small = scratch / "large.jpg", scratch / "small.jpg"
    Image.open(frames[0]).resize((2600, 4620)).save(large, quality=92)
    Image.new("RGB", (256, 16)).save(small)
    only_large = linked(scratch / "large", [large], 24)
    for model, counts in (("default", ()), ("fast", (1_000, 10_000))):
        registry = registered(scratch, model, frames)
        print(f"{model}, 24 photos of 12 MP: {bulk_run(only_large, registry, 2)[1]:.0f} MB", flush=True)
        for count in counts:
            folder = linked(scratch / str(count), [large] * 4 + [small] * 196, count)
            print(f"{model}, {count} files: {bulk_run(folder, registry, 2)[1]:.0f} MB", flush=True)


def request(port: int, photo: bytes) -> int:
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", "/check", photo)
        return connection.getresponse().status


def load(port: int, photos: list[bytes], count: int, rate: float | None = None) -> tuple[Counter[int], float]:
    """At a fixed rate, or else from four callers who each wait for their answer. Gives checks a second too."""
    began = time.monotonic()

    def call(number: int) -> tuple[int, float]:
        time.sleep(max(0, began + number / rate - time.monotonic()) if rate else 0)
        return request(port, photos[number % len(photos)]), time.monotonic()

    with ThreadPoolExecutor(32 if rate else 4) as callers:
        answers = list(callers.map(call, range(count)))
    return Counter(status for status, _ in answers), warm_rate(sorted(end for status, end in answers if status == 200))


@contextmanager
def service(registry: list[str]) -> Iterator[tuple[int, int]]:
    """Its port and its process."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [*on_cores(2), *FEWPAD, "serve", "--port", str(port), *registry]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            next(line for line in server.stderr or () if "running on" in line)
            yield port, server.pid
        finally:
            server.terminate()


def rates(scratch: Path, frames: list[Path], count: int) -> None:
    """Bulk runs and the service take turns, so that a slow spell of the machine hits both."""
    registry, folder = registered(scratch, "fast", frames), linked(scratch / "frames", frames, count)
    photos, rounds = [path.read_bytes() for path in frames], []
    print(f"Bulk, one core: {bulk_run(folder, registry, 1)[0]:.2f} a second", flush=True)
    with service(registry) as (port, process):
        for _ in range(ROUNDS):
            bulk, (answers, served) = bulk_run(folder, registry, 2)[0], load(port, photos, count)
            rounds.append(served / bulk if answers.keys() == {200} else 0)
            print(f"Bulk, two cores: {bulk:.2f}. The service: {served:.2f}; answers {dict(answers)}", flush=True)
        for name, rate in ((f"At {OVERLOAD} times the bulk rate", OVERLOAD * bulk), ("Afterwards", None)):
            answers, served = load(port, photos, OVERLOAD * count if rate else count, rate)
            print(f"{name}: {served:.2f}; answers {dict(answers)}; peak {peak_megabytes(process):.0f} MB", flush=True)
    print(
        f"The service keeps {median(rounds):.1%} of the bulk rate (median of {ROUNDS}); the target is {MIN_SHARE:.0%}."
    )
    raise SystemExit(median(rounds) < MIN_SHARE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("measure", choices=["memory", "rates"])
    parser.add_argument("--count", type=int, default=160, help="photos in each timed run of `rates`")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure = memory if args.measure == "memory" else partial(rates, count=args.count)
        measure(Path(scratch), frames_of_4k(args.data))


if __name__ == "__main__":
    main()
