"""Code that moves a score must raise the scoring version, so that users' calibrations turn stale."""

import json

import pytest

from experiments.golden_scores import MODELS, SCORES, measured, moved, repinned

ADVICE = "Raise SCORING_VERSION if the code moved scores, and run `python -m experiments.golden_scores`."


@pytest.mark.parametrize("model", MODELS)
def test_scores_are_those_of_this_scoring_version(model):
    pinned, today = json.loads(SCORES.read_text())[model], measured(model)
    assert moved(pinned, today, MODELS[model]) == [], ADVICE
    assert today | {"scores": list(today["scores"])} == pinned | {"scores": list(pinned["scores"])}, ADVICE


def test_other_scores_are_pinned_only_for_a_higher_version_or_another_model():
    old = {"scoring_version": 2, "fingerprint": "a", "scores": {"photo": [0.5, 0.4]}}
    new = old | {"scores": {"photo": [0.52, 0.4]}}
    for refused in (new, new | {"scoring_version": 1}):
        with pytest.raises(SystemExit, match="Raise SCORING_VERSION"):
            repinned(old, refused, 0.01)
    for allowed in (new | {"scoring_version": 3}, new | {"fingerprint": "b"}):
        assert repinned(old, allowed, 0.01) == allowed
    assert repinned(old, old | {"scores": {"photo": [0.505, 0.4]}}, 0.01) == old
