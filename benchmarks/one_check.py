"""One check, warm and from a cold start: `python -m benchmarks.one_check DATA`. DATA holds `dlc2021/`.

Beside it runs the few-shot paper's pipeline in eager PyTorch, which only decodes, shrinks and embeds.
Each is timed in processes of its own, and its best round counts. Run it on an idle machine.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import fewpad
from benchmarks.stages import frames_of_4k
from fewpad.detector.model import PRESETS

ROUNDS = 3
# Each prints the clock after every photo.
WITH_FEWPAD = """
import sys, time, fewpad
registry = fewpad.Registry(sys.argv[1])
for path in sys.argv[2:]:
    registry.check(path)
    print(time.perf_counter())
"""
WITH_PYTORCH = """
import sys, time, timm, torch, PIL.Image
network = timm.create_model(sys.argv[1], pretrained=True, num_classes=0, global_pool="catavgmax").eval()
prepare = timm.data.create_transform(224, interpolation="bicubic", crop_pct=1, crop_mode="squash")
for path in sys.argv[2:]:
    with torch.inference_mode():
        network(prepare(PIL.Image.open(path).convert("RGB"))[None])
    print(time.perf_counter())
"""


def seconds(program: str, source: str, frames: list[Path]) -> tuple[float, float]:
    """For a photo once the process is warm, and for a whole process that checks one."""
    command = [sys.executable, "-c", program, source]
    clock = map(float, subprocess.check_output([*command, *map(str, frames)]).split())
    began = time.perf_counter()
    subprocess.check_output([*command, str(frames[0])])
    return statistics.median(after - before for before, after in pairwise(clock)), time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    frames = frames_of_4k(parser.parse_args().data)
    with tempfile.TemporaryDirectory() as scratch:
        sides = {name: (WITH_FEWPAD, str(Path(scratch, name))) for name in PRESETS}
        for name, (_, folder) in sides.items():
            with fewpad.Registry(folder, name) as registry:
                registry.register_country(frames[:4], "design", on_remarks=len)
        sides["PyTorch"] = WITH_PYTORCH, "tf_efficientnetv2_b0.in1k"
        rounds = [{name: seconds(*side, frames) for name, side in sides.items()} for _ in range(ROUNDS)]
    for name in sides:
        warm, cold = (min(times) for times in zip(*(each[name] for each in rounds), strict=True))
        print(f"| {name} | {1000 * warm:.0f} ms | {cold:.1f} s |")


if __name__ == "__main__":
    main()
