import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from conftest import NORTH, fast_model, photo

from fewpad.detector.embedding import embed
from fewpad.runtime import networks
from fewpad.runtime.backbones import MOBILENET
from fewpad.runtime.parallel import Job, mapped, together, usable_cores

several_cores = pytest.mark.skipif(usable_cores() < 2, reason="it needs two cores")


@pytest.fixture(autouse=True)
def _two_cores(monkeypatch):
    for module in ("parallel", "networks"):
        monkeypatch.setattr(f"fewpad.runtime.{module}.usable_cores", lambda: 2)


def threads_of_jobs():
    return together(Job(threading.get_ident, fills_cores=True), Job(lambda: threading.get_ident()))


@several_cores
def test_small_jobs_go_to_other_threads_unless_the_caller_is_a_worker():
    small, large = threads_of_jobs()
    assert small != large == threading.get_ident()
    assert [len(set(threads)) for threads in mapped(lambda _: threads_of_jobs(), range(3))] == [1, 1, 1]


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/slice/unit", {"slice/cpu.max": "200000 100000", "slice/unit/cpu.max": "max 100000"}, 2),
        ("4:cpu,cpuacct:/docker/f00", {"cpu,cpuacct/cpu.cfs_quota_us": 4000, "cpu,cpuacct/cpu.cfs_period_us": 1000}, 4),
        ("5:memory:/\n4:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 16),
    ],
)
def test_cores_follow_the_tightest_quota_of_either_cgroup_version(tmp_path, monkeypatch, groups, files, cores):
    for name, content in (files | {"own": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr("fewpad.runtime.parallel.CGROUPS", tmp_path)
    monkeypatch.setattr("fewpad.runtime.parallel.OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16), raising=False)
    assert usable_cores.__wrapped__() == cores


def test_a_photo_has_the_same_features_on_one_thread_as_on_several():
    alone = embed(fast_model(), photo(NORTH, 0))
    among_many, _ = mapped(lambda pixels: embed(fast_model(), pixels), [photo(NORTH, 0)] * 2)
    assert alone.features.keys() == among_many.features.keys()
    assert all(np.array_equal(values, among_many.features[name]) for name, values in alone.features.items())


def test_a_lone_item_stays_on_the_callers_thread():
    assert list(mapped(lambda _: threading.get_ident(), [0])) == [threading.get_ident()]


@pytest.mark.parametrize(("max_bytes", "threads"), [(10**9, [1, 2]), (0, [2])])
@several_cores
def test_a_process_holds_a_large_network_once(monkeypatch, max_bytes, threads):
    monkeypatch.setattr("fewpad.runtime.networks.MAX_COPIED_BYTES", max_bytes)
    network, views = networks._backbone.__wrapped__(MOBILENET.first(1)), np.zeros((2, 1, 32, 32, 3), np.uint8)
    for run in (mapped, map, mapped):
        list(run(network, views))
    assert sorted(count for count, _ in network._sessions) == threads


@several_cores
def test_blas_keeps_to_one_thread_while_any_photo_is_read_and_gets_its_threads_back():
    command = [sys.executable, Path(__file__).with_name("blas_program.py")]
    printed = subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "2"}, timeout=300)
    assert json.loads(printed) == {"before": [2], "both read": [1], "one reads": [1], "after": [2], "limited": [1]}
