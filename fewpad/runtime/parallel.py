"""Threads: share work among the cores that this process is given, and keep them safe across a `fork`."""

# Fork hooks run in reverse order of registration. Those of `concurrent.futures` and `filelock` take locks that a check
# needs, so they are imported first: then ours waits for the checks before theirs run.
import math
import os
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator, ExitStack, contextmanager, suppress
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar
from weakref import WeakSet

import cv2
import filelock  # noqa: F401
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
Outcome_co = TypeVar("Outcome_co", covariant=True)

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
MAX_WAIT_SECONDS = 2  # how long new work yields to a pending fork. Unbounded, it deadlocks if running work needs it

_thread = threading.local()
_pools: WeakSet[ThreadPoolExecutor] = WeakSet()


class _Gate:
    """Makes `fork` wait for work in flight. A child inherits locks but not threads, so a held lock would stay held."""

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
    """Another thread's fork waits until this block ends. Enter it before any lock is taken. It may be nested.

    `is_awaited` says that work in flight waits for this block, so it starts at once even if a fork is pending.
    """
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
    """Wraps work that this thread hands to another. A fork that waits for this thread must not hold that work up."""
    return delaying_forks(is_awaited=threading.get_ident() in _gate.busy)(work)


def in_forked_child(reset: Callable[[], None]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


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
    """Mark this thread as one of a pool. Its work is then single-threaded, since the pool fills the other cores."""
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
