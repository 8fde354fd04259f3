import json
import re

import numpy as np
import pytest
from scipy import stats

from fewpad.evaluation.scores import Trial, read_scores, write_scores
from fewpad.evaluation.summary import in_percent, summarise
from fewpad.metrics import av_rank, eer, error_rates

BONA_FIDE = [0.35, 0.5, 0.55, 0.62, 0.65, 0.7, 0.8, 0.85, 0.9, 0.95]
ATTACKS = {
    "print": [0.05, 0.1, 0.1, 0.15, 0.2, 0.2, 0.25, 0.3, 0.3, 0.4],
    "screen": [0.1, 0.2, 0.3, 0.35, 0.4, 0.45, 0.5, 0.5, 0.6, 0.75],
}
BOB = "claimed_id,test_label,is_bonafide,attack_type,score\n" + "".join(
    f"{subject},photo {subject},{not species},{species},{score}\n"
    for species, scores in ({"": BONA_FIDE} | ATTACKS).items()
    for subject, score in enumerate(scores)
)


def test_the_worked_example():
    rates = error_rates(BONA_FIDE, ATTACKS)
    assert rates == pytest.approx({"eer": 0.15, "bpcer10": 0.3, "bpcer20": 0.6, "bpcer100": 0.6})
    assert av_rank(rates) == pytest.approx(0.54)


def test_error_rates_accept_a_score_at_the_threshold():
    assert eer([3, 4, 5, 1], {"a": [0, 2], "b": [-1, 6]}) == 0.25
    assert error_rates([1, 1], {"a": [1, 1]}) == {"eer": 0.5, "bpcer10": 1, "bpcer20": 1, "bpcer100": 1}


def bpcer(bona_fide, threshold):
    return np.mean(bona_fide < threshold)


def worst_apcer(attacks, threshold):
    return max(np.mean(scores >= threshold) for scores in attacks.values())


@pytest.mark.parametrize("seed", range(20))
def test_against_trying_every_threshold(seed):
    rng = np.random.default_rng(seed)
    real = rng.normal(1.5, 1, rng.integers(1, 60)).round(1)
    attacks = {name: rng.normal(mean, 1, rng.integers(1, 120)).round(1) for name, mean in (("a", 0), ("b", -1))}
    thresholds, rates = np.arange(-60, 70) / 10, error_rates(real, attacks)
    for name, limit in (("bpcer10", 0.1), ("bpcer20", 0.05), ("bpcer100", 0.01)):
        assert rates[name] == pytest.approx(min(bpcer(real, t) for t in thresholds if worst_apcer(attacks, t) <= limit))
    pairs = [(bpcer(real, t), worst_apcer({"all": np.concatenate(list(attacks.values()))}, t)) for t in thresholds]
    assert rates["eer"] == pytest.approx(np.mean(min(pairs, key=lambda pair: round(abs(pair[0] - pair[1]), 9))))


@pytest.mark.parametrize("text", [BOB, BOB.replace(",", ";").replace(".", ",").upper()])
def test_the_command_on_a_file_of_bobs(cli, tmp_path, text):
    (tmp_path / "scores.csv").write_text(text)
    figures = json.loads(cli("metrics", tmp_path / "scores.csv", "--json", "--threshold", 0.5)[1])
    assert [figures[name] for name in ("eer", "bpcer10", "bpcer20", "bpcer100")] == pytest.approx([0.15, 0.3, 0.6, 0.6])
    assert (figures["bpcer"], figures["apcer"], figures["apcer_by_species"]["print"]) == (0.1, 0.4, 0)
    assert figures["intervals"]["eer"][0] < 0.15 < figures["intervals"]["eer"][1]
    assert "15.0 (" in cli("metrics", tmp_path / "scores.csv")[1]


def test_a_threshold_from_development_data_and_photos_with_no_answer(cli, tmp_path):
    (tmp_path / "dev.csv").write_text("is_bonafide,score\n1,0.9\n1,0.7\n0,0.2\n")
    (tmp_path / "test.csv").write_text(BOB + "a,b,True,,\n" * 10 + "a,b,False,print,nan\n" * 30)
    figures = json.loads(cli("metrics", tmp_path / "test.csv", "--dev", tmp_path / "dev.csv", "--json")[1])
    assert [figures[name] for name in ("threshold", "bpcer", "bpnrr", "apnrr")] == [0.7, 0.5, 0.5, 0.75]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BOB.replace("0.62", "high"), "line 5: the score 'high' is not a number"),
        (BOB.replace("False", "True"), "both bona fide photos and attacks"),
        (BOB.replace("0.62", '"1,250"'), "ambiguous"),
        (BOB.replace("False", "maybe"), "must be True or False"),
        (BOB[: BOB.rindex(",")], "cut off"),
        ("", "no line names the columns"),
    ],
)
def test_a_bad_score_file_is_named(cli, tmp_path, text, cause):
    (tmp_path / "scores.csv").write_text(text)
    code, _, errors = cli("metrics", tmp_path / "scores.csv")
    assert code == 2
    assert "scores.csv" in errors
    assert cause in errors


def simulated(rng, subject_spread, draw_spread=0.0, subjects=20, draws=1):
    """Without a spread of draws, the true EER is 15.9%."""
    offsets, noise = rng.normal(0, subject_spread, (subjects, 2)), np.sqrt(1 - subject_spread**2)
    return [
        Trial(str(subject), "", label, gap * side + offsets[subject, side] + rng.normal(0, noise), draw=str(draw))
        for draw, gap in enumerate(rng.normal(2, draw_spread, draws))
        for subject in range(subjects)
        for side, label in enumerate(("print", "bona_fide"))
        for _ in range(6)
    ]


def test_intervals_cover_the_truth_though_a_subjects_photos_are_alike():
    rng = np.random.default_rng(0)
    intervals = np.array([summarise(simulated(rng, 0.8)).intervals["eer"] for _ in range(300)])
    assert np.mean((intervals[:, 0] <= 0.159) & (intervals[:, 1] >= 0.159)) >= 0.87
    assert np.diff(intervals).mean() < 0.25


def test_an_interval_holds_its_own_figure_where_each_country_has_one_attack_that_outscores_all():
    trials = [Trial("best", "", "print", 99, draw="0"), *simulated(np.random.default_rng(0), 0, subjects=10)]
    summary = summarise([trial._replace(country=f"c{number}") for number in range(24) for trial in trials])
    assert summary.figures["bpcer100"] == 1
    assert all(low <= summary.values[name] <= high for name, (low, high) in summary.intervals.items())


def test_intervals_widen_with_the_spread_of_support_draws_and_need_two_subjects():
    steady, unsteady = (
        np.diff(summarise(simulated(np.random.default_rng(0), 0, spread, draws=6)).intervals["eer"])
        for spread in (0, 1.5)
    )
    assert unsteady > 1.5 * steady
    lone = summarise(simulated(np.random.default_rng(0), 0, subjects=1))
    assert "eer" not in lone.intervals
    assert in_percent(lone, "eer").endswith("(0.0 to 100.0)")


def test_our_files_keep_every_digit_and_run_no_formula(tmp_path):
    write_scores(tmp_path / "s.csv", [Trial("=1+1", "a.jpg", "print", -1 / 3, 0.0, "@peru", "0")])
    assert read_scores(tmp_path / "s.csv") == [Trial("'=1+1", "a.jpg", "print", -1 / 3, 0.0, "'@peru", "0")]


def test_every_printed_rate_of_three_photos_has_its_count_and_a_wide_interval(cli, tmp_path):
    (tmp_path / "s.csv").write_text("is_bonafide,score\n1,0.9\n1,0.7\n1,0.8\n0,0.2\n0,0.3\n0,0.1\n")
    lines = cli("metrics", tmp_path / "s.csv", "--threshold", 0.5)[1].splitlines()[2:]
    rows = {name: rest for name, *rest in (re.split(r"\s{2,}", line.strip()) for line in lines)}
    assert rows == {
        "EER": ["0.0 (0.0 to 70.8)", "3 bona fide, 3 attacks"],
        **{n: ["0.0 (0.0 to 100.0)", "3 bona fide, 3 attacks"] for n in ("BPCER10", "BPCER20", "BPCER100", "AVRank")},
        **{n: ["0.0 (0.0 to 70.8)", "0 of 3"] for n in ("BPCER", "APCER, attack", "BPNRR", "APNRR, attack")},
    }


@pytest.mark.parametrize(("errors", "subjects"), [(0, 5), (1, 3), (7, 40), (9, 9)])
def test_a_rates_interval_is_the_exact_binomial_one_however_often_a_subject_is_scored(errors, subjects):
    trials = [
        Trial(str(subject), "", "bona_fide", float(subject >= errors), 0.5, draw=str(draw))
        for subject in range(subjects)
        for draw in range(20)
    ]
    expected = stats.binomtest(errors, subjects).proportion_ci(method="exact")
    assert summarise(trials).intervals["bpcer"] == pytest.approx(tuple(expected), abs=1e-6)


def test_a_rates_interval_covers_the_truth_when_the_threshold_varies_by_draw():
    rng, hits = np.random.default_rng(0), 0
    for _ in range(100):
        scores, thresholds = rng.normal(0, 1, 150), rng.normal(-1, 0.7, 8)
        trials = [
            Trial(str(n), "", "bona_fide", score, threshold, draw=str(draw))
            for draw, threshold in enumerate(thresholds.tolist())
            for n, score in enumerate(scores.tolist())
        ]
        low, high = summarise(trials).intervals["bpcer"]
        hits += low <= stats.norm.cdf(-1 / np.hypot(1, 0.7)) <= high
    assert hits >= 88


def test_seeds_that_disagree_widen_an_interval_and_seeds_that_agree_do_not_narrow_it():
    trials = [trial._replace(threshold=1) for trial in simulated(np.random.default_rng(0), 0, subjects=100)]

    def summary_of(*shifts):
        shifted = ((str(seed), shift, t) for seed, shift in enumerate(shifts) for t in trials)
        return summarise([t._replace(seed=s, score=t.score + shift * (t.label == "print")) for s, shift, t in shifted])

    alone, alike, apart = summary_of(0), summary_of(0, 0, 0), summary_of(-0.3, 0, 0.3)
    for name in ("eer", "apcer"):
        values = [summary_of(shift).values[name] for shift in (-0.3, 0, 0.3)]
        low, high = stats.t.interval(0.95, 2, np.mean(values), stats.sem(values))
        assert alike.intervals[name] == pytest.approx(alone.intervals[name])
        assert apart.values[name] == pytest.approx(np.mean(values))
        assert apart.intervals[name][0] <= max(0, low) < alone.intervals[name][0]
        assert high < apart.intervals[name][1] < high + 0.03
