import os
import threading
from pathlib import Path

import pytest
from conftest import NORTH, SOUTH, photo, save
from distributed import Client, LocalCluster

import fewpad
from fewpad import bulk


def cluster_of(workers, **options):
    return LocalCluster(
        host="127.0.0.1", n_workers=workers, threads_per_worker=1, dashboard_address=None, silence_logs=50, **options
    )


def named(files):
    """A task that kills its worker on one file."""
    if any(file.name == "fatal" for file in files):
        os._exit(1)
    return [fewpad.Verdict("retry", source=file.name) for file in files]


def test_a_cluster_gives_the_same_rows(cli, registry, tmp_path, monkeypatch):
    monkeypatch.setattr(bulk, "BATCH", 2)
    for design in (NORTH, SOUTH):
        save(photo(design, 5), tmp_path / f"in/{design}.jpg")
    (tmp_path / "in/empty.jpg").touch()
    arguments = ("check", tmp_path / "in", "--format", "csv")
    with cluster_of(1) as cluster:
        remote = cli(*arguments, "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks == 2
    assert remote[:2] == cli(*arguments)[:2]
    assert ",bona_fide," in remote[1]


def test_a_worker_with_another_state_of_the_registry_gives_no_verdict(registry, tmp_path):
    with pytest.raises(fewpad.RegistryError, match="no longer as it was"):
        bulk._check_batch(registry.path, "run", "another revision", {}, [tmp_path / "a.jpg"])


def test_a_cluster_that_starts_empty_is_filled_as_it_grows(monkeypatch, capsys):
    monkeypatch.setattr(bulk, "BATCH", 1)
    taken, has_backlog = [], threading.Event()

    def files():
        for number in range(1000):
            taken.append(number)
            if number == 7:
                has_backlog.set()
            yield Path(str(number))

    with cluster_of(0, processes=False, protocol="tcp://") as cluster:
        (grower := threading.Thread(target=lambda: has_backlog.wait(30) and cluster.scale(5))).start()
        verdicts = bulk._on_cluster(cluster.scheduler_address, named, files())
        assert (next(verdicts).source, len(taken)) == ("0", 8)
        grower.join()
        cluster.wait_for_workers(5)
        assert (next(verdicts).source, len(taken)) == ("1", 1 + 5 * bulk.BATCHES_PER_THREAD)
        verdicts.close()
    assert "waiting for a worker" in capsys.readouterr().err


def test_a_file_that_kills_workers_costs_only_its_own_row():
    with cluster_of(1, scheduler_kwargs={"allowed_failures": 0}) as cluster:
        first, fatal, last = bulk._on_cluster(cluster.scheduler_address, named, map(Path, ("a", "fatal", "b")))
    assert (first.source, last.source, fatal.rule, bool(fatal)) == ("a", "b", "not_checked", False)
    assert "fatal: not checked" in fatal.reasons["not_checked"]


def test_a_scheduler_that_lacks_fewpad_or_is_lost_is_named(monkeypatch):
    monkeypatch.setattr(bulk, "BATCH", 1)
    monkeypatch.setattr(bulk, "CONNECT_SECONDS", 2)
    with cluster_of(1, processes=False, protocol="tcp://") as cluster:
        with monkeypatch.context() as patch, Client(cluster, set_as_default=False) as client:
            patch.delattr(bulk, "BATCHES_PER_THREAD")
            with pytest.raises(fewpad.FewpadError, match="scheduler needs this version of fewpad"):
                bulk._require_fewpad(client)
        verdicts = bulk._on_cluster(cluster.scheduler_address, named, map(Path, map(str, range(1000))))
        assert next(verdicts).source == "0"
    with pytest.raises(fewpad.FewpadError, match="was lost"):
        list(verdicts)
