from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import fewpad
from benchmarks.made_up import made_up, support
from fewpad.calibration import basis
from fewpad.calibration.bounds import effective_size
from fewpad.calibration.record import CalibrationRecord, Scored
from fewpad.detector.features import COLOUR, FRAMED, TILE_ODDS


def photos(label, count, first=100):
    return [made_up(0, label, seed) for seed in range(first, first + count)]


@pytest.fixture
def country(empty):
    empty.register_country(support(0), "c")
    return empty


def test_a_bpcer_target_from_bona_fide_photos_alone(country):
    with pytest.raises(fewpad.CalibrationError, match="at least 9 more bona_fide photos"):
        country.calibrate("c", photos("bona_fide", 20) * 2, bpcer=0.1)
    calibrated = country.calibrate("c", photos("bona_fide", 29), bpcer=0.1, force=True)
    lowest = min(verdict.score for verdict in country.check_many(photos("bona_fide", 29)))
    assert lowest - 1e-4 < calibrated.threshold <= lowest
    assert "BPCER of at most 10% with 95% confidence" in calibrated.threshold_source
    assert country.check(made_up(0, "screen", 7)).threshold == calibrated.threshold


def test_an_apcer_target_binds_the_worst_species(country):
    given = {"screen": photos("screen", 46), "foil": photos("bona_fide", 46)}
    with pytest.raises(fewpad.CalibrationError, match=r"26 more pvc photos"):
        country.calibrate("c", given | {"pvc": photos("pvc", 3)}, apcer=0.1)
    errors = country.calibrate("c", given, apcer=0.1).calibration.errors
    passed = [sum(v.score >= v.threshold for v in country.check_many(photos)) for photos in given.values()]
    assert max(passed) == 1 == round(46 * max(errors.values()))  # 46 is the fewest that allow one error


def test_a_change_of_support_makes_it_stale_and_never_looser(country):
    usual = country.country("c").threshold
    strict = country.calibrate("c", {"pvc": photos("bona_fide", 30)}, apcer=0.1)
    assert strict.threshold > usual
    stale = country.add_shots("c", photos("bona_fide", 1, first=50))
    assert (stale.calibration.is_stale, stale.threshold) == (True, strict.threshold)
    assert "stale" in stale.threshold_source
    assert "stale_calibration" in [finding.code for finding in country.doctor()]
    assert country.rollback("c") == strict
    assert country.reset_threshold("c").threshold == usual


def test_support_photos_their_subjects_and_bad_targets_are_refused(country):
    for intruder in (made_up(0, "bona_fide", 0), made_up(0, "bona_fide", 77, subject="0-1")):
        with pytest.raises(fewpad.CalibrationError, match=f"{intruder.name}: .* in the support set"):
            country.calibrate("c", [intruder, *photos("bona_fide", 40)], bpcer=0.1)
    for targets in ({}, {"bpcer": 5}, {"apcer": 0.1, "bpcer": 0.1}, {"bpcer": 0.1, "confidence": 95}):
        with pytest.raises(fewpad.CalibrationError, match="Give one target"):
            country.calibrate("c", photos("bona_fide", 40), **targets)
    with pytest.raises(fewpad.CalibrationError, match="29 more attack photos"):
        country.calibrate("c", photos("bona_fide", 40), apcer=0.1)


def test_many_photos_of_few_subjects_count_for_little():
    rng, subjects = np.random.default_rng(0), np.repeat(list("abcde"), 40)
    assert effective_size(np.repeat(rng.normal(size=5), 40) + rng.normal(0, 0.1, 200), subjects, 0.95) < 6
    assert 10 < effective_size(rng.normal(size=200), subjects, 0.95) < 15


@pytest.mark.parametrize(("subjects", "each", "spread"), [(60, 1, 0), (30, 8, 0.7), (12, 30, 0.3)])
def test_the_bound_holds_as_often_as_it_claims(subjects, each, spread):
    rng, rates = np.random.default_rng(0), []
    for _ in range(150):
        values = rng.normal(rng.normal(0, spread, (subjects, 1)), np.sqrt(1 - spread**2), (subjects, each))
        sample = [
            Scored("bona_fide", str(n), score) for n, scores in enumerate(stats.norm.cdf(values)) for score in scores
        ]
        record = CalibrationRecord(measure="bpcer", target=0.2, confidence=0.9, basis="", photos=sample)
        rates.append(record.solved().threshold)  # scores are uniform, so a threshold is its own error rate
    assert np.mean(np.array(rates) <= 0.2) >= 0.9
    assert np.mean(rates) > 0.06


def test_a_stray_photo_does_not_set_the_threshold(country):
    clean = country.calibrate("c", photos("bona_fide", 29), bpcer=0.1, force=True).threshold
    with_stray = [*photos("bona_fide", 29), made_up(7, "screen", 0)]
    with pytest.warns(fewpad.SupportWarning, match=r"screen 0: left out.*other_design"):
        assert country.calibrate("c", with_stray, bpcer=0.1, force=True).threshold == clean


def glaring(count, first, times=1):
    """Attacks that score far below any threshold."""
    screens = photos("screen", count, first)
    return [replace(e, features=e.features | {TILE_ODDS: e.features[TILE_ODDS] - 6 * times}) for e in screens]


def grey(embeddings):
    return [replace(e, features=e.features | {COLOUR: 0 * e.features[COLOUR]}) for e in embeddings]


def as_crops(embeddings):
    return [replace(e, features={name: v for name, v in e.features.items() if name != FRAMED}) for e in embeddings]


@pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")
@pytest.mark.parametrize("labels", [("bona_fide",), ("bona_fide", "screen")])
def test_an_apcer_target_never_lowers_a_threshold_for_a_species_that_it_did_not_measure(empty, labels):
    usual = empty.register_country(support(0, labels=labels), "c").threshold
    prints, screens = glaring(9, 100), glaring(9, 200)
    no_card = replace(screens[0], quad=None, flaws={"no_card": ""}, features={})
    for given in (
        {"print": prints},
        {"print": grey(prints)},
        {"print": prints, "screen": [no_card]},
        {"print": grey(prints), "screen": screens},
        {"print": prints, "screen": [made_up(7, "screen", seed) for seed in range(9)]},  # of another design
        {"print": prints, "screen": as_crops(screens[1:])},
    ):
        with pytest.warns(fewpad.SupportWarning, match="The threshold stays"):
            assert empty.calibrate("c", given, apcer=0.3).threshold == usual
        assert empty.check(made_up(0, "screen", 50)).threshold == usual
    lowered = empty.calibrate("c", {"print": prints, "screen": screens}, apcer=0.3).threshold
    assert lowered < usual
    # Grey prints must not thin out the prints that only the threshold stops.
    padded = {"print": prints + grey(glaring(30, 300)), "screen": screens}
    assert empty.calibrate("c", padded, apcer=0.3).threshold == lowered


@pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")
def test_nor_does_a_bpcer_target(country):
    poor = {"bona_fide": photos("bona_fide", 8) + glaring(1, 400)}
    with pytest.raises(fewpad.CalibrationError, match=r"lowered from .* 9 photos each of print and screen"):
        country.calibrate("c", poor, bpcer=0.3)
    usual = country.country("c").threshold
    measured = country.calibrate("c", poor | {"print": glaring(9, 100, 3), "screen": glaring(9, 200, 3)}, bpcer=0.3)
    assert measured.threshold == country.calibrate("c", poor, bpcer=0.3, force=True).threshold < usual
    with pytest.raises(fewpad.CalibrationError, match="a veto refuses too many"):
        country.calibrate("c", grey(photos("bona_fide", 9)), bpcer=0.3, force=True)


@pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")
def test_a_calibration_loosens_only_the_kind_of_photo_that_it_measured(country):
    probes = [probe := made_up(0, "screen", 50), *as_crops([probe])]
    frames, crops = (verdict.threshold for verdict in country.check_many(probes))
    attacks = {"print": as_crops(glaring(9, 100)), "screen": as_crops(glaring(9, 200))}
    result = country.calibrate("c", attacks, apcer=0.3)
    assert result.calibration.threshold < min(frames, crops)
    assert [verdict.threshold for verdict in country.check_many(probes)] == [frames, result.calibration.threshold]
    assert result.threshold == frames


@pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")
def test_a_new_scoring_version_makes_it_stale_with_no_write(country, monkeypatch):
    usual = country.country("c").threshold
    assert country.calibrate("c", {"screen": glaring(9, 100)}, apcer=0.3, force=True).threshold < usual
    monkeypatch.setattr(basis, "SCORING_VERSION", basis.SCORING_VERSION + 1)
    revision = country.revision()
    with fewpad.Registry(country.path) as upgraded:
        (stale,) = upgraded.countries()
        assert stale.calibration.is_stale
        assert stale.threshold == upgraded.check(made_up(0, "screen", 50)).threshold == usual
        assert upgraded.revision() == revision


@pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")
def test_a_bpcer_target_that_would_let_its_own_attacks_pass_needs_force(country):
    usual, poor = country.country("c"), photos("bona_fide", 8) + glaring(1, 400)
    for attacks, passing in (
        ({"print": photos("screen", 9, 300), "screen": photos("screen", 9)}, "9 of 9 print, 9 of 9 screen"),
        ({"print": glaring(9, 100, 3), "screen": glaring(9, 200, 3), "pvc": photos("screen", 2, 300)}, "2 of 2 pvc"),
    ):
        with pytest.raises(fewpad.CalibrationError, match=f"would pass: .*{passing}"):
            country.calibrate("c", {"bona_fide": poor} | attacks, bpcer=0.3)
        assert country.country("c") == usual
    assert country.calibrate("c", {"bona_fide": poor} | attacks, bpcer=0.3, force=True).threshold < usual.min_threshold


@pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")
def test_a_promise_names_what_it_covers(country, cli):
    result = country.calibrate("c", {"print": grey(photos("print", 20))}, apcer=0.15)
    promise = result.calibration.promise
    assert "for frames like its 20 print photos (20 of which fail at any threshold" in promise
    assert promise.endswith("nothing for screen or better print or other attacks")
    assert promise in result.threshold_source
    assert promise in cli("show", "c")[1]
    bpcer = country.calibrate("c", photos("bona_fide", 9), bpcer=0.3, force=True).calibration.promise
    assert bpcer.endswith("like its 9 bona_fide photos; it promises nothing for attacks")
