"""Run by test_forking.py as a process of its own, so that children end as programs do, with every destructor."""

import faulthandler
import multiprocessing
import os
import signal
import sys
import threading

import cv2
import numpy as np

import fewpad
from fewpad.runtime import parallel

parallel.usable_cores = lambda: 2
cv2.setNumThreads(2)
scenario, folder, upload = sys.argv[1:]
registry, pool = fewpad.Registry(folder), parallel.worker_pool()


def work(_=None):
    """Wakes every kind of thread: the service's, a lone check's and those that OpenMP would give a large search."""
    from fewpad.runtime.vector_index import VectorIndex

    index, vectors = VectorIndex(256), np.eye(256, dtype=np.float32)
    index.add(vectors)
    assert index.search(vectors, 1)[1].ravel().tolist() == list(range(256))
    return registry.check(upload).score, pool.submit(registry.check, upload).result().score


def work_in_a_child(name):
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        registry.rename(name, "south")  # the parent sees the child's write, and can still write itself
        return
    faulthandler.register(signal.SIGALRM, chain=True)
    signal.alarm(90)
    assert (work(), cv2.getNumThreads()) == (expected, 2)
    registry.rename("south", name)
    sys.exit()


def keep_checking():
    while not stop.is_set():
        scores.append(registry.check(upload).score)


expected, stop, scores = work(), threading.Event(), []
assert None not in expected
if scenario == "after_a_check":
    work_in_a_child("renamed")
    with multiprocessing.get_context("fork").Pool(2) as processes:
        assert processes.map_async(work, range(2)).get(90) == [expected] * 2
elif scenario == "during_checks":
    threads = [threading.Thread(target=keep_checking, daemon=True) for _ in range(2)]
    for thread in threads:
        thread.start()
    for round in range(3):
        work_in_a_child(f"renamed-{round}")
    stop.set()
    for thread in threads:
        thread.join()
    assert set(scores) == {expected[0]}
else:
    import torch

    torch.set_num_threads(2)
    assert (work(), torch.get_num_threads(), torch.ones(512, 512).sum().item()) == (expected, 2, 512**2)
assert work() == expected
