"""The objects that a researcher composes, with no config."""

import json
import logging
import os
import runpy
import shutil
import subprocess
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas
import pytest
import timm
import torch
from conftest import NORTH, crop, save
from safetensors.torch import load_file, save_file
from small_data import TINY_OPTIONS, patch, tiny, write_dlc2021
from torch import nn
from torch.utils.data import DataLoader

import fewpad
from fewpad.data import EpisodeSampler, read_collection
from fewpad.evaluation import benchmark, plot_episode
from fewpad.learning import BaseEncoder, Encoder, EpisodeDataset, FewShotModel, Head, Prototypical, Relation
from fewpad.learning.config_files import load_config
from fewpad.learning.saving.folder import WEIGHTS_FILE
from fewpad.learning.train import train, train_weights
from fewpad.loading import load_model
from fewpad.runtime.networks import Network

pytestmark = pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")


class Cosine(Head):
    def __init__(self, scale=10.0):
        super().__init__()
        self.scale, self.project = scale, nn.LazyLinear(8)

    def forward(self, support, membership, queries):
        means, queries = self.project(membership.T @ support), self.project(queries)
        return self.scale * nn.functional.normalize(queries) @ nn.functional.normalize(means).T


def own_network():
    return nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU())


@pytest.fixture(scope="module")
def photos(collection):
    return read_collection(str(collection), cropped=True)


def episodes(photos, length=20, **options):
    return EpisodeSampler(
        [p for p in photos if p.country != "c"], **{"shots": 2, "queries": 2} | options, length=length
    )


def trained(photos, head=None, **options):
    torch.manual_seed(0)
    model = FewShotModel(Encoder(own_network(), side=32), head or Cosine(scale=5))
    return model.fit(episodes(photos), learning_rate=1e-2, **options)


def odds(model):
    real, fake = (model.embed(patch(label, seed)[None] for seed in range(3)) for label in ("bona_fide", "screen"))
    return model.log_odds({"bona_fide": real[:2], "screen": fake[:2]}, [real[2], fake[2]])


def test_own_module_and_head_save_to_a_folder_that_a_registry_runs_and_that_trains_on(photos, tmp_path):
    model, folder = trained(photos), str(tmp_path / "model")
    assert (model.progress.step, model.training) == (20, False)
    model.save(folder)
    assert {path.suffix for path in (tmp_path / "model").iterdir()} == {".json", ".onnx", ".safetensors", ".md", ".txt"}
    with fewpad.Registry(tmp_path / "registry", folder) as registry:
        registry.register_country({c: [patch(c, 0), patch(c, 1)] for c in ("bona_fide", "screen")}, "new", cropped=True)
        options = {"country": "new", "cropped": True, "verify_type": False}
        real, fake = (registry.check(patch(c, 2), **options) for c in ("bona_fide", "screen"))
    assert real.score > real.threshold > fake.score

    loaded = FewShotModel.load(folder, backbone=own_network(), allow=[Cosine])
    assert (loaded.head.scale, odds(loaded).tolist()) == (5, odds(model).tolist())
    loaded.save(tmp_path / "copy")
    loaded.fit(EpisodeSampler([p for p in photos if p.country == "c"], shots=2, queries=2, length=2)).save(folder)
    assert load_model(tmp_path / "copy").fingerprint == model.detector().fingerprint != load_model(folder).fingerprint
    assert list(load_model(folder).settings.fitted_on) == ["a", "b", "c"]
    with pytest.raises(fewpad.ModelError, match="not the folder of a saved network"):
        model.save(tmp_path / "registry")


@pytest.mark.parametrize("part", ["head", "encoder", "backbone"])
def test_code_that_a_folder_names_is_not_imported_unless_allowed(part, photos, tmp_path, monkeypatch):
    FewShotModel(Encoder("test_resnet", pretrained=False, side=32), Prototypical()).save(tmp_path / "m", photos[:36])
    (tmp_path / "stranger.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    record = json.loads((tmp_path / "m/network.json").read_text())
    table, key = (record["encoder"]["arguments"], part) if part == "backbone" else (record[part], "name")
    table[key] = "stranger:Thing"
    (tmp_path / "m/network.json").write_text(json.dumps(record))
    with pytest.raises(fewpad.ModelError, match=r"allow=\['stranger:Thing'\]"):
        FewShotModel.load(tmp_path / "m")
    with pytest.raises(SystemExit, match="imported"):
        FewShotModel.load(tmp_path / "m", allow=["stranger:Thing"])


@pytest.mark.parametrize("p", [1, 2, float("inf")])
def test_a_head_may_use_cdist(p):
    class Nearest(Head):
        def forward(self, support, membership, queries):
            return -torch.cdist(queries, (membership / membership.sum(dim=0)).T @ support, p)

    graph = Network(Nearest().export(2).graphs["head.onnx"])
    support, query = np.array([[0, 0], [4, 6]], np.float32), np.array([[1, 2]], np.float32)
    to_bona_fide, to_attack = np.linalg.norm(support - query, p, axis=1)
    assert graph(support, np.eye(2, dtype=np.float32), query)[0] == pytest.approx([to_attack - to_bona_fide])


def test_a_head_that_tracing_would_get_wrong_is_refused_and_its_weights_are_kept(photos, tmp_path):
    class Branching(Prototypical):
        def forward(self, support, membership, queries):
            return super().forward(support, membership, queries) * (2 if len(queries) > 3 else 1)

    model = trained(photos, Branching())
    with pytest.raises(fewpad.ModelError, match="Branching cannot be exported"):
        model.save(tmp_path / "model")
    with pytest.raises(fewpad.ModelError, match="Load with backbone="):
        FewShotModel.load(tmp_path / "model", head=Branching())
    assert (odds(FewShotModel.load(tmp_path / "model", backbone=own_network(), head=Branching())) == odds(model)).all()


def test_a_config_names_the_users_classes(cli, collection, tmp_path):
    text = "[head]\nname = 'test_library:Cosine'\nscale = 3\n[backbone]\nname = 'test_library:own_network'"
    (tmp_path / "mine.toml").write_text(text)
    options = ("--data", collection, "--out", tmp_path / "model", *TINY_OPTIONS[1:])
    code, _, errors = cli("train", tmp_path / "mine.toml", *options)
    assert code == 0, errors
    assert FewShotModel.load(tmp_path / "model", allow=[Cosine, own_network]).head.scale == 3
    assert "head.scael: there is no such key" in cli("train", tmp_path / "mine.toml", *options, "--set=head.scael=1")[2]


def test_a_finished_run_is_extended_and_a_cut_short_model_is_made_anew(photos, tmp_path):
    photos = photos[:36]
    first = train(tiny("relation", validation__select_by="last"), str(tmp_path / "run"), photos)
    before, config = load_model(tmp_path / "run"), tiny("relation", validation__select_by="last", training__rounds=3)
    longer = train(config, tmp_path / "run", photos)
    assert (longer.progress.step, longer.progress.history[:2]) == (24, first.progress.history)
    assert (fingerprint := load_model(tmp_path / "run").fingerprint) != before.fingerprint
    (tmp_path / "run/model.json").write_text('{"format_ver')
    train(config, tmp_path / "run", photos)
    assert load_model(tmp_path / "run").fingerprint == fingerprint


def test_a_run_of_the_first_release_loads_with_its_scores(photos, tmp_path):
    folder = Path(__file__).with_name("fixtures") / "0.1.0/trained"
    expected = json.loads((folder / "expected.json").read_text())
    assert odds(FewShotModel.load(folder)) == pytest.approx(expected, abs=1e-4)

    # That release kept no frozen weights, though they were random.
    config = tiny("softmax", backbone__training="frozen", training__rounds=1, training__steps=1)
    train_weights(config, tmp_path, photos[:36])
    model = FewShotModel.load(tmp_path)
    (tmp_path / "network.json").unlink()
    save_file({f"head.{name}": weight for name, weight in model.head.state_dict().items()}, tmp_path / WEIGHTS_FILE)
    assert (odds(FewShotModel.load(tmp_path)) == odds(model)).all()
    save_file({}, tmp_path / WEIGHTS_FILE)
    with pytest.raises(fewpad.ModelError, match="it lacks head"):
        FewShotModel.load(tmp_path)


def test_fitting_leaves_the_callers_random_numbers_alone(photos):
    model = FewShotModel(Encoder(own_network(), side=32), Prototypical())
    before = torch.get_rng_state()
    model.fit(episodes(photos, 2))
    assert torch.equal(torch.get_rng_state(), before)


@pytest.fixture
def small_clip(tmp_path):
    open_clip = pytest.importorskip("open_clip")
    vision = {"image_size": 32, "timm_model_name": "test_vit", "timm_pool": "map", "timm_proj": "none"}  # as SigLIP's
    settings = {"embed_dim": 64, "vision_cfg": vision, "text_cfg": {"width": 8, "heads": 1, "layers": 1}}
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": settings}))
    save_file(open_clip.CLIP(**settings).state_dict(), tmp_path / "open_clip_model.safetensors")
    return f"local-dir:{tmp_path}"


@pytest.mark.parametrize("head", [Prototypical, Relation])
@pytest.mark.parametrize(("prefix", "width"), [("", 1280), ("siglip-", 64)])
def test_both_heads_are_built_in_on_both_backbones(head, prefix, width, small_clip):
    small = {"backbone.name": small_clip} if prefix else {"backbone.pretrained": False}
    model = FewShotModel.from_config(load_config(prefix + head.__name__.lower(), small | {"view.side": 32}))
    assert (type(model.head), model.encoder.width) == (head, 2 * width)
    assert np.isfinite(odds(model)).all()


NEW_FILES = {
    "learning/heads/dot_product.py": """
from fewpad.learning.heads.base import Head, prototypes
class DotProduct(Head):
    def forward(self, support, membership, queries):
        return queries @ prototypes(support, membership).T
""",
    "learning/backbones/from_scratch.py": """
from torch import nn
from fewpad.learning.backbones import Backbone
def build(config, side):
    return Backbone(nn.Conv2d(3, 5, 3))
""",
    "data/datasets/first_country.py": """
from fewpad.data.folders import read_country
def read(root):
    return read_country(root / "a")
""",
}


def test_a_head_a_backbone_and_a_data_set_take_one_file_each(collection, tmp_path):
    package = shutil.copytree(Path(fewpad.__file__).parent, tmp_path / "fewpad", copy_function=os.symlink)
    for name, text in NEW_FILES.items():
        (package / name).write_text(text)
    options = [*TINY_OPTIONS, "--set=head.name=dot-product", "--set=backbone.library=scratch"]
    command = [sys.executable, "-m", "fewpad", "train", "prototypical", "--data", collection, "--out", "m", *options]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert list(load_model(tmp_path / "m").settings.fitted_on) == ["a"]
    assert json.loads((tmp_path / "m/network.json").read_text())["head"]["name"] == "dot-product"
    assert load_file(tmp_path / "m" / WEIGHTS_FILE)["encoder.network.weight"].shape == (5, 3, 3, 3)


def test_fit_goes_on_from_its_checkpoint_and_keeps_validation_apart(photos, tmp_path):
    held = [photo for photo in photos if photo.country == "c"]
    options = {"validation": held, "steps": 4, "select_by": "last"}
    trained(photos, rounds=1, out=tmp_path / "run", **options)
    rounds = []
    resumed = trained(photos, rounds=2, out=tmp_path / "run", on_validation=lambda r: rounds.append(r.round), **options)
    assert (rounds, odds(resumed).tolist()) == ([2], odds(trained(photos, rounds=2, **options)).tolist())
    with pytest.raises(fewpad.ConfigError, match="another model"):
        trained(photos, Cosine(scale=6), rounds=2, out=tmp_path / "run", **options)
    with pytest.raises(fewpad.DataError, match="both training and validation"):
        trained(photos, validation=photos)
    with pytest.raises(fewpad.ConfigError, match="lr: there is no such key"):
        trained(photos, lr=1)


def test_an_encoder_of_vectors_reads_each_photo_once_and_a_head_may_do_without_shots(photos):
    class Stripes(BaseEncoder):
        width, reads = 2, 0

        def read(self, card):
            self.reads += 1
            return np.float32([[np.diff(card.pixels / 50, axis=axis).std() for axis in (0, 1)]])

        def forward(self, views):
            return views

    class Prior(Head):
        needs_shots, is_binary = False, True

        def build(self, width):
            self.layer, self.shots = nn.Linear(width, 2), set()

        def forward(self, support, membership, queries):
            if self.training:
                self.shots.add(tuple(membership.sum(dim=0).tolist()))
            return self.layer(queries)

    sampler = episodes(photos, 200, shots=(0, 2), bona_fide_only=0.5)
    model = FewShotModel(Stripes(), Prior()).fit(sampler, learning_rate=0.1)
    assert (model.encoder.reads, model.head.shots) == (len(sampler.photos), {(0, 0, 0), (2, 0, 0), (2, 2, 2)})
    assert ((model.log_odds({}, model.embed(photos)) > 0) == [photo.label == "bona_fide" for photo in photos]).all()
    with pytest.raises(fewpad.ConfigError, match="Relation needs shots of every class"):
        FewShotModel(Stripes(), Relation()).fit(sampler)


def test_each_object_works_alone_and_episodes_feed_a_plain_data_loader(photos):
    sampler, encoder = episodes(photos, 3), Encoder(own_network(), pooling="avg", side=32)
    batches = DataLoader([photo.label for photo in sampler.photos], batch_sampler=sampler)
    assert list(batches) == [2 * [c for c in ("bona_fide", "print", "screen") for _ in "12"]] * 3
    (support, membership, queries, targets), *rest = DataLoader(EpisodeDataset(sampler, encoder.load), batch_size=None)
    assert (len(rest), membership.argmax(dim=1).tolist(), targets.tolist()) == (2, *[[0, 0, 1, 1, 2, 2]] * 2)
    head = Relation(hidden=4)
    logits = head(encoder(support), membership, encoder(queries))
    assert torch.allclose(FewShotModel(encoder, head)(support, membership, queries), logits, atol=1e-5)
    levels = timm.create_model("test_resnet", features_only=True, out_indices=(1, 2))
    assert Encoder(levels, side=32).width == 2 * sum(levels.feature_info.channels())


def test_a_benchmark_of_objects_gives_a_checks_verdicts_a_table_and_figures(photos, tmp_path):
    model, out = trained(photos), tmp_path / "out"
    methods = {"mine": model, "_each fold": lambda training: trained(training, Prototypical())}
    results = benchmark(photos, methods, test_on="c", shots=2, sweep=[1], draws=2, out=str(out))
    table = pandas.DataFrame(results.table())
    assert table[["method", "shots"]].to_numpy().tolist() == [[m, n] for n in (1, 2) for m in methods]
    assert table.unseen.all()
    assert table.eer.max() < 0.2
    for figure in (results.plot_det(), results.plot_shots()):
        assert [line.get_label() for line in figure.axes[0].lines] == list(methods)
    assert {path.stem for path in out.glob("*.png")} == {"det", "shots", "episode-mine", "episode-_each fold"}
    assert load_model(out / "models/_each fold/without c").settings.fitted_on.keys() == {"a", "b"}

    model.save(tmp_path / "model")
    of_c = [photo for photo in photos if photo.country == "c"]
    support = EpisodeSampler(of_c, shots=2, queries=None)[0].support
    trials = [trial for trial in results.of("mine")[0].trials if trial.draw == "0"]
    with fewpad.Registry(tmp_path / "registry", tmp_path / "model") as registry:
        registry.register_country(
            {c: [of_c[p].path for p in places] for c, places in support.items()}, "c", cropped=True
        )
        verdicts = [registry.check(trial.photo, country="c", cropped=True, verify_type=False) for trial in trials]
    assert [t.score for t in trials] == pytest.approx([v.score for v in verdicts], abs=1e-3)
    assert [t.outcome for t in trials] == [v.outcome for v in verdicts]
    real = [trial.outcome == "retry" for trial in results.of("mine")[0].trials if trial.label == "bona_fide"]
    assert table.bona_fide_retries[2] == np.mean(real)


def test_a_benchmark_looks_again_at_a_mirrored_card_and_counts_retries_as_a_check_does(empty, tmp_path):
    cards = {(shown_as, n): crop(NORTH, n, shown_as) for shown_as in ("bona_fide", "screen") for n in range(3)}
    paths = {key: save(card, tmp_path / f"data/north/{key[0]}/{key[1]}/a.jpg") for key, card in cards.items()}
    photos = read_collection(tmp_path / "data", cropped=True)
    episode = EpisodeSampler(photos, shots=1, queries=None)[0]
    mirrored, dark = (int(photos[place].subject) for place in episode.queries["bona_fide"])
    save(cards["bona_fide", mirrored][:, ::-1], paths["bona_fide", mirrored])
    save(cards["bona_fide", dark] // 8, paths["bona_fide", dark])

    (cell,) = benchmark(photos, ["fast"], shots=1, draws=1).cells
    shots = {label: photos[place].path for label, (place,) in episode.support.items()}
    empty.register_country(shots, "north", cropped=True)
    verdicts = [empty.check(trial.photo, country="north", cropped=True, verify_type=False) for trial in cell.trials]
    assert sum("mirrored" in verdict.reasons for verdict in verdicts) == 1
    assert [trial.score for trial in cell.trials] == pytest.approx([verdict.score for verdict in verdicts], abs=1e-3)
    assert [trial.outcome for trial in cell.trials] == [verdict.outcome for verdict in verdicts]
    assert cell.row["bona_fide_retries"] == 0.5


@pytest.mark.usefixtures("blank_figures")
def test_an_object_is_measured_again_in_the_same_folder_since_its_code_may_have_changed(photos, tmp_path, monkeypatch):
    model = FewShotModel(Encoder(own_network(), side=32), Prototypical())
    run = partial(benchmark, photos[:36], {"mine": model}, shots=2, draws=1, out=tmp_path / "out")
    first = [trial.score for trial in run().cells[0].trials]
    monkeypatch.setattr(Prototypical, "forward", lambda *given, forward=Prototypical.forward: 2 * forward(*given))
    assert [trial.score for trial in run().cells[0].trials] != first


@pytest.mark.parametrize("name", ["data", "learning", "evaluation"])
def test_the_librarys_public_names_load_and_are_on_the_api_page(name):
    package, page = import_module(f"fewpad.{name}"), (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")
    if name == "learning":
        pytest.importorskip("learn2learn")
    public = {member: getattr(package, member) for member in package.__all__}
    assert public
    assert [member for member, value in public.items() if f"::: {value.__module__}.{member}\n" not in page] == []


def test_the_map_of_an_episode_keeps_distances_and_puts_prototypes_at_the_means():
    plane = np.linalg.qr(np.random.default_rng(0).normal(size=(9, 2)))[0].T
    shots = {"bona_fide": [[0, 0], [2, 0]] @ plane, "screen": [[4, 3], [4, 5]] @ plane}
    figure = plot_episode(shots, {"screen": [[1, 1]] @ plane})
    places = {dots.get_label(): dots.get_offsets() for dots in figure.axes[0].collections}
    assert np.linalg.norm(places["bona_fide, prototype"] - places["screen, prototype"]) == pytest.approx(5)


def test_the_memory_probe_reports_no_missing_weights(small_clip, caplog):
    with caplog.at_level(logging.WARNING):
        Encoder(small_clip, library="open_clip", side=32)
        assert not caplog.records
        Encoder(small_clip, library="open_clip", side=32, pretrained=False)
        assert "No pretrained weights" in caplog.text


@pytest.mark.usefixtures("blank_figures")
def test_the_paper_in_brief(tmp_path, monkeypatch):
    fit = FewShotModel.fit
    monkeypatch.setattr(
        FewShotModel, "fit", lambda *given, **settings: fit(*given, **settings | {"rounds": 1, "steps": 2})
    )
    monkeypatch.setattr("fewpad.learning.Encoder", lambda *_, **__: Encoder(own_network(), side=32), raising=False)
    monkeypatch.setattr(
        "fewpad.data.EpisodeSampler", lambda given, **_: EpisodeSampler(given, queries=1), raising=False
    )
    monkeypatch.setattr(sys, "argv", ["", str(write_dlc2021(tmp_path / "dlc", ["alb_id", "esp_id"], documents=8))])
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[1] / "experiments/paper_in_brief.py"), run_name="__main__")
    table = pandas.read_csv("few-shot-paper/results.csv")
    assert (table.method.tolist(), table.unseen.all()) == (["Prototypical"] * 2 + ["Softmax"] * 2, True)
