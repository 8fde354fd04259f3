"""Check very many files: on this machine's cores, or on a Dask cluster."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import fewpad
from fewpad.extras import require
from fewpad.locations import RegistryLocation
from fewpad.parallel import become_worker, in_order
from fewpad.registry.backends.sqlite import FILE_NAME

BATCH = 16  # files in a task
CONNECT_SECONDS = 20


def on_cluster(
    address: str, registry: "fewpad.Registry", files: Iterable[Path], **options: Any
) -> Iterator["fewpad.Verdict"]:
    """Like `check_many`. Workers must see the registry and the files at the same paths; only verdicts travel."""
    require("--scheduler", "distributed")
    from distributed import Client

    task: Callable[[list[Path]], list[fewpad.Verdict]] = partial(_check_batch, registry.path, options)
    absolute = (file.absolute() for file in files)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise fewpad.FewpadError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            print(f"fewpad: waiting for a worker to join {address}.", file=sys.stderr)
        batches = iter(lambda: list(islice(absolute, BATCH)), [])
        ahead = 4 * max(2, sum(client.nthreads().values()))
        yield from chain.from_iterable(in_order(lambda batch: client.submit(task, batch, pure=False), batches, ahead))


@lru_cache(maxsize=4)
def _opened(path: RegistryLocation, inode: int) -> "fewpad.Registry":
    """Workers outlive runs, and the inode tells them that a backup has been put in the registry's place."""
    return fewpad.Registry(path, create=False)


def _check_batch(registry: RegistryLocation, options: dict[str, Any], files: list[Path]) -> list["fewpad.Verdict"]:
    if not any(file.parent.is_dir() for file in files):
        raise fewpad.DataError(f"A worker cannot see {files[0].parent}. Workers need the files at the same paths.")
    become_worker()  # Dask has a thread for each core
    file = registry / FILE_NAME if isinstance(registry, Path) else None
    opened = _opened(registry, file.stat().st_ino if file and file.exists() else 0)
    return list(opened.check_many(iter(files), **options))
