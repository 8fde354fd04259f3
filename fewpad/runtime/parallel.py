"""Share work among the cores that this process is given."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator, ExitStack, suppress
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar
from weakref import WeakSet

from threadpoolctl import ThreadpoolController

from fewpad.runtime.forking import delaying_forks, delegated, in_forked_child

Item = TypeVar("Item")
Result = TypeVar("Result")
Outcome_co = TypeVar("Outcome_co", covariant=True)

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")

_thread = threading.local()
_pools: WeakSet[ThreadPoolExecutor] = WeakSet()


class Pending(Protocol[Outcome_co]):
    def result(self) -> Outcome_co: ...

    def cancel(self) -> Any: ...


@cache
def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *(math.ceil(quota) for quota in _cpu_quotas() if quota > 0)])


def _cpu_quotas() -> Iterator[float]:
    """In cores, of this process's control groups and all above them, under cgroup v2 (no controller named) or v1."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        innermost = Path(path.lstrip("/"))
        for group in (innermost, *innermost.parents):
            with suppress(OSError, ValueError):  # no such file, or a quota of "max"
                quota, period = " ".join((CGROUPS / controllers / group / name).read_text() for name in names).split()
                yield int(quota) / int(period)


def worker_pool() -> ThreadPoolExecutor:
    """A thread for each core. In a forked child it starts anew, since its threads stayed in the parent."""
    _pools.add(pool := ThreadPoolExecutor(usable_cores(), "fewpad", become_worker))
    return pool


def _restart_pools() -> None:
    for pool in _pools:
        ThreadPoolExecutor.__init__(pool, usable_cores(), "fewpad", become_worker)


in_forked_child(_restart_pools)


def become_worker() -> None:
    """From now on this thread keeps to one core, since the others are busy too."""
    _thread.is_worker = True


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
    rest = iter(items)
    if len(first := list(islice(rest, 2))) < 2:  # a lone item may use all the cores itself
        yield from map(work, first)
        return
    with worker_pool() as pool:
        yield from in_order(lambda item: pool.submit(delegated(work), item), chain(first, rest), 4 * usable_cores())


class Job(NamedTuple, Generic[Result]):
    """A part of one photo's work."""

    run: Callable[[], Result]
    fills_cores: bool = False  # it runs a network that is large enough to keep them all busy


class _OneBlasThread(ContextDecorator):
    """Holds NumPy's BLAS to one thread, since its threads spin after each product and take cores from the networks.

    The setting is process-wide, so the first check to start lowers it and the last one to end restores it.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._limits = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                # threadpoolctl lets only the thread that set a limit lift it, and the first job need not be the last.
                keeper = self._limits.enter_context(ThreadPoolExecutor(1, "fewpad-blas"))
                limit = keeper.submit(_thread_pools().limit, limits=1, user_api="blas").result()
                self._limits.callback(lambda: keeper.submit(limit.restore_original_limits).result())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limits.close()


_thread_pools = cache(ThreadpoolController)


@delaying_forks()
@_OneBlasThread()
def together(*jobs: Job[Result]) -> list[Result]:
    """Runs the small jobs in parallel (list the longest first), then each large one. A worker runs all in turn."""
    small = [] if is_worker() or usable_cores() == 1 else [job for job in jobs if not job.fills_cores]
    results = [*_helpers().map(delegated(lambda job: job.run()), small)]
    return results + [job.run() for job in jobs if job not in small]


@cache
def _helpers() -> ThreadPoolExecutor:
    return worker_pool()
