"""A photo that comes back under another subject."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from case_traffic import reopened
from conftest import NORTH, frame, photo
from databases import location, on_sqlite  # noqa: F401

from benchmarks.copies import COPIES
from fewpad.data.drawn_cards import draw_card
from fewpad.data.simulation import photograph
from fewpad.explanation.words import notes, sentence
from fewpad.messages import NOT_CONFIRMED


@cache
def posed(holder, seed):
    return photograph(draw_card(NORTH, holder), "bona_fide", seed=seed)[0]


@on_sqlite
def test_no_copy_passes_for_another_subject_and_its_holder_is_not_locked_out(registry):
    assert registry.check(photo(NORTH, 5), case="first", subject="ana")
    for name, copy in COPIES.items():
        verdict = registry.check(copy(*frame(NORTH, 5)), case=name, subject=f"thief {name}")
        assert (verdict.outcome, verdict.rule, verdict.earlier_cases) == ("attack", "reused_photo", ("first",)), name
        assert registry.cases(reference=name)[0].verdict == verdict
    assert (verdict.message, sentence(verdict)) == (NOT_CONFIRMED, "Someone else has sent this very photo before.")

    again = registry.check(photo(NORTH, 5), case="again", subject="ANA")
    assert (again.rule, again.review, again.earlier_cases) == ("accepted", False, ())
    assert sorted(case.reference for case in registry.review_queue("north")) == ["again", "first"]


@on_sqlite
def test_other_holders_in_the_very_same_pose_and_light_are_no_match(registry):
    verdicts = [registry.check(posed(holder, 105), case=holder, subject=holder) for holder in range(5, 10)]
    assert [verdict.earlier_cases for verdict in verdicts] == [()] * 5


@on_sqlite
def test_a_loose_match_of_hashes_needs_the_same_holder(registry, monkeypatch):
    monkeypatch.setattr("fewpad.cases.reuse.MAX_DISTANCE", 1)
    monkeypatch.setattr("fewpad.cases.reuse.SURE_DISTANCE", 0)
    monkeypatch.setattr("fewpad.cases.reuse_index.MIN_COARSE_COSINE", 0)
    registry.check(posed(5, 105), case="first", subject="ana")
    assert registry.check(np.uint8(posed(5, 105) * 0.9), subject="eve").rule == "reused_photo"
    assert registry.check(posed(6, 105), subject="bo").rule == "accepted"


@on_sqlite
def test_a_copy_whose_surroundings_nearly_agree_is_marked_for_review(registry, monkeypatch):
    monkeypatch.setattr("fewpad.cases.reuse.SURE_SURROUNDINGS", 0)
    monkeypatch.setattr("fewpad.cases.reuse.MIN_CARD_COSINE", 2)  # so that the layouts find nothing
    registry.check(photo(NORTH, 5), case="first", subject="ana")
    (copy,) = registry.embed([np.uint8(photo(NORTH, 5) * 0.9)])
    verdict = registry.check(copy, subject="eve")
    assert (verdict.rule, verdict.review, verdict.earlier_cases) == ("accepted", True, ("first",))
    assert not registry.check(copy, subject="ana").review


@on_sqlite
def test_another_photo_of_the_card_only_sets_review(registry):
    registry.check(photo(NORTH, 5), case="first", subject="ana")
    (other,) = registry.embed([posed(5, 106)])
    assert not registry.check(other, subject="ana").review
    verdict = registry.check(other, case="second", subject="bo")
    assert (verdict.rule, verdict.review, verdict.earlier_cases) == ("accepted", True, ("first",))
    assert notes(verdict) == [verdict.reasons["same_card"]]


@on_sqlite
def test_with_no_subject_a_repeat_is_noticed_and_not_accused(registry):
    (card,) = registry.embed([photo(NORTH, 5)])
    registry.check(card, case="first")
    assert not registry.check(card, case="first", country="north").review
    verdict = registry.check(card, case="second")
    assert (verdict.rule, verdict.review, list(verdict.reasons)) == ("accepted", True, ["repeated_photo"])
    assert registry.check(card, case="third", subject="ana").review
    assert registry.check(card, case="fourth", subject="bo").earlier_cases == ("third",)
    assert not registry.check(card).review


@on_sqlite
def test_one_reused_frame_or_side_is_enough(registry):
    taken, second, fresh = registry.embed([photo(NORTH, 5), posed(5, 106), photo(NORTH, 6)])
    registry.check_frames([taken, second], case="first", subject="ana")
    for card in (taken, second):
        assert registry.check_frames([fresh, card], subject="eve").rule == "reused_photo"
    assert registry.check_document([taken], case="side", subject="eve").rule == "reused_photo"


@on_sqlite
def test_many_tries_do_not_push_the_first_case_out_of_sight(registry, monkeypatch):
    monkeypatch.setattr("fewpad.cases.reuse_index.PHOTO_SHORTLIST", 2)
    registry.check(photo(NORTH, 5), case="first", subject="ana")
    (copy,) = registry.embed([np.uint8(photo(NORTH, 5) * 0.8)])
    assert not any(registry.check(copy, case=number, subject="eve") for number in range(5))


def test_of_copies_that_reach_several_hosts_at_once_only_one_passes(registry):
    (card,) = registry.embed([photo(NORTH, 5)])

    def checked(number):
        with reopened(registry) as host:
            return host.check(card, case=number, subject=number).rule

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(checked, range(4))) == ["accepted", *["reused_photo"] * 3]


@on_sqlite
@pytest.mark.parametrize("size", [(96, 96), (600, 800)])
def test_blank_images_match_nothing(registry, size):
    for number in range(2):
        blank = np.full((*size, 3), 100 + number, np.uint8)
        assert registry.check(blank, cropped=True, case=number, subject=number).earlier_cases == ()
