"""Every model takes one path, from training through held-out thresholds to a check."""

import json
import shutil
import stat
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import NORTH, SOUTH, crop, save
from huggingface_hub import ModelCard
from small_data import listed
from torch import nn

import fewpad
from fewpad.data import EpisodeSampler, LabelledPhoto, read_collection
from fewpad.detector.embedding import embed
from fewpad.detector.enrolment import Enrolment
from fewpad.imaging.views import Card
from fewpad.learning import Encoder, FewShotModel, Head, PresetEncoder, Prototypical, Relation, load_config
from fewpad.learning.config_files import BUILT_IN
from fewpad.learning.training.holdout import hold_out
from fewpad.legacy import editions
from fewpad.loading import load_model

pytestmark = pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")

LABELS = ("bona_fide", "screen", "print")


def small_encoder():
    torch.manual_seed(0)
    return Encoder(nn.Sequential(nn.Conv2d(3, 8, 3, 2), nn.ReLU()), side=64)


@pytest.fixture(scope="module")
def cards(tmp_path_factory):
    root = tmp_path_factory.mktemp("cards")
    for label, holder in product(LABELS[:2], range(8)):
        save(crop(NORTH, holder, label), root / f"north/{label}/{holder}/photo.jpg")
    return read_collection(root, cropped=True)


@pytest.fixture(scope="module")
def models(cards):
    episodes = EpisodeSampler(cards, shots=2, queries=2, length=10)
    return {
        "preset": FewShotModel.load("fast").cpu(),
        "own head on a preset's encoder": FewShotModel(PresetEncoder("fast"), Relation(hidden=4)).fit(episodes),
        "own encoder": FewShotModel(small_encoder(), Prototypical()).fit(episodes),
    }


@pytest.mark.parametrize("name", ["preset", "own head on a preset's encoder", "own encoder"])
def test_the_head_that_checks_is_the_head_that_was_trained_for_every_shape_of_support(models, name):
    model, detector = models[name], models[name].detector()
    images = {label: [crop(SOUTH, holder, label) for holder in range(3)] for label in LABELS}
    images = {label: [*group, group[0][:96, :96].copy()] for label, group in images.items()}  # the fourth is a patch
    features = {c: [embed(detector, image, cropped=True).features for image in group] for c, group in images.items()}
    rows = {c: model.embed(model.encoder.read(Card.whole(image)) for image in group) for c, group in images.items()}
    queries = [("bona_fide", 2), ("screen", 2), ("screen", 3)]
    for counts in product((0, 1, 2, 4), (0, 1, 4), (0, 2)):
        shots, support = ({c: side[c][:n] for c, n in zip(LABELS, counts, strict=True)} for side in (rows, features))
        scorer = detector.settings.scoring.enrolled(detector.weights, support)
        checked = [sum(scorer.log_odds(features[label][n]).values()) for label, n in queries]
        assert checked == pytest.approx(model.log_odds(shots, [rows[label][n] for label, n in queries]), abs=2e-3)


def test_a_head_of_ones_own_on_a_presets_encoder_is_registered_and_loaded_again(models, tmp_path):
    (model := models["own head on a preset's encoder"]).save(tmp_path / "model")
    with fewpad.Registry(tmp_path / "registry", tmp_path / "model") as registry:
        registry.register_country({c: [crop(SOUTH, 0, c)] for c in LABELS[:2]}, "south", cropped=True)
        assert len({registry.check(crop(SOUTH, n), cropped=True).score for n in (1, 2, 3)}) == 3
    assert FewShotModel.load(tmp_path / "model").detector().fingerprint == model.detector().fingerprint
    assert {"north", "camera_a"} < model.fitted_photos.fitted_on.keys()


def test_an_encoder_reads_levelled_views_unless_a_papers_config_says_otherwise():
    plain = crop(NORTH, 0, "screen")
    dimmed = np.uint8(plain * (0.7, 0.58, 0.38) + 0.5)

    def moved(encoder):
        return np.abs(encoder.read(Card.whole(plain)).astype(int) - encoder.read(Card.whole(dimmed))).mean()

    assert moved(small_encoder()) < 2.5 < 30 < moved(Encoder(nn.Conv2d(3, 1, 1), view={"is_levelled": False}))
    levelled = {name for name in BUILT_IN if load_config(name).view.is_levelled}
    assert levelled == {"patches", "siglip-prototypical", "siglip-relation"}


def test_thresholds_are_fitted_on_subjects_that_training_never_read(cards, monkeypatch):
    model, read = FewShotModel(small_encoder(), Prototypical()), set()
    monkeypatch.setattr(model.encoder, "load", lambda photo, load=model.encoder.load: read.add(photo) or load(photo))
    model.fit(EpisodeSampler(cards, shots=2, queries=2, length=3))
    assert model.holdout.unit == "subjects"
    assert len(model.holdout.held) == len(cards) - len(read) == 4
    assert {photo.subject for photo in read}.isdisjoint(photo.subject for photo in model.holdout.held)


def test_whole_domains_are_held_out_where_there_are_enough_and_nothing_where_none_can_be_spared():
    photos = [photo for name in "abcde" for photo in listed(name, {"bona_fide": range(4), "screen": range(4)})]
    rest, holdout = hold_out(EpisodeSampler(photos, shots=2, queries=2), 0.2)
    assert (holdout.unit, len(rest.photos), len({photo.country for photo in holdout.held})) == ("domains", 32, 1)
    rest, holdout = hold_out(EpisodeSampler(photos[:8], shots=2, queries=2), 0.2)
    assert (holdout.unit, len(rest.photos)) == (None, 8)


def test_a_bias_that_depends_on_the_number_of_shots_is_taken_out_by_the_thresholds(photos_of_patches):
    class Biased(Prototypical):
        def forward(self, support, membership, queries):
            return super().forward(support, membership, queries) + 50 * membership.sum(dim=0)

    torch.manual_seed(0)
    detector = FewShotModel(Encoder(nn.Conv2d(3, 8, 3), pooling="texture", side=32), Biased()).detector(
        photos_of_patches
    )
    features = {
        label: [embed(detector, p.path, cropped=True).features for p in photos_of_patches if p.label == label][:8]
        for label in LABELS[:2]
    }
    for bona_fide, screens in ((4, 1), (1, 4), (3, 2)):
        head = Enrolment(
            detector, {"bona_fide": features["bona_fide"][:bona_fide], "screen": features["screen"][:screens]}
        )
        real, screen = (head.evidence(features[label][-1]) for label in LABELS[:2])
        assert real > -head.margins["patch"] > screen


@pytest.fixture
def photos_of_patches(collection):
    return [photo for photo in read_collection(collection, cropped=True) if photo.label != "print"]


@pytest.mark.parametrize("name", ["default", "fast", "own encoder"])
def test_a_thinner_support_set_never_gets_a_wider_margin(models, name):
    detector = models[name].detector() if name in models else load_model(name)
    for table in detector.settings.scoring.thresholds.values():
        margins = np.array([[table.at(table.margins, real, fake) for fake in range(20)] for real in range(20)])
        assert min(np.diff(margins, axis=0).min(), np.diff(margins, axis=1).min()) >= -1e-9


def test_a_head_that_reads_the_other_queries_is_refused_for_a_registry_with_the_cause(cards, tmp_path):
    class Centred(Head):
        def forward(self, support, membership, queries):
            return (queries - queries.mean(dim=0)) @ (membership.T @ support).T

    model = FewShotModel(small_encoder(), Centred()).fit(EpisodeSampler(cards, shots=2, queries=2, length=2))
    with pytest.raises(fewpad.ModelError, match="reads the other queries"):
        model.save(tmp_path / "model")
    model.save(tmp_path / "model", for_registry=False)
    with pytest.raises(fewpad.ModelError, match="reads the other queries"):
        fewpad.Registry(tmp_path / "registry", tmp_path / "model")


def test_a_saved_model_is_readable_by_others_and_its_card_has_the_hubs_front_matter(models, tmp_path):
    models["own encoder"].save(tmp_path / "model")
    (tmp_path / "plain").touch()
    assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "model").iterdir()} == {
        stat.S_IMODE((tmp_path / "plain").stat().st_mode)
    }
    card = ModelCard.load(tmp_path / "model/README.md")
    assert (card.data.library_name, card.data.pipeline_tag) == ("fewpad", "image-classification")


def test_a_hub_id_is_downloaded_once_and_a_mistyped_path_never(models, tmp_path, monkeypatch):
    calls = []

    def snapshot_download(repository, revision, local_files_only=False, allow_patterns=None):
        if not local_files_only:
            calls.append((repository, revision))
            models["own encoder"].save(tmp_path / "snapshot")
        (tmp_path / "snapshot").stat()
        return str(tmp_path / "snapshot")

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        with fewpad.Registry(tmp_path / "registry", model="acme/pad@v2") as registry:
            assert registry.model.fingerprint == models["own encoder"].detector().fingerprint
    (tmp_path / "models").mkdir()
    with pytest.raises(fewpad.ModelError, match="nor a folder"):
        load_model("models/typo")
    assert calls == [("acme/pad", "v2")]


RELEASED = Path(__file__).with_name("fixtures") / "0.2.0"
PHOTOS = [RELEASED / f"{name}.jpg" for name in ("frame-bona_fide", "frame-screen", "crop-bona_fide")]


def released_folder(name, tmp_path):
    """With the files put back that the package ships anyway."""
    if name == "fast":
        load_model("fast-2").save(tmp_path / name)
        return tmp_path / name
    folder = shutil.copytree(RELEASED / name, tmp_path / name)
    if name == "own-head":
        load_model("fast-2").save(folder / "merged")
    else:
        for graph in editions.shared_graphs("fast-2"):
            shutil.copy(graph, folder)
    return folder


@pytest.mark.parametrize("name", ["fast", "trained", "own-head"])
def test_a_model_folder_of_0_2_0_loads_into_torch_with_its_scores(name, tmp_path):
    model = FewShotModel.load(released_folder(name, tmp_path))
    rows = model.embed(LabelledPhoto(path, "x", "bona_fide", path.name, cropped=True) for path in PHOTOS)
    expected = json.loads((RELEASED / "models.json").read_text())[name]
    assert model.log_odds({"bona_fide": rows[:1], "screen": rows[1:2]}, rows) == pytest.approx(expected, abs=0.02)


def test_a_network_that_0_2_0_trained_gives_its_verdicts(tmp_path):
    expected = json.loads((RELEASED / "models.json").read_text())
    with fewpad.Registry(tmp_path / "registry", released_folder("trained", tmp_path)) as registry:
        assert registry.model.fingerprint == expected["model"]
        for name, count in (("both", 2), ("bona_fide", 1)):
            registry.register_country(dict(zip(LABELS[:count], PHOTOS, strict=False)), name, cropped=True, force=True)
            verdicts = registry.check_many(PHOTOS, country=name, cropped=True, verify_type=False)
            assert [[v.score, v.threshold] for v in verdicts] == [
                pytest.approx(pair, abs=0.01) for pair in expected["verdicts"][name]
            ]
