"""The presets' head, on made-up features: attacks lie along a direction that its priors know nothing of."""

import numpy as np
import pytest
import torch
from conftest import NORTH, crop, embedded, fast_model, save, shots

import fewpad
from fewpad.calibration.operating_point import ManualThreshold, OperatingPoint
from fewpad.data import EpisodeSampler, read_collection
from fewpad.detector.adaptation import HeadWeights, correction, regressions
from fewpad.detector.assessor import Assessor
from fewpad.detector.embedding import embed
from fewpad.detector.enrolment import Enrolment
from fewpad.detector.features import TILE_ODDS
from fewpad.learning import AdaptivePrototypical, Encoder, FewShotModel
from fewpad.loading import load_model
from fewpad.metrics import eer
from fewpad.runtime.vector_index import VectorIndex


def made_up(count, shift, seed):
    """Around the typical bona fide photo. Every prior and the tile network read them all alike."""
    rng, features = np.random.default_rng(seed), embedded(NORTH, 0).features | {TILE_ODDS: np.zeros(12, np.float32)}
    rows = {}
    for name, prior in fast_model().priors.items():
        direction = np.random.default_rng(0).normal(size=len(prior.centre))
        reading = prior.whitened(prior.centre + prior.step * prior.deviation)
        moves = rng.normal(size=(count, len(direction))) + shift * direction
        moves -= np.outer(moves @ reading, reading) / (reading @ reading)
        rows[name] = np.float32(prior.centre + moves * prior.deviation)
    return [features | {name: values[place] for name, values in rows.items()} for place in range(count)]


def reading(features, odds):
    return features | {TILE_ODDS: features[TILE_ODDS] + odds}


def above_threshold(support, query):
    head = Enrolment(fast_model(), support)
    return head.evidence(query) + head.margins["frame"]


def test_the_formula_against_a_ridge_regression_in_two_dimensions():
    """Without the bound, the duals give what a linear ridge regression on the residuals gives."""
    weights = HeadWeights(np.array([1.0, 0, 2]), np.ones(1), np.array([0, 3.0]), np.array([4, -4.0]), np.zeros(2), 1e9)
    points, queries = np.array([[1, 0], [0.6, 0.8], [0, 1.0]]), np.array([[0.1, 0.9]])
    readings, membership = np.array([[1, 0, 0.5], [1, 0, 1], [1, 0, -1.0]]), np.eye(2)[[0, 0, 1]]
    residuals = np.array([4 - 2, 4 - 3, -4 + 1])
    slopes = [np.linalg.solve(p.T @ p + np.eye(2) / 3, p.T @ residuals[: len(p)]) for p in (points[:2], points)]
    solved = regressions(weights, readings, points @ points.T, membership, np)
    found = correction(weights, readings[:1], readings, queries @ points.T, solved, np)
    assert found == pytest.approx(min(queries @ slope for slope in slopes))


def test_more_shots_help_up_to_a_thousand():
    real, fake = made_up(600, 0, 1), made_up(600, 0.08, 2)

    def error(count):
        head = Enrolment(fast_model(), {"bona_fide": real[:count], "screen": fake[:count]})
        return eer([head.evidence(query) for query in real[500:]], {"screen": [head.evidence(q) for q in fake[500:]]})

    assert 0.5 > error(4) > error(32) > error(500) < 0.1


def burst(shot, seed):
    """Four frames of one scene."""
    names = fast_model().priors
    return [shot | {name: 0.8 * shot[name] + 0.2 * other[name] for name in names} for other in made_up(4, 0, seed)]


@pytest.mark.parametrize(("real", "fake"), [(4, 1), (16, 2), (1, 4), (4, 8), (4, "burst"), ("burst", 4)])
def test_shots_that_tell_nothing_favour_neither_the_larger_side_nor_the_more_varied(real, fake):
    def side(count, seed):
        return burst(made_up(1, 0, seed)[0], seed + 10) if count == "burst" else made_up(count, 0, seed)

    head, blind = (
        Enrolment(fast_model(), {"bona_fide": side(real, 1), "screen": side(fake, 2)}),
        Enrolment(fast_model(), {}),
    )
    assert np.mean([head.evidence(query) - blind.evidence(query) for query in made_up(50, 0, 3)]) == pytest.approx(
        0, abs=0.3
    )


def test_the_shots_are_read_from_the_support_index(monkeypatch):
    head = Enrolment(fast_model(), {"bona_fide": made_up(4, 0, 1), "screen": made_up(4, 1, 2)})
    real, fake = made_up(1, 0, 3)[0], made_up(1, 1, 4)[0]
    assert head.shares(real)["shots"] > head.shares(fake)["shots"] + 2
    monkeypatch.setattr(VectorIndex, "search", lambda _, __, count: (np.zeros((1, count)), np.arange(count)[None]))
    assert head.shares(real)["shots"] == head.shares(fake)["shots"]


@pytest.mark.parametrize(("screens", "prints"), [(0, 4), (1, 8), (4, 4)])
def test_shots_of_prints_stop_prints_and_never_ease_another_photo_through(screens, prints):
    support = {"bona_fide": made_up(4, 0, 1), "screen": made_up(screens, 1, 2)}
    with_prints = support | {"print": made_up(prints, -1, 3)}
    for query in made_up(3, 0, 4) + made_up(3, 1, 5):
        assert above_threshold(with_prints, query) <= above_threshold(support, query) + 1e-5
    for query in made_up(3, -1, 6):
        assert above_threshold(with_prints, query) < 0 < above_threshold(support, query)


def test_glaring_attack_shots_let_in_no_subtler_screen():
    real, query = made_up(4, 0, 1), reading(made_up(1, 3, 3)[0], -4)
    glaring = [reading(shot, -1000) for shot in made_up(4, 3, 2)]
    assert above_threshold({"bona_fide": real, "screen": glaring}, query) < 0


def test_one_real_card_filed_as_a_screen_turns_no_other_holder_away(empty):
    empty.register_country(shots(NORTH, ["bona_fide"]), "north")
    with pytest.warns(fewpad.SupportWarning, match="score much like the bona fide"):
        empty.add_shots("north", {"screen": [embedded(NORTH, 4)]})
    assert [empty.check(embedded(NORTH, holder)).outcome for holder in (5, 6, 7)] == ["bona_fide"] * 3


@pytest.mark.parametrize("count", [1, 5])
def test_one_screen_filed_as_bona_fide_lets_no_other_screen_in(count):
    real, screens = ([embedded(NORTH, n, label).features for n in range(5)] for label in ("bona_fide", "screen"))
    assert above_threshold({"bona_fide": [screens[0], *real][:count]}, screens[1]) < 0


def test_a_preset_is_trained_on_and_a_few_photos_hardly_move_its_thresholds(tmp_path):
    for label in ("bona_fide", "screen"):
        for holder in range(8):
            save(crop(NORTH, holder, label), tmp_path / f"data/north/{label}/{holder}/photo.jpg")
    episodes = EpisodeSampler(read_collection(tmp_path / "data", cropped=True), shots=2, queries=2, length=5)
    FewShotModel.load("fast").fit(episodes).save(tmp_path / "model")
    old, new = fast_model(), load_model(tmp_path / "model")
    assert not np.array_equal(old.arrays["head.readings"], new.arrays["head.readings"])
    before, after = (model.settings.scoring.thresholds for model in (old, new))
    assert (after["patch"], after["crop"].held_out) == (before["patch"], "subjects")
    assert 0 < abs(after["crop"].centres[1][1] - before["crop"].centres[1][1]) < 0.3  # two subjects say little
    assert new.settings.fitted_on.keys() == {*old.settings.fitted_on, "north"}
    with fewpad.Registry(tmp_path / "registry", tmp_path / "model") as registry:
        registry.register_country(tmp_path / "data/north", cropped=True)
        verdicts = registry.check_many([crop(NORTH, 9, label) for label in ("bona_fide", "screen")], cropped=True)
        assert [verdict.outcome for verdict in verdicts] == ["bona_fide", "attack"]


def test_the_head_says_that_it_needs_a_presets_encoder():
    with pytest.raises(fewpad.ConfigError, match="PresetEncoder"):
        FewShotModel(Encoder(torch.nn.Conv2d(3, 2, 3), side=32), AdaptivePrototypical())


def test_only_a_frame_under_the_shots_own_threshold_has_leeway():
    support = {"bona_fide": [shot.features for shot in shots(NORTH)["bona_fide"]]}
    point = OperatingPoint(manual=ManualThreshold(threshold=0.6, basis="", kind="frame"))
    plain, calibrated = Assessor(fast_model(), support), Assessor(fast_model(), support, point=point)
    assert plain.assess(embedded(NORTH, 5)).leeway == fast_model().policy.frame_leeway > 0
    assert calibrated.assess(embedded(NORTH, 5)).leeway == 0
    assert plain.assess(embed(fast_model(), crop(NORTH, 5), cropped=True)).leeway == 0
