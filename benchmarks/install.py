"""The size of a core install, and the time from `pip install` to a first verdict: `python -m benchmarks.install`.

It installs the last commit from a git URL into a new environment, and exits with 1 if that is too large. Each preset
starts with empty caches, so its time includes its download.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

MAX_MEGABYTES = 550
GIT_URL = f"git+{Path(__file__).resolve().parent.parent.as_uri()}"


def megabytes(folder: Path) -> int:
    """On disk, as `du` counts them."""
    return int(subprocess.check_output(["du", "-sm", folder]).split()[0])


def seconds(*command: str | Path, home: Path) -> float:
    """Outside the checkout, with the caches and the registry in `home`."""
    home.mkdir(exist_ok=True)
    folders = {name: str(home / name) for name in ("FEWPAD_CACHE", "FEWPAD_REGISTRY")}
    start = time.perf_counter()
    subprocess.run(command, cwd=home, env=os.environ | folders | {"PYTHONPATH": ""}, stdout=sys.stderr, check=True)
    return time.perf_counter() - start


def measure(folder: Path, presets: list[str]) -> float:
    venv.create(environment := folder / "venv", with_pip=True)
    empty, fewpad, photos = megabytes(environment), environment / "bin/fewpad", folder / "demo/photos"
    installing = seconds(environment / "bin/pip", "install", "--quiet", "--no-cache-dir", GIT_URL, home=folder)
    size = megabytes(environment)
    seconds(fewpad, "demo", "--keep", photos, home=photos.parent)
    print(
        f"The install takes {installing:.0f} s, and {size} MB with its environment, which is {empty} MB when empty.\n"
    )
    print("| Preset | Weights on disk | Registering | Checking | From `pip install` to the verdict |")
    print("|---" * 5 + "|")
    for preset in presets:
        home = folder / preset
        registering = seconds(fewpad, "register", photos / "support/northland", "--model", preset, home=home)
        checking = seconds(fewpad, "check", photos / "queries/northland-bona_fide.jpg", home=home)
        times = " | ".join(f"{taken:.1f} s" for taken in (registering, checking, installing + registering + checking))
        print(f"| `{preset}` | {megabytes(home / 'FEWPAD_CACHE')} MB | {times} |")
    return size


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the environment")
    parser.add_argument("--presets", nargs="+", default=["fast", "default"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(measure((arguments.keep or Path(scratch)).absolute(), arguments.presets) > MAX_MEGABYTES)
