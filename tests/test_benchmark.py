import csv
import json
import shutil
from statistics import fmean

import pytest
from browsing import chromium
from PIL import Image
from small_data import TINY_OPTIONS, patch, write_collection, write_dlc2021

import fewpad
from experiments import few_shot_paper
from fewpad.evaluation.cells import Cell
from fewpad.evaluation.conditions import Condition
from fewpad.evaluation.results import Results
from fewpad.evaluation.scores import Trial, read_scores
from fewpad.learning.saving.runs import Run

pytestmark = pytest.mark.usefixtures("blank_figures")


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def benchmark(cli, data, out, *options):
    return cli("benchmark", data, "--cropped", "--out", out, "--draws", 3, "--shots", 2, *TINY_OPTIONS, *options)


def test_each_type_left_out_on_the_same_episodes_and_resumed(cli, tmp_path, monkeypatch):
    collection = write_collection(tmp_path / "data", "ab", each=1)
    out, methods = tmp_path / "out", ("--methods", "softmax", "prototypical")
    code, output, errors = benchmark(cli, collection, out, *methods)
    assert code == 0, errors
    assert "warning" not in errors
    rows = rows_of(out / "results.csv")
    assert [(row["method"], row["country"], row["unseen"]) for row in rows] == [
        (method, country, "True") for method in methods[1:] for country in "ab"
    ]
    assert all(float(row["eer_low"]) <= float(row["eer"]) < 0.2 for row in rows)
    assert list(Run.load(out / "models/softmax/without b").fitted_on) == ["a"]
    fewpad.Registry(tmp_path / "registry", out / "models/softmax/without b").close()
    first, second = (read_scores(out / f"scores/{method}/b/2-shot.csv") for method in methods[1:])
    assert [(trial.draw, trial.photo) for trial in first] == [(trial.draw, trial.photo) for trial in second]
    figures = json.loads(cli("metrics", out / "scores/prototypical/b/2-shot.csv", "--json")[1])
    assert all(figures[name] == float(rows[3][name]) for name in ("eer", "bpcer10", "bpcer20", "bpcer100"))

    (out / "scores/prototypical/b/2-shot.csv").unlink()
    monkeypatch.setattr("fewpad.learning.model.Loop", lambda *_: pytest.fail("trained again"))
    _, again, errors = benchmark(cli, collection, out, *methods)
    assert (again, rows_of(out / "results.csv")) == (output, rows)
    assert [line for line in errors.splitlines() if "without" in line] == ["prototypical, without b"]
    for change in (("--seed", 1), ("--set", "training.steps=9")):
        assert "other data or settings" in benchmark(cli, collection, out, *methods, *change)[2]


def test_a_sweep_after_training_on_one_type(cli, tmp_path):
    data, out = write_collection(tmp_path / "data", "ab", ("bona_fide", "screen"), each=5), tmp_path / "out"
    assert benchmark(cli, data, out, "--methods", "prototypical", "--train-on", "a", "--sweep")[0] == 0
    assert [(row["country"], row["shots"]) for row in rows_of(out / "results.csv")] == [("b", "2")]
    assert [row["shots"] for row in rows_of(out / "sweep.csv")] == ["1", "2", "4", "8", "16"]
    assert "by the number of shots" in (out / "report.html").read_text()
    code, _, errors = benchmark(cli, data, tmp_path / "other", "--methods", "fast", "--shots", 40)
    assert (code, "a is too small for 40 shots" in errors, (tmp_path / "other").exists()) == (2, True, False)


def test_a_country_that_the_model_saw_is_never_called_unseen(cli, collection, tmp_path):
    cli("train", "fine-tune", "--data", collection, "--leave-out", "c", "--out", tmp_path / "mine", *TINY_OPTIONS)
    data = shutil.copytree(collection, tmp_path / "data")
    (data / "b").rename(data / "renamed")
    _, output, errors = benchmark(cli, data, tmp_path / "out", "--methods", tmp_path / "mine")
    unseen = {row["country"]: row["unseen"] for row in rows_of(tmp_path / "out/results.csv")}
    assert unseen == {"a": "False", "c": "True", "renamed": "False"}
    assert "mine was fitted on renamed" in errors
    assert output.splitlines()[2].split()[:2] == ["mine", "1"]


def test_confounds_bad_files_and_hostile_names_in_the_report(cli, tmp_path):
    name = "=<img src=x onerror=alert(1)>$x^$"
    for seed in range(10):
        for label, size, suffix in (("bona_fide", (32, 32), "png"), (name, (32, 48), "jpg")):
            (tmp_path / "data" / name / label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(patch("screen", seed, size)).save(tmp_path / "data" / name / label / f"{seed}.{suffix}")
    for seed in range(3):
        (tmp_path / "data" / name / f"bona_fide/empty{seed}.png").touch()
    for options, has_images in (([], False), (["--with-images"], True)):
        code, _, errors = benchmark(cli, tmp_path / "data", tmp_path / "out", "--methods", "fast", *options)
        assert code == 0, errors
        page = (tmp_path / "out/report.html").read_text()
        assert ("data:image/jpeg" in page) == has_images
    assert all(f"the {clue} alone tells" in text for clue in ("image size", "file format") for text in (errors, page))
    assert "<img src=x" not in page
    assert page.count('src="') == page.count('src="data:') > 0
    (row,) = rows_of(tmp_path / "out/results.csv")
    assert row["country"] == f"'{name}"
    assert float(row["bpnrr"]) > 0 == float(row["apnrr"])


@pytest.mark.skipif(not shutil.which("chromedriver"), reason="chromium and chromedriver are not on the PATH")
def test_the_reports_tables_fit_a_laptops_window(tmp_path):
    labels, country = ("bona_fide", "composite", "print", "screen"), "rus_internalpassport"
    trials = [Trial(str(n), "", c, n % 7 / 7, 0.5, country, "0", "retry") for n in range(9) for c in labels]
    Results(4, "", [Cell("smolvlm-large-discriminative", country, Condition(4, 4), False, trials, [])], []).write(
        tmp_path
    )
    with chromium() as driver:
        driver.set_window_size(1024, 800)
        driver.get((tmp_path / "report.html").as_uri())
        edges = "return [...document.querySelectorAll('table')].map(t => innerWidth - t.getBoundingClientRect().right)"
        room = driver.execute_script(edges)
    assert len(room) == 2
    assert min(room) >= 16  # the page's padding


def test_an_unknown_method_lists_the_known(cli, collection, tmp_path):
    code, _, errors = benchmark(cli, collection, tmp_path / "out", "--methods", "fast", "protonet")
    assert (code, "default, fast, default-refit" in errors, (tmp_path / "out").exists()) == (2, True, False)


@pytest.mark.parametrize("experiment", ["one-type", "leave-one-out", "type-classifier"])
def test_the_few_shot_papers_experiments(experiment, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(few_shot_paper, "TYPES", few_shot_paper.TYPES[: 5 if experiment == "type-classifier" else 2])
    data = write_dlc2021(tmp_path / "dlc", few_shot_paper.TYPES, documents=7)
    options = [*TINY_OPTIONS, "--set=training.rounds=1", "--set=training.steps=2", "--set=episodes.queries=1"]
    if experiment == "type-classifier":  # a tint for each type, which the nearest specimen then gives away
        for number, name in enumerate(few_shot_paper.TYPES):
            for path in data.glob(f"clips/images/{name}/*/*.jpg"):
                Image.new("RGB", (64, 48), [(255, 0, 0), (0, 255, 0), (0, 0, 255), "white", "black"][number]).save(path)
    few_shot_paper.main([experiment, str(data), "--out", str(tmp_path), *options, "--methods", "prototypical"])
    output = capsys.readouterr().out
    if experiment == "type-classifier":
        assert "Ours: 100.0% of 90 frames of 5 types" in output
        return
    rows = rows_of(tmp_path / experiment / "results.csv")
    assert {row["country"] for row in rows} == set(few_shot_paper.TYPES) - (
        {"esp_id"} if experiment == "one-type" else set()
    )
    assert f"| prototypical | {100 * fmean(float(row['eer']) for row in rows):.1f} " in output
