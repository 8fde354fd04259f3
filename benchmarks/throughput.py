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
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from PIL import Image

from benchmarks.stages import frames_of_4k

FEWPAD = [sys.executable, "-m", "fewpad"]
TIMED_FILES, LOAD_SECONDS, OVERLOAD = 240, 15, 4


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


def bulk_run(folder: Path, registry: list[str], cores: int) -> tuple[float, float]:
    """Files a second once it is warm, and the peak in MB."""
    chosen = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command = ["taskset", "-c", chosen, *FEWPAD, "check", str(folder), "--format", "jsonl", *registry]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        times, peak = [], 0.0
        for _ in child.stdout or ():
            times.append(time.monotonic())
            peak = max(peak, peak_megabytes(child.pid))
    return (len(times) - 5) / (times[-1] - times[4]), peak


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


def load(port: int, photos: list[bytes], rate: float | None) -> tuple[Counter[int], float]:
    """At a fixed rate, or else from four callers who each wait for their answer. Gives checks a second too."""
    began, count = time.monotonic(), int(LOAD_SECONDS * rate) if rate else TIMED_FILES

    def call(number: int) -> int:
        time.sleep(max(0, began + number / rate - time.monotonic()) if rate else 0)
        return request(port, photos[number % len(photos)])

    with ThreadPoolExecutor(32 if rate else 4) as callers:
        answers = Counter(callers.map(call, range(count)))
    return answers, answers[200] / (time.monotonic() - began)


def rates(scratch: Path, frames: list[Path]) -> None:
    registry, folder = registered(scratch, "fast", frames), linked(scratch / "frames", frames, TIMED_FILES)
    one, two = (bulk_run(folder, registry, cores)[0] for cores in (1, 2))
    print(f"Bulk: {one:.2f} files a second on one core, {two:.2f} on two: {two / one:.2f} times", flush=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    command = ["taskset", "-c", cores, *FEWPAD, "serve", "--port", str(port), *registry]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        next(line for line in server.stderr or () if "running on" in line)
        try:
            for name, rate in (
                ("Service", None),
                (f"At {OVERLOAD} times the bulk rate", OVERLOAD * two),
                ("After", None),
            ):
                answers, served = load(port, [path.read_bytes() for path in frames], rate)
                figures = f"{served:.2f} a second, {served / two:.0%} of bulk; peak {peak_megabytes(server.pid):.0f} MB"
                print(f"{name}: {figures}; answers {dict(answers)}", flush=True)
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("measure", choices=["memory", "rates"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"memory": memory, "rates": rates}[args.measure](Path(scratch), frames_of_4k(args.data))


if __name__ == "__main__":
    main()
