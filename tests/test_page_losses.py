"""The page loses nobody's work and hides nothing, whatever hangs, fails or changes meanwhile. It runs on a phone."""
# ruff: noqa: F811

import csv
import threading
from dataclasses import replace
from unittest.mock import Mock

import pytest
from conftest import NORTH, SOUTH, STRANGER, embedded
from serving import ADMIN_TOKEN, CHECK_TOKEN
from test_page import browser, file, held, page  # noqa: F401

from fewpad.errors import RegistryError


@pytest.fixture
def has_tokens():
    return True


@pytest.fixture
def hang(page):
    """The next requests get no answer, as over a dead connection, until the page calls them off."""
    script = """const answered = fetch; let left = arguments[0]; window.hung = [];
        fetch = (address, request) => left-- <= 0 ? answered(address, request) : new Promise((_, reject) => {
            hung.push(request.signal);
            request.signal.onabort = reject;
        })"""
    return lambda count: page.run(script, count)


def revoke_token(page):
    page.run("sessionStorage.setItem('token', 'x'.repeat(16)); dispatchEvent(new Event('hashchange'))")


def test_restoring_asks_before_it_changes_the_pass_mark_or_the_band(page, registry):
    registry.add_shots("south", {"screen": embedded(SOUTH, 0, "screen")}, on_remarks=list)
    default = registry.country("south").threshold
    registry.set_threshold("south", 0.9)
    registry.set_review_band("south", 0.05)
    page.open_country("south")
    page.sees("#history", "4. Set its review band")
    page.click(page["[aria-label='Restore version 1']"])
    page.sees("dialog", "The pass mark would go from 0.9 to the one that the photos give.")
    page.sees("dialog", "The band for review would go from 0.05 to none.")
    page.audit("restoring")
    page.press("Restore only the photos")
    page.sees("#notice", "south is back to 4 real cards. Its pass mark is 0.90.")
    assert registry.country("south").review_band == 0.05
    page.sees("#history", "5. Went back to the photos of version 1")
    page.click(page["[aria-label='Restore version 2']"])
    page.press("Restore everything")
    page.sees("#notice", "1 screen")
    assert (registry.country("south").threshold, registry.country("south").review_band) == (default, 0)


def test_a_stale_page_discards_no_photos_and_brings_no_country_back(page, registry, file):
    page.open_country("south")
    page.sees("#history", "Registered")
    page.choose(".bona_fide", file("one.jpg", SOUTH, 5))
    for button, kind in (("Replace all photos", "print"), ("Remove", "screen")):
        for holder, is_asking in enumerate((False, True)):
            if is_asking:
                page.press(button)
                page.sees("dialog", "4 real cards")
            registry.add_shots("south", {kind: embedded(SOUTH, holder, kind)}, on_remarks=list)
            page.agree() if is_asking else page.press(button)
            page.sees("#notice", "has been changed meanwhile")
            page.sees("#history", f"{len(registry.history('south'))}. Added")
            page.press("Close")
    assert held(registry)["south"] == {"bona_fide": 4, "print": 2, "screen": 2}

    page.press("Replace all photos")
    page.sees("dialog", "This discards")
    registry.remove("south")
    page.agree()
    page.sees("#notice", "no longer registered")
    page.sees("#country", "The photos that you chose are still here")
    assert (list(held(registry)), page.texts(".chosen small")) == (["north"], ["one.jpg"])
    page.audit("removed")
    page.press("Register")
    page.sees("#notice", "Registered south, from 1 real card.")


def test_signing_in_again_keeps_the_work_or_asks(page, file):
    page.press("Countries")
    page.choose(".bona_fide", file("east.jpg", STRANGER, 0))
    assert page.asks_before_leaving()
    page.press("Check photos")
    page.check(file("card.jpg", NORTH, 5))
    revoke_token(page)
    page.sign_in(CHECK_TOKEN)
    page.sees("dialog", "The results of 1 photo will be lost")
    page.sees("dialog", "1 photo that you chose for a new country will be lost")
    page.press("Cancel")
    page.until(lambda: not page.run("return sessionStorage.token"))
    page.sign_in(ADMIN_TOKEN)
    page.sees("#results", "card.jpg")
    page.press("Countries")
    page.sees(".bona_fide .chosen", "east.jpg")

    revoke_token(page)
    page.sign_in(CHECK_TOKEN)
    page.agree()
    page.sees("#role", "Reviewer")
    assert page.run("return document.querySelectorAll('#results li, .chosen li').length") == 0


def test_results_and_chosen_photos_outlive_the_last_country(page, registry, file):
    page.check(file("card.jpg", NORTH, 5))
    registry.remove("north")
    page.open_country("south")
    page.choose(".bona_fide", file("one.jpg", SOUTH, 5))
    page.press("Remove")
    page.agree()
    page.sees("#country-list", "No longer registered. 1 photo chosen")
    page.press("Check photos")
    page.sees("main", "No country is registered yet")
    assert page.texts("#save, #photo-box, #results button b") == ["Save as CSV", "card.jpg"]


def test_a_verdict_outlives_a_failed_second_check(page, registry, file, monkeypatch):
    page.check(file("card.jpg", NORTH, 5))
    page.claim("south")
    page.press("card.jpg")
    monkeypatch.setattr(registry, "evidence", Mock(side_effect=RegistryError("gone")))
    page.press("Check again")
    page.sees("#notice", "card.jpg was not checked again. Its earlier result stands.")
    assert page.texts("#results .badge") == ["Real"]
    assert "Checked as any country" in page["#results"].text


def test_hung_requests_hold_up_nothing_for_good(page, file, hang):
    cards = [file(f"{holder}.jpg", NORTH, holder) for holder in (5, 6, 7)]
    hang(2)
    page.drop("#photo-box", *cards[:2])
    page.sees("#tally", "2 checking")
    page.drop("#photo-box", cards[2])
    page.sees("#tally", "1 real, 2 checking")
    page.press("Clear")
    page.agree()
    page.until(lambda: page.run("return hung.map((signal) => signal.aborted)") == [True, True])
    assert not page.texts("#results > li")

    hang(2)
    page.run("""const timeout = AbortSignal.timeout.bind(AbortSignal); let left = 2;
        AbortSignal.timeout = (milliseconds) => timeout(left-- > 0 ? 300 : milliseconds)""")
    page.check(*cards)
    assert page.texts("#results .badge") == ["Not checked", "Not checked", "Real"]
    assert "No answer came" in page["#results"].text


def test_saving_during_a_batch_writes_only_results(page, registry, file, monkeypatch, tmp_path):
    page.check(file("first.jpg", NORTH, 5))
    gate, evidence = threading.Event(), registry.evidence
    monkeypatch.setattr(registry, "evidence", lambda *a, **k: gate.wait(30) and evidence(*a, **k))
    page.drop("#photo-box", file("second.jpg", NORTH, 6))
    page.sees("#tally", "1 checking")
    page.press("Save as CSV")
    page.sees("#notice", "Still being checked, and not saved: 1 photo.")
    gate.set()
    saved = page.until(lambda: list(tmp_path.glob("checks-*.csv")))[0]
    rows = csv.DictReader(saved.read_text("utf-8-sig").splitlines())
    assert [(row["file"], row["result"]) for row in rows] == [("first.jpg", "Real")]
    page.sees("#tally", "2 real")
    assert page.asks_before_leaving()


def test_a_sign_against_a_real_card_is_explained_and_the_legend_shows(page, registry, file, monkeypatch):
    assert "It looks like a print, a screen or an altered card." in page[".legend"].text
    found = registry.evidence(card := file("card.jpg", NORTH, 5))
    doubted = replace(found, verdict=replace(found.verdict, cues={"surface": -1.5, "scene": 1.0}))
    monkeypatch.setattr(registry, "evidence", Mock(return_value=doubted))
    page.check(card)
    page.sees("#detail", "Off, but not enough to fail")
    page.sees("#detail", "together they reach the pass mark")
    assert (page.texts("#results .badge"), page.texts("#detail .attack")) == (["Real"], [])
    assert page[".legend"].is_displayed()


def test_front_and_back_are_checked_as_one_document(page, registry, file, tmp_path):
    registry.rename("north", "id-front")
    registry.rename("south", "id-back")
    page.click(page["#check-document"])
    page.check(file("front.jpg", NORTH, 5))
    page.sees("#results", "No photo shows id-back.")
    page.choose("#detail .button", file("back.jpg", SOUTH, 5))
    page.sees("#results", "Every side is there")
    assert page.texts("#results .badge") == ["Real"] * 3
    assert page.texts("#detail h3")[:2] == ["front.jpg", "back.jpg"]
    page.audit("document")

    for name, *card in (("a/1", NORTH, 6), ("a/2", SOUTH, 6), ("b/1", NORTH, 7), ("b/2", SOUTH, 7, "print")):
        file(f"folder/{name}.jpg", *card)
    page.drop("#photo-box", tmp_path / "folder")
    page.sees("#tally", "6 photos\n2 real, 1 fake")
    assert page.texts("#results > li > button small")[1].startswith("folder/b/2.jpg: ")


def test_single_photos_are_listed_and_taken_out(page, registry):
    first, *rest = registry.shots("north")
    page.open_country("north")
    page.click(page["#shots-title"])
    page.sees("#shots", f"Screen, no. {rest[-1].id}")
    page.audit("shots")
    page.click(page[f"[aria-label='Take out Real card, no. {first.id}']"])
    page.agree()
    page.sees("#notice", "north now has 3 real cards")
    page.until(lambda: len(page.texts("#shots li")) == len(rest))
    assert registry.shots("north") == rest
