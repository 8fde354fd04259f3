import numpy as np
import pytest
from scipy import stats

import fewpad
from benchmarks.made_up import made_up, support
from fewpad.evaluation.bounds import effective_size
from fewpad.registry.calibration_record import CalibrationRecord, Scored


def photos(label, count, first=100):
    return [made_up(0, label, seed) for seed in range(first, first + count)]


@pytest.fixture
def country(empty):
    empty.register_country(support(0), "c")
    return empty


def test_a_bpcer_target_from_bona_fide_photos_alone(country):
    with pytest.raises(fewpad.CalibrationError, match="at least 9 more bona_fide photos"):
        country.calibrate("c", photos("bona_fide", 20) * 2, bpcer=0.1)
    calibrated = country.calibrate("c", photos("bona_fide", 29), bpcer=0.1)
    lowest = min(verdict.score for verdict in country.check_many(photos("bona_fide", 29)))
    assert lowest - 1e-4 < calibrated.threshold <= lowest
    assert "BPCER of at most 10% with 95% confidence" in calibrated.threshold_source
    assert country.check(made_up(0, "screen", 7)).threshold == calibrated.threshold


def test_an_apcer_target_binds_the_worst_species(country):
    given = {"screen": photos("screen", 46), "foil": photos("bona_fide", 46)}
    with pytest.raises(fewpad.CalibrationError, match=r"26 more pvc photos"):
        country.calibrate("c", given | {"pvc": photos("pvc", 3)}, apcer=0.1)
    errors = country.calibrate("c", given, apcer=0.1).calibration.errors
    passed = [sum(v.score >= v.threshold for v in country.check_many(own)) for own in given.values()]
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
        sample = [Scored("bona_fide", str(n), score) for n, own in enumerate(stats.norm.cdf(values)) for score in own]
        record = CalibrationRecord(measure="bpcer", target=0.2, confidence=0.9, basis="", photos=sample)
        rates.append(record.solved().threshold)  # scores are uniform, so a threshold is its own error rate
    assert np.mean(np.array(rates) <= 0.2) >= 0.9
    assert np.mean(rates) > 0.06


def test_a_stray_photo_does_not_set_the_threshold(country):
    clean = country.calibrate("c", photos("bona_fide", 29), bpcer=0.1).threshold
    with pytest.warns(fewpad.SupportWarning, match=r"screen 0: left out.*other_design"):
        assert country.calibrate("c", [*photos("bona_fide", 29), made_up(7, "screen", 0)], bpcer=0.1).threshold == clean


def test_an_apcer_on_other_species_never_loosens_a_country(country):
    usual = country.country("c").threshold
    assert country.calibrate("c", {"foil": photos("screen", 30)}, apcer=0.1).threshold == usual
    assert country.calibrate("c", {"screen": photos("screen", 30)}, apcer=0.1).threshold < usual
