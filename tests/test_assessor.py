"""From a model, a support set and an embedding to a verdict, and what the verdict says of its making."""

import json
from dataclasses import replace

import numpy as np
import pytest
from conftest import NORTH, crop, embedded, fast_model, shots

import fewpad
from fewpad.calibration.operating_point import ManualThreshold, OperatingPoint
from fewpad.decision import Policy
from fewpad.detector.assessor import Assessor
from fewpad.detector.embedding import embed
from fewpad.detector.features import CONDITION, CONDITION_MEASURES, MEASURE, measures_of
from fewpad.loading import load_model


def support_of(embeddings):
    return {label: [shot.features for shot in shots] for label, shots in embeddings.items()}


@pytest.mark.parametrize("presentation", ["bona_fide", "print", "screen"])
def test_an_assessor_with_no_store_gives_a_registrys_verdict(registry, presentation):
    query = embedded(NORTH, 5, presentation)
    alone, checked = Assessor(fast_model(), support_of(shots(NORTH)), "north").verdict(query), registry.check(query)
    assert (alone.rule, alone.attack) == (checked.rule, checked.attack)
    assert (alone.score, alone.threshold) == pytest.approx((checked.score, checked.threshold), abs=1e-3)


def test_one_frame_among_crops_leaves_the_threshold_of_crops_alone(empty):
    *crops, query = (embed(fast_model(), crop(NORTH, holder), cropped=True) for holder in range(5))
    of_frames = empty.register_country(shots(NORTH, ["bona_fide"]), "north").threshold
    of_crops = empty.register_country(crops, "north", replace=True).threshold
    assert empty.add_shots("north", [embedded(NORTH, 6)]).threshold == pytest.approx(of_crops)
    assert empty.check(query).threshold == pytest.approx(of_crops)
    assert empty.check(embedded(NORTH, 5)).threshold == pytest.approx(of_frames)


@pytest.mark.parametrize("calibrated", [0.01, 0.99])
def test_a_calibration_loosens_no_kind_of_photo_that_it_did_not_measure(calibrated):
    support = support_of(shots(NORTH, ["bona_fide"]))
    defaults = Assessor(fast_model(), support).thresholds
    point = OperatingPoint(manual=ManualThreshold(threshold=calibrated, basis="", kind="frame"))
    stricter = {framing: max(calibrated, default) for framing, default in defaults.items()}
    assert Assessor(fast_model(), support, point=point).thresholds == stricter | {"frame": calibrated}
    assert Assessor(fast_model(), support, point=point, basis="other scores").thresholds == stricter


def test_measures_are_read_by_name_from_old_shots_and_from_those_with_more(empty, tmp_path):
    def as_stored_once(shot):
        condition = np.float32([measures_of(shot.features)[name] for name in CONDITION_MEASURES])
        others = {name: values for name, values in shot.features.items() if not name.startswith(MEASURE)}
        return replace(shot, features=others | {CONDITION: condition})

    first, second, third, fourth = plain = shots(NORTH, ["bona_fide"])["bona_fide"]
    newer = replace(third, features=third.features | {f"{MEASURE}tilt": np.float32([3])})
    empty.register_country(plain, "north")
    expected = empty.check(embedded(NORTH, 5))
    empty.register_country([as_stored_once(first), as_stored_once(second), newer, fourth], "north", replace=True)
    empty.export(tmp_path / "north.fewpad")
    empty.import_countries(tmp_path / "north.fewpad", replace=True)
    assert empty.check(embedded(NORTH, 5)) == expected
    assert measures_of(as_stored_once(first).features).items() <= measures_of(first.features).items()


def test_the_policy_is_stored_with_the_model_and_covered_by_its_fingerprint(tmp_path):
    def saved(policy, folder):
        replace(fast_model(), settings=fast_model().settings.model_copy(update={"policy": policy})).save(folder)
        return load_model(folder)

    strict = Policy.model_validate({"gates": {"too_dark": {"min_brightness": 256}}})
    assert saved(Policy(), tmp_path / "usual").fingerprint != saved(strict, tmp_path / "strict").fingerprint
    assert json.loads((tmp_path / "strict/model.json").read_text())["format_version"] == 5
    with fewpad.Registry(tmp_path / "r", tmp_path / "strict") as registry:
        registry.register_country({"specimen": crop(NORTH, 0)}, "north", cropped=True)
        verdict = registry.check(crop(NORTH, 5), cropped=True)
    assert "too_dark" in verdict.reasons
    assert verdict.provenance.policy == strict.digest


def test_a_verdict_is_plain_json_and_names_what_gave_it(registry):
    registry.add_shots("north", [embedded(NORTH, 6)])
    row = registry.check(embedded(NORTH, 5)).to_dict()
    assert row == json.loads(json.dumps(row))
    assert row["rule"] == "accepted"
    expected = {"model": fast_model().fingerprint, "policy": fast_model().policy.digest, "refit": None}
    assert row["provenance"].items() >= (expected | {"country_version": 2}).items()
