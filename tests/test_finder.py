import json

import numpy as np
import pytest
from conftest import NORTH, SOUTH, fast_model, frame, photo
from PIL import Image

import fewpad
from experiments.annotated_frames import dlc2021_frames
from fewpad.data.drawn_cards import draw_back, draw_card
from fewpad.data.simulation import photograph
from fewpad.detector.embedding import cards_in
from fewpad.imaging.finder import find_cards
from fewpad.imaging.geometry import iou, ordered, rectangle, rectified
from fewpad.imaging.views import Card, cut_tiles


def found(pixels):
    return cards_in(np.ascontiguousarray(pixels), fast_model().settings.finder_backbone, fast_model().finder)


@pytest.mark.parametrize(("design", "degrees"), [(10, 0), (11, 33), (12, 90), (13, 200), (14, 315)])
def test_new_designs_are_found_at_any_rotation(design, degrees):
    pixels, quad = frame(design, 0)
    turned = Image.fromarray(pixels).rotate(degrees, Image.Resampling.BILINEAR, expand=True, fillcolor=(90, 70, 50))
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    truth = (quad - (640, 480)) @ np.array([[cos, -sin], [sin, cos]]) + np.array(turned.size) / 2
    (card,) = found(np.asarray(turned))
    assert iou(card.quad, ordered(truth)) > 0.93


@pytest.mark.parametrize("design", [2001, 2002, 2009, 2022])
def test_plain_backs_are_found_and_named(empty, design):
    for other in (design, design + 100):
        empty.register_country({"specimen": draw_back(other)}, str(other))
    pixels, quad = photograph(draw_back(design, 1), seed=design)
    seen = empty.identify(pixels)
    assert seen.country == str(design)
    assert iou(ordered(seen.quad), quad) > 0.93


@pytest.mark.parametrize("design", [1009, 1015, 1021])
def test_a_screens_grid_does_not_hide_a_plain_back(design):
    pixels, quad = photograph(draw_back(design, 3), "screen", seed=design)
    (card,) = found(pixels)
    assert iou(card.quad, ordered(quad)) > 0.9


def test_a_small_card_on_a_scanners_page():
    page = Image.new("RGB", (2480, 3508), "white")
    page.paste(draw_card(NORTH), (200, 300))
    (card,) = found(np.asarray(page))
    assert iou(card.quad, rectangle(draw_card(NORTH).size) + np.float32((200, 300))) > 0.9


@pytest.mark.parametrize("design", range(10, 16))
def test_a_crop_is_its_own_card(design):
    (card,) = found(np.rot90(np.asarray(draw_card(design)), design))
    assert card.is_crop


@pytest.mark.parametrize(
    "pixels",
    [
        np.zeros((480, 640, 3), np.uint8),
        np.full((480, 760, 3), 255, np.uint8),
        np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8),
        np.zeros((1, 2000, 3), np.uint8),
        np.tile(photo(NORTH, 0)[:100], (8, 1, 1)),
    ],
    ids=["black", "white", "noise", "sliver", "table"],
)
def test_no_card(registry, pixels):
    verdict = registry.check(pixels, country="north")
    assert (verdict.outcome, list(verdict.reasons), verdict.quad, verdict.score) == ("retry", ["no_card"], None, None)


def test_a_doubtful_mask_is_outvoted_by_the_mirrored_views():
    pixels, calls = np.zeros((600, 800, 3), np.uint8), []
    pixels[100:400, 100:580] = 255

    def segment(view):
        calls.append(view)
        log_odds = np.where(view[2::4, 2::4, 0] > 200, 8, -8).astype(np.float32)
        if len(calls) % 4 == 1:  # each first look is unsure of the lower half of the view
            log_odds[len(log_odds) // 2 :] = -1.5
        return log_odds

    (quad,) = find_cards(pixels, segment)
    assert iou(quad, rectangle((480, 300)) + np.float32(100)) > 0.93


@pytest.mark.parametrize("length", [301, 1203, 2707])
def test_shrinking_by_halves_neither_shifts_a_card_nor_aliases(length):
    pixels = np.zeros((3001, 3001, 3), np.uint8)
    pixels[::2] = 200
    pixels[:, 77 + length // 2 :] += 50
    flat = rectified(pixels, rectangle((length, length)) + np.float32(77), (100, 100))[..., 0].astype(int)
    assert np.abs(flat[:, :49] - 100).max() <= 1
    assert np.abs(flat[:, 51:] - 150).max() <= 1


def test_two_cards(registry):
    verdict = registry.check(np.vstack([photo(NORTH, 5), photo(SOUTH, 5)]))
    assert verdict.outcome == "retry"
    assert "several_cards" in verdict.reasons


@pytest.mark.parametrize("side", ["right", "bottom"])
@pytest.mark.parametrize("share", [0.12, 0.22, 0.35])
def test_a_card_that_runs_out_of_the_frame(registry, side, share):
    pixels, quad = frame(NORTH, 5)
    right, bottom = (quad.max(axis=0) - share * np.ptp(quad, axis=0)).astype(int)
    verdict = registry.check(pixels[:, :right] if side == "right" else pixels[:bottom])
    assert verdict.outcome == "retry"
    assert "cut_off" in verdict.reasons


def test_given_corners_are_used_in_any_order(registry):
    pixels, quad = frame(NORTH, 5)
    verdict = registry.check(pixels, quad=quad[[2, 0, 3, 1]].tolist())
    assert verdict
    assert np.allclose(verdict.quad, quad, atol=0.1)
    assert registry.check(*registry.embed([pixels], quads=[quad])) == verdict


@pytest.mark.parametrize(
    "quad", [[(0, 0)] * 4, [(0, 0), (9, 9)], rectangle((1, 1)), rectangle((90, 60)) - 500, [(np.nan, 0)] * 4, "corners"]
)
def test_bad_corners_are_refused(registry, quad):
    with pytest.raises(fewpad.ImageError, match="corners"):
        registry.check(photo(NORTH, 5), quad=quad)


def test_tiles_are_the_cameras_own_pixels_with_the_card_below_its_edge():
    quad = rectangle((900, 560)) + np.float32(200)
    pixels = np.random.default_rng(0).integers(0, 40, (1000, 1300, 3), np.uint8)
    pixels[200:760, 200:1100] += 200
    native = fast_model().settings.views[0].sets[0]
    tiles = cut_tiles(Card.at(pixels, quad), (native,), 96)
    assert 0 < tiles.on_card.sum() < len(tiles.on_card)
    for tile, (left, top, right, bottom), on_card in zip(
        tiles.pixels, tiles.boxes.astype(int), tiles.on_card, strict=True
    ):
        assert any(np.array_equal(np.rot90(tile, turns), pixels[top:bottom, left:right]) for turns in range(4))
        assert tile[50:].min() >= 200
        assert (tile[:46].max() < 40) != on_card


def test_the_dlc2021_reader_skips_frames_that_are_absent_or_unmarked(tmp_path):
    shape = {"all_points_x": [1, 9, 9, 1], "all_points_y": [2, 2, 7, 7]}
    marked = [{"region_attributes": {"field_name": "doc_quad"}, "shape_attributes": shape}]
    entries = {
        name: {"filename": name, "regions": regions} for name, regions in (("a", marked), ("b", marked), ("c", []))
    }
    (tmp_path / "annotations/est_id").mkdir(parents=True)
    (tmp_path / "annotations/est_id/03.or0001.json").write_text(json.dumps({"_via_img_metadata": entries}))
    (tmp_path / "images/est_id/03.or0001").mkdir(parents=True)
    for name in "ac":
        (tmp_path / "images/est_id/03.or0001" / name).touch()
    (only,) = dlc2021_frames(tmp_path)
    assert (only.path.name, only.country, only.subject) == ("a", "est_id", "03")
    assert only.quad.tolist() == [[1, 2], [9, 2], [9, 7], [1, 7]]
