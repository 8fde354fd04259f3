"""Folds, the cross-domain protocol, unequal shots, seeds, the matrix and transductive methods."""

import csv
from collections import Counter
from pathlib import Path

import pytest
from small_data import TINY_OPTIONS, listed, tiny, write_collection

import fewpad
from fewpad.data import read_collection
from fewpad.evaluation import benchmark
from fewpad.evaluation.conditions import Condition, pools_of
from fewpad.evaluation.protocols import folds_of, with_extra_training
from fewpad.evaluation.scorers import DetectorScorer
from fewpad.evaluation.scores import read_scores
from fewpad.learning import FewShotModel
from fewpad.learning.saving.runs import Run

pytestmark = pytest.mark.usefixtures("blank_figures")

SIDES = ("bona_fide", "screen")


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def cameras(names, subjects=20):
    return [photo for name in names for photo in listed(name, dict.fromkeys(SIDES, range(subjects)))]


def countries(photos):
    return "".join(sorted({photo.country for photo in photos}))


def test_folds_test_each_country_once_and_never_train_on_it():
    extra = listed("x", {"bona_fide": range(3)}) + listed("A", {"bona_fide": range(3)})
    folds = [with_extra_training(fold, extra) for fold in folds_of(cameras("abcdef"), test_on="abcde", count=2)]
    assert [(countries(f.training), countries(f.test)) for f in folds] == [("bdfx", "ace"), ("Aacefx", "bd")]
    with pytest.raises(fewpad.DataError, match="2 test countries cannot be split into 3 folds"):
        folds_of(cameras("ab"), count=3)


def test_across_domains_two_cameras_give_the_shots_and_the_other_five_the_queries():
    photos, conditions = cameras("abcdefg"), [Condition(4, 4, True), Condition(4, 0, True)]
    both, alone = pools_of("fold", photos, conditions, 20, 0)[-1].episodes.values()
    pairs = set()
    for episode, without_attacks in zip(both, alone, strict=True):
        for label in SIDES:
            shots, queries = (Counter(photos[p].country for p in s[label]) for s in (episode.support, episode.queries))
            assert (list(shots.values()), list(queries.values())) == ([2, 2], [14] * 5)
            assert not shots.keys() & queries.keys()
            assert {photos[p].label for p in episode.support[label] + episode.queries[label]} == {label}
        pairs.add(frozenset(shots))
        assert (without_attacks.queries, without_attacks.support["screen"]) == (episode.queries, [])
    assert len(pairs) > 8
    with pytest.raises(fewpad.DataError, match=r"too few photos in . and . for 50 shots"):
        pools_of("fold", photos, [Condition(50, 1, True)], 1, 0)


@pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")
def test_one_run_trains_and_embeds_once_for_both_protocols_and_all_support_sets(cli, tmp_path, monkeypatch):
    data, out = write_collection(tmp_path / "data", "abcd", SIDES, subjects=4, each=1), tmp_path / "out"
    extra = write_collection(tmp_path / "extra", "x", ["bona_fide"], subjects=2, each=1)
    for path in extra.rglob("*.png"):
        path.write_bytes(path.read_bytes() + b"\0")  # or it would be a copy of a test photo
    embedded, embed = [], DetectorScorer.embed
    monkeypatch.setattr(DetectorScorer, "embed", lambda s, p: embedded.extend(p := list(p)) or embed(s, p))
    options = ["--folds", 2, "--cross-domain", "--unequal", "2:0", "--unequal", "1:2", "--also-train-on", extra]
    options += ["--cropped", "--shots", 2, "--draws", 2, "--methods", "softmax", "--out", out, *TINY_OPTIONS]
    code, output, errors = cli("benchmark", data, *options)
    assert code == 0, errors
    assert [line for line in errors.splitlines() if "softmax" in line] == [f"softmax, fold-{n}" for n in "12"]
    assert sorted(photo.path for photo in embedded) == sorted(data.rglob("*.png"))
    means = rows_of(out / "means.csv")
    assert [(row["protocol"], row["shots"] + row["attack_shots"]) for row in means] == [
        (protocol, shots) for protocol in ("same-domain", "cross-domain") for shots in ("22", "20", "12")
    ]
    assert all(float(row["eer_low"]) <= float(row["eer"]) <= float(row["eer_high"]) for row in means)
    assert all("cross-domain, 2:0 shots" in text for text in (output, (out / "report.html").read_text()))
    assert len(rows_of(out / "results.csv")) == 3 * (4 + 2)

    # A fold's model, in a registry of the same shots, gives the benchmark's scores.
    model = out / "models/softmax/fold-1"
    assert Run.load(model).fitted_on.keys() == {"b", "d", "x"}
    tested = [photo for photo in read_collection(data, cropped=True) if photo.country in "ac"]
    (episode,) = pools_of("", tested, [condition := Condition(2, 0, True)], 1, 0)[-1].episodes[condition]
    trials = [t for t in read_scores(out / "scores/softmax/fold-1/2+0-shot-cross-domain.csv") if t.draw == "0"]
    with fewpad.Registry(tmp_path / "registry", model) as registry:
        registry.register_country([tested[p].path for p in episode.support["bona_fide"]], "new", cropped=True)
        verdicts = [registry.check(Path(t.photo), country="new", cropped=True, verify_type=False) for t in trials]
    assert [t.score for t in trials] == pytest.approx([v.score for v in verdicts], abs=1e-3)
    assert [t.threshold for t in trials] == pytest.approx([v.threshold for v in verdicts], abs=1e-3)
    assert (cli("benchmark", data, *options)[1], len(embedded)) == (output, 32)


def test_a_matrix_of_a_transductive_method_over_two_seeds(cli, tmp_path):
    data, out = write_collection(tmp_path / "data", "abc", SIDES, each=1), tmp_path / "out"
    options = ["--cropped", "--out", out, "--draws", 2, "--shots", 2, *TINY_OPTIONS, "--set=training.rounds=1"]
    options += ["--matrix", "--train-on", "a", "--train-on", "b", "--seeds", 2, "--methods", "soft-k-means"]
    for _ in ("measured", "resumed"):
        code, output, errors = cli("benchmark", data, *options)
        assert code == 0, errors
        rows = rows_of(out / "results.csv")
        assert [(r["fold"] + r["country"], r["seeds"], r["transductive"], r["unseen"]) for r in rows] == [
            (pair, "2", "True", "True") for pair in ("ab", "ac", "ba", "bc")
        ]
        assert all("soft-k-means (transductive)" in text for text in (output, (out / "report.html").read_text()))
    assert [list(row.values())[1:] for row in rows_of(out / "matrix.csv")] == [
        ["a", "", rows[0]["eer"], rows[1]["eer"]],
        ["b", rows[2]["eer"], "", rows[3]["eer"]],
    ]
    assert "EER by training and test country" in (out / "report.html").read_text()
    runs = [Run.load(out / "models/soft-k-means" / name) for name in ("b", "b-seed-1")]
    assert [(run.config.training.seed, list(run.fitted_on)) for run in runs] == [(0, ["b"]), (1, ["b"])]
    first, second = (read_scores(out / f"scores/soft-k-means/b/c/2-shot{seed}.csv") for seed in ("", "-seed-1"))
    assert [t.photo for t in first] == [t.photo for t in second]
    assert [t.score for t in first] != [t.score for t in second]


def test_a_function_is_given_each_seed_and_a_finished_model_is_measured_once(tmp_path):
    photos, calls = read_collection(write_collection(tmp_path, "ab", SIDES, each=1), cropped=True), []

    def untrained(training, seed):
        calls.append((countries(training), seed))
        return FewShotModel.from_config(tiny("soft-k-means", training__seed=seed))

    methods = {"function": untrained, "object": FewShotModel.from_config(tiny("prototypical"))}
    results = benchmark(photos, methods, matrix=True, seeds=2, shots=2, draws=1)
    assert calls == [("a", 0), ("a", 1), ("b", 0), ("b", 1)]
    assert [(row["seeds"], row["transductive"]) for row in results.means()] == [(2, True), (1, False)]
    assert {name: list(row) for name, row in results.matrix("object").items()} == {"not trained": ["a", "b"]}
    axes = results.plot_matrix("function").axes[0]
    assert [text.get_position() for text in axes.texts] == [(1, 0), (0, 1)]
    assert axes.texts[0].get_text() == f"{100 * results.table()[0]['eer']:.1f}"
    for figure in (results.plot_det(), results.plot_shots()):
        assert [line.get_label() for line in figure.axes[0].lines] == ["function (transductive)", "object"]
    with pytest.raises(fewpad.ConfigError, match="needs a parameter `seed`"):
        benchmark(photos, {"function": lambda training: untrained(training, 0)}, seeds=2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--cross-domain"], "--folds 2"),
        (["--unequal", "4"], "4:0"),
        (["--unequal", "0:4"], "1 or more bona fide shots"),
        (["--folds", 2, "--train-on", "a"], "Choose one way"),
        (["--matrix", "--cross-domain"], "apart"),
    ],
)
def test_options_that_cannot_work_are_refused_before_any_work(cli, collection, tmp_path, options, cause):
    code, _, errors = cli("benchmark", collection, "--methods", "fast-refit", "--out", tmp_path / "out", *options)
    assert (code, cause in errors, (tmp_path / "out").exists()) == (2, True, False)
