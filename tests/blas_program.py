"""Two threads read a photo each, and the first to begin is the first to end. Prints BLAS's threads on the way."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from fewpad.runtime.parallel import Job, together


def blas_threads():
    return sorted({pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"})


def read(begun, may_end):
    together(Job(lambda: (begun.set(), may_end.wait(60)), fills_cores=True))


seen = {"before": blas_threads()}
with ThreadPoolExecutor(2) as callers:
    reads = []
    for _ in range(2):
        begun, may_end = threading.Event(), threading.Event()
        reads.append((callers.submit(read, begun, may_end), may_end))
        begun.wait(60)
    seen["both read"] = blas_threads()
    for moment, (done, may_end) in zip(("one reads", "after"), reads, strict=True):
        may_end.set()
        done.result()
        seen[moment] = blas_threads()
    with threadpool_limits(1, "blas"):  # the program can still set its own
        seen["limited"] = blas_threads()
print(json.dumps(seen))
