import os
import subprocess
import sys
import tempfile
import threading
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest
from databases import location  # noqa: F401
from hypothesis import HealthCheck, settings, strategies
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import fewpad
from benchmarks.made_up import made_up, support

pytestmark = pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")

WORKERS, ROUNDS = 4, 6


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the benchmark forks")
def test_kills_and_full_disks_leave_the_old_state_or_the_new():
    command = [sys.executable, "-m", "benchmarks.durability", "--kills", "1", "--fills", "1"]
    done = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "'kills': 17" in done.stdout


def write(registry, worker, supports, extras):
    for turn in range(ROUNDS):
        registry.register_country(supports[turn % 2], "contested", replace=True)
        registry.add_shots("shared", [extras[worker * ROUNDS + turn]])


def read(registry, probe, allowed, folder):
    """Until every write has landed. It gives how many different states it saw."""
    seen = set()
    registry.backup(folder)
    while (count := registry.country("shared").shots["bona_fide"]) < 4 + WORKERS * ROUNDS or not seen:
        assert registry.check(probe) in allowed
        seen.add(count)
    with fewpad.Registry(folder) as copy:
        assert copy.check(probe) in allowed
    return len(seen)


def in_a_process(path, barrier, job, *arguments):
    warnings.simplefilter("ignore", fewpad.SupportWarning)
    with fewpad.Registry(path) as registry:
        return in_a_thread(registry, barrier, job, *arguments)


def in_a_thread(registry, barrier, job, *arguments):
    barrier.wait(200)
    return job(registry, *arguments)


@pytest.mark.parametrize("workers", ["processes", "threads"])
def test_four_writers_and_four_readers(workers, empty, tmp_path):
    supports, probe, allowed = [support(0), support(0, first=4)], made_up(0, "screen", 50), []
    for shots in supports:
        empty.register_country(shots, "contested", replace=True)
        allowed.append(empty.check(probe))
    assert allowed[0] != allowed[1]
    empty.register_country(support(1), "shared")
    extras = [made_up(1, "bona_fide", 100 + seed) for seed in range(WORKERS * ROUNDS)]
    jobs = [(write, worker, supports, extras) for worker in range(WORKERS)]
    jobs += [(read, probe, allowed, tmp_path / f"backup {worker}") for worker in range(WORKERS)]
    if workers == "threads":
        with ThreadPoolExecutor(len(jobs)) as pool:
            barrier = threading.Barrier(len(jobs))
            results = list(pool.map(lambda job: in_a_thread(empty, barrier, *job), jobs))
    else:
        context = get_context("spawn")
        with context.Manager() as manager, ProcessPoolExecutor(len(jobs), context) as pool:
            barrier = manager.Barrier(len(jobs))
            results = [
                job.result(300) for job in [pool.submit(in_a_process, empty.path, barrier, *job) for job in jobs]
            ]
    assert max(results[WORKERS:]) > 2
    assert len(empty.history("contested")) == 2 + WORKERS * ROUNDS
    assert len(empty.shots("shared")) == 8 + WORKERS * ROUNDS


class Maintenance(RuleBasedStateMachine):
    """Beside the registry, plain lists of what each country should hold. The last entry of a history is current."""

    picks = strategies.integers(0, 99)

    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.registry = fewpad.Registry(self.new_path(), "fast")
        self.watcher = fewpad.Registry(self.registry.path)  # it stays open, and must follow every change
        self.histories, self.serial = {}, 0

    def teardown(self):
        self.registry.close()
        self.watcher.close()
        self.scratch.cleanup()

    def new_path(self):
        return Path(tempfile.mkdtemp(dir=self.scratch.name), "new")

    def shot(self, design, label):
        self.serial += 1
        return label, made_up(design, label, self.serial, subject=f"subject {self.serial % 5}")

    def chosen(self, pick):
        design = sorted(self.histories)[pick % len(self.histories)]
        return design, *self.histories[design][-1]

    @rule(design=strategies.integers(0, 2), attacks=strategies.integers(0, 3))
    def register(self, design, attacks):
        name = self.histories[design][-1][0] if design in self.histories else f"c{design}"
        shots = [self.shot(design, label) for label in ["bona_fide"] * 2 + ["screen"] * attacks]
        self.registry.register_country(by_class(shots), name, replace=True)
        self.histories.setdefault(design, []).append((name, shots))

    @precondition(lambda self: self.histories)
    @rule(pick=picks, label=strategies.sampled_from(["bona_fide", "print", "screen"]))
    def add(self, pick, label):
        design, name, shots = self.chosen(pick)
        new = self.shot(design, label)
        self.registry.add_shots(name, by_class([new]))
        self.histories[design].append((name, [*shots, new]))

    @precondition(lambda self: self.histories)
    @rule(pick=picks, place=picks)
    def remove_shot(self, pick, place):
        design, name, shots = self.chosen(pick)
        place %= len(shots)
        if is_usable(rest := shots[:place] + shots[place + 1 :]):
            self.registry.remove_shots(name, [self.registry.shots(name)[place].id])
            self.histories[design].append((name, rest))

    @precondition(lambda self: self.histories)
    @rule(pick=picks)
    def rename(self, pick):
        design, name, shots = self.chosen(pick)
        self.registry.rename(name, f"{name}'")
        self.histories[design].append((f"{name}'", shots))

    @precondition(lambda self: self.histories)
    @rule(pick=picks, number=picks)
    def roll_back(self, pick, number):
        design, name, _ = self.chosen(pick)
        history = self.histories[design]
        if len(history) > 1 and is_usable(history[number := number % (len(history) - 1)][1]):
            self.registry.rollback(name, number + 1)
            history.append(history[number])

    @precondition(lambda self: self.histories)
    @rule(pick=picks)
    def remove(self, pick):
        design, name, _ = self.chosen(pick)
        self.registry.remove(name)
        del self.histories[design]

    @precondition(lambda self: self.histories)
    @rule(number=strategies.integers(0, 4))
    def erase(self, number):
        self.registry.erase(subject := f"subject {number}", force=True)
        for design, old in list(self.histories.items()):
            new = [(name, [shot for shot in shots if shot[1].subject != subject]) for name, shots in old]
            self.histories[design] = new + ([new[-1]] if new[-1] != old[-1] else [])
            if not is_usable(new[-1][1]):
                del self.histories[design]

    @precondition(lambda self: self.histories)
    @rule()
    def export_and_import(self):
        self.registry.export(path := self.new_path())
        self.registry.import_countries(path, replace=True)
        for history in self.histories.values():
            history.append(history[-1])

    @precondition(lambda self: self.histories)
    @rule(pick=picks)
    def calibrate_and_go_back(self, pick):
        design, name, _ = self.chosen(pick)
        self.registry.calibrate(name, [made_up(design, "bona_fide", 900 + n) for n in range(5)], bpcer=0.5, force=True)
        self.registry.reset_threshold(name)
        self.histories[design] += [(name, []), self.histories[design][-1]]  # the first is never rolled back to

    @precondition(lambda self: self.histories)
    @rule()
    def refit_undo_and_examine(self):
        if (
            sum(
                min(c.shots["bona_fide"], sum(c.shots.values()) - c.shots["bona_fide"]) > 1
                for c in self.registry.countries()
            )
            > 1
        ):
            self.registry.refit(force=True)
            self.watcher.check(made_up(0, "screen", 999))
            self.registry.undo_refit()
            for history in self.histories.values():
                history += [history[-1]] * 2
        self.registry.doctor()

    @invariant()
    def verdicts_are_those_of_a_registry_built_afresh(self):
        probes = [made_up(design, label, 999) for design in range(3) for label in ("bona_fide", "screen")]
        with fewpad.Registry(self.new_path(), "fast") as fresh:
            for name, shots in (history[-1] for history in self.histories.values()):
                fresh.register_country(by_class(shots), name)
            for registry in (self.registry, self.watcher):
                assert registry.countries() == fresh.countries()
                assert list(registry.check_many(probes)) == list(fresh.check_many(probes))


def by_class(shots):
    return {label: [shot for shot_label, shot in shots if shot_label == label] for label, _ in shots}


def is_usable(shots):
    return any(label == "bona_fide" for label, _ in shots)


TestMaintenance = Maintenance.TestCase
TestMaintenance.settings = settings(
    max_examples=8,
    stateful_step_count=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
