"""A registry with 10,000 and 100,000 cases: `python -m benchmarks.cases FOLDER [--postgres]`. It writes 4 GB.

The cases are simulated, and all of one country, with one in fifty labelled. They have the features of `default`, and
are checked with `fast`, beside whose short check a case costs the most. For `discover` the country is removed, and all
count as unknown.
"""

import argparse
import json
import subprocess
import sys
import time
import warnings
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

import fewpad
from benchmarks import postgres_server
from benchmarks.copies import saved
from fewpad.cases.references import draw_of
from fewpad.cases.reuse_index import sketches_of
from fewpad.data.drawn_cards import draw_card
from fewpad.data.simulation import Presentation, photograph
from fewpad.detector.features import LAYOUT, TILE_ODDS
from fewpad.detector.parts import unit
from fewpad.progress import tracked
from fewpad.storage.case_features import packed
from fewpad.storage.cases import DAY, RECORD, Record, now
from fewpad.storage.shots import HASH

CLASSES: tuple[Presentation, ...] = ("bona_fide", "bona_fide", "screen", "print")
DISTINCT, DESIGNS, LABELLED_EVERY, AT_ONCE, JIGSAW_WIDTH = 997, 20, 50, 1000, 4608
PROBE = """
import json, re, sys, time
from pathlib import Path
from fewpad import Registry
start = time.perf_counter()
with Registry(sys.argv[1]) as registry:
    size = eval(sys.argv[2])
peak = int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 1024
print(json.dumps([time.perf_counter() - start, time.process_time(), peak, size]))
"""
WORK = {
    "review_queue": "len(registry.review_queue('drawn'))",
    "propose": "len(registry.propose('drawn').cases)",
    "report": "len(registry.report())",
}


def photo(holder: int, presentation: Presentation = "bona_fide") -> bytes:
    return saved(photograph(draw_card(1, holder), presentation, seed=100 + holder)[0])


class Traffic:
    """Each case has sketches of its own. Their features repeat, since packing them would take most of the run."""

    def __init__(self, registry: fewpad.Registry) -> None:
        self._registry, self._rng = registry, np.random.default_rng(0)
        self._photos = registry.embed([photo(4 + n, CLASSES[n % len(CLASSES)]) for n in range(8)])
        self._designs = unit(self._rng.normal(size=(DESIGNS, *self._photos[0].features[LAYOUT].shape)))
        self._designs[0] = self._photos[0].features[LAYOUT]
        self._pool = [self._distinct(number) for number in range(DISTINCT)]

    def _distinct(self, number: int) -> tuple[str, bytes, fewpad.Verdict]:
        template, priors, rng = self._photos[number % 8], self._registry.model.priors, self._rng
        features = template.features | {
            TILE_ODDS: template.features[TILE_ODDS] + np.float32(rng.normal()),
            "jigsaw": rng.standard_normal(JIGSAW_WIDTH, np.float32),
            **{name: rng.normal(template.features[name], p.deviation / 2).astype("f") for name, p in priors.items()},
        }
        return (
            CLASSES[number % len(CLASSES)],
            packed(features),
            self._registry.check(replace(template, features=features)),
        )

    def fill(self, count: int) -> None:
        store = self._registry._store
        for start in tracked(range(0, count, AT_ONCE), "Filling", "thousand cases"):
            with store.recording():
                country = store.country("drawn").id
                for number in range(start, start + AT_ONCE):
                    self._add(number, country)

    def _add(self, number: int, country: int) -> None:
        (label, content, verdict), template = self._pool[number % DISTINCT], self._photos[number % 8].features
        design, row = self._designs[min(self._rng.geometric(0.3), DESIGNS) - 1], template[HASH][:1]
        # Near enough to fill the shortlists of a check, and too far to match.
        layout = design + 0.009 * self._rng.standard_normal(design.shape, np.float32)
        sketches = sketches_of([template | {LAYOUT: layout, HASH: row + 0.02 * self._rng.normal(size=row.shape)}])
        is_labelled, reference = number % LABELLED_EVERY == 0, f"upload-{number}"
        columns = {
            **{
                "reference": reference,
                "attempt": 1,
                "side": 0,
                "subject": f"{number:032x}",
                "upload": f"{number:032x}",
            },
            **{"time": now(), "kept_until": now() + 30 * DAY, "country": country, "outcome": verdict.outcome},
            **{"review": 0, "distance": abs((verdict.score or 0) - (verdict.threshold or 0)), "is_queued": 1},
            **{"draw": draw_of(reference), "is_sampled": int(number % (4 * LABELLED_EVERY) == 0)},
            **{"label": label if is_labelled else None, "record": RECORD.dump_json(Record(verdict)).decode()},
        }
        self._registry._store.cases.add(columns, content, sketches)


def print_check_times(registry: fewpad.Registry, holders: range = range(20, 27)) -> None:
    """Without a case and with one, in turns: the median over photos of each one's best of six."""
    times = []
    for holder in holders:
        upload, best = photo(holder), np.full((2, 2), np.inf)
        for turn in range(12):
            case = f"timed-{holder}-{turn}" if turn % 2 else None
            start = np.array([time.perf_counter(), time.process_time()])
            registry.check(upload, case=case, subject=case and f"holder-{holder}")
            best[turn % 2] = np.minimum(best[turn % 2], np.array([time.perf_counter(), time.process_time()]) - start)
        times.append(best)
    for clock, (plain, kept) in zip(("by the clock", "of CPU"), 1000 * np.median(times, axis=0).T, strict=True):
        print(f"  check, {clock}: {plain:.0f} ms, and {kept:.0f} ms with a case: {kept / plain:.2f} times", flush=True)


def stored_bytes(registry: fewpad.Registry) -> int:
    if isinstance(registry.path, Path):
        return (registry.path / "registry.sqlite").stat().st_size
    with registry._store.reading():
        return registry._store.sql.execute("SELECT pg_database_size(current_database())").fetchone()[0]


def probe(location: str, name: str, work: str) -> None:
    """In a new process, with opening the registry."""
    run = subprocess.run([sys.executable, "-c", PROBE, location, work], stdout=subprocess.PIPE, check=True)
    seconds, busy, megabytes, size = json.loads(run.stdout)
    print(f"  {name}: {seconds:.1f} s ({busy:.1f} s of CPU), {megabytes:.0f} MB, giving {size}", flush=True)


def measure(location: str, count: int) -> None:
    with fewpad.Registry(location, model="fast") as registry:
        registry.register_country([photo(holder) for holder in range(4)], "drawn")
        empty = stored_bytes(registry)
        Traffic(registry).fill(count)
        print(f"{count:,} cases: {(stored_bytes(registry) - empty) / count / 1000:.1f} kB each")
        print_check_times(registry)
        for name, work in WORK.items():
            probe(location, name, work)
        with registry._store.writing():
            registry._store.delete_country(registry._store.country("drawn").id)
            registry._store.sql.execute("UPDATE cases SET country = NULL")
        probe(location, "discover", "len(registry.discover())")
        probe(location, "erase", "registry.erase('holder-20').cases")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--postgres", action="store_true", help="on a scratch server, in place of SQLite")
    parser.add_argument("--counts", type=int, nargs="+", default=[10_000, 100_000], help="in whole thousands")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fewpad.SupportWarning)
    for count in arguments.counts:
        with ExitStack() as stack:
            server = stack.enter_context(postgres_server.running()) if arguments.postgres else None
            measure(server.url if server else str(arguments.folder / str(count)), count)


if __name__ == "__main__":
    main()
