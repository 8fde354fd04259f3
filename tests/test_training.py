import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from small_data import TINY_OPTIONS, patch, tiny
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import fewpad
from fewpad.data.collection import read_collection
from fewpad.decision.assessment import score_of
from fewpad.learning import FewShotModel
from fewpad.learning.config_files import BUILT_IN, load_config
from fewpad.learning.saving.runs import Run
from fewpad.learning.train import split_for, train, train_weights
from fewpad.learning.training.loop import Loop
from fewpad.learning.tune import tune

LABELS = ("bona_fide", "print", "screen")


@pytest.fixture(scope="module")
def photos(collection):
    return read_collection(collection, cropped=True)


def same_weights(first, second, tolerance=0.0):
    ours, theirs = (load_file(folder / "network.safetensors") for folder in (first, second))
    return all(torch.allclose(ours[name], theirs[name], atol=tolerance, rtol=0) for name in ours)


@pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")
@pytest.mark.parametrize(
    ("head", "options"),
    [
        ("prototypical", {}),
        ("relation", {"training__steps": 25}),
        ("nearest-neighbours", {"backbone__training": "lora", "backbone__name": "test_vit"}),
        ("softmax", {}),
        ("default", {"view__kind": "tiles", "backbone__stage": 2, "backbone__pooling": "texture"}),
    ],
)
def test_a_registry_uses_the_model_at_once_and_scores_as_torch_does(head, options, photos, tmp_path):
    config = tiny("prototypical", head__name=head, **options)
    train(config, tmp_path / "model", photos)
    support = {label: [patch(label, 900 + 10 * n + seed) for seed in range(3)] for n, label in enumerate(LABELS)}
    queries = [patch(label, 999 + n) for n, label in enumerate(LABELS)]
    with fewpad.Registry(tmp_path / "registry", tmp_path / "model") as registry:
        registry.register_country(support, "new", cropped=True)
        registry.register_country(support["bona_fide"], "lean", cropped=True)
        scores, lean = (
            [v.score for v in registry.check_many(queries, country=name, cropped=True, verify_type=False)]
            for name in ("new", "lean")
        )
        table = registry.model.settings.scoring.thresholds["patch"]
        centre, deviation, margin = (
            table.at(values, 3, 3) for values in (table.centres, table.deviations, table.margins)
        )
        assert registry.explain(queries[0], country="new", cropped=True)[0].threshold == pytest.approx(
            score_of(-margin)
        )
    network = FewShotModel.load(tmp_path / "model")
    shots = {label: network.embed([view[None] for view in views]) for label, views in support.items()}
    odds = network.log_odds(shots, network.embed([view[None] for view in queries]))
    assert scores == pytest.approx([score_of((value - centre) / deviation) for value in odds], abs=1e-3)
    assert scores[0] > max(scores[1:])
    assert lean[0] > np.mean(lean[1:])


@pytest.mark.parametrize("name", ["fine-tune", "anil", "maml"])
def test_heads_that_need_gradients_train_but_make_no_registry(name, photos, tmp_path):
    if name != "fine-tune":
        pytest.importorskip("learn2learn")
    config = tiny(name, head__inner_steps=1, head__inner_rate=1e-3, training__rounds=1)
    run = train(config, tmp_path / "model", photos)
    untrained, trained = FewShotModel.from_config(config, 3).learned(), FewShotModel.load(tmp_path / "model").learned()
    assert not torch.equal(*(weights["encoder.network.conv1.0.weight"] for weights in (untrained, trained)))
    assert run.progress.best.eer < 0.3
    with pytest.raises(fewpad.ModelError, match="only `fewpad benchmark`"):
        fewpad.Registry(tmp_path / "registry", tmp_path / "model")


def test_validation_never_meets_a_training_subject(photos):
    for countries in ([], ["b"]):
        kept, split = split_for(photos, tiny("softmax", validation__countries=countries))
        training, shots, queries = (
            {(p.country, p.subject) for p in side} for side in (kept, split.shots, split.queries)
        )
        assert queries
        assert not queries & (training | shots)
    assert {country for country, _ in training} == {"a", "c"}


def test_early_stopping_keeps_the_best_round_and_logs_each(photos, tmp_path, monkeypatch):
    rates, weights = iter([0.3, 0.1, 0.2, 0.2, 0.0]), []

    def validate(network, *_):
        weights.append(network.learned())
        return (next(rates), 1)

    monkeypatch.setattr("fewpad.learning.training.loop.validate", validate)
    config = tiny("softmax", training__rounds=9, training__steps=1, validation__patience=2)
    progress = train_weights(config, tmp_path / "run", photos).progress
    assert (progress.step, progress.best.round) == (4, 2)
    assert all(
        torch.equal(kept, weights[1][name]) for name, kept in FewShotModel.load(tmp_path / "run").learned().items()
    )
    logged = EventAccumulator(str(tmp_path / "run/logs")).Reload().Scalars("validation/eer")
    assert [event.value for event in logged] == pytest.approx([0.3, 0.1, 0.2, 0.2])


def command(collection, out, *options):
    return ["-m", "fewpad", "train", "fine-tune", "--data", collection, "--out", out, *TINY_OPTIONS, *options]


def test_a_killed_run_goes_on_to_the_same_weights(cli, collection, tmp_path, monkeypatch):
    monkeypatch.setenv("FEWPAD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("OMP_NUM_THREADS", str(torch.get_num_threads()))
    settings = ("training.rounds=6", "head.dropout=0.3", "augmentation.colour=0.1", "validation.select_by=last")
    options = [f"--set={setting}" for setting in (*settings, "head.inner_steps=1", "training.schedule=cosine")]
    with subprocess.Popen([sys.executable, *command(collection, tmp_path / "killed", *options)]) as child:
        while not (tmp_path / "killed/checkpoint.safetensors").exists() and child.poll() is None:
            time.sleep(0.01)
        child.kill()
    assert child.returncode in (-getattr(signal, "SIGKILL", 0), 1)
    assert Run.load(tmp_path / "killed").progress is None
    resumed, unbroken = (cli(*command(collection, tmp_path / name, *options)[2:]) for name in ("killed", "unbroken"))
    assert resumed[0] == unbroken[0] == 0
    assert "Round 1:" in unbroken[2]
    assert "Round 1:" not in resumed[2]
    assert same_weights(tmp_path / "killed", tmp_path / "unbroken")
    assert not (tmp_path / "killed/checkpoint.safetensors").exists()


def test_two_processes_learn_what_one_learns_from_both_batches(cli, collection, tmp_path, monkeypatch):
    monkeypatch.setenv("FEWPAD_CACHE", str(tmp_path / "cache"))
    options = ["--set=backbone.name=test_vit", "--set=training.steps=2", "--set=validation.select_by=last"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    world = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    world |= {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}
    children = [
        subprocess.Popen(
            [sys.executable, *command(collection, tmp_path / "two", *options)],
            env=os.environ | world | {"RANK": rank, "LOCAL_RANK": rank},
        )
        for rank in "01"
    ]
    assert [child.wait(300) for child in children] == [0, 0]
    for name, accumulation in (("both", 2), ("half", 1)):
        cli(*command(collection, tmp_path / name, *options, f"--set=training.accumulation={accumulation}")[2:])
    ours, both, half = (load_file(tmp_path / name / "network.safetensors") for name in ("two", "both", "half"))
    gaps = [sum((ours[key] - other[key]).abs().sum() for key in ours) for other in (both, half)]
    assert gaps[0] < gaps[1] / 20


def test_a_folder_with_another_run_or_other_files_is_left_alone(photos, tmp_path):
    config = tiny("softmax", training__rounds=1, training__steps=1)
    train_weights(config, tmp_path / "run", photos)
    with pytest.raises(fewpad.ConfigError, match="another config"):
        train_weights(tiny("softmax"), tmp_path / "run", photos)
    with pytest.raises(fewpad.ConfigError, match="other photos"):
        train_weights(config, tmp_path / "run", photos[1:])
    with pytest.raises(fewpad.ConfigError, match="holds no training run"):
        train_weights(config, tmp_path, photos)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[training]\nlearning_rat = 1", "training.learning_rat: there is no such key"),
        ("[training]\nrounds = -1", "training.rounds: Input should be greater"),
        ("[head]\nname = 'proto'", "prototypical, relation"),
        ("[head]\nname = 'prompts'", "needs a backbone from open_clip"),
        ("[head]\nhiden = 3", "head.hiden: there is no such key"),
        ("[search.space]\n'head.dropout' = [0.5, 2]", "search.space: head.dropout"),
        ("extends = 'mine.toml'", "extends itself"),
        ("extends = 'Relation'", "extends = 'Relation' is neither a file nor a built-in config"),
        ("rounds: 3", "cannot be read as TOML"),
    ],
)
def test_a_bad_config_is_named_with_its_key(cli, tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)
    code, _, errors = cli("train", tmp_path / "mine.toml")
    assert code == 2
    assert "mine.toml" in errors
    assert cause in errors


def test_a_config_extends_another_and_its_paths_are_its_own(tmp_path):
    assert all(load_config(name).view.side for name in BUILT_IN)
    text = "extends = 'clip-zero-shot'\nout = 'm'\n[data]\npaths = ['d']\n[head.prompts]\nbona_fide = 'a'\npvc = 'b'"
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8-sig")
    config = load_config(tmp_path / "mine.toml")
    assert (config.out, config.data.paths) == (tmp_path / "m", (tmp_path / "d",))
    assert (config.head.name, config.head.prompts) == ("prompts", {"bona_fide": "a", "pvc": "b"})


def test_workers_share_a_search_that_prunes_and_ends_in_a_model(cli, collection, tmp_path, monkeypatch):
    import optuna

    # One worker's three trials go well. The second worker's go badly from their first round.
    rates = iter([0.3, 0.3, 0.1, 0.05, 0.2, 0.2, 0.9, 0.9])
    monkeypatch.setattr("fewpad.learning.training.loop.validate", lambda *_: (next(rates), 1))
    storage = f"sqlite:///{tmp_path}/study.db"
    options = ["--data", collection, "--out", tmp_path / "search", "--storage", storage, *TINY_OPTIONS]
    for trials in (3, 5):
        code, output, errors = cli(
            "tune", "softmax", *options, "--set=training.steps=1", f"--set=search.trials={trials}"
        )
        assert code == 0, errors
    trials = optuna.load_study(study_name="fewpad", storage=storage).trials
    assert [trial.state.name for trial in trials] == ["COMPLETE"] * 3 + ["PRUNED"] * 2
    assert output.endswith(f"--model {tmp_path / 'search'}\n")
    (best,) = (
        run.parent
        for run in tmp_path.glob("search/*/*/training.json")
        if Run.load(run.parent).config.training.learning_rate == trials[1].params["training.learning_rate"]
    )
    assert same_weights(best, tmp_path / "search")
    fewpad.Registry(tmp_path / "registry", tmp_path / "search").close()
    assert "another config" in cli("tune", "relation", *options)[2]


def test_a_grid_is_tried_once_in_full_despite_an_interruption_and_a_divergence(photos, tmp_path, monkeypatch):
    tried = []

    def validated(loop, split, measure=Loop._validated):
        tried.append(rate := loop._settings.learning_rate)
        if len(tried) == 2:
            raise KeyboardInterrupt
        monkeypatch.setattr("fewpad.learning.training.loop.validate", lambda *_: (rate, 1))
        return measure(loop, split)

    monkeypatch.setattr(Loop, "_validated", validated)
    space = {"training.learning_rate": [1e-2, 1e-4, 1e30, 1e-3]}
    config = tiny("softmax", training__rounds=1, training__steps=3, search__space=space)
    with pytest.raises(KeyboardInterrupt):
        tune(config, tmp_path / "search", photos)
    assert tune(config, tmp_path / "search", photos)[1] == {"training.learning_rate": 1e-4}
    assert (sorted(set(tried)), len(tried), tried[1]) == ([1e-4, 1e-3, 1e-2], 4, tried[2])
