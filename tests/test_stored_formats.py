"""Every folder of `fixtures` was saved by a release, and must open in every later one. Never make one again."""

import json
import shutil
from pathlib import Path

import pytest

import fewpad

KINDS = ("bona_fide", "screen")


@pytest.fixture(params=sorted(Path(__file__).with_name("fixtures").iterdir()), ids=lambda folder: folder.name)
def saved(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "saved")


def assert_scores_as_saved(registry, saved, name):
    expected = json.loads((saved / "expected.json").read_text())[name]
    for kind, (outcome, score, threshold) in zip(KINDS, expected, strict=True):
        verdict = registry.check(saved / f"{kind}.jpg", cropped=True)
        assert (verdict.outcome, verdict.country) == (outcome, "north")
        assert (verdict.score, verdict.threshold) == pytest.approx((score, threshold), abs=0.01)


def test_a_saved_registry_and_its_export_open_whole(saved):
    with fewpad.Registry(saved / "registry", create=False) as registry:
        assert {finding.code for finding in registry.doctor()} == {"thin_support"}
        assert_scores_as_saved(registry, saved, "registry")
        assert [version.change for version in registry.history("north")] == ["registered", "calibrated"]
        assert registry.erase("0").shots == {"north": 2, "south": 2}
        registry.undo_refit()
        north, _ = registry.import_countries(saved / "countries.fewpad", replace=True)
        assert (north.shots, north.calibration.photos) == ({"bona_fide": 3, "screen": 3}, {"bona_fide": 5})


def test_a_saved_model_folder_scores_as_it_did(saved, tmp_path):
    with fewpad.Registry(tmp_path / "registry", saved / "model") as registry:
        registry.register_country({kind: saved / f"{kind}.jpg" for kind in KINDS}, "north", cropped=True)
        assert_scores_as_saved(registry, saved, "model")
