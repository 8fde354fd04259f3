"""Cut every kind of write short, by a kill and by a full disk: `python -m benchmarks.durability`. It needs fork.

After each, the registry must open in the state before the write or the state after it.
"""

import argparse
import os
import resource
import shutil
import signal
import tempfile
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import fewpad
from benchmarks.made_up import fast_model, made_up, support
from fewpad.storage.archive import opened_archive

Write = Callable[[Path], object]  # given the folder that holds the registry

CLEAR_ERROR = 3


def writes(assets: Path) -> dict[str, Write]:
    def on_registry(change: Callable[[fewpad.Registry], object]) -> Write:
        def write(folder: Path) -> None:
            with fewpad.Registry(folder / "registry") as registry:
                change(registry)

        return write

    other = replace(fast_model(), settings=fast_model().settings.model_copy(update={"name": "other"}))
    other.save(assets / "model")
    anew = {
        f"country {n}": {c: [replace(s, model=other.fingerprint) for s in shots] for c, shots in support(n).items()}
        for n in range(3)
    }
    with fewpad.Registry(assets / "source", "fast") as source:
        for design in (7, 8):
            source.register_country(support(design), f"country {design}")
        source.export(assets / "export")
    fresh, genuine = support(5), [made_up(1, "bona_fide", 100 + seed) for seed in range(12)]
    changes: dict[str, Callable[[fewpad.Registry], object]] = {
        "register": lambda r: r.register_country(fresh, "new"),
        "replace": lambda r: r.register_country(fresh, "country 0", replace=True),
        "add shots": lambda r: r.add_shots("country 1", genuine),
        "remove shots": lambda r: r.remove_shots("country 0", [1, 5]),
        "rename": lambda r: r.rename("country 0", "renamed"),
        "roll back": lambda r: r.rollback("country 0"),
        "remove": lambda r: r.remove("country 1"),
        "erase": lambda r: r.erase("0-1"),
        "calibrate": lambda r: r.calibrate("country 1", genuine, bpcer=0.3, force=True),
        "refit": lambda r: r.refit(force=True),
        "undo refit": lambda r: r.undo_refit(),
        "doctor": lambda r: r.doctor(),
        "import": lambda r: r.import_countries(assets / "export"),
        "switch model": lambda r: r.switch_model(assets / "model", anew, allow_changes=True),
        "export": lambda r: r.export(Path(str(r.path)).with_name("export")),
        "back up": lambda r: r.backup(Path(str(r.path)).with_name("second")),
    }
    create = {"create": lambda folder: fewpad.Registry(folder / "second", "fast").close()}
    return {name: on_registry(change) for name, change in changes.items()} | create


def state_of(folder: Path) -> list[object]:
    state: list[object] = []
    for path in (path for path in (folder / "registry", folder / "second") if fewpad.Registry.exists(path)):
        with fewpad.Registry(path) as registry:
            probes = [replace(made_up(n, "screen", 50), model=registry.model.fingerprint) for n in (0, 1, 5, 7)]
            state += [registry.model.fingerprint, registry.countries(), list(registry.check_many(probes))]
            state += [(registry.shots(c.name), len(registry.history(c.name))) for c in registry.countries()]
            with registry._store.reading():
                registry._store.require_sound()
    if (folder / "export").exists():
        with opened_archive(folder / "export") as archive:
            state.append(archive.checked(fast_model(), None))
    return state


def in_a_child(work: Callable[[], object], kill_after: Callable[[], None] | None = None) -> int:
    """Its exit code."""
    if not (child := os.fork()):
        try:
            work()
        except (fewpad.FewpadError, OSError):
            os._exit(CLEAR_ERROR)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    if kill_after is not None:
        kill_after()
        os.kill(child, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def is_mid_write(folder: Path) -> bool:
    return any(
        name.endswith("-journal") or name.startswith(".draft-") for *_, names in os.walk(folder) for name in names
    )


def trial(write: Write, start: Path, folder: Path, kills: int, fills: int, small_disk: bool) -> Counter[str]:
    rng, outcomes = np.random.default_rng(0), Counter[str]()

    def afresh() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(start, folder)

    def fill_and_write(room: int) -> None:
        if small_disk:
            (folder / "filler").write_bytes(bytes(max(0, shutil.disk_usage(folder).free - room)))
        else:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        write(folder)

    def random_moment() -> None:
        """Most of a call goes by before its first byte is written, so two kills in three wait for that."""
        deadline, waits = time.monotonic() + 2 * seconds, rng.random() < 2 / 3
        while waits and not is_mid_write(folder) and time.monotonic() < deadline:
            time.sleep(0.0002)
        time.sleep(seconds * rng.random() ** (3 if waits else 1))

    afresh()
    old, began = state_of(folder), time.monotonic()
    assert in_a_child(lambda: write(folder)) == 0
    seconds, new = time.monotonic() - began, state_of(folder)
    while outcomes["kills"] < kills or outcomes["full disks"] < fills:
        afresh()
        if outcomes["kills"] < kills:
            code = in_a_child(lambda: write(folder), random_moment)
            outcomes["kills"] += code == -signal.SIGKILL
            outcomes["left a journal or a draft"] += is_mid_write(folder)
        else:
            code = in_a_child(partial(fill_and_write, int(10 ** rng.uniform(3, 6.5))))
            outcomes["full disks"] += code == CLEAR_ERROR
            (folder / "filler").unlink(missing_ok=True)
        state = state_of(folder)
        is_right = state == new if code == 0 else state in (old, new) and code != 1
        outcomes["WRONG" if not is_right else "finished" if code == 0 else "old" if state == old else "new"] += 1
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=12, help="of each kind of write")
    parser.add_argument("--fills", type=int, default=3, help="full disks that stop each kind of write")
    parser.add_argument("--small-disk", type=Path, help="a disk of about 40 MB to fill. Default: limit file sizes")
    args = parser.parse_args()
    warnings.simplefilter("ignore", fewpad.SupportWarning)
    total = Counter[str]()
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory(dir=args.small_disk) as disk:
        assets = Path(scratch)
        os.environ["FEWPAD_FEATURE_CACHE"] = str(assets / "features")  # an erasure empties it
        with fewpad.Registry(assets / "start/registry", "fast") as registry:
            for design in range(3):
                registry.register_country(support(design), f"country {design}")
            registry.refit(force=True)
            registry.add_shots("country 0", support(0, first=4))
        for name, write in writes(assets).items():
            outcomes = trial(write, assets / "start", Path(disk, "work"), args.kills, args.fills, bool(args.small_disk))
            print(name, dict(outcomes), flush=True)
            total += outcomes
    print("In all:", dict(total))
    raise SystemExit(total["WRONG"] > 0)


if __name__ == "__main__":
    main()
