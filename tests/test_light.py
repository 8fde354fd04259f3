"""Light is the attacker's to choose, so the networks must not see it."""

import tracemalloc

import cv2
import numpy as np
import pytest
from conftest import NORTH, SOUTH, crop, frame

from fewpad.data.camera_chain import recaptured
from fewpad.data.retakes import denoised, recoloured, recompressed, retaken, sharpened
from fewpad.imaging.views import Card, Levels, cut_tiles, saturating
from fewpad.learning.presets.recipes import DEFAULT, TILE_VIEW

LIGHTS = {
    "dim": (0.55, 0),
    "dim night mode": ((0.7, 0.58, 0.38), 0),
    "cold": ((0.75, 0.9, 1), 0),
    "washed out": (0.6, 50),
}


def lit(pixels, light):
    gain, lift = LIGHTS[light]
    return np.round(pixels * np.array(gain) + lift).astype(np.uint8)


def seen(card):
    levels = Levels.of(card)
    tiles = np.stack([levels.detail(tile) for tile in cut_tiles(card, TILE_VIEW.sets, TILE_VIEW.side).pixels])
    return [tiles, *(levels.stretched(view.cut(card)) for view in DEFAULT.views[1:])]


@pytest.mark.parametrize("light", LIGHTS)
def test_every_view_is_the_same_in_any_light_but_for_rounding(light):
    pixels, quad = frame(NORTH, 5, "screen")
    for plain, changed in zip(seen(Card.at(pixels, quad)), seen(Card.at(lit(pixels, light), quad)), strict=True):
        assert np.abs(plain.astype(int) - changed).mean() < 2.5


def test_fading_the_colours_hardly_changes_a_view():
    pixels, quad = frame(NORTH, 5, "screen")
    plain, faded = Card.at(pixels, quad), Card.at(cv2.transform(pixels, saturating(0.55)), quad)
    view = DEFAULT.views[1].cut

    def moved(with_saturation):
        first, second = (Levels.of(card, with_saturation).stretched(view(card)) for card in (plain, faded))
        return np.abs(first.astype(int) - second).mean()

    assert moved(True) < moved(False) / 2


@pytest.mark.parametrize("change", [recoloured, sharpened, denoised, recompressed])
def test_no_edit_of_colour_sharpness_or_compression_gets_a_screen_through(registry, change):
    for seed in range(3):
        card = change(Card.at(*frame(NORTH, 5, "screen")), np.random.default_rng(seed))
        verdict = registry.check(card.pixels, country="north")
        assert verdict.score < verdict.threshold


@pytest.mark.parametrize("light", LIGHTS)
@pytest.mark.parametrize("design", [NORTH, SOUTH])
def test_a_screen_gains_nothing_by_it_and_a_real_card_is_not_accused(registry, light, design):
    screen, real = (registry.check(lit(frame(design, 5, label)[0], light)) for label in ("screen", "bona_fide"))
    assert screen.score < screen.threshold <= real.score


def test_retaking_keeps_a_patch_a_patch_and_a_frames_corners_on_its_card():
    pixels, quad = frame(NORTH, 0)
    for seed in range(6):
        assert retaken(Card.whole(pixels[:96, :96]), np.random.default_rng(seed)).pixels.shape == (96, 96, 3)
        card = retaken(Card.at(pixels, quad), np.random.default_rng(seed))
        assert card.quad / card.pixels.shape[1] == pytest.approx(quad / pixels.shape[1], abs=0.002)


@pytest.mark.parametrize("species", ["screen", "print"])
def test_a_simulated_attack_adds_a_periodic_pattern_and_the_camera_alone_adds_none(species):
    def peak(label, seed):
        flat = recaptured(Card.whole(np.full((128, 128, 3), 170, np.uint8)), label, np.random.default_rng(seed)).pixels
        return np.abs(np.fft.rfft2(flat - flat.mean(axis=(0, 1)), axes=(0, 1))).max()

    assert np.median([peak(species, seed) for seed in range(9)]) > 3 * np.median(
        [peak("bona_fide", s) for s in range(9)]
    )


def test_tiles_of_a_long_thin_strip_need_no_square_larger_than_it():
    strip = np.tile(crop(NORTH, 0)[:20], (1, 400, 1))  # a square of its tiles' span would take 4 GB
    tracemalloc.start()
    tiles, peak = cut_tiles(Card.whole(strip), TILE_VIEW.sets, 96), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (tiles.pixels.shape, peak < strip.nbytes) == ((12, 96, 96, 3), True)
