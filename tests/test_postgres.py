"""What only a server brings. The other tests of the registry run on it through `databases`."""

import os
import pickle
import threading
import traceback

import httpx
import pytest
from conftest import NORTH, photo
from databases import all_bytes, location, on_postgres, run_on_postgres, sql  # noqa: F401
from serving import encoded, serving

import fewpad
from benchmarks.made_up import made_up, support
from fewpad.names import subject_digest

pytestmark = pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")


@on_postgres
def test_a_lost_server_is_an_error_and_never_a_pass_and_its_return_needs_no_help(empty, postgres):
    empty.register_country(support(0), "c0")
    probe, upload = made_up(0, "bona_fide", 50), encoded(photo(NORTH, 5))
    before = empty.check(probe)
    with serving(empty) as address:
        postgres.stop()
        try:
            with pytest.raises(fewpad.RegistryError, match="Cannot reach postgresql://"):
                empty.check(probe)
            assert httpx.post(f"{address}/check", content=upload).status_code == 503
        finally:
            postgres.start()
        assert httpx.post(f"{address}/check", content=upload).status_code == 200
    postgres.stop()
    postgres.start()
    assert empty.check(probe) == before


@on_postgres
def test_a_backup_moves_it_to_a_folder_and_back_and_open_hosts_follow(empty, tmp_path):
    for design in range(2):
        empty.register_country(support(design), f"c{design}")
    empty.refit(force=True)
    empty.add_shots("c1", [made_up(1, "bona_fide", 9)], subject="last")
    empty.erase("last")
    probes = [made_up(design, "screen", 50) for design in (0, 1, 5)]
    before = list(empty.check_many(probes)), empty.history("c1")
    empty.backup(tmp_path / "copy")
    empty.register_country(support(5), "c0", replace=True)
    assert list(empty.check_many(probes)) != before[0]
    with fewpad.Registry(tmp_path / "copy") as copy:
        with pytest.raises(fewpad.RegistryError, match="holds a registry already"):
            copy.backup(empty.path)
        sql(empty, "DROP SCHEMA fewpad CASCADE")
        copy.backup(empty.path)
        with fewpad.Registry(empty.path) as other_host:
            other_host.register_country(support(7), "c7")
        copy.register_country(support(7), "c7")
        for registry in (empty, copy):
            assert (list(registry.check_many(probes)), registry.history("c1")) == before
            assert registry.shots("c7")[0].id > 17  # the erased shot's, which a version still names


@on_postgres
@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_a_forked_child_and_a_worker_get_connections_of_their_own(empty):
    empty.register_country(support(0), "c0")
    query = "SELECT pg_backend_pid()"
    parents = empty._store.sql.execute(query).fetchone()
    if not (child := os.fork()):
        try:
            is_apart = empty.countries() and empty._store.sql.execute(query).fetchone() != parents
            empty.close()
            os._exit(0 if is_apart else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert empty._store.sql.execute(query).fetchone() == parents
    with fewpad.Registry(pickle.loads(pickle.dumps(empty.path)), create=False) as worker:
        assert worker.revision() == empty.revision()


@on_postgres
def test_an_erasure_outwaits_transactions_that_could_still_see_the_rows(empty, monkeypatch):
    import psycopg

    empty.register_country(support(0), "c0")
    trace = subject_digest("0-1").encode()
    with psycopg.connect(empty.path.with_password, autocommit=True) as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        with monkeypatch.context() as impatient:
            impatient.setattr("fewpad.storage.postgres.MAX_SNAPSHOT_WAIT_SECONDS", 0)
            with pytest.raises(fewpad.RegistryError, match="their bytes stay"):
                empty.erase("0-1")
        assert trace in all_bytes(empty)
        threading.Timer(0.3, reader.execute, ["COMMIT"]).start()
        empty.erase("0-1")
        assert trace not in all_bytes(empty)


@on_postgres
def test_a_role_with_nothing_but_the_schema_can_keep_a_registry(location):  # noqa: F811
    run_on_postgres(location, "CREATE ROLE modest LOGIN PASSWORD 'x'; CREATE SCHEMA fewpad AUTHORIZATION modest")
    with fewpad.Registry(f"postgres://modest:x@{location.partition('@')[2]}", "fast") as registry:
        registry.register_country(support(0), "100% ?")
        assert registry.erase("0-1").shots == {"100% ?": 2}
        with pytest.raises(fewpad.UnknownCountryError):
            registry.country("a\0b")


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://fewpad:hunter2@{socket}/postgres",
        "postgresql+psycopg://fewpad:hunter2@{socket}/absent",
        "postgresql://fewpad@{socket}/postgres?password=hunter2",
        "postgresql://fewpad@{socket}/postgres?password=a&hunter2",
        "postgresql://fewpad:a@hunter2@{socket}/postgres",
        "postgresql://fewpad:a/hunter2@{socket}/postgres",
        "postgresql://fewpad:a?hunter2@{socket}/postgres",
        "postgresql://fewpad:%zhunter2@{socket}/postgres",
        "postgresql:/fewpad:hunter2@{socket}/postgres",  # what `Path` makes of it
        "mysql://fewpad:hunter2@{socket}/postgres",
    ],
)
def test_no_message_and_no_folder_holds_a_password(url, postgres, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = url.format(socket=postgres.url.partition("@")[2].partition("/")[0])
    with pytest.raises(fewpad.RegistryError) as refusal:
        fewpad.Registry(url, "fast")
    code, *output = cli("list", "--registry", url)
    assert (code, list(tmp_path.iterdir())) == (2, [])
    assert "hunter2" not in "".join([*traceback.format_exception(refusal.value), *output])
