"""Check very many files against one state of a registry: on this machine's cores, or on a Dask cluster."""

import os
import pydoc
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import uuid4

import fewpad
from fewpad.extras import require
from fewpad.locations import RegistryLocation
from fewpad.runtime.parallel import become_worker, mapped

BATCH = 16  # files in a task
BATCHES_PER_THREAD = 4
CONNECT_SECONDS = 20


def check_files(
    registry: "fewpad.Registry", revision: str, files: Iterable[Path], scheduler: str | None = None, **options: Any
) -> Iterator[fewpad.Verdict]:
    """Like `check_many`, but it raises if the registry changes, so that all verdicts come from one revision."""
    if scheduler:
        verdicts = _on_cluster(scheduler, partial(_check_batch, registry.path, uuid4().hex, revision, options), files)
    else:
        each = map if "case" in options else mapped  # the first to send a photo counts as its holder
        verdicts = each(partial(_check_file, registry, options), files)
    for verdict in verdicts:
        _require_revision(registry, revision)
        yield verdict


def options_for(file: Path, options: dict[str, Any]) -> dict[str, Any]:
    """In a case or a subject, `{stem}` and `{folder}` stand for those of the file."""
    parts = {"{stem}": file.stem, "{folder}": file.absolute().parent.name}
    named = (name for name in ("case", "subject") if options.get(name))
    return options | {name: re.sub(r"\{stem}|\{folder}", lambda part: parts[part[0]], options[name]) for name in named}


def _check_file(registry: "fewpad.Registry", options: dict[str, Any], file: Path) -> fewpad.Verdict:
    return next(registry.check_many([file], **options_for(file, options)))


def _require_revision(registry: "fewpad.Registry", revision: str) -> None:
    if registry.revision() != revision:
        raise fewpad.RegistryError(
            "The registry is no longer as it was when the run began, so the run stops: its rows are all of that "
            "state. Start a new run. To let the registry change meanwhile, run against a copy from `fewpad backup`."
        )


def _on_cluster(
    address: str, task: Callable[[list[Path]], list[fewpad.Verdict]], files: Iterable[Path]
) -> Iterator[fewpad.Verdict]:
    """Workers must see the registry and the files at the same paths; only verdicts travel."""
    require("--scheduler", "distributed")
    from distributed import Client, Future, KilledWorker

    def results(batch: list[Path], future: Future) -> list[fewpad.Verdict]:
        try:
            return future.result()
        except KilledWorker:  # Dask has tried it on other workers, so a file may be the cause: find it
            if len(batch) > 1:
                return [verdict for file in batch for verdict in results([file], submit([file]))]
            reasons = {"not_checked": f"{batch[0]}: not checked, since each worker that tried it died"}
            return [fewpad.Verdict("retry", reasons=reasons, rule="not_checked")]

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise fewpad.FewpadError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    submit, absolute = partial(client.submit, task, pure=False), (file.absolute() for file in files)
    pending: deque[tuple[list[Path], Future]] = deque()
    try:
        with client:
            _require_fewpad(client)
            if not client.nthreads():
                print(f"fewpad: waiting for a worker to join {address}.", file=sys.stderr)
            while batch := list(islice(absolute, BATCH)):
                pending.append((batch, submit(batch)))
                # An adaptive cluster grows only if it sees a backlog, so the window follows its size.
                while len(pending) >= BATCHES_PER_THREAD * max(2, sum(client.nthreads().values())):
                    yield from results(*pending.popleft())
            while pending:
                yield from results(*pending.popleft())
    except (CancelledError, OSError) as error:  # Dask reports a closed connection as one, and tasks raise none
        raise fewpad.FewpadError(f"The Dask scheduler at {address} was lost. Run the command again.") from error


def _require_fewpad(client: Any) -> None:
    """The scheduler needs fewpad too, to unpack tasks. `pydoc.locate` can ask a process that lacks it."""
    question = pydoc.locate, f"{__name__}.BATCHES_PER_THREAD"
    answers = {"scheduler": client.run_on_scheduler(*question)}
    answers |= {f"worker {address}": answer for address, answer in client.run(*question).items()}
    if lacking := [name for name, answer in answers.items() if answer is None]:
        raise fewpad.FewpadError(f"The Dask {lacking[0]} needs this version of fewpad. Install it there.")


@lru_cache(maxsize=2)
def _opened(location: RegistryLocation, run: str) -> "fewpad.Registry":
    """`run` is only a cache key. Workers outlive runs, and the registry may be restored from a backup in between."""
    return fewpad.Registry(location, create=False)


def _check_batch(
    location: RegistryLocation, run: str, revision: str, options: dict[str, Any], files: list[Path]
) -> list[fewpad.Verdict]:
    if not any(os.path.isdir(file.parent) for file in files):
        raise fewpad.DataError(f"A worker cannot see {files[0].parent}. Workers need the files at the same paths.")
    become_worker()  # Dask has a thread for each core
    registry = _opened(location, run)
    verdicts = [_check_file(registry, options, file) for file in files]
    _require_revision(registry, revision)  # a worker may have a copy of its own
    return verdicts
