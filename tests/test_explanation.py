from dataclasses import replace

import numpy as np
import pytest
from conftest import NORTH, photo
from PIL import Image

from fewpad import Verdict
from fewpad.decision.gates import Gates
from fewpad.decision.policy import Vetoes
from fewpad.detector.features import TILE_BOXES, TILE_ODDS
from fewpad.explanation import Evidence, cue_shares, notes, picture_of, sentence
from fewpad.explanation.evidence import FAKE
from fewpad.explanation.words import SENTENCES

QUAD = ((10, 10), (890, 10), (890, 590), (10, 590))
ATTACK = Verdict("attack", 0.1, 0.3, "north", "screen", QUAD, rule="below_threshold", cues={"surface": -3, "scene": -1})
BLANK = np.full((600, 900, 3), 128, np.uint8)


def tiles(*odds):
    boxes = [[100 + 200 * n, 100, 200 + 200 * n, 200] for n in range(len(odds))]
    return {TILE_ODDS: np.array(odds, float), TILE_BOXES: np.array(boxes, float)}


def marked(verdict, features, shots=()):
    """Which of the tiles are tinted red."""
    drawn = np.asarray(Evidence(verdict, BLANK, features, shots).photo(), int)[150, 150:750:200]
    return (drawn[:, 0] > drawn[:, 2]).tolist()


def test_tiles_are_marked_against_the_countrys_own_shots_and_only_where_they_decided():
    assert marked(ATTACK, tiles(2, 9, 3), [tiles(7, 8, 9)]) == [True, False, True]
    assert marked(ATTACK, tiles(-2, -9, -3), [tiles(-4, -5, -4)]) == [False, True, False]
    mirrored = replace(ATTACK, reasons={"mirrored": "It is mirrored."})
    assert marked(mirrored, tiles(9, 2, 9), [tiles(7, 8, 9)]) == [False, False, True]
    by_scene = replace(ATTACK, cues={"surface": -1, "scene": -3})
    passed = replace(ATTACK, outcome="bona_fide", rule="accepted")
    for verdict, features in ((by_scene, tiles(2, 2, 2)), (passed, tiles(2, 2, 2)), (ATTACK, {})):
        assert marked(verdict, features, [tiles(7, 8, 9)]) == [False] * 3
        assert picture_of(Evidence(verdict, BLANK, features)).width > 900


def test_even_a_sliver_can_be_drawn():
    assert Evidence(Verdict("retry", rule="no_card"), BLANK[:1].repeat(2, axis=1)).photo().size == (900, 1)


def test_a_vetos_region_is_outlined_and_enlarged():
    pasted = replace(ATTACK, rule="composite", region=((300, 100), (400, 100), (400, 200), (300, 200)))
    assert marked(pasted, tiles(2, 2, 2), [tiles(7, 8, 9)]) == [False, True, False]
    assert (len(Evidence(pasted, BLANK).insets()), cue_shares(pasted)) == (1, {})
    assert "pasted on" in sentence(pasted)


def test_the_card_fills_the_picture_and_a_close_up_stays_within_the_photo():
    quad, region = ((0, 900), (300, 900), (300, 1090), (0, 1090)), ((0, 910), (60, 910), (60, 1080), (0, 1080))
    pasted = replace(ATTACK, rule="composite", quad=quad, region=region)
    evidence = Evidence(pasted, np.full((2000, 1000, 3), 128, np.uint8))
    is_red = (np.asarray(evidence.photo()) == FAKE).all(axis=2)
    row = is_red[len(is_red) // 2]
    assert np.flatnonzero(row).max() > 700
    assert row[100:200].sum() >= 8  # the region's right edge
    assert np.all(np.asarray(*evidence.insets().values()) == 128)
    assert replace(evidence, verdict=replace(pasted, reasons={"several_cards": ""})).photo().size == (450, 900)


def test_a_grey_copy_is_shown_beside_the_designs_colours(registry):
    evidence = registry.evidence(Image.fromarray(photo(NORTH, 5)).convert("L"))
    shown, usual = (np.ptp(inset, axis=2).mean() for inset in evidence.insets().values())
    assert "lost its colours" in sentence(evidence.verdict)
    assert shown < 3 < 30 < usual
    assert evidence.regions() == []


@pytest.mark.parametrize(
    ("verdict", "expected", "others"),
    [
        (replace(ATTACK, cues={"tiles": -2, "texture": -2, "context": -3}), "Up close, its grain", []),
        (replace(ATTACK, cues={"tiles": -1, "surface": -3}), "the material of a real card", []),
        (replace(ATTACK, cues={"scene": -1, "surface": -3, "shots": 0}), "Up close, its grain", []),
        (replace(ATTACK, cues={"scene": -3, "surface": -1, "shots": 0}), "Seen whole", []),
        (replace(ATTACK, cues={"scene": 0, "surface": -1, "shots": -2}), "registered for this country", []),
        (replace(ATTACK, cues={"some_new_cue": -2}, reasons={"cut_off": ""}), "like a copy", ["outside the photo"]),
        (replace(ATTACK, rule="new_veto", reasons={"new_veto": "Its own words."}), "Its own words.", []),
        (Verdict("retry", rule="poor_photo", reasons={"glare": "", "below_threshold": ""}), "softer light", []),
        (
            Verdict("unknown_type", rule="unknown_design", reasons={"glare": "", "other_design": "No."}),
            "No.",
            ["Glare"],
        ),
    ],
)
def test_the_sentence_names_what_decided(verdict, expected, others):
    assert expected in sentence(verdict)
    assert all(words in note for words, note in zip(others, notes(verdict), strict=True))


def test_every_gate_and_veto_has_words_for_staff():
    assert {*Gates.model_fields, *Vetoes.model_fields} <= SENTENCES.keys()
