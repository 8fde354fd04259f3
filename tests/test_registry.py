import dataclasses
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import NORTH, SOUTH, embedded, fast_model, photo, save, shots
from databases import all_bytes, location, on_sqlite, sql  # noqa: F401

import fewpad
from fewpad.storage.store import Store


def test_countries_say_what_they_rest_on(registry):
    north, south = registry.countries()
    assert (north.name, north.shots) == ("north", {"bona_fide": 4, "print": 4, "screen": 4})
    assert "margin for 4 bona fide shots and 4 screen shots," in north.threshold_source
    assert "margin for 4 bona fide shots," in south.threshold_source
    assert north.threshold != south.threshold
    assert registry.check(embedded(NORTH, 5)).threshold == north.threshold
    assert south.uncovered_species == ("pvc",)
    covered = registry.register_country(
        shots(SOUTH, ["bona_fide"]) | {"pvc": embedded(SOUTH, 0, "print")}, "south", replace=True
    )
    assert covered.uncovered_species == ()


def test_verdicts_survive_reopening(registry):
    before = registry.check(embedded(NORTH, 5, "screen"))
    with fewpad.Registry(registry.path) as reopened:
        assert reopened.check(embedded(NORTH, 5, "screen")) == before


@on_sqlite
def test_a_first_check_does_not_wait_for_the_safe_floor(registry, monkeypatch):
    monkeypatch.setattr("fewpad.detector.enrolment.Enrolment.expected", property(lambda _: pytest.fail("left out")))
    with fewpad.Registry(registry.path) as reopened:
        assert reopened.check(embedded(NORTH, 5)).country == "north"


@on_sqlite
def test_one_country_never_changes_anothers_scores(empty):
    empty.register_country(shots(NORTH), "north")
    alone = empty.check(embedded(NORTH, 5))
    empty.register_country(shots(SOUTH), "south")
    assert empty.check(embedded(NORTH, 5)) == alone


def test_a_name_that_exists_needs_replace(registry):
    with pytest.raises(fewpad.SupportError, match="replace=True"):
        registry.register_country(shots(SOUTH), "south")
    before = registry.check(embedded(SOUTH, 5))
    assert registry.register_country(shots(SOUTH), "south", replace=True).shots["screen"] == 4
    assert registry.check(embedded(SOUTH, 5)).score != before.score


def test_names_that_differ_only_by_case_do_not_register_side_by_side(registry, tmp_path):
    with fewpad.Registry(tmp_path / "other", "fast") as other:
        other.register_country([embedded(SOUTH, 0)], "NORTH")
        other.export(tmp_path / "other.fewpad")
    registry.rename("south", "Straße")
    for change in (
        lambda: registry.register_country(shots(NORTH), "North", replace=True),
        lambda: registry.rename("north", "STRASSE"),
        lambda: registry.import_countries(tmp_path / "other.fewpad", replace=True),
    ):
        with pytest.raises(fewpad.CountryExistsError, match=r"registered already as '(north|Straße)'"):
            change()
    registry.rename("north", "SOUTH")
    with pytest.raises(fewpad.CountryExistsError, match="as 'SOUTH'"):
        registry.rollback("Straße")
    assert registry.rename("SOUTH", "South").name == "South"


def test_removal_leaves_no_bytes(registry):
    trace = embedded(SOUTH, 0).features["texture"].tobytes()
    pieces = [trace[start : start + 64] for start in (0, 1024)]  # a page may end inside one
    assert any(piece in all_bytes(registry) for piece in pieces)
    registry.remove("south")
    assert not any(piece in all_bytes(registry) for piece in pieces)
    assert registry.check(embedded(SOUTH, 5)).outcome == "unknown_type"
    for ask in (registry.remove, registry.country, lambda name: registry.check_many([], country=name)):
        with pytest.raises(fewpad.UnknownCountryError, match="south"):
            ask("south")


def test_a_write_that_fails_half_way_changes_nothing(registry, monkeypatch):
    before, insert = registry.countries(), Store.add_version

    def insert_and_fail(*arguments):
        insert(*arguments)
        raise arguments[0].sql.errors[0]("database or disk is full")

    monkeypatch.setattr(Store, "add_version", insert_and_fail)
    with pytest.raises(fewpad.RegistryError, match="disk is full"):
        registry.register_country(shots(SOUTH), "south", replace=True)
    assert registry.countries() == before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no mode bits")
@pytest.mark.parametrize("exists", [False, True])
def test_only_the_owner_can_read_it(tmp_path, exists):
    if exists:
        (tmp_path / "r").mkdir(mode=0o755)
    with fewpad.Registry(tmp_path / "r", "fast") as registry:
        registry.register_country([embedded(NORTH, 0)], "north")
    assert stat.S_IMODE((tmp_path / "r").stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "r").iterdir()} == {0o600}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no mode bits")
@on_sqlite
def test_other_users_can_read_a_pack_and_need_not_write_to_it(registry, tmp_path):
    umask = os.umask(0o022)
    try:
        registry.pack(pack := tmp_path / "pack")
    finally:
        os.umask(umask)
    paths = [pack, *pack.rglob("*")]
    assert {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths} == {(True, 0o755), (False, 0o644)}
    written = [path.stat().st_mtime_ns for path in paths]
    with fewpad.Registry(pack) as packed:
        assert packed.check(embedded(NORTH, 5))
    assert [path.stat().st_mtime_ns for path in paths] == written


@on_sqlite
def test_no_file_name_is_stored(empty, tmp_path):
    empty.register_country([save(photo(NORTH, 0), tmp_path / "holder-4711.jpg")], "north")
    assert b"holder-4711" not in (empty.path / "registry.sqlite").read_bytes()


def test_names_stay_text_in_any_spelling(empty):
    empty.register_country([embedded(NORTH, 0)], "Pe\u0301ru'); DROP TABLE shots; --")
    assert empty.check(embedded(NORTH, 5), country="P\u00e9ru'); DROP TABLE shots; --").score > 0


def test_it_owns_its_model(tmp_path):
    fast_model().save(tmp_path / "model")
    with fewpad.Registry(tmp_path / "r", tmp_path / "model") as registry:
        registry.register_country(shots(NORTH), "north")
    fewpad.Registry(tmp_path / "r", tmp_path / "model").close()
    shutil.rmtree(tmp_path / "model")
    with fewpad.Registry(tmp_path / "r") as registry:
        assert registry.check(photo(NORTH, 5))
    with pytest.raises(fewpad.ModelError, match="not default"):
        fewpad.Registry(tmp_path / "r", "default")


@on_sqlite
def test_it_outlives_the_preset_that_made_it(registry, monkeypatch, tmp_path):
    monkeypatch.setattr("fewpad.detector.model.PRESET_FOLDER", tmp_path / "gone")
    with fewpad.Registry(registry.path, "fast") as reopened:
        assert reopened.check(embedded(NORTH, 5))


@on_sqlite
def test_embeddings_of_another_model_are_refused(registry):
    with pytest.raises(fewpad.ModelError, match="another model"):
        registry.check(dataclasses.replace(embedded(NORTH, 5), model="other"))


def test_a_bad_model_creates_nothing(tmp_path):
    with pytest.raises(fewpad.ModelError, match="neither"):
        fewpad.Registry(tmp_path / "r", "fats")
    assert not (tmp_path / "r").exists()


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 5", "newer fewpad"),
        ("PRAGMA user_version = 1", "before the first release"),
        ("PRAGMA application_id = 7", "not a fewpad"),
    ],
)
@on_sqlite
def test_other_formats_are_refused_untouched(registry, statement, cause):
    sql(registry, statement)
    before = (registry.path / "registry.sqlite").read_bytes()
    with pytest.raises(fewpad.RegistryError, match=cause):
        fewpad.Registry(registry.path)
    assert (registry.path / "registry.sqlite").read_bytes() == before


def test_a_damaged_store_is_named(tmp_path):
    (tmp_path / "registry.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(fewpad.RegistryError, match=r"registry\.sqlite"):
        fewpad.Registry(tmp_path)


def test_another_handles_changes_are_seen(registry):
    assert registry.check(embedded(SOUTH, 5)).country == "south"
    with fewpad.Registry(registry.path) as other:
        other.remove("south")
        other.register_country(shots(SOUTH), "austral")
    assert registry.check(embedded(SOUTH, 5)).country == "austral"


def test_threads_share_a_registry(registry):
    queries = [embedded(design, 5) for design in (NORTH, SOUTH)] * 10
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(registry.check, queries)) == list(registry.check_many(queries))


def test_the_two_functions_use_the_default_registry(tmp_path):
    with pytest.raises(fewpad.RegistryError, match="Register a country first"):
        fewpad.check(photo(NORTH, 5))
    with pytest.raises(fewpad.ImageError):
        fewpad.register_country([b"junk"], "north")
    assert not (tmp_path / "registry").exists()
    fewpad.register_country(shots(NORTH), "north", model="fast")
    assert (tmp_path / "registry/registry.sqlite").exists()
    assert fewpad.check(photo(NORTH, 5)).country == "north"
    assert fewpad.check_frames([embedded(NORTH, 5), embedded(NORTH, 6)])


CHECK_IN_ISOLATION = """
import sys
def forbid(event, arguments):
    assert not event.startswith(("socket.connect", "socket.getaddrinfo", "subprocess.Popen")), event
sys.addaudithook(forbid)
import fewpad
assert fewpad.check(sys.argv[1])
assert not {"torch", "timm", "huggingface_hub"} & set(sys.modules)
"""


@on_sqlite
def test_checking_needs_no_torch_no_network_and_leaves_no_telemetry(registry, tmp_path, monkeypatch):
    monkeypatch.setenv("FEWPAD_CACHE", str(fewpad.locations.cache_folder()))
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    (tmp_path / "home").mkdir()
    subprocess.run([sys.executable, "-c", CHECK_IN_ISOLATION, save(photo(NORTH, 5), tmp_path / "a.jpg")], check=True)
    # With its telemetry on, ONNX Runtime keeps a device id and a queue of events here.
    assert list((tmp_path / "home").iterdir()) == []


def test_a_sqlite_from_before_iif_will_do(tmp_path, monkeypatch):
    def connect(*arguments, real=sqlite3.connect, **options):
        connection = real(*arguments, **options)
        connection.set_authorizer(lambda _, __, name, *___: sqlite3.SQLITE_DENY if name == "iif" else sqlite3.SQLITE_OK)
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect)
    with pytest.raises(sqlite3.DatabaseError):
        sqlite3.connect(":memory:").execute("SELECT iif(1, 2, 3)")
    with fewpad.Registry(tmp_path / "old", "fast") as registry:
        registry.register_country(shots(NORTH), "north")
        registry.register_country(shots(SOUTH), "south")
        registry.doctor()
        assert registry.check(embedded(NORTH, 5)).country == "north"
