"""The size of a fresh core install, and the time from `pip install` to a first verdict: `python -m benchmarks.install`.

Each preset starts with empty caches, so its time includes its download. It exits with 1 if the install is too large.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

MAX_MEGABYTES = 550
CHECKOUT = Path(__file__).parent.parent


def megabytes(folder: Path) -> float:
    return sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir()) / 1e6


def seconds(*command: str | Path, home: Path) -> float:
    """Outside the checkout, with the caches and the registry in `home`."""
    home.mkdir(exist_ok=True)
    folders = {name: str(home / name) for name in ("FEWPAD_CACHE", "FEWPAD_REGISTRY", "HF_HUB_CACHE")}
    start = time.perf_counter()
    subprocess.run(command, cwd=home, env=os.environ | folders | {"PYTHONPATH": ""}, stdout=sys.stderr, check=True)
    return time.perf_counter() - start


def measure(folder: Path, presets: list[str]) -> float:
    # A copy, since setuptools would put the stale files of an earlier build in the wheel.
    source = shutil.copytree(CHECKOUT, folder / "source", ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    venv.create(environment := folder / "venv", with_pip=True)
    empty, fewpad, photos = megabytes(environment), environment / "bin/fewpad", folder / "demo/photos"
    installing = seconds(environment / "bin/pip", "install", "--quiet", "--no-cache-dir", source, home=folder)
    size = megabytes(environment) - empty
    seconds(fewpad, "demo", "--keep", photos, home=photos.parent)
    print(f"The install takes {installing:.0f} s, and adds {size:.0f} MB to an empty environment's {empty:.0f} MB.\n")
    print("| Preset | Weights on disk | Registering | Checking | From `pip install` to the verdict |")
    print("|---" * 5 + "|")
    for preset in presets:
        home = folder / preset
        registering = seconds(fewpad, "register", photos / "support/northland", "--model", preset, home=home)
        checking = seconds(fewpad, "check", photos / "queries/northland-bona_fide.jpg", home=home)
        times = " | ".join(f"{taken:.1f} s" for taken in (registering, checking, installing + registering + checking))
        print(f"| `{preset}` | {megabytes(home / 'FEWPAD_CACHE'):.0f} MB | {times} |")
    return size


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the environment")
    parser.add_argument("--presets", nargs="+", default=["fast", "default"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(measure((arguments.keep or Path(scratch)).absolute(), arguments.presets) > MAX_MEGABYTES)
