"""The rules, on assessments that are written out: no photo, model or registry."""

import json
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

import pytest

from fewpad.decision import Assessment, Policy, decide, score_of
from fewpad.decision.gates import Gate, Gates
from fewpad.decision.presentation import Presentation
from fewpad.decision.rules import rules
from fewpad.imaging.quality import Measures

QUAD = ((0, 0), (1000, 0), (1000, 630), (0, 630))
SOUND = Measures(cards=1, length=1000, aspect=1.59, detail=-15, blur=1, glare=0, brightness=180, flatness=0.02)
HIGH, JUST_ABOVE, JUST_BELOW, LOW = 1, -1.8, -2.2, -9  # evidence. The threshold lies at -2
DOUBTFUL = Policy().gates.unclear_part.max_log_odds + 0.5
UNMATCHED = {"shows": None, "country": None, "cues": {}, "doubts": {"unregistered_design": "."}}
FALSE_CLAIM = {"shows": "south", "doubts": {"other_design": "."}}


def photo(evidence=HIGH, typed=None, **measures):
    sound = Assessment(QUAD, Measures(SOUND, **measures), shows="north", country="north", usual=SOUND)
    return replace(sound, **{"cues": {"cue": evidence}, "threshold": 0.5, "species": "screen"} | (typed or {}))


TRUTH_TABLE = [
    ("accepted", "bona_fide", [photo()]),
    ("accepted", "bona_fide", [photo(-2)]),
    ("accepted", "bona_fide", [photo(length=650)]),
    ("accepted", "bona_fide", [photo(), photo(JUST_BELOW)]),
    ("accepted", "bona_fide", [photo(), photo(LOW, blur=5), photo(colour_kept=0, glare=0.5), Assessment()]),
    ("accepted", "bona_fide", [photo(), photo(), photo(seam_log_odds=DOUBTFUL)]),
    ("no_card", "retry", [Assessment()]),
    ("no_card", "retry", []),
    ("mixed_types", "unknown_type", [photo(), photo(typed={"shows": "south", "country": "south"})]),
    ("unknown_design", "unknown_type", [photo(typed=UNMATCHED)]),
    ("unknown_design", "unknown_type", [photo(typed=UNMATCHED, brightness=40)]),
    ("unknown_design", "unknown_type", [photo(LOW, FALSE_CLAIM, blur=5)]),
    ("unknown_design", "unknown_type", [photo(), photo(typed=UNMATCHED)]),
    ("hidden_design", "retry", [photo(typed=UNMATCHED, brightness=20)]),
    ("hidden_design", "retry", [photo(typed=UNMATCHED, shown_length=1.2, shown_height=0)]),
    ("hidden_design", "retry", [photo(typed=UNMATCHED, outside=0.02)]),
    ("hidden_design", "retry", [photo(), photo(typed=UNMATCHED, blur=5)]),
    ("grey_copy", "attack", [photo(colour_kept=0.1, colour_match=0.2)]),
    ("grey_copy", "attack", [photo(colour_kept=0.1, blur=5)]),
    ("grey_copy", "attack", [photo(), photo(), photo(colour_kept=0.1)]),
    ("composite", "attack", [photo(seam_log_odds=20)]),
    ("composite", "attack", [photo(), photo(), photo(seam_log_odds=20)]),
    ("below_threshold", "attack", [photo(JUST_BELOW)]),
    ("below_threshold", "attack", [photo(LOW, outside=0.2)]),
    ("below_threshold", "attack", [photo(LOW, cards=2)]),
    ("below_threshold", "attack", [*[photo()] * 20, photo(LOW)]),
    ("below_threshold", "attack", [photo(), photo(LOW, outside=0.2)]),
    ("below_threshold", "attack", [photo(JUST_BELOW), photo(outside=0.2)]),
    ("below_threshold", "attack", [photo(JUST_BELOW), photo(specimen_similarity=1)]),
    ("several_cards", "retry", [photo(), photo(cards=2)]),
    ("poor_photo", "retry", [photo(outside=0.2)]),
    ("poor_photo", "retry", [photo(specimen_similarity=1)]),
    ("poor_photo", "retry", [photo(LOW, blur=5)]),
    ("poor_photo", "retry", [photo(LOW, length=400)]),
    ("poor_photo", "retry", [photo(LOW, level_step=60)]),
    ("poor_photo", "retry", [photo(colour_kept=0.1, glare=0.5)]),
    ("poor_photo", "retry", [photo(seam_log_odds=20, glare=0.5)]),
    ("poor_photo", "retry", [photo(seam_log_odds=20, outside=0.2)]),
    ("poor_photo", "retry", [photo(JUST_ABOVE, length=650)]),
    ("accepted", "bona_fide", [photo(JUST_ABOVE, detail=-23)]),
    ("poor_photo", "retry", [photo(JUST_ABOVE, flatness=0.3)]),
    ("poor_photo", "retry", [photo(LOW, colour_kept=-0.5, colour_match=-0.6, swapped_colour_match=0.9)]),
    ("poor_photo", "retry", [photo(typed={"usual": Measures(SOUND, max_blank_surround=0, shots=4)}, blank_surround=1)]),
    ("poor_photo", "retry", [photo(colour_kept=0.2, colour_match=0.8)]),
    ("poor_photo", "retry", [photo(colour_kept=0.4, colour_match=0.2)]),
    ("poor_photo", "retry", [photo(seam_log_odds=DOUBTFUL)]),
    ("too_close_to_call", "retry", [photo(JUST_BELOW, {"leeway": 1})]),
    ("too_close_to_call", "retry", [photo(JUST_ABOVE, {"leeway": 1}), photo(-2.9, {"leeway": 1})]),
    ("below_threshold", "attack", [photo(-3.1, {"leeway": 1})]),
    ("inconclusive", "retry", [photo(float("nan"))]),
]


@pytest.mark.parametrize(("rule", "outcome", "frames"), TRUTH_TABLE)
def test_the_truth_table(rule, outcome, frames):
    for verdict in (decide(frames, Policy()), decide(frames[::-1], Policy())):
        assert (verdict.rule, verdict.outcome) == (rule, outcome)


def test_frames_never_pass_unless_one_does_alone_and_a_flawed_one_never_raises_the_score():
    flaws = [{"outside": 0.2}, {"specimen_similarity": 1}, {"blur": 5}, {"colour_kept": 0, "glare": 0.5}]
    levels = (HIGH, JUST_ABOVE, JUST_BELOW, LOW)
    clean = [photo(e, {"threshold": threshold}) for e, threshold in product(levels, (0.35, 0.5))]
    flawed = [photo(e, **flaw) for e, flaw in product(levels, flaws)]
    for frames in combinations(clean + flawed, 3):
        verdict = decide(frames, Policy())
        assert not verdict or any(decide([frame], Policy()) for frame in frames)
        if frames[0] in clean and frames[-1] in flawed:
            assert verdict.score <= decide([frame for frame in frames if frame in clean], Policy()).score


def test_a_veto_names_its_species_and_region_and_leaves_the_cues_alone():
    verdict = decide([photo(typed={"regions": {"grey_copy": QUAD}}, colour_kept=0)], Policy())
    assert (verdict.score, verdict.attack, verdict.region, verdict.cues) == (0, "print", QUAD, {"cue": HIGH})
    assert list(verdict.reasons) == ["grey_copy", "below_threshold"]
    assert decide([photo(colour_kept=0.31)], Policy()).score == score_of(HIGH)


def test_the_policy_is_data():
    stored = json.loads(Policy().model_dump_json())
    assert Policy.model_validate(stored).digest == Policy().digest
    stored["gates"]["too_dark"]["min_brightness"] = 200
    stricter = Policy.model_validate(stored)
    assert stricter.digest != Policy().digest
    assert list(decide([photo()], stricter).reasons) == ["too_dark"]


def test_a_new_gate_is_one_class_and_is_silent_where_older_shots_lack_its_measure():
    class Tilted(Gate):
        def flaw(self, photo, usual):
            return "Tilted." if photo["tilt"] > usual["tilt"] + 10 else None

    class MoreGates(Gates):
        tilted: Tilted = Tilted()

    policy = Policy(gates=MoreGates())
    assert decide([photo(tilt=30)], policy)
    assert decide([photo(typed={"usual": Measures(SOUND, tilt=5)}, tilt=30)], policy).reasons == {"tilted": "Tilted."}


@pytest.mark.parametrize(
    ("evidence", "flaw", "outcome", "review"),
    [
        (HIGH, {}, "bona_fide", False),
        (JUST_ABOVE, {}, "bona_fide", True),
        (JUST_BELOW, {}, "attack", True),
        (LOW, {}, "attack", False),
        (JUST_ABOVE, {"blur": 5}, "retry", False),
        (JUST_ABOVE, {"colour_kept": 0}, "attack", False),
    ],
)
def test_the_review_band_marks_close_scores_and_changes_no_outcome(evidence, flaw, outcome, review):
    verdict = decide([photo(evidence, {"review_band": 0.05}, **flaw)], Policy())
    assert (verdict.outcome, verdict.review) == (outcome, review)
    assert not decide([photo(evidence, **flaw)], Policy()).review


@pytest.mark.parametrize(
    ("frames", "review"),
    [
        ([photo(seam_log_odds=DOUBTFUL)], True),
        ([photo(seam_log_odds=DOUBTFUL), photo(seam_log_odds=DOUBTFUL), photo()], True),
        ([photo(JUST_BELOW, {"leeway": 1})], True),
        ([photo(seam_log_odds=DOUBTFUL, glare=0.5)], False),
        ([photo(JUST_BELOW, blur=5)], False),
    ],
)
def test_a_retry_goes_to_review_only_if_the_holder_has_nothing_to_mend(frames, review):
    verdict = decide(frames, Policy())
    assert (verdict.outcome, verdict.review) == ("retry", review)


def test_any_gate_can_be_switched_off():
    policy = Policy.model_validate({"gates": {"several_cards": {"enabled": False}}})
    assert decide([photo(cards=2)], policy)
    assert not decide([photo(cards=2, blur=5)], policy)


def test_the_truth_table_and_the_manual_cover_every_rule_and_gate():
    policy, page = Policy(), (Path(__file__).parent.parent / "docs/decisions.md").read_text(encoding="utf-8")
    names = [name for name, _, _ in rules(Presentation([], policy), policy)]
    assert {rule for rule, _, _ in TRUTH_TABLE} == set(names)
    assert [name for name in (*names, *dict(policy.gates)) if f"| `{name}` |" not in page] == []
