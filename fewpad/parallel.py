"""Share work among the cores that this process is given."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator
from functools import cache
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
Outcome_co = TypeVar("Outcome_co", covariant=True)

CONTAINER_QUOTA = Path("/sys/fs/cgroup/cpu.max")

_thread = threading.local()


class Pending(Protocol[Outcome_co]):
    def result(self) -> Outcome_co: ...

    def cancel(self) -> Any: ...


@cache
def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota, period = CONTAINER_QUOTA.read_text().split() if CONTAINER_QUOTA.exists() else ("max", "")
    return cores if quota == "max" else min(cores, math.ceil(int(quota) / int(period)))


def worker_pool() -> ThreadPoolExecutor:
    """A thread for each core, to check a photo each. They keep to their own core, since the others are busy too."""
    return ThreadPoolExecutor(usable_cores(), "fewpad", lambda: setattr(_thread, "is_worker", True))


def is_worker() -> bool:
    return getattr(_thread, "is_worker", False)


def in_order(submit: Callable[[Item], Pending[Result]], items: Iterable[Item], ahead: int) -> Iterator[Result]:
    """The results in the items' order, with at most `ahead` under way, so that memory stays flat."""
    pending: deque[Pending[Result]] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for abandoned in pending:
            abandoned.cancel()


def mapped(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on every core: while one thread decodes, another runs a network."""
    with worker_pool() as pool:
        yield from in_order(lambda item: pool.submit(work, item), items, 4 * usable_cores())


class Job(NamedTuple, Generic[Result]):
    """A part of one photo's work."""

    run: Callable[[], Result]
    fills_cores: bool = False  # it runs a network that is large enough to keep them all busy


def together(*jobs: Job[Result]) -> list[Result]:
    """Small jobs side by side, so give the longest first; then the large ones. A worker does them all itself."""
    small = [] if is_worker() or usable_cores() == 1 else [job for job in jobs if not job.fills_cores]
    results = [*_helpers(os.getpid()).map(lambda job: job.run(), small)]
    return results + [job.run() for job in jobs if job not in small]


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """For each process, since a fork has none of its parent's threads."""
    return worker_pool()


class _SerialBlas(ContextDecorator):
    """NumPy's threads spin on after each small product, and take the cores from the networks: a check is 60% slower.

    The limit is the whole process's, so it is lifted as soon as no thread needs it.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._libraries = cache(ThreadpoolController)

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = self._libraries().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()
