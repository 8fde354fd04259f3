"""Every folder of `fixtures` was saved by a release, and must open in every later one. Never make one again."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fewpad
from fewpad.loading import load_model

FIXTURES = Path(__file__).with_name("fixtures")
PRESENTATIONS = ("bona_fide", "screen")


@pytest.fixture
def saved(tmp_path):
    """A registry of a fitted model, with a refit, and a trained model."""
    return shutil.copytree(FIXTURES / "format-3", tmp_path / "saved")


EDITIONS = {"0.1.0": 1, "0.2.0": 2}  # of the presets, by release


def released(preset, tmp_path, release="0.1.0"):
    """The preset's registry, with the model's large files put back."""
    folder = shutil.copytree(FIXTURES / release / preset, tmp_path / release / preset)
    files = [(content, name) for name, content in load_model(f"{preset}-{EDITIONS[release]}").files().items()]
    with closing(sqlite3.connect(folder / "registry/registry.sqlite")) as database, database:
        database.executemany("UPDATE model_files SET content = ? WHERE name = ? AND content = x''", files)
    return folder


def assert_scores_as_released(registry, folder):
    expected = json.loads((folder / "expected.json").read_text())
    assert registry.model.fingerprint == expected["model"]
    assert [country.shots for country in registry.countries()] == [{"bona_fide": 3, "screen": 2}, {"bona_fide": 2}]
    for name, (outcome, country, score, threshold) in expected["verdicts"].items():
        verdict = registry.check(FIXTURES / folder.parent.name / name, cropped=name.startswith("crop"))
        assert (verdict.outcome, verdict.country) == (outcome, country)
        assert (verdict.score, verdict.threshold) == pytest.approx((score, threshold), abs=0.01)


@pytest.mark.parametrize("release", EDITIONS)
@pytest.mark.parametrize("preset", ["default", "fast"])
def test_a_released_registry_of_a_preset_opens_whole_and_checks_write_nothing(preset, release, tmp_path):
    folder = released(preset, tmp_path, release)
    before = (folder / "registry/registry.sqlite").read_bytes()
    with fewpad.Registry(folder / "registry", preset) as registry:
        assert_scores_as_released(registry, folder)
        assert [v.change for v in registry.history("north")] == ["registered", "added 1 shots", "calibrated"]
        assert (folder / "registry/registry.sqlite").read_bytes() == before
        assert registry.country("north").calibration.is_stale  # since other code scored it
        assert registry.erase("0").shots == {"north": 2}


def test_a_released_preset_says_that_it_can_be_fooled(cli, tmp_path):
    folder = released("fast", tmp_path) / "registry"
    for command in (("show", "north"), ("doctor",)):
        said = "".join(cli(*command, "--registry", folder)[1:])
        assert "can be fooled by dimming" in said
        assert "fewpad switch-model fast SUPPORTS" in said


def test_a_released_registry_may_hold_two_names_that_differ_only_by_case(tmp_path):
    folder = released("fast", tmp_path) / "registry"
    with closing(sqlite3.connect(folder / "registry.sqlite")) as database, database:
        database.execute(
            "UPDATE countries SET name = 'North', summary = replace(summary, 'south', 'North') WHERE id = 2"
        )
        database.execute("UPDATE versions SET name = 'North' WHERE country = 2")
    with fewpad.Registry(folder) as registry, fewpad.Registry(model="fast") as new:
        assert registry.check(FIXTURES / "0.1.0/crop-bona_fide.jpg", cropped=True, country="North").country == "North"
        registry.export(tmp_path / "both.fewpad")
        for target in (new, registry):
            assert [c.name for c in target.import_countries(tmp_path / "both.fewpad", replace=True)] == [
                "North",
                "north",
            ]


def test_new_shots_keep_their_measures_by_name_beside_released_ones(tmp_path):
    with fewpad.Registry(released("fast", tmp_path) / "registry") as registry:
        (photo,) = registry.embed(FIXTURES / "0.1.0/frame-bona_fide.jpg")
        later = replace(photo, features=photo.features | {"measure.of_a_later_release": np.float32([1])})
        registry.add_shots("north", [later])
        registry.export(tmp_path / "mixed.fewpad")
        registry.import_countries(tmp_path / "mixed.fewpad", replace=True)
        assert registry.check(photo)


@pytest.mark.parametrize("release", EDITIONS)
@pytest.mark.parametrize("preset", ["default", "fast"])
def test_a_released_export_brings_its_preset_to_a_new_registry(cli, preset, release):
    assert cli("import", FIXTURES / release / preset / "countries.fewpad")[0] == 0
    with fewpad.Registry(model=preset) as registry:
        assert_scores_as_released(registry, FIXTURES / release / preset)


@pytest.mark.parametrize("release", EDITIONS)
def test_a_released_export_goes_into_an_empty_registry_of_its_preset_and_no_other(tmp_path, release):
    export = FIXTURES / release / "fast/countries.fewpad"
    with fewpad.Registry(tmp_path / "other", "default") as other, pytest.raises(fewpad.ModelError, match="of fast"):
        other.import_countries(export)
    with fewpad.Registry(model="fast") as registry:
        with registry._store.writing():  # stands for a later edition, whatever is shipped today
            registry._store.replace_model("fast", load_model("default"))
        registry.import_countries(export)
        assert_scores_as_released(registry, export.parent)
        with pytest.raises(fewpad.ModelError, match="new registry of default"):
            registry.import_countries(FIXTURES / "0.1.0/default/countries.fewpad", replace=True)


COLOUR_CAP = 0.9548  # 0.1.0 let no card score higher than this with its colours intact. A veto has no such cap


def assert_scores_as_saved(registry, saved, name):
    expected = json.loads((saved / "expected.json").read_text())[name]
    for label, (outcome, score, threshold) in zip(PRESENTATIONS, expected, strict=True):
        verdict = registry.check(saved / f"{label}.jpg", cropped=True)
        assert (verdict.outcome, verdict.country) == (outcome, "north")
        assert (min(verdict.score, COLOUR_CAP), verdict.threshold) == pytest.approx((score, threshold), abs=0.01)


def test_a_saved_registry_and_its_export_open_whole(saved):
    with fewpad.Registry(saved / "registry", create=False) as registry:
        assert {finding.code for finding in registry.doctor()} == {
            "thin_support",
            "outdated_model",
            "stale_calibration",
        }
        assert_scores_as_saved(registry, saved, "registry")
        assert [version.change for version in registry.history("north")] == ["registered", "calibrated"]
        assert registry.country("north").refit
        assert "`fewpad fit`" in registry.model_warning
        assert registry.erase("0").shots == {"north": 2, "south": 2}
        registry.undo_refit()
        north, _ = registry.import_countries(saved / "countries.fewpad", replace=True)
        assert (north.shots, north.calibration.photos) == ({"bona_fide": 3, "screen": 3}, {"bona_fide": 5})


def test_a_saved_model_folder_scores_as_it_did(saved, tmp_path):
    with fewpad.Registry(tmp_path / "registry", saved / "model") as registry:
        registry.register_country({label: saved / f"{label}.jpg" for label in PRESENTATIONS}, "north", cropped=True)
        assert registry.model_warning is None  # a trained network
        assert_scores_as_saved(registry, saved, "model")
