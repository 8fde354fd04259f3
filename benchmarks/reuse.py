"""False and missed matches of reused photos: `python -m benchmarks.reuse DLC2021_CLIPS MIDV500`.

Each design is registered from four frames. Every frame is then sent by a stranger, compared with all frames before it,
and kept under its true holder. Last, a stranger sends copies of every third frame.
"""

import argparse
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import fewpad
from benchmarks.copies import COPIES
from fewpad.data.datasets.dlc2021 import read_dlc2021
from fewpad.progress import tracked


class Frame(NamedTuple):
    design: str
    holder: str
    path: Path


def frames_in(dlc2021: Path, midv500: Path) -> list[Frame]:
    """MIDV-500 has one card of each design."""
    frames = [Frame(p.country, f"{p.country} {p.subject}", p.path) for p in read_dlc2021(dlc2021)]
    return frames + [Frame(path.parent.name, path.parent.name, path) for path in sorted(midv500.glob("*/[0-9]*.jpg"))]


def registered(registry: fewpad.Registry, photos: dict[Frame, fewpad.Embedding]) -> set[str]:
    """From different holders where there are several. Returns the shots' holders."""
    holders = set()
    for design in {frame.design for frame in photos}:
        frames = [frame for frame in photos if frame.design == design]
        shots = [*{frame.holder: frame for frame in frames}.values()][:4]
        shots += [frame for frame in frames if frame not in shots][: 4 - len(shots)]
        registry.register_country([photos[frame] for frame in shots], design, force=True)
        holders |= {frame.holder for frame in shots}
    return holders


def matches(registry: fewpad.Registry, photos: dict[Frame, fewpad.Embedding], shot_holders: set[str]) -> Counter[str]:
    counts, kept = Counter[str](), dict[str, Frame]()
    for frame, photo in tracked(photos.items(), "Sending"):
        verdict = registry.check(photo, subject="a stranger")
        reason = next((code for code in ("reused_photo", "same_card") if code in verdict.reasons), "nothing")
        rivals = [other for other in kept.values() if other.design == frame.design]
        counts["pairs of different holders of one design"] += sum(other.holder != frame.holder for other in rivals)
        counts["of those, matched in any way"] += sum(kept[n].holder != frame.holder for n in verdict.earlier_cases)
        if any(other.holder == frame.holder for other in rivals):
            whose = "a shot's" if frame.holder in shot_holders else "a new"
            counts[f"another frame of {whose} holder's card gives {reason}"] += 1
        kept[reference := str(len(kept))] = frame
        registry.check(photo, case=reference, subject=frame.holder)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dlc2021", type=Path)
    parser.add_argument("midv500", type=Path)
    parser.add_argument("--model", default="fast")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fewpad.SupportWarning)
    frames = frames_in(arguments.dlc2021, arguments.midv500)
    with tempfile.TemporaryDirectory() as folder, fewpad.Registry(folder, arguments.model) as registry:
        embedded = zip(frames, registry.embed([frame.path for frame in frames]), strict=True)
        photos = {frame: photo for frame, photo in embedded if photo.quad}
        for name, count in sorted(matches(registry, photos, registered(registry, photos)).items()):
            print(f"{name}: {count}", flush=True)
        fates = {name: Counter[str]() for name in COPIES}
        for frame in tracked(list(photos)[1::3], "Copying"):
            pixels = np.asarray(Image.open(frame.path).convert("RGB"))
            for name, copy in COPIES.items():
                verdict = registry.check(copy(pixels, np.array(photos[frame].quad)), subject="a stranger")
                missed = "missed, and not passed" if not verdict else "review" if verdict.review else "passed"
                fates[name]["reused_photo" if verdict.rule == "reused_photo" else missed] += 1
    for name, counts in fates.items():
        print(f"{name}: {dict(counts.most_common())}")


if __name__ == "__main__":
    main()
