"""Share work among the cores that this process is given."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, Protocol, TypeVar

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


def together(*jobs: Callable[[], Result]) -> list[Result]:
    """The parts of one photo's work, longest first. They run side by side unless this thread is one of many."""
    if is_worker() or usable_cores() == 1 or len(jobs) == 1:
        return [job() for job in jobs]
    return list(mapped(lambda job: job(), jobs))
