"""A registry of 10,000 countries beside one of 10: `python -m benchmarks.many_countries FOLDER`. It writes 5 GB.

The designs are simulated. Each joins thirds of three drawn designs, so most have neighbours that share two thirds.
"""

import argparse
import itertools
import json
import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

import fewpad
from benchmarks.made_up import SCENES, fast_model, support
from fewpad.arrays import Floats
from fewpad.data.drawn_cards import draw_card
from fewpad.data.simulation import photograph
from fewpad.detector.features import LAYOUT
from fewpad.detector.parts import unit
from fewpad.imaging.quality import FLAT_SIZE
from fewpad.imaging.views import Card, flat_view
from fewpad.progress import tracked
from fewpad.registry.editing import put_country
from fewpad.storage.shots import StoredShot

DRAWN, HOLDERS, FEW, QUERIES, ROUNDS = 30, 5, 10, 5000, 3
PROBE = """
import json, re, sys, time, warnings
from pathlib import Path
from fewpad import Registry
warnings.simplefilter("ignore")
def timed(work):
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)
folder, *photos = sys.argv[1:]
figures = {"open, ms": min(timed(lambda: Registry(folder).close()) for _ in range(5))}
with Registry(folder) as registry:
    registry.embed(photos[:1])
    figures["first check, ms"] = timed(lambda: registry.check(photos[0]))
    figures["check, ms"] = min(timed(lambda: registry.check(photos[0])) for _ in range(9))
    figures["registration, ms"] = timed(lambda: registry.register_country(photos, "probe", replace=True))
    registry.remove("probe")
figures["peak memory, MB"] = int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 1024
print(json.dumps(figures))
"""


def photographed_layouts() -> Floats:
    """By design, holder and way up."""
    model, layouts = fast_model(), []
    for design, holder in tracked(list(itertools.product(range(DRAWN), range(HOLDERS))), "Drawing"):
        pixels, quad = photograph(draw_card(design, holder), "bona_fide", seed=100 * design + holder)
        layouts.append(
            model.layout_projection(model.settings.layout.grids(flat_view(Card.at(pixels, quad), FLAT_SIZE)))
        )
    return np.reshape(layouts, (DRAWN, HOLDERS, 2, -1))


def joined(layouts: Floats, designs: np.ndarray, holders: np.ndarray) -> Floats:
    thirds = np.array_split(np.arange(layouts.shape[-1]), 3)
    return unit(np.hstack([layouts[d, h][:, part] for d, h, part in zip(designs, holders, thirds, strict=True)]))


def build(folder: Path, layouts: Floats, designs: np.ndarray) -> None:
    rng, shots = np.random.default_rng(0), support(0, labels=tuple(SCENES))
    with fewpad.Registry(folder, "fast") as registry:
        for start in tracked(range(len(registry.countries()), len(designs), 100), "Registering", "hundred"):
            with registry._store.writing():
                for number, thirds in enumerate(designs[start : start + 100], start):
                    variants = (
                        (label, shot, {LAYOUT: joined(layouts, thirds, rng.integers(HOLDERS - 1, size=3))})
                        for label in shots
                        for shot in shots[label]
                    )
                    stored = [
                        StoredShot.of(c, replace(shot, features=shot.features | new)) for c, shot, new in variants
                    ]
                    put_country(registry._state, str(number), stored, "registered")


def agreement(folder: Path, layouts: Floats, designs: np.ndarray) -> float:
    """With exact search. The queries are of a holder that no shot shows, and one in five is of no registered design."""
    rng = np.random.default_rng(1)
    asked = [designs[rng.integers(len(designs))] if n % 5 else rng.integers(DRAWN, size=3) for n in range(QUERIES)]
    queries = np.stack([joined(layouts, thirds, np.full(3, HOLDERS - 1)) for thirds in asked])
    with fewpad.Registry(folder) as registry, registry._state.reading():
        found = [next(iter(registry._state.nearest(query))) for query in queries]
        rows = registry._store.sql.execute(
            "SELECT name, vectors FROM designs JOIN countries ON id = country"
        ).fetchall()
    best, names = np.full(QUERIES, -np.inf), np.zeros(QUERIES, object)
    for start in range(0, len(rows), 250):
        blocks = [(name, np.frombuffer(blob, "<f2").reshape(-1, queries.shape[2])) for name, blob in rows[start:][:250]]
        owners = np.array([name for name, block in blocks for _ in block])
        vectors = np.concatenate([block for _, block in blocks]).astype(np.float32)
        similarities = (queries.reshape(2 * QUERIES, -1) @ vectors.T).reshape(QUERIES, 2, -1).max(axis=1)
        better = similarities.max(axis=1) > best
        best[better], names[better] = similarities.max(axis=1)[better], owners[similarities.argmax(axis=1)][better]
    return float(np.mean(names == np.array(found, object)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--countries", type=int, default=10_000)
    args = parser.parse_args()
    warnings.simplefilter("ignore", fewpad.SupportWarning)
    args.folder.mkdir(parents=True, exist_ok=True)
    if not (drawn := args.folder / "layouts.npy").exists():
        np.save(drawn, photographed_layouts())
    layouts = np.load(drawn)
    designs = np.random.default_rng(0).permutation(list(itertools.product(range(DRAWN), repeat=3)))[: args.countries]
    designs[0] = 1  # the design of the probe's photos
    photos = [args.folder / f"{holder}.jpg" for holder in range(16)]
    for holder, path in enumerate(photos):
        Image.fromarray(photograph(draw_card(1, holder), "bona_fide", seed=holder)[0]).save(path, quality=92)
    folders = [args.folder / str(count) for count in (FEW, args.countries)]
    for folder in folders:
        build(folder, layouts, designs[: int(folder.name)])
    runs = [
        [json.loads(subprocess.check_output([sys.executable, "-c", PROBE, folder, *photos])) for folder in folders]
        for _ in range(ROUNDS)
    ]
    for name in runs[0][0]:
        few, many = (median(run[side][name] for run in runs) for side in (0, 1))
        print(f"| {name} | {few:.0f} | {many:.0f} | {many / few:.2f} |", flush=True)
    print(f"The type agrees with exact search for {agreement(folders[1], layouts, designs):.2%} of {QUERIES} queries.")


if __name__ == "__main__":
    main()
