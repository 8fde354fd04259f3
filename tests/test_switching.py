"""Moving a registry to a new model."""

from dataclasses import replace

import pytest
from conftest import NORTH, SOUTH, crop, embedded, fast_model, photo, save
from databases import all_bytes, location, on_postgres, on_sqlite  # noqa: F401
from test_stored_formats import FIXTURES, assert_scores_as_released, released

import fewpad
from benchmarks.made_up import support
from experiments.fixtures import drawn
from fewpad.classes import subject_digest

pytestmark = pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")


@pytest.fixture(scope="module")
def new_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    replace(fast_model(), settings=fast_model().settings.model_copy(update={"name": "new"})).save(folder)
    return folder


@on_sqlite
@pytest.mark.parametrize("cropped", [True, False])
def test_each_photo_stays_the_kind_that_it_was_and_keeps_its_subject(empty, new_model, cropped):
    empty.register_country([embedded(NORTH, 0)], "north")
    empty.add_shots("north", [crop(NORTH, 1)], subject="a", cropped=True)
    empty.register_country([embedded(SOUTH, 0), embedded(SOUTH, 2)], "south")
    before = empty.check(embedded(NORTH, 5))
    # South's first photo is none that it was registered from, so only its country can tell its framing.
    supports = {"north": [crop(NORTH, 1), photo(NORTH, 0)], "south": [photo(SOUTH, 1), photo(SOUTH, 0)]}
    assert empty.switch_model(new_model, supports, cropped=cropped, allow_changes=True) == {"south": {"bona_fide": 1}}
    after = empty.check(photo(NORTH, 5))
    assert (after.outcome, after.score, after.threshold) == pytest.approx(("bona_fide", before.score, before.threshold))
    assert empty.check(photo(SOUTH, 5))
    assert empty.model_warning is None
    assert [shot.subject for shot in empty.shots("north")] == [subject_digest("a"), None]


@on_sqlite
def test_it_vets_as_registering_does_and_refuses_swapped_folders(empty, new_model):
    empty.register_country({"bona_fide": embedded(NORTH, 0), "screen": embedded(NORTH, 0, "screen")}, "north")
    swapped = {"screen": [photo(NORTH, 0)], "bona_fide": [photo(NORTH, 0, "screen")]}
    with pytest.raises(fewpad.SupportError, match=r"north has .* as screen, not bona_fide"):
        empty.switch_model(new_model, {"north": swapped})
    assert (empty.model.settings.name, list(empty.path.glob("backups/*"))) == ("fast", [])
    repeated = {"bona_fide": [photo(NORTH, 0)] * 2, "screen": [photo(NORTH, 0, "screen")]}
    with pytest.warns(fewpad.SupportWarning, match="north: .*left out, since it repeats"):
        assert empty.switch_model(new_model, {"north": repeated}) == {}


@on_sqlite
def test_it_backs_up_first_keeps_the_history_and_an_erasure_reaches_the_backup(empty, new_model, cli, tmp_path):
    empty.register_country({"bona_fide": {"gone": embedded(NORTH, 1)}}, "north")
    before = empty.register_country([embedded(NORTH, 0)], "north", replace=True)
    save(photo(NORTH, 0), tmp_path / "supports/north/bona_fide/0.png", format="PNG")
    code, output, _ = cli("switch-model", new_model, tmp_path / "supports")
    (backup,) = empty.path.glob("backups/*")
    assert (code, str(backup) in output) == (0, True)
    with fewpad.Registry(backup, "fast") as earlier:
        assert earlier.countries() == [before]
        assert earlier.rollback("north").shots == {"bona_fide": 1}
    assert [version.change.split()[0] for version in empty.history("north")] == ["registered", "replaced", "moved"]
    with pytest.raises(fewpad.RefusedChangeError, match="earlier model"):
        empty.rollback("north")
    assert (bool(empty.erase("a slip of the hand")), backup.exists()) == (False, True)
    assert empty.erase("gone").backups == 1
    assert subject_digest("gone").encode() not in all_bytes(empty)


@on_postgres
def test_a_server_has_no_folder_so_its_backup_must_be_named(empty):
    with pytest.raises(fewpad.RefusedChangeError, match="--backup"):
        empty.switch_model("fast", {})


def test_it_reports_what_is_missing_and_is_seen_by_others(registry, new_model, tmp_path):
    for holder in range(2):
        save(photo(NORTH, holder), tmp_path / f"supports/north/bona_fide/{holder}.png", format="PNG")
    before, arguments = registry.countries(), (new_model, tmp_path / "supports")
    with pytest.raises(fewpad.SupportError, match=r"north lacks 2 bona_fide, 4 print, 4 screen\s+south lacks 4"):
        registry.switch_model(*arguments, backup=tmp_path / "backup")
    assert registry.countries() == before
    assert registry.check(embedded(NORTH, 5))
    with fewpad.Registry(registry.path) as mover:
        missing = mover.switch_model(*arguments, allow_changes=True, backup=tmp_path / "backup")
    assert missing["south"] == {"bona_fide": 4}
    assert [(c.name, c.shots) for c in registry.countries()] == [("north", {"bona_fide": 2})]
    assert registry.check(photo(NORTH, 5))
    with pytest.raises(fewpad.ModelError, match="another model"):
        registry.check(embedded(NORTH, 5))
    with fewpad.Registry(tmp_path / "backup") as backup:
        assert backup.countries() == before


@on_sqlite
def test_the_wrong_folder_drops_nothing(registry, tmp_path):
    save(photo(NORTH, 0), tmp_path / "supports/north/bona_fide/0.jpg")
    with pytest.raises(fewpad.SupportError, match="no support set has the name"):
        registry.switch_model("fast", tmp_path / "supports/north", allow_changes=True)
    assert len(registry.countries()) == 2


@on_sqlite
def test_it_brings_no_erased_subject_back(empty):
    empty.register_country(support(1), "c")
    empty.erase("1-0")
    with pytest.raises(fewpad.SupportError, match=r"c has no shot for bona_fide 0, .*\n.*no shot for screen 0"):
        empty.switch_model("fast", {"c": support(1)})


@on_sqlite
def test_an_erased_photo_cannot_stand_in_for_a_newer_one(empty, new_model, tmp_path):
    a, b, c, d = (save(photo(NORTH, n), tmp_path / f"{name}.jpg") for n, name in enumerate("abcd"))
    empty.register_country([a, b, c], "north")
    empty.erase(country="north", shots=[3])
    empty.add_shots("north", [d])
    with pytest.raises(fewpad.SupportError, match=r"north lacks 1 bona_fide\s+north has no shot for .*c\.jpg"):
        empty.switch_model(new_model, {"north": [a, b, c]})
    with pytest.warns(fewpad.SupportWarning, match=r"no shot for .*c\.jpg"):
        assert empty.switch_model("fast", {"north": [a, b, c]}, allow_changes=True) == {"north": {"bona_fide": 1}}
    assert empty.switch_model(new_model, {"north": [c, a, b]}) == {}


@on_sqlite
def test_a_photo_that_a_new_model_overtakes_is_embedded_again(registry, new_model, monkeypatch):
    used, embeddings = [], fewpad.registry.request.Request.embeddings

    def overtaken(request, model, upload):
        used.append(model.settings.name)
        if len(used) == 1:
            registry.switch_model(new_model, {"north": [photo(NORTH, 0)]}, allow_changes=True)
        return embeddings(request, model, upload)

    monkeypatch.setattr("fewpad.registry.request.Request.embeddings", overtaken)
    assert registry.check(photo(NORTH, 5)).country == "north"
    assert used == ["fast", "new"]


@on_sqlite
def test_allowing_changes_does_not_allow_plainly_swapped_folders(empty, new_model, cli, tmp_path):
    empty.register_country([embedded(NORTH, 0)], "north")
    save(photo(NORTH, 0, "print").mean(axis=2).astype("uint8"), tmp_path / "supports/north/bona_fide/0.jpg")
    for holder in range(2):
        save(photo(NORTH, holder), tmp_path / f"supports/north/print/{holder}.jpg")
    switch = ("switch-model", new_model, tmp_path / "supports", "--allow-changes")
    code, _, errors = cli(*switch)
    assert (code, "swapped" in errors, empty.country("north").shots) == (2, True, {"bona_fide": 1})
    assert (cli(*switch, "--force")[0], empty.country("north").shots) == (0, {"bona_fide": 1, "print": 2})


def test_a_registry_of_the_first_release_moves_to_todays_preset(tmp_path):
    folder, supports = released("fast", tmp_path), tmp_path / "supports"
    for label, holders in (("bona_fide", 3), ("screen", 2)):
        for holder in range(holders):
            drawn(supports / f"north/{label}/{holder}", NORTH, holder, label)
    for holder in range(2):
        drawn(supports / f"south/bona_fide/{holder}", SOUTH, holder, "bona_fide", cropped=True)
    with fewpad.Registry(folder / "registry") as registry:
        assert [country.is_stale for country in registry.countries()] == [True, False]
        assert registry.switch_model("fast", supports, backup=tmp_path / "backup") == {}
        assert (registry.model.fingerprint, registry.model_warning) == (fast_model().fingerprint, None)
        names = ("frame-bona_fide.jpg", "frame-screen.jpg", "crop-bona_fide.jpg")
        verdicts = [registry.check(FIXTURES / "0.1.0" / name, cropped="crop" in name) for name in names]
        assert [verdict.outcome for verdict in verdicts] == ["bona_fide", "attack", "bona_fide"]
        assert registry.erase("0").shots == {"north": 2, "south": 1}
    with fewpad.Registry(tmp_path / "backup") as backup:
        assert_scores_as_released(backup, folder)
