"""The presets' head, on made-up features: attacks lie along a direction that its priors know nothing of."""

import numpy as np
import pytest
import torch
from conftest import NORTH, crop, embedded, fast_model, save, shots

import fewpad
from fewpad.calibration.operating_point import ManualThreshold, OperatingPoint
from fewpad.data import EpisodeSampler, read_collection
from fewpad.detector.adaptation import HeadWeights
from fewpad.detector.assessor import Assessor
from fewpad.detector.embedding import embed
from fewpad.detector.enrolment import Enrolment
from fewpad.detector.features import TILE_ODDS
from fewpad.detector.heads.prototypical import SHOTS, Space
from fewpad.detector.model import Model
from fewpad.evaluation.metrics import eer
from fewpad.learning import FewShotModel, Relation
from fewpad.learning.encoders.preset import rows_of
from fewpad.learning.presets.margins import MARGINS, MIN_DOMAINS, MIN_PHOTOS
from fewpad.runtime.vector_index import VectorIndex


def made_up(count, shift, seed):
    """Around one real photo's features. The tile network reads them all alike."""
    rng, own = np.random.default_rng(seed), embedded(NORTH, 0).features
    rows = {}
    for name, prior in fast_model().priors.items():
        direction = np.random.default_rng(0).normal(size=len(prior.centre))
        reading = np.array([prior.whitened(prior.centre + row) for row in np.diag(prior.deviation)]) @ prior.step
        moves = rng.normal(size=(count, len(direction))) + shift * direction
        moves -= np.outer(moves @ reading, reading) / (reading @ reading)
        rows[name] = np.float32(prior.centre + moves * prior.deviation)
    return [own | {name: values[place] for name, values in rows.items()} for place in range(count)]


@pytest.mark.parametrize("labels", [(), ("bona_fide",), ("bona_fide", "screen")])
def test_a_check_computes_what_was_trained(labels):
    support = {label: [shot.features for shot in own] for label, own in shots(NORTH, labels).items()}
    queries = [embedded(NORTH, 5, label).features for label in ("bona_fide", "screen")]
    rows = torch.from_numpy(
        rows_of(Space.of(fast_model(), True), [s for own in support.values() for s in own] + queries)
    )
    membership = torch.eye(2)[[place for place in range(len(labels)) for _ in range(4)]]
    trained = FewShotModel.load("fast").head.cpu().evidence(rows[:-2], membership, rows[-2:])
    head, branch = Enrolment(fast_model(), support), fast_model().settings.head.photo
    gap = head.margins["frame"] - branch.margins["frame"][("none", "bona_fide", "both")[len(labels)]]
    checked = [(head.evidence(query) + gap) * branch.deviation for query in queries]
    assert checked == pytest.approx(trained.tolist(), abs=0.01)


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

    head = Enrolment(fast_model(), {"bona_fide": side(real, 1), "screen": side(fake, 2)})
    gain = np.mean([head.shares(query)[SHOTS] for query in made_up(50, 0, 3)])
    assert (-1.5 if real == "burst" else -0.5) < gain * fast_model().settings.head.photo.deviation < 0.5


def test_the_shots_are_read_from_the_support_index(monkeypatch):
    head = Enrolment(fast_model(), {"bona_fide": made_up(4, 0, 1), "screen": made_up(4, 1, 2)})
    real, fake = made_up(1, 0, 3)[0], made_up(1, 1, 4)[0]
    assert head.shares(real)[SHOTS] > 0 > head.shares(fake)[SHOTS]
    monkeypatch.setattr(VectorIndex, "search", lambda _, __, count: (np.zeros((1, count)), np.arange(count)[None]))
    assert head.shares(real)[SHOTS] == head.shares(fake)[SHOTS]


def test_shots_of_prints_never_ease_a_photo_through():
    real, prints, query = made_up(4, 0, 1), made_up(4, 1, 2), made_up(1, -1, 3)[0]
    alone, with_prints = (Enrolment(fast_model(), {"bona_fide": real} | more) for more in ({}, {"print": prints}))
    assert (with_prints.evidence(query), with_prints.margins) == (pytest.approx(alone.evidence(query)), alone.margins)
    assert with_prints.evidence(prints[0]) < alone.evidence(prints[0])


@pytest.mark.parametrize(("screens", "prints"), [(1, 8), (4, 4)])
def test_shots_of_prints_do_not_blur_what_shots_of_screens_say(screens, prints):
    support = {"bona_fide": made_up(4, 0, 1), "screen": made_up(screens, 1, 2)}
    alone, with_prints = (Enrolment(fast_model(), support | more) for more in ({}, {"print": made_up(prints, -1, 3)}))
    assert with_prints.margins == pytest.approx(alone.margins)
    for query in made_up(3, 0, 4) + made_up(3, 1, 5):
        assert with_prints.evidence(query) <= alone.evidence(query) + 1e-5
    for query in made_up(3, -1, 6):
        assert with_prints.evidence(query) < alone.evidence(query) - 0.1


def test_glaring_attack_shots_let_in_no_screen_that_the_prior_is_sure_of():
    def reading(features, odds):
        return features | {TILE_ODDS: features[TILE_ODDS] + odds}

    real, glaring = made_up(4, 0, 1), [reading(shot, -1000) for shot in made_up(4, 3, 2)]
    head = Enrolment(fast_model(), {"bona_fide": real, "screen": glaring})
    assert head.evidence(reading(real[0], -50)) < -head.margins["frame"] < head.evidence(real[0])


@pytest.fixture
def episodes(tmp_path):
    for label in ("bona_fide", "screen"):
        for holder in range(4):
            save(crop(NORTH, holder, label), tmp_path / f"data/north/{label}/{holder}/photo.jpg")
    return EpisodeSampler(read_collection(tmp_path / "data", cropped=True), shots=2, queries=2, length=5)


def test_another_head_on_a_presets_encoder_saves_and_loads(episodes, tmp_path):
    model = FewShotModel(FewShotModel.load("fast").encoder, Relation(hidden=4)).fit(episodes)
    with pytest.warns(UserWarning, match="No registry"):
        model.save(tmp_path / "model")
    rows = model.embed(episodes.photos)
    support = {"bona_fide": rows[:2], "screen": rows[-2:]}
    assert FewShotModel.load(tmp_path / "model").log_odds(support, rows) == pytest.approx(model.log_odds(support, rows))


def test_another_head_on_a_presets_encoder_says_that_it_takes_no_patches(collection):
    patches = EpisodeSampler(read_collection(collection, cropped=True), shots=2, queries=2, length=1)
    with pytest.raises(fewpad.DataError, match="not patches under 192 px"):
        FewShotModel(FewShotModel.load("fast").encoder, Relation(hidden=4)).fit(patches)


def test_a_preset_is_trained_on_and_a_few_photos_hardly_move_its_margins(episodes, tmp_path):
    FewShotModel.load("fast").fit(episodes).save(tmp_path / "model")
    old, new = fast_model(), Model.load(tmp_path / "model")
    assert not np.array_equal(*(model.part(HeadWeights, "head.photo").readings for model in (old, new)))
    before, after = (model.settings.head.photo.margins for model in (old, new))
    assert after["frame"] == before["frame"]
    reach = np.ptp(MARGINS) * 4 / MIN_PHOTOS / MIN_DOMAINS  # one country, with four bona fide photos
    assert before["crop"] != after["crop"] == pytest.approx(before["crop"], abs=reach)
    assert new.settings.fitted_on.keys() == {*old.settings.fitted_on, "north"}
    with fewpad.Registry(tmp_path / "registry", tmp_path / "model") as registry:
        registry.register_country(tmp_path / "data/north", cropped=True)
        verdicts = registry.check_many([crop(NORTH, 5, label) for label in ("bona_fide", "screen")], cropped=True)
        assert [verdict.outcome for verdict in verdicts] == ["bona_fide", "attack"]


def test_a_lone_shot_that_reads_low_does_not_get_its_like_refused():
    low = [shot | {TILE_ODDS: shot[TILE_ODDS] - 30} for shot in made_up(2, 0, 1)]
    head = Enrolment(fast_model(), {"bona_fide": low[:1]})
    assert head.evidence(low[1]) > -head.margins["frame"] > head.evidence(low[1] | {TILE_ODDS: low[1][TILE_ODDS] - 30})


def test_only_a_frame_under_the_shots_own_threshold_has_leeway():
    support = {"bona_fide": [shot.features for shot in shots(NORTH)["bona_fide"]]}
    point = OperatingPoint(manual=ManualThreshold(threshold=0.6, basis="", kind="frame"))
    own, calibrated = Assessor(fast_model(), support), Assessor(fast_model(), support, point=point)
    assert own.assess(embedded(NORTH, 5)).leeway == 1.5
    assert calibrated.assess(embedded(NORTH, 5)).leeway == 0
    assert own.assess(embed(fast_model(), crop(NORTH, 5), cropped=True)).leeway == 0
