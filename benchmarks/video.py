"""A 10 s 1080p clip beside one of its frames as a photo: `python -m benchmarks.video`. The card is simulated.

Each is checked in a process of its own. It exits with 1 if a clip takes too long or too much memory.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import av
import numpy as np
from PIL import Image

import fewpad
from fewpad.arrays import Pixels
from fewpad.data.drawn_cards import draw_card
from fewpad.data.simulation import photograph
from fewpad.detector.model import PRESETS
from fewpad.imaging.geometry import resized

MAX_TIMES_A_PHOTO, MAX_MEGABYTES = 25, 700
RATE, SECONDS, BITS_A_SECOND = 30, 10, 15_000_000
KEYFRAME_GAPS = {"A phone's clip, with a keyframe a second": RATE, "A clip with one keyframe": RATE * SECONDS}
TIMER = """
import re, sys, timeit, pathlib, fewpad
registry = fewpad.Registry(sys.argv[1])
assert registry.check(sys.argv[2]).country
print(min(timeit.repeat(lambda: registry.check(sys.argv[2]), number=1, repeat=3)))
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


def frame(holder: int) -> Pixels:
    pixels, _ = photograph(draw_card(1, holder), "bona_fide", seed=100 + holder)
    return np.pad(resized(pixels, (1440, 1080)), [(0, 0), (240, 240), (0, 0)], "edge")


def write_clip(pixels: Pixels, path: Path, keyframe_gap: int) -> Path:
    """The hand sways, and the sensor's noise uses up the bit rate."""
    rng = np.random.default_rng(0)
    noisy = [np.uint8((pixels + rng.normal(0, 2, pixels.shape)).clip(0, 255)) for _ in range(3)]
    with av.open(path, "w") as container:
        options = {"preset": "superfast", "g": str(keyframe_gap), "sc_threshold": "0"}
        stream = container.add_stream("h264", RATE, options, width=1920, height=1080, bit_rate=BITS_A_SECOND)
        for number in range(RATE * SECONDS):
            swayed = np.roll(noisy[number % len(noisy)], round(12 * np.sin(number / 10)), axis=0)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(swayed)))
        container.mux(stream.encode())
    return path


def cost(registry: Path, upload: Path) -> tuple[float, float]:
    """Seconds once the process is warm, and its peak in megabytes."""
    seconds, kilobytes = subprocess.check_output([sys.executable, "-c", TIMER, registry, upload]).split()
    return float(seconds), int(kilobytes) * 1024 / 1e6


def is_within_limits(folder: Path, presets: list[str]) -> bool:
    Image.fromarray(pixels := frame(5)).save(photo := folder / "photo.jpg", quality=92)
    clips = {name: write_clip(pixels, folder / f"{gap}.mp4", gap) for name, gap in KEYFRAME_GAPS.items()}
    print("| Preset | Upload | Time | Times a photo's | Peak |\n" + "|---" * 5 + "|")
    holds = []
    for preset in presets:
        with fewpad.Registry(folder / preset, preset) as registry:
            registry.register_country(list(map(frame, range(4))), "design", on_remarks=len)
        costs = {name: cost(folder / preset, upload) for name, upload in ({"A photo": photo} | clips).items()}
        for name, (seconds, megabytes) in costs.items():
            times = seconds / costs["A photo"][0]
            print(f"| `{preset}` | {name} | {1000 * seconds:.0f} ms | {times:.1f} | {megabytes:.0f} MB |")
            holds.append(times <= MAX_TIMES_A_PHOTO and megabytes < MAX_MEGABYTES)
    return all(holds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", nargs="+", default=PRESETS)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not is_within_limits(Path(scratch), parser.parse_args().presets))
