import multiprocessing
import threading

import numpy as np
import pytest
from conftest import NORTH, fast_model, photo

from fewpad.detector.embedding import embed
from fewpad.parallel import Job, mapped, together


@pytest.fixture(autouse=True)
def _two_cores(monkeypatch):
    for module in ("parallel", "detector.runtime"):
        monkeypatch.setattr(f"fewpad.{module}.usable_cores", lambda: 2)


def threads_of_jobs():
    return together(Job(threading.get_ident, fills_cores=True), Job(lambda: threading.get_ident()))


def test_small_jobs_go_to_other_threads_unless_the_caller_is_a_worker():
    small, large = threads_of_jobs()
    assert small != large == threading.get_ident()
    assert [len(set(threads)) for threads in mapped(lambda _: threads_of_jobs(), range(3))] == [1, 1, 1]


def test_a_forked_process_gets_threads_of_its_own():
    threads_of_jobs()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert len(set(pool.apply_async(threads_of_jobs).get(timeout=60))) == 2


def test_a_photo_has_the_same_features_on_one_thread_as_on_several():
    alone = embed(fast_model(), photo(NORTH, 0))
    among_many, _ = mapped(lambda pixels: embed(fast_model(), pixels), [photo(NORTH, 0)] * 2)
    assert alone.features.keys() == among_many.features.keys()
    assert all(np.array_equal(values, among_many.features[name]) for name, values in alone.features.items())


def test_a_lone_item_stays_on_the_callers_thread():
    assert list(mapped(lambda _: threading.get_ident(), [0])) == [threading.get_ident()]
