"""What only a server brings. The other tests of the registry run on it through `databases`."""

import os
import pickle
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from conftest import NORTH, photo
from databases import all_bytes, location, on_postgres, run_on_postgres, sql  # noqa: F401
from serving import encoded, serving

import fewpad
from benchmarks.made_up import made_up, support
from fewpad.classes import subject_digest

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
            impatient.setattr("fewpad.storage.scrubbing.MAX_WAIT_SECONDS", 0)
            with pytest.raises(fewpad.RegistryError, match="their bytes stay"):
                empty.erase("0-1")
        assert trace in all_bytes(empty)
        threading.Timer(0.3, reader.execute, ["COMMIT"]).start()
        empty.erase("0-1")
        assert trace not in all_bytes(empty)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("fewpad.storage.scrubbing.MAX_WAIT_SECONDS", 0.3)
    monkeypatch.setattr("fewpad.storage.scrubbing.LOCK_SECONDS", 0.1)


def as_role(role, url):
    return f"postgres://{role}:x@{url.partition('@')[2]}"


TRACE = subject_digest("0-1").encode()


@on_postgres
def test_an_erasure_by_a_role_that_does_not_own_the_tables_says_that_the_bytes_stay(empty):
    empty.register_country(support(0), "c0")
    sql(empty, "CREATE ROLE guest LOGIN PASSWORD 'x'; GRANT USAGE ON SCHEMA fewpad TO guest")
    sql(empty, "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA fewpad TO guest")
    with fewpad.Registry(as_role("guest", empty.path.with_password)) as guest:
        with pytest.raises(fewpad.RegistryError, match=r"their bytes stay.*(owner|permission)"):
            guest.erase("0-1")
        assert (guest.country("c0").shots["bona_fide"], TRACE in all_bytes(empty)) == (3, True)
    empty.erase("0-1")
    assert TRACE not in all_bytes(empty)


@on_postgres
@pytest.mark.usefixtures("impatient")
def test_an_erasure_behind_a_write_in_another_database_says_that_the_bytes_stay(empty, monkeypatch):
    import psycopg

    empty.register_country(support(0), "c0")
    with psycopg.connect(empty.path.with_password, dbname="template1") as writer:
        writer.execute("SELECT pg_current_xact_id()")
        with pytest.raises(fewpad.RegistryError, match=r"their bytes stay .* an older transaction"):
            empty.erase("0-1")
        with monkeypatch.context() as unforeseen:  # as with a replica, which only the rewritten table gives away
            unforeseen.setattr("fewpad.storage.scrubbing.OLDER_TRANSACTION", "SELECT 1 WHERE $1 = ''")
            with pytest.raises(fewpad.RegistryError, match=r"their bytes stay .* holds back"):
                empty.erase("0-1")
        assert TRACE in all_bytes(empty)
    empty.erase("0-1")
    assert TRACE not in all_bytes(empty)


def statistics(registry):
    """The catalog's file, and its live rows, which may be compressed there."""
    sql(registry, "CHECKPOINT")
    ((file,),) = sql(registry, "SELECT pg_read_binary_file(pg_relation_filepath('pg_statistic'))")
    return file + str(sql(registry, "SELECT pg_stats::text FROM pg_stats WHERE schemaname = 'fewpad'")).encode()


def sampled_as_by_earlier_releases(registry):
    sql(registry, "ALTER TABLE shots ALTER subject SET STATISTICS -1; ANALYZE shots")
    assert TRACE in statistics(registry)


@on_postgres
@pytest.mark.parametrize("removes", [False, True])
def test_no_subject_stays_in_the_planners_statistics(empty, removes):
    empty.register_country(support(0), "c0")
    sql(empty, "ANALYZE shots")
    assert TRACE not in statistics(empty)
    sampled_as_by_earlier_releases(empty)
    empty.remove("c0") if removes else empty.erase("0-1")
    assert TRACE not in statistics(empty)


@on_postgres
def test_a_role_that_cannot_rewrite_the_statistics_says_so_until_someone_has(location):  # noqa: F811
    run_on_postgres(location, "CREATE ROLE tenant LOGIN PASSWORD 'x'; CREATE SCHEMA fewpad AUTHORIZATION tenant")
    with fewpad.Registry(as_role("tenant", location), "fast") as tenant, fewpad.Registry(location) as owner:
        tenant.register_country(support(0), "c0")
        sampled_as_by_earlier_releases(owner)
        for _ in range(2):
            with pytest.raises(fewpad.RegistryError, match="VACUUM FULL pg_statistic"):
                tenant.erase("0-1")
        sql(owner, "VACUUM FULL pg_statistic")
        tenant.erase("0-1")
        assert TRACE not in statistics(owner)


@on_postgres
@pytest.mark.usefixtures("impatient")
def test_an_erasure_behind_a_readers_locks_gives_up_and_lets_new_hosts_start(empty):
    import psycopg

    empty.register_country(support(0), "c0")
    with psycopg.connect(empty.path.with_password) as dump, ThreadPoolExecutor(2) as threads:
        try:
            dump.execute("LOCK fewpad.shots, fewpad.countries IN ACCESS SHARE MODE")
            erasure = threads.submit(empty.erase, "0-1")
            while not (erasure.done() or sql(empty, "SELECT 1 FROM pg_locks WHERE NOT granted")):
                pass
            with fewpad.Registry(empty.path) as new_host:
                assert len(threads.submit(new_host.shots, "c0").result(timeout=30)) == 6
            with pytest.raises(fewpad.RegistryError, match="holds a lock"):
                erasure.result(timeout=30)
        finally:
            dump.rollback()
    empty.erase("0-1")
    assert TRACE not in all_bytes(empty)


@on_postgres
def test_a_role_with_nothing_but_the_schema_can_keep_a_registry(location):  # noqa: F811
    run_on_postgres(location, "CREATE ROLE modest LOGIN PASSWORD 'x'; CREATE SCHEMA fewpad AUTHORIZATION modest")
    with fewpad.Registry(as_role("modest", location), "fast") as registry:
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
