"""The page's flows for cases, each on a desktop and on a phone."""
# ruff: noqa: F811

from unittest.mock import Mock

from conftest import NORTH, SOUTH, STRANGER, embedded
from serving import CHECK_TOKEN
from test_case_routes import keep
from test_page import browser, file, has_tokens, held, page  # noqa: F401

from fewpad.errors import RegistryError


def labels(registry):
    return {case.reference: case.label for case in registry.cases()}


def as_reviewer(page, has_tokens):
    if has_tokens:
        page.press("Sign out")
        page.until(lambda: not page.run("return sessionStorage.token"))
        page.sign_in(CHECK_TOKEN)
        page.sees("#role", "Reviewer")
        assert page.texts("nav a") == ["Check photos", "Review", "Countries"]


def mark(page, row, words):
    page.click(page.until(lambda: page[row].find_element("xpath", f".//button[. = '{words}']")))
    page.sees(f"{row} [aria-pressed=true]", words)


def test_a_mark_is_still_there_after_a_reload(page, has_tokens, registry, file, monkeypatch):
    as_reviewer(page, has_tokens)
    page.check(file("unmarked.jpg", NORTH, 6))
    page.check(file("card.jpg", NORTH, 5))
    assert registry.cases() == []
    page.click(page[".marking summary"])
    page[".marking input"].send_keys("Zoë 7")
    page.press("Wrong")
    page.press("Screen")
    page.sees("#results", "Marked wrong: screen")
    page.audit("marked")
    (case,) = registry.cases(subject="Zoë 7")
    assert (case.label, case.is_sampled, "card" in case.reference) == ("screen", False, False)
    assert not any(secret in page.run("return sessionStorage.marked") for secret in ("data:", "Zoë"))

    page.driver.refresh()
    page.sees("#results", "Marked wrong: screen")
    assert page.texts("#results > li > button b") == ["card.jpg"]
    page.press("card.jpg")
    with monkeypatch.context() as broken:
        broken.setattr(registry, "label", Mock(side_effect=RegistryError("gone")))
        page.press("Right")
        page.sees("#notice", "The mark of card.jpg was not saved.")
    page.press("Right")
    page.sees("#results", "Marked right: real card")
    assert labels(registry) == {case.reference: "bona_fide"}
    registry.erase("Zoë 7")
    page.driver.refresh()
    page.until(lambda: not page.run("return sessionStorage.marked"))
    assert not page.texts("#results > li")


def test_each_side_of_a_document_has_its_own_mark(page, registry, file):
    registry.rename("north", "id-front")
    registry.rename("south", "id-back")
    page.click(page["#check-document"])
    page.check(file("front.jpg", NORTH, 5), file("back.jpg", SOUTH, 5, "print"))
    mark(page, ".side + .side", "Right")
    assert sorted((case.side, case.label) for case in registry.cases()) == [(0, None), (1, "attack")]


def test_a_reviewer_works_through_the_queue(page, has_tokens, registry):
    keep(registry, NORTH, (5, 6))
    registry.check(embedded(NORTH, 7, "screen"), case=(odd := "<b>a/b?c"), subject="holder 7")
    as_reviewer(page, has_tokens)
    page.press("Review")
    page.sees("#progress", "0 of 3 marked")
    links = page.run("return [...document.querySelectorAll('a.photo')].map((link) => [link.textContent, link.href])")
    assert dict(links)[odd] == "https://files.example/uploads/%3Cb%3Ea%2Fb%3Fc?size=full"
    first, second, third = dict(links)
    mark(page, ".case:nth-child(1)", "Paper print")
    mark(page, ".case:nth-child(1)", "Real card")
    assert page.driver.switch_to.active_element.text == "Real card"
    mark(page, ".case:nth-child(2)", "Cannot tell")
    page.sees("#progress", "2 of 3 marked")
    page.audit("queue")
    assert labels(registry) == {first: "bona_fide", second: "unclear", third: None}
    page.press("Next cases")
    page.sees("#progress", "0 of 1 marked")
    page.driver.refresh()
    page.sees("#progress", "0 of 1 marked")
    page.press("Marked")
    page.sees("#review-list", first)
    assert "Real card" in page.texts("#review-list [aria-pressed=true]")


def test_a_proposal_is_seen_before_it_is_applied(page, registry):
    page.open_country("south")
    page.press("See a proposal")
    page.sees("#proposal", "There is nothing to add")
    keep(registry, SOUTH, (5, 6, 7), label="bona_fide")
    keep(registry, SOUTH, (8, 9, 10), "screen", "screen")
    page.press("See a proposal")
    page.sees("#proposal", "It would add")
    rate = registry.propose("south").after["screen"]
    assert f"{rate.errors} of {rate.count}" in page["#proposal tbody"].text
    page.click(page["#proposal summary"])
    page.audit("proposal")
    registry.set_review_band("south", 0.01)
    page.press("Apply this proposal")
    page.sees("#notice", "Nothing was changed.")
    page.sees("#history", "2. Set its review band")
    added = registry.propose("south").added
    page.press("See a proposal")
    page.press("Apply this proposal")
    page.sees("#undo", "Undo change 3")
    assert held(registry)["south"] == {"bona_fide": 4 + added["bona_fide"], "screen": added["screen"]}
    page.audit("applied")


def test_a_new_design_is_marked_and_registered(page, registry):
    keep(registry, STRANGER, (4, 5, 6))
    page.press("New designs")
    page.sees("#designs", "Design 1: 3 cases")
    page["#designs input"].send_keys("east\n")
    page.sees("#notice", "Nothing was registered.")
    for row in (1, 2):
        mark(page, f"#designs .case:nth-child({row})", "Real card")
    page.audit("designs")
    page.press("Register it")
    page.sees("#notice", "Registered east, from 2 real cards.")
    page.sees("#designs", "No unknown design has turned up")
    assert held(registry)["east"] == {"bona_fide": 2}


def test_the_report_is_shown_and_saved(page, registry, tmp_path):
    keep(registry, NORTH, (5, 6), label="bona_fide")
    keep(registry, NORTH, (7,), "screen", "screen")
    page.press("Report")
    page.press("Make the report")
    page.sees("#report", "BPCER")
    page.audit("report")
    page.press("Save as a file")
    saved = page.until(lambda: list(tmp_path.glob("report-*.html")))[0].read_text("utf-8")
    assert all(part in saved for part in ("<style>", "APCER", "north"))
