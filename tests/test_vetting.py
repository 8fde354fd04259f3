"""Support sets with their classes swapped, and very large ones."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from conftest import NORTH, SOUTH, embedded, fast_model, frame, shots

import fewpad
from benchmarks.made_up import made_up, support
from fewpad.data.drawn_cards import draw_card
from fewpad.detector.design import Design
from fewpad.detector.embedding import embed


@cache
def grey_print(holder):
    pixels, quad = frame(NORTH, holder, "print")
    return embed(fast_model(), np.repeat(pixels.mean(axis=2, keepdims=True), 3, axis=2).astype(np.uint8), quad=quad)


def swapped_species(registry):
    return [finding.message.split()[3] for finding in registry.doctor() if finding.code == "swapped_classes"]


def test_grey_prints_as_the_bona_fide_class_are_refused():
    right = {"bona_fide": [embedded(NORTH, n) for n in range(2)], "print": [grey_print(n) for n in range(2)]}
    swapped = {"bona_fide": right["print"], "print": right["bona_fide"]}
    with pytest.raises(fewpad.SupportError, match="bona_fide and print photos seem to be swapped"):
        fewpad.register_country(swapped, "north", model="fast")
    assert not fewpad.Registry.exists()
    with fewpad.Registry(model="fast") as registry:
        registry.register_country(swapped["bona_fide"], "north")
        with pytest.raises(fewpad.SupportError, match="swapped"):
            registry.add_shots("north", {"print": swapped["print"]})
        with pytest.warns(fewpad.SupportWarning, match="swapped"):
            registry.add_shots("north", {"print": swapped["print"]}, force=True)
        assert swapped_species(registry) == ["print"]
        registry.register_country(right, "north", replace=True)
        assert swapped_species(registry) == []


@pytest.mark.parametrize("held", [1, 4])
def test_grey_prints_cannot_be_added_as_bona_fide(empty, held):
    empty.register_country([embedded(NORTH, n) for n in range(held)], "north")
    prints = [replace(grey_print(n), name=f"print {n}") for n in range(5)]
    with pytest.raises(fewpad.SupportError, match="print 0, print 1, print 2, print 3, print 4: given as bona fide"):
        empty.add_shots("north", prints)
    assert empty.check(grey_print(5)).rule == "grey_copy"


@pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")
def test_half_swapped_folders_are_refused_and_once_forced_are_found_and_block_nothing(empty):
    real, prints = [embedded(NORTH, n) for n in range(4)], [replace(grey_print(n), name=f"p{n}") for n in range(4)]
    mixed = {"bona_fide": prints[:2] + real[:2], "print": prints[2:] + real[2:]}
    for wrong in (mixed, {"bona_fide": prints[:2], "specimen": draw_card(NORTH, 99)}):
        with pytest.raises(fewpad.SupportError, match=r"^p0, p1: given as bona fide"):
            empty.register_country(wrong, "north")
    with pytest.warns(fewpad.SupportWarning, match="p1: given as bona fide"):
        empty.register_country(mixed, "north", force=True)
    assert [(f.code, f.shots) for f in empty.doctor() if "grey where" in f.message] == [
        ("mislabelled", (1,)),
        ("mislabelled", (2,)),
    ]
    assert empty.add_shots("north", [embedded(NORTH, 5)]).shots["bona_fide"] == 5


@pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")
def test_a_finger_on_a_grey_design_makes_no_copies_of_its_other_photos(empty):
    pixels, quad = frame(NORTH, 4, "print")
    finger = cv2.circle(pixels.copy(), (0.75 * quad[0] + 0.25 * quad[2]).astype(int).tolist(), 70, (220, 130, 100), -1)
    held = embed(fast_model(), finger, quad=quad)
    assert Design(fast_model(), {"bona_fide": [held.features]}).would_veto(grey_print(0).features)
    assert empty.register_country([held, *map(grey_print, range(4))], "north").shots == {"bona_fide": 5}


def of_south(holders):
    return [replace(embedded(SOUTH, holder), name=f"s{holder}") for holder in holders]


@pytest.mark.parametrize("count", [1, 4, 5])
@pytest.mark.parametrize("is_added", [True, False])
def test_bona_fide_photos_of_another_design_are_left_out(empty, count, is_added):
    right, remarks = shots(NORTH, ["bona_fide", "screen"]), []
    if is_added:
        empty.register_country(right, "north")
        country = empty.add_shots("north", of_south(range(count)), on_remarks=remarks.extend)
    else:
        mixed = right | {"bona_fide": of_south(range(count)) + right["bona_fide"]}
        country = empty.register_country(mixed, "north", on_remarks=remarks.extend)
    assert (country.shots, "composite" in country.uncovered_species) == ({"bona_fide": 4, "screen": 4}, False)
    assert [remark.partition(", since")[0] for remark in remarks] == [f"s{n}: left out" for n in range(count)]
    assert empty.check(grey_print(5)).rule == "grey_copy"
    assert empty.check(embedded(SOUTH, 5)).outcome == "unknown_type"


def test_two_designs_with_nothing_to_choose_between_them_are_refused(empty):
    with pytest.raises(fewpad.SupportError, match=r"two designs: .*\(s0, s1\)"):
        empty.register_country([embedded(NORTH, 0), embedded(NORTH, 1), *of_south(range(2))], "north")


@pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")
def test_assorted_photos_have_no_design_to_stray_from(empty):
    assorted = [made_up(design, "bona_fide", 0) for design in range(5)]
    assert empty.register_country([*assorted[:3], made_up(0, "bona_fide", 1)], "things").shots == {"bona_fide": 4}
    assert empty.add_shots("things", assorted[3:]).shots == {"bona_fide": 6}


def test_forced_strays_are_kept_and_only_new_ones_are_reported(empty):
    with pytest.warns(fewpad.SupportWarning, match="another design"):
        empty.register_country([embedded(NORTH, 0), embedded(NORTH, 1), embedded(SOUTH, 0)], "north", force=True)
    remarks = []
    country = empty.add_shots("north", [embedded(NORTH, 2), *of_south([1])], force=True, on_remarks=remarks.extend)
    assert (country.shots, remarks) == ({"bona_fide": 5}, ["s1: seems to show another design than the rest."])


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(fewpad.SupportWarning) as caught:
        fewpad.register_country([embedded(NORTH, 0)] * 2, "north", model="fast")
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")
def test_a_grey_design_is_no_copy_of_attacks_that_show_another(empty):
    others = [embedded(SOUTH, n, "screen") for n in range(2)]
    country = empty.register_country({"bona_fide": [grey_print(n) for n in range(2)], "screen": others}, "north")
    assert country.shots == {"bona_fide": 2, "screen": 2}


def test_a_swap_that_only_the_surface_shows_is_warned_of_and_found(empty):
    right = shots(NORTH, ["bona_fide", "screen"])
    with pytest.warns(fewpad.SupportWarning, match="the screen ones look the more genuine"):
        empty.register_country({"bona_fide": right["screen"], "screen": right["bona_fide"]}, "north")
    assert swapped_species(empty) == ["screen"]
    empty.register_country(right, "north", replace=True)
    assert swapped_species(empty) == []


@pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")
def test_a_thousand_shots_are_loaded_once_and_the_cache_is_bounded_by_shots(monkeypatch):
    monkeypatch.setattr("fewpad.registry.state.MAX_CACHED_SHOTS", 1004)
    many = {label: [made_up(0, label, seed) for seed in range(500)] for label in ("bona_fide", "screen")}
    with fewpad.Registry(model="fast") as registry:
        assert registry.register_country(many, "large").shots == {"bona_fide": 500, "screen": 500}
        with pytest.raises(fewpad.SupportError, match="1001 photos"):
            registry.add_shots("large", [made_up(0, "bona_fide", 500)])
        loaded, load = [], registry._state._load
        monkeypatch.setattr(registry._state, "_load", lambda *key: loaded.append(key[0]) or load(*key))
        assert registry.check(made_up(0, "bona_fide", 600))
        registry.register_country(support(1), "small")
        assert registry.check(made_up(0, "screen", 600)).outcome == "attack"
        assert registry.check(made_up(1, "screen", 600)).country == "small"
        assert (loaded, registry._state._countries.currsize) == ([1, 2, 2], 8)  # registering loads one too
