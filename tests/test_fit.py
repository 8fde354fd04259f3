import json

import numpy as np
import pytest
from conftest import NORTH, SOUTH, STRANGER, crop, fast_model, photo, save

import fewpad
from fewpad.detector.model import PRESET_FOLDER, PRESETS
from fewpad.detector.views import TileView
from fewpad.learning.fit import fit
from fewpad.learning.presets.recipes import RECIPES
from fewpad.learning.training.thresholds import CAUTIOUS_MARGIN
from fewpad.loading import load_model

LABELS = ("bona_fide", "screen")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for design in (NORTH, SOUTH):
        for label in LABELS:
            for holder in range(3):
                save(crop(design, holder, label), root / f"design {design}/{label}/{holder}/photo.jpg")
    return root


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr("fewpad.learning.presets.tile_network.STEPS", 60)


def test_a_standalone_model_uses_nothing_shipped_and_works_on_a_new_design(cli, data, tmp_path, monkeypatch):
    for name in (
        "detector.model.PRESET_FOLDER",
        "detector.model.SHIPPED_FINDER",
        "learning.presets.shipped.SHIPPED_FINDER",
    ):
        monkeypatch.setattr(f"fewpad.{name}", tmp_path / "deleted")
    assert cli("fit", data, "--out", tmp_path / "m", "--recipe", "fast", "--cropped", "--standalone")[0] == 0
    assert "| design 1 | 3 bona_fide, 3 screen |" in (tmp_path / "m/README.md").read_text()
    with fewpad.Registry(tmp_path / "r", tmp_path / "m") as registry:
        support = {label: [crop(STRANGER, holder, label) for holder in range(4)] for label in LABELS}
        assert "print" in registry.register_country(support, "new", cropped=True).uncovered_species
        verdicts = registry.check_many([crop(STRANGER, 5, label) for label in LABELS], cropped=True)
        assert [verdict.outcome for verdict in verdicts] == ["bona_fide", "attack"]
        with pytest.raises(fewpad.ModelError, match="no card finder"):
            registry.check(photo(STRANGER, 5))


def test_a_second_fit_embeds_nothing_and_gives_the_same_model(data, tmp_path, monkeypatch):
    first = fit([data], tmp_path / "a", recipe="fast", leave_out=["design 1"])
    assert list(first.fitted_photos.fitted_on) == ["design 3"]
    monkeypatch.setattr(TileView, "extract", lambda *_: pytest.fail("embedded again"))
    fit([data], tmp_path / "b", recipe="fast", leave_out=["design 1"])
    assert load_model(tmp_path / "b").fingerprint == first.detector().fingerprint


def test_few_photos_train_the_head_a_little_and_keep_the_margins_cautious(data, tmp_path):
    model = fit([data], tmp_path / "m", recipe="fast", cropped=True)
    table = load_model(tmp_path / "m").settings.scoring.thresholds["crop"]
    assert table.held_out == "domains"
    assert np.max(table.margins) < CAUTIOUS_MARGIN + 0.5
    assert 0 < np.ptp(model.head.weights.features.tolist()) < 0.1


def test_a_model_of_patches_scores_photos_too(tmp_path):
    for label in LABELS:
        for index in range(4):
            save(photo(NORTH, index, label)[400:496, 600:696], tmp_path / f"data/x/{label}/{index}.jpg")
    fit([tmp_path / "data"], tmp_path / "m", recipe="fast")
    with fewpad.Registry(tmp_path / "r", tmp_path / "m") as registry:
        registry.register_country([photo(SOUTH, 0)], "south")
        genuine, screen = registry.check_many(photo(SOUTH, 5, label) for label in LABELS)
    assert set(genuine.cues) == {"surface", "shots"}
    assert genuine.score > screen.score


def test_what_cannot_be_fitted_says_why(data, tmp_path):
    with pytest.raises(fewpad.DataError, match="not an empty folder"):
        fit([data], data)
    with pytest.raises(fewpad.DataError, match="no such country"):
        fit([data], tmp_path / "m", leave_out=["typo"])
    save(crop(NORTH, 0, "bona_fide"), tmp_path / "lean/x/real/a.jpg")
    with pytest.raises(fewpad.DataError, match="as many attacks"):
        fit([tmp_path / "lean"], tmp_path / "m", recipe="fast", cropped=True)
    save(crop(NORTH, 0, "bona_fide"), tmp_path / "lean/x/print/b.jpg")
    with pytest.raises(fewpad.DataError, match="two classes"):
        fit([tmp_path / "lean"], tmp_path / "m", recipe="fast", cropped=True)
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize("name", PRESETS)
def test_presets_are_what_their_recipes_make_and_say_their_terms(name):
    model = load_model(name)
    assert (model.settings.views, model.settings.scoring.encoding.cues) == (RECIPES[name].views, RECIPES[name].cues)
    assert all(text in model.card for text in ("CC BY-SA", "state no terms", *model.settings.fitted_on))


def test_what_ships_fitted_is_at_most_25_megabytes():
    assert 0 < sum(path.stat().st_size for path in PRESET_FOLDER.rglob("*") if path.is_file()) <= 25e6


def test_damaged_and_newer_models_are_refused(tmp_path):
    fast_model().save(tmp_path)
    (tmp_path / "weights.safetensors").write_bytes(b"cut")
    with pytest.raises(fewpad.ModelError, match="damaged"):
        load_model(tmp_path)
    (tmp_path / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(fewpad.ModelError, match="newer fewpad"):
        load_model(tmp_path)
