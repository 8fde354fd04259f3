"""Make `fork` safe. A child has none of its parent's threads, so it must inherit no lock that one of them holds."""

# Hooks run last registered, first. These modules' hooks take locks that a check needs, so ours must precede them.
import concurrent.futures.thread  # noqa: F401
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import cv2
import filelock  # noqa: F401

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WAIT_SECONDS = 2  # of new work for a fork, since the work that the fork awaits may in turn await it


class _Gate:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.busy: Counter[int] = Counter()  # how deep each thread is in `delaying_forks`
        self.forking: set[int] = set()

    def close(self) -> None:
        self.changed.acquire()
        self.forking.add(threading.get_ident())
        self._opencv_threads = cv2.getNumThreads()
        self.changed.wait_for(lambda: self.busy.keys() <= self.forking)
        cv2.setNumThreads(1)  # ends OpenCV's threads, which each side starts again when it needs them

    def open_in_parent(self) -> None:
        cv2.setNumThreads(self._opencv_threads)
        self.forking.remove(threading.get_ident())
        self.changed.notify_all()
        self.changed.release()

    def open_in_child(self) -> None:
        cv2.setNumThreads(self._opencv_threads)
        self.changed, self.forking = threading.Condition(), set()
        self.busy &= Counter({threading.get_ident(): self.busy.total()})


_gate = _Gate()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_gate.close, after_in_parent=_gate.open_in_parent, after_in_child=_gate.open_in_child)


@contextmanager
def delaying_forks(*, is_awaited: bool = False) -> Iterator[None]:
    """Another thread's fork waits until this block ends. Enter it before any lock is taken. It may be nested."""
    thread = threading.get_ident()
    with _gate.changed:
        if not is_awaited and thread not in _gate.busy:
            _gate.changed.wait_for(lambda: not _gate.forking, MAX_WAIT_SECONDS)
        _gate.busy[thread] += 1
    try:
        yield
    finally:
        with _gate.changed:
            _gate.busy -= Counter([thread])
            if _gate.forking:
                _gate.changed.notify_all()


def delegated(work: Callable[[Item], Result]) -> Callable[[Item], Result]:
    """Work for another thread. If a fork would wait for this thread, that work must not wait for the fork."""
    return delaying_forks(is_awaited=threading.get_ident() in _gate.busy)(work)


def in_forked_child(reset: Callable[[], None]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)
