"""The composite check, on drawn cards. They show that it works, and nothing of how well."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from conftest import NORTH, SOUTH, fast_model, frame, photo
from PIL import Image, ImageDraw, ImageFont

import fewpad
from fewpad.data.drawn_cards import draw_card
from fewpad.data.simulation import photograph
from fewpad.decision import decide
from fewpad.detector.assessor import Assessor
from fewpad.detector.composite_check import SEAMS
from fewpad.detector.composite_networks import REGIONS, SEAMS_FILE
from fewpad.detector.embedding import embed
from fewpad.imaging.geometry import UNIT_SQUARE, iou, to_photo
from fewpad.imaging.quality import Measures
from fewpad.loading import model_from_files
from fewpad.storage.shots import StoredShot

LINE = np.array([(450, 230), (800, 285)])


@cache
def genuine(holder, design=NORTH):
    return embed(fast_model(), photo(design, holder))


def portrait_box():
    """Where the holders differ all over."""
    differs = np.ptp([np.asarray(draw_card(NORTH, holder)) for holder in range(3)], axis=0).any(axis=2)
    left, top, width, height = cv2.boundingRect(cv2.erode(differs.astype(np.uint8), np.ones((61, 61))))
    return np.array([(left - 30, top - 30), (left + width + 30, top + height + 30)])


@cache
def edited(part, holder=5):
    """A photo of a composite, and the corners of the edit in it."""
    card = draw_card(NORTH, holder)
    if part == "line":
        box, pen = LINE, ImageDraw.Draw(card)
        pen.rectangle(box.ravel().tolist(), (236, 234, 226))
        pen.text((box[0] + 6).tolist(), "MALLORY 1984", (20, 20, 20), ImageFont.load_default(42))
    else:
        box = portrait_box() + np.array([(-10, -8), (14, 6)])
        donor = draw_card(NORTH, holder + 1).crop(portrait_box().ravel().tolist()).resize((box[1] - box[0]).tolist())
        faded = Image.fromarray(np.uint8(np.asarray(donor) * (0.85, 0.78, 0.62))).convert("RGBA").rotate(3, expand=True)
        card.paste(faded, (box[0] - 8).tolist(), faded)
    pixels, quad = photograph(card, seed=100 * NORTH + holder)
    return pixels, to_photo((box[0] + UNIT_SQUARE * (box[1] - box[0])) / card.size, quad)


def assessor(composites=(), holders=range(4), under=None):
    support = {"bona_fide": [genuine(holder).features for holder in holders]}
    return Assessor(
        under or fast_model(), support | ({"composite": [e.features for e in composites]} if composites else {})
    )


def with_limit(limit):
    policy = fast_model().policy
    gate = policy.gates.unclear_part.model_copy(update={"max_log_odds": limit})
    vetoes = policy.vetoes.model_copy(update={"composite": policy.vetoes.composite.model_copy(update={"max": limit})})
    changes = {"gates": policy.gates.model_copy(update={"unclear_part": gate}), "vetoes": vetoes}
    settings = fast_model().settings.model_copy(update={"policy": policy.model_copy(update=changes)})
    return replace(fast_model(), settings=settings)


@pytest.fixture
def north(tmp_path):
    with fewpad.Registry(tmp_path / "registry", model="fast") as registry:
        registry.register_country(
            [replace(genuine(holder), subject=f"holder {holder}") for holder in range(4)], "north"
        )
        yield registry


def test_a_tinted_portrait_that_was_pasted_before_the_photo_is_stopped(north):
    swapped, portrait = edited("portrait", 6)
    assert not (verdict := north.check(swapped))
    assert iou(np.float32(verdict.region), portrait) > 0.3


@pytest.mark.parametrize("part", ["line", "portrait"])
def test_blur_and_new_noise_hide_no_edit_and_accuse_nobody(part):
    def log_odds(pixels):
        noise = np.random.default_rng(0).normal(0, 3, (*pixels.shape[:2], 1))
        evened = np.uint8(np.clip(cv2.GaussianBlur(pixels, (0, 0), 1.1) + noise, 0, 255))
        return assessor().assess(embed(fast_model(), evened)).measures[SEAMS]

    limit = fast_model().policy.gates.unclear_part.max_log_odds
    assert log_odds(photo(NORTH, 6)) < limit < log_odds(edited(part, 6)[0])


def test_four_bona_fide_photos_catch_an_edit_and_outline_it(north):
    pixels, corners = edited("line", 6)
    verdict = north.check(pixels)
    assert (verdict.outcome, verdict.rule, verdict.attack, verdict.score) == ("attack", "composite", "composite", 0)
    assert iou(np.float32(verdict.region), corners) > 0.3
    assert np.array_equal(north.evidence(pixels).regions(), [np.float32(verdict.region)])
    assert "composite" not in north.country("north").uncovered_species


def test_a_doubtful_part_is_outlined_and_sent_back_but_not_accused():
    pixels, corners = edited("portrait")
    query, policy = embed(fast_model(), pixels), fast_model().policy
    assessment = assessor().assess(query)
    assert assessment.measures[SEAMS] > policy.gates.unclear_part.max_log_odds
    verdict = decide([replace(assessment, measures=Measures(assessment.measures, seam_log_odds=1))], policy)
    assert (verdict.outcome, list(verdict.reasons), verdict.attack) == ("retry", ["unclear_part"], None)
    assert iou(np.float32(verdict.region), corners) > 0.3


@pytest.mark.parametrize("axes", [(0, 1), (1,)], ids=["upside down", "mirrored"])
def test_the_outline_follows_the_photo(north, axes):
    pixels, corners = edited("line")
    corners = np.where([True, 0 in axes], pixels.shape[1::-1] - corners, corners).astype(np.float32)
    verdict = north.check(np.flip(pixels, axes))
    assert verdict.rule == "composite"
    assert iou(np.float32(verdict.region), corners) > 0.3
    assert north.check(np.flip(photo(NORTH, 5), axes)).rule != "composite"


@pytest.mark.parametrize("holders", [range(4), [0]], ids=["four holders", "one photo"])
def test_a_new_holder_is_no_anomaly(holders):
    judge = assessor(holders=holders)
    assert all(judge.verdict(genuine(holder)) for holder in range(4, 9))
    assert judge.verdict(embed(fast_model(), edited("line")[0])).rule == "composite"


def test_a_shadow_and_a_finger_are_no_seams():
    pixels, quad = frame(NORTH, 5)
    shadow = cv2.fillConvexPoly(
        np.zeros(pixels.shape[:2], np.float32), np.int32([(0, 0), (700, 0), (400, 960), (0, 960)]), 1
    )
    shaded = np.uint8(pixels * (1 - 0.35 * cv2.GaussianBlur(shadow, (0, 0), 8)[..., None]))
    held = cv2.ellipse(
        pixels.copy(), quad[2:].mean(axis=0).astype(int).tolist(), (50, 100), 10, 0, 360, (190, 135, 110), -1
    )
    for each in (shaded, held):
        assessment = assessor().assess(embed(fast_model(), each, quad=quad))
        assert assessment.measures[SEAMS] < fast_model().policy.gates.unclear_part.max_log_odds


def test_it_is_silent_on_what_does_not_line_up_with_the_design():
    patch = embed(fast_model(), photo(NORTH, 5)[400:496, 600:696], cropped=True)
    assert REGIONS not in patch.features
    assert all(SEAMS not in assessor().assess(other).measures for other in (genuine(0, SOUTH), patch))
    assorted = Assessor(fast_model(), {"bona_fide": [genuine(0, design).features for design in (NORTH, SOUTH, 2, 4)]})
    assert SEAMS not in assorted.assess(genuine(5)).measures


def test_a_composite_shot_tightens_the_limit_where_it_was_edited_and_leaves_the_cues_alone():
    shot, query, elsewhere = (
        embed(fast_model(), edited(*how)[0]) for how in (("line", 6), ("line", 5), ("portrait", 5))
    )
    lenient = with_limit(assessor().assess(query).measures[SEAMS] + 0.5)
    plain, taught = assessor(under=lenient), assessor([shot], under=lenient)
    assert (plain.verdict(query).rule, taught.verdict(query).rule) == ("accepted", "composite")
    assert taught.assess(elsewhere).measures[SEAMS] == plain.assess(elsewhere).measures[SEAMS]
    assert taught.verdict(genuine(5)) == plain.verdict(genuine(5))


def test_what_most_genuine_shots_show_is_no_edit():
    shots = {"bona_fide": [embed(fast_model(), edited("line", holder)[0]).features for holder in range(4)]}
    query = embed(fast_model(), edited("line")[0])
    level = Assessor(fast_model(), shots).assess(query).measures[SEAMS]
    assert level < fast_model().policy.vetoes.composite.max
    # Under a limit that the shots themselves would not meet, they are given room.
    assert Assessor(with_limit(level - 3), shots).assess(query).measures[SEAMS] < level - 1


def test_composite_shots_with_no_seam_are_remarked_on_and_not_called_mislabelled(north):
    remarks = []
    north.add_shots("north", {"composite": [embed(fast_model(), edited("line", 6)[0])]}, on_remarks=remarks.extend)
    assert not any("may pass" in remark for remark in remarks)
    north.add_shots("north", {"composite": [genuine(7), genuine(8)]}, on_remarks=remarks.extend)
    assert "Most composite shots show no seam, so such attacks may pass." in remarks
    assert "mislabelled" not in {finding.code for finding in north.doctor()}


def test_without_regions_or_a_bona_fide_shot_composites_are_uncovered(north, tmp_path):
    assert "composite" in north.register_country({"specimen": [draw_card(SOUTH)]}, "south").uncovered_species
    with fewpad.Registry(tmp_path / "released", model="fast-1") as released:
        country = released.register_country([photo(NORTH, holder) for holder in range(2)], "north")
        assert "composite" in country.uncovered_species
        assert released.check(edited("line")[0]).rule != "composite"


def test_regions_are_coarse_and_are_exported_and_erased_with_their_shot(north, tmp_path):
    shot = StoredShot.of("bona_fide", genuine(0))
    assert len(shot.content) < 150_000
    assert np.array_equal(shot.features[REGIONS], genuine(0).features[REGIONS])
    assert len(np.unique(shot.features[REGIONS])) <= 9

    north.export(tmp_path / "north.fewpad")
    with fewpad.Registry(tmp_path / "other", model="fast") as other:
        other.import_countries(tmp_path / "north.fewpad")
        assert other.check(edited("line")[0]).rule == "composite"

    stored = shot.features[REGIONS].astype(np.float16).tobytes()

    def traces():
        content = b"".join(path.read_bytes() for path in (tmp_path / "registry").rglob("*") if path.is_file())
        return sum(stored[start : start + 800] in content for start in range(0, len(stored), 800))

    assert traces()
    north.erase("holder 0")
    assert not traces()


def test_the_graphs_are_part_of_the_model():
    files = fast_model().files()
    assert model_from_files(files | {SEAMS_FILE: files[SEAMS_FILE] + b" "}, "x").fingerprint != fast_model().fingerprint
    with pytest.raises(fewpad.ModelError, match=SEAMS_FILE):
        model_from_files({name: content for name, content in files.items() if name != SEAMS_FILE}, "x")
