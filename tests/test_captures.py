"""Real cards as phones and capture libraries hand them over, and pictures that are no photo of a card."""

from itertools import product

import cv2
import numpy as np
import pytest
from conftest import NORTH, SOUTH, STRANGER, crop, frame, photo, save, shots
from PIL import Image, ImageFilter, ImageOps

import fewpad
from fewpad.data.drawn_cards import draw_card, draw_upright
from fewpad.data.simulation import photograph
from fewpad.imaging.geometry import iou, ordered


def boxed(degrees):
    """A tilted card in a box with 2% of margin, and its corners."""
    pixels, quad = frame(NORTH, 5)
    matrix = cv2.getRotationMatrix2D((640, 480), degrees, 1)
    quad = cv2.transform(quad[None], matrix)[0]
    room = 0.02 * np.ptp(quad, axis=0)
    low, high = (quad.min(axis=0) - room).astype(int), (quad.max(axis=0) + room).astype(int)
    return cv2.warpAffine(pixels, matrix, (1280, 960))[low[1] : high[1], low[0] : high[0]], ordered(quad - low)


def likeness(first, second):
    return np.corrcoef([np.asarray(card.convert("L").resize((64, 40)), float).ravel() for card in (first, second)])[
        0, 1
    ]


def test_a_flat_picture_never_passes_where_photos_were_registered(registry):
    picture = draw_card(NORTH, 5)
    on_canvas = [ImageOps.expand(picture, 200, "white"), ImageOps.expand(picture.rotate(4, expand=True), 150, "black")]
    letterboxed = ImageOps.expand(picture, (0, 300), "grey")
    for verdict in [*registry.check_many([picture, *on_canvas, letterboxed]), registry.check(picture, cropped=True)]:
        assert (verdict.outcome, verdict.country) == ("retry", "north")
        assert "flat_picture" in verdict.reasons


@pytest.mark.parametrize(
    ("canvas", "as_jpeg"), [*product(["framed", "halves", "gradient"], [False, True]), ("diagonal", False)]
)
def test_nor_does_one_on_two_colours_or_a_gradient(registry, canvas, as_jpeg, tmp_path):
    picture = draw_card(NORTH, 5)
    y, x = np.indices((picture.height + 300, picture.width + 300))[..., None]
    to_edge = np.minimum(np.minimum(x, x.max() - x), np.minimum(y, y.max() - y))
    blue_share = {"framed": to_edge < 115, "halves": y < y.mean(), "gradient": y / 2000, "diagonal": (x + y) / 3000}
    page = Image.fromarray(np.uint8(255 - blue_share[canvas] * np.array([225, 195, 135])))
    page.paste(picture, (150, 150))
    verdict = registry.check(save(np.asarray(page), tmp_path / "page.jpg") if as_jpeg else page)
    assert (verdict.outcome, "flat_picture" in verdict.reasons) == ("retry", True)


def pasted_on_a_table(holder):
    page = Image.fromarray(photo(NORTH, holder))
    picture = draw_card(NORTH, holder).convert("RGBA").rotate(holder - 3, Image.Resampling.BICUBIC, expand=True)
    page.paste(picture, (110, 130), picture)
    return page


def test_nor_one_that_is_pasted_onto_a_photo_unless_the_shots_look_the_same(empty):
    empty.register_country(shots(NORTH), "north")
    verdict = empty.check(pasted_on_a_table(5))
    assert (verdict.outcome, "pasted" in verdict.reasons["flat_picture"]) == ("retry", True)
    empty.register_country([pasted_on_a_table(holder) for holder in range(2)], "north", replace=True)
    assert "flat_picture" not in empty.check(pasted_on_a_table(5)).reasons


def test_two_clean_cuts_give_a_pasted_picture_away(empty):
    empty.register_country(shots(NORTH), "north")
    page, (width, height) = Image.fromarray(photo(NORTH, 5)), draw_card(NORTH).size
    shadow = Image.new("L", page.size)
    shadow.paste(200, (116, 136, 113 + width, 133 + height))  # it shows below the card and on its right
    page.paste("black", mask=shadow.filter(ImageFilter.GaussianBlur(2)))
    page.paste(draw_card(NORTH, 5), (110, 130))
    assert "pasted" in empty.check(page).reasons["flat_picture"]


def test_crops_are_judged_where_a_shot_is_one_or_the_caller_vouches_for_them_beside_a_specimen(empty):
    empty.register_country({"specimen": draw_card(NORTH, 99)}, "north")
    assert "flat_picture" in empty.check(crop(NORTH, 5)).reasons
    assert "flat_picture" not in empty.check(crop(NORTH, 5), cropped=True).reasons
    empty.add_shots("north", [*shots(NORTH)["bona_fide"], crop(NORTH, 6)])
    assert "flat_picture" not in empty.check(crop(NORTH, 5)).reasons


def test_an_opencv_array_is_explained_and_a_grey_copy_gains_nothing_by_it(registry):
    for pixels in (photo(NORTH, 5), photo(SOUTH, 5), photo(NORTH, 5) // 4 + 150):
        verdict = registry.check(pixels[..., ::-1])
        assert verdict.outcome == "retry"
        assert "BGR" in verdict.reasons["swapped_channels"]
    assert registry.check(photo(NORTH, 5, "print")[..., ::-1]).rule == "grey_copy"


@pytest.mark.parametrize(
    ("gain", "lift", "noise"),
    [
        (0.4, 0, 0),
        ((0.7, 0.58, 0.38), 0, 0),
        ((0.6, 0.85, 1), 0, 0),
        (0.6, 50, 0),
        (0.25, 150, 0),
        (1.7, -170, 0),
        (1, 0, 8),
    ],
    ids=["dim", "night mode", "cold", "washed out", "fogged", "harsh", "noisy"],
)
def test_light_lets_no_veto_accuse_a_real_card_and_no_grey_print_or_flat_picture_pass(registry, gain, lift, noise):
    def lit(pixels):
        grain = np.random.default_rng(0).normal(0, noise, pixels.shape)
        return np.uint8((pixels * np.array(gain) + lift + grain).clip(0, 255))

    (real, quad), (printed, its_quad) = frame(NORTH, 5), frame(NORTH, 5, "print")
    verdict = registry.check(lit(real), quad=quad)
    assert verdict.country == "north"
    assert verdict.rule != "grey_copy"
    assert verdict.reasons.keys() <= {"below_threshold", "grey_copy", "unclear_colours"}
    assert registry.check(lit(printed), quad=its_quad).reasons.keys() & {"grey_copy", "unclear_colours"}
    if not noise:
        assert "flat_picture" in registry.check(lit(np.asarray(ImageOps.expand(draw_card(NORTH, 5), 200)))).reasons


@pytest.mark.parametrize("gain", [1, 0.55, (0.7, 0.58, 0.38)])
def test_dimming_a_photo_does_not_hide_its_glare(registry, gain):
    pixels, quad = frame(NORTH, 5)
    burnt = cv2.circle(pixels.copy(), quad.mean(axis=0).astype(int).tolist(), 160, (255, 255, 255), -1)
    assert "glare" in registry.check(np.uint8(burnt * np.array(gain)), quad=quad).reasons


@pytest.mark.parametrize("presentation", ["bona_fide", "screen"])
def test_a_mirrored_photo_is_judged_like_the_plain_one_and_said_to_be_mirrored(registry, presentation):
    pixels, quad = frame(NORTH, 5, presentation)
    quad = quad.round()  # a second look starts from rounded corners, and a tenth of a pixel can move a tile
    plain, own_quad = registry.check(pixels, quad=quad), ordered(quad * (-1, 1) + (1280, 0))
    mirrored = registry.check(pixels[:, ::-1], quad=own_quad)
    assert (mirrored.outcome, mirrored.country) == (plain.outcome, "north")
    assert mirrored.score == pytest.approx(plain.score, abs=1e-3)
    assert mirrored.reasons.keys() == plain.reasons.keys() | {"mirrored"}
    assert np.allclose(mirrored.quad, own_quad, atol=0.1)
    (found,) = registry.embed([pixels[:, ::-1]])
    assert registry.check(found, country="north").outcome == plain.outcome


def test_a_second_look_makes_no_stranger_known(registry):
    assert registry.check(photo(STRANGER, 5)[:, ::-1]).rule == "unknown_design"
    assert registry.check(photo(SOUTH, 5)[:, ::-1], country="north").rule == "unknown_design"


@pytest.mark.parametrize("degrees", [-9, -4, 4, 9])
def test_a_tilted_card_in_a_tight_box_keeps_its_corners_and_its_type(registry, degrees):
    pixels, quad = boxed(degrees)
    verdict = registry.check(pixels)
    assert verdict.country == "north"
    assert iou(ordered(verdict.quad), quad) > 0.93
    assert registry.identify(pixels, cropped=True).country == "north"


@pytest.mark.parametrize("step", [(766, 0), (0, 486), (100, 486)], ids=["beside", "below", "offset"])
def test_two_cards_that_nearly_touch(registry, step):
    table = Image.fromarray(photo(NORTH, 0)[:100]).resize((1920, 1400))
    table.paste(Image.fromarray(crop(NORTH, 5)), (200, 200))
    table.paste(Image.fromarray(crop(STRANGER, 5)), (200 + step[0], 200 + step[1]))
    verdict = registry.check(table)
    assert verdict.outcome in ("retry", "attack")
    assert "several_cards" in verdict.reasons


@pytest.mark.parametrize(("turns", "is_mirrored"), [(0, False), (1, False), (2, False), (3, True), (0, True)])
def test_the_card_comes_back_flat_upright_and_unmirrored(registry, turns, is_mirrored):
    pixels = np.rot90(photo(NORTH, 5), turns)
    assert likeness(registry.rectify(pixels[:, ::-1] if is_mirrored else pixels), draw_card(NORTH, 5)) > 0.8


def test_an_upright_design_comes_back_upright(empty):
    empty.register_country({"specimen": draw_upright(NORTH)}, "upright")
    pixels, _ = photograph(card := draw_upright(NORTH, 5))
    for turns in range(4):
        flat = empty.rectify(np.rot90(pixels, turns))
        assert flat.height > flat.width
        assert likeness(flat, card) > 0.8


def test_one_shot_that_lies_upside_down_does_not_turn_the_design(empty):
    empty.register_country([photo(NORTH, 0)[::-1, ::-1], *shots(NORTH)["bona_fide"][1:3]], "north")
    assert likeness(empty.rectify(photo(NORTH, 5)), draw_card(NORTH, 5)) > 0.8
    with pytest.raises(fewpad.ImageError, match="no card"):
        empty.rectify(np.zeros((480, 640, 3), np.uint8))


def test_the_rectify_command_overwrites_nothing(registry, cli, tmp_path):
    upload, out = save(np.rot90(photo(NORTH, 5), 2), tmp_path / "upload.jpg"), tmp_path / "card.png"
    assert cli("rectify", upload, out)[0] == 0
    assert likeness(Image.open(out), draw_card(NORTH, 5)) > 0.8
    code, _, error = cli("rectify", upload, upload)
    assert (code, "exists already" in error) == (2, True)
