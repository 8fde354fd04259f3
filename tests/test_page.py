"""Each test runs twice: without tokens on a desktop, and signed in as the admin on a phone."""

import base64
import csv
import io
import shutil
import threading
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from browsing import DESKTOP, PHONE, Page, axe_source, chromium
from conftest import NORTH, SOUTH, STRANGER, crop, embedded, frame, photo, save
from PIL import Image
from serving import ADMIN_TOKEN, CHECK_TOKEN, serving

from fewpad.errors import MissingExtraError, RegistryError
from fewpad.explanation.evidence import REAL
from fewpad.server import Access

PHOTO_URL = "https://files.example/uploads/{case}?size=full"
HEIC = Path(__file__).with_name("files") / "turned-card.heic"


@pytest.fixture(scope="module")
def browser(pytestconfig):
    if not all(map(shutil.which, ("chromium", "chromedriver", "npm"))):
        pytest.skip("chromium, chromedriver and npm (for axe-core) must be on the PATH")
    with chromium() as driver:
        yield driver, axe_source(pytestconfig.cache.mkdir("axe"))


@pytest.fixture(params=["open", "tokens"])
def has_tokens(request):
    return request.param == "tokens"


@pytest.fixture
def page(browser, registry, has_tokens, tmp_path):
    access = Access(CHECK_TOKEN, ADMIN_TOKEN) if has_tokens else Access()
    with serving(registry, access, photo_url=PHOTO_URL) as address:
        page = Page(*browser, tmp_path)
        page.open(address, *(PHONE if has_tokens else DESKTOP))
        if has_tokens:
            page.sign_in(ADMIN_TOKEN)
        page.sees("#claim", "south")
        yield page
        page.driver.get("about:blank")


@pytest.fixture
def file(tmp_path):
    def saved(name, *card):
        return save(photo(*card), tmp_path / name)

    return saved


def grey(path):
    return save(photo(NORTH, 6).mean(axis=2).astype(np.uint8), path)


def held(registry):
    return {country.name: country.shots for country in registry.countries()}


def test_every_dropped_photo_gets_a_row_and_the_list_can_be_saved(page, registry, has_tokens, file, tmp_path):
    (tmp_path / "=a;=1;.txt").write_text("no photo")
    Image.fromarray(photo(NORTH, 5)).save(tmp_path / "scan.tiff")
    files = [tmp_path / "scan.tiff", file("print.jpg", NORTH, 6, "print"), HEIC, tmp_path / "=a;=1;.txt"]
    page.check(*files)
    page.check(later := file("later.jpg", SOUTH, 5))
    badges = page.texts("#results > li > button .badge")
    assert (badges[:3], badges[4]) == (["Real", "Real", "Fake"], "Not checked")
    assert page.texts("#results > li > button b") == [path.name for path in (later, *files)]
    assert page.run("return [...document.querySelectorAll('img.thumbnail')].filter((i) => i.naturalWidth).length") == 4
    assert page["#tally"].text.startswith("5 photos\n2 real, 1 fake")
    page.audit("results")

    for button in ("Clear", "Sign out")[: 1 + has_tokens]:
        page.press(button)
        page.sees("dialog", "The results of 5 photos will be lost")
        page.press("Cancel")
    assert page.asks_before_leaving()
    page.press("Save as CSV")
    assert not page.asks_before_leaving()
    saved = page.until(lambda: list(tmp_path.glob("checks-*.csv")))[0]
    rows = list(csv.DictReader(saved.read_text("utf-8-sig").splitlines()))
    assert [row["result"] for row in rows] == badges
    assert (float(rows[1]["score"]), rows[4]["file"]) == (registry.check(files[0]).score, "'=a;'=1;.txt")
    assert rows[1]["tell the customer"] == registry.check(files[0]).message
    page.press("Clear")
    page.until(lambda: not page.texts("#results > li"))


def test_the_admin_is_told_why_and_shown_the_evidence(page, file, tmp_path):
    page.check(grey(tmp_path / "grey.jpg"))
    page.sees("#checking", "This card has lost its colours")
    assert {"Colours of this card", "Colours of real cards"} <= set(page.texts("#detail figcaption"))
    page.check(file("screen.jpg", NORTH, 6, "screen"))
    page.sees("#detail", "Unlike real cards")
    assert not {"Tiles", "Context", "Surface", "Shots"} & set(page.texts("#detail dt"))
    page.audit("evidence")


def test_photos_are_added_and_a_replacement_asks_and_can_be_undone(page, registry, file):
    page.open_country("south")
    page.choose(".print", file("print.jpg", SOUTH, 0, "print"))
    page.press("Add these photos")
    page.sees("#history", "4 real cards, 1 paper print")
    page.choose(".bona_fide", file("one.jpg", SOUTH, 5))
    page.press("Replace all photos")
    page.sees("dialog", "This discards 4 real cards, 1 paper print, and leaves only 1 real card.")
    page.audit("replacing")
    page.press("Cancel")
    assert len(registry.history("south")) == 2
    page.press("Replace all photos")
    page.agree()
    page.sees("#history", "1 real card")
    assert held(registry)["south"] == {"bona_fide": 1}
    page.press("Undo change 3")
    page.sees("#notice", "is back to 4 real cards, 1 paper print")
    assert held(registry)["south"] == {"bona_fide": 4, "print": 1}

    page.sees("#undo", "Bring back version 3")
    registry.add_shots("south", {"screen": embedded(SOUTH, 0, "screen")}, on_remarks=list)
    page.press("Bring back")
    page.sees("#notice", "has been changed meanwhile")
    page.sees("#summary", "1 screen")
    page.sees("#undo", "Undo change 5")
    assert len(registry.history("south")) == 5


def test_chosen_photos_can_be_seen_and_taken_out_and_none_is_lost(page, registry, file, tmp_path, monkeypatch):
    folder, name = tmp_path / "photos", "east/<img src=x>"
    for number, holder in enumerate((0, 1, 0, 3)):
        save(photo(STRANGER, holder), folder / f"real/card-{number}.jpg")
    save(photo(STRANGER, 0, "screen"), folder / "screen/phone.tiff", format="TIFF", quality=None)
    save(photo(STRANGER, 1, "screen"), folder / "replays/stray.jpg")
    (folder / ".DS_Store").write_bytes(b"clutter")
    gate, register = threading.Event(), registry.register_country
    monkeypatch.setattr(registry, "register_country", lambda *a, **k: gate.wait(120) and register(*a, **k))
    page.press("Countries")
    page.drop(".bona_fide .drop", folder)
    page.sees("#notice", "photos/replays/stray.jpg")
    assert page.texts(".screen small") == ["phone.tiff"]
    page.until(lambda: page[".screen img"].get_property("naturalWidth"))
    page.click(page["[aria-label^='Take photos/real/card-3.jpg out']"])
    page["#name"].send_keys(name + "\n")
    page.sees("#submit", "Reading 4 photos")
    page.choose(".bona_fide", folder / "real/card-3.jpg")
    page.audit("registering")
    gate.set()
    page.sees("#notice", f"Registered {name}, from 2 real cards, 1 screen.")
    assert "photos/real/card-2.jpg: left out, since it repeats photos/real/card-0.jpg" in page["#notice"].text
    assert page.texts(".chosen small") == ["card-3.jpg"]
    page.press("Add these photos")
    page.sees("#notice", "now has 3 real cards, 1 screen")
    page.choose(".bona_fide", folder / "real/card-3.jpg")
    page.press("Add these photos")
    page.sees("#notice", f"Nothing was added to {name}.")


def test_it_shows_nothing_that_is_no_longer_so(page, registry, file, monkeypatch):
    def fail():
        raise RegistryError("gone")

    page.check(file("card.jpg", NORTH, 5))
    page.claim("south")
    assert not page["#detail"].is_displayed()
    assert "Checked as any country" in page["#results"].text
    page.press("card.jpg")
    page.press("Check again as south")
    page.sees("#checking", "It looks like north")
    assert (set(page.texts(":is(#results, #detail) .badge")), page.texts("#detail dt")) == (
        {"Unknown card"},
        ["Checked", "Tell the customer"],
    )

    registry.remove("north")
    registry.remove("south")
    page.driver.refresh()
    page.sees("main", "No country is registered yet")
    assert not page["#photo-box"].is_displayed()
    page.audit("empty")
    page.press("Register a country")
    page.sees("#country", "New country")
    page.choose(".bona_fide", file("east.jpg", STRANGER, 0))
    with monkeypatch.context() as broken:
        broken.setattr(registry, "countries", fail)
        page["#name"].send_keys("east\n")
        page.sees("#notice", "Registered east")
        page.press("Check photos")
        page.sees("#notice", "The list of countries could not be refreshed")
    page.open_country("east")
    page.press("Remove")
    page.agree()
    page.sees("#notice", "Removed east")
    assert ("Registered" in page["main"].text, held(registry)) == (False, {})


def test_the_role_is_named_and_gets_only_its_own_forms(page, has_tokens, file):
    assert page.texts("#role, #sign-out") == ["Administrator", "Sign out"][: 1 + has_tokens]
    page.open_country("south")
    page.press("Add these photos")
    page.sees("#notice", "Choose some photos first")
    assert page.is_in_view("#notice")
    if not has_tokens:
        return
    page.press("Sign out")
    for wrong in ("x" * 16, "ключ"):
        page.sees("main", "Sign in")
        assert (page.run("return sessionStorage.length"), page["#sign-in-error"].text) == (0, "")
        page.sign_in(wrong)
        page.sees("#sign-in-error", "not accepted")
        page.audit("sign-in")
        page.driver.refresh()
    page.sign_in(CHECK_TOKEN)
    page.sees("#summary", "Known from 4 real cards")
    assert page.texts("#role, #country :is(button, .drop), #new-country") == ["Reviewer"]
    page.press("Check photos")
    page.check(file("screen.jpg", NORTH, 6, "screen"))
    assert page.is_in_view("#results .badge")
    assert page.texts("#detail dt, #detail figcaption") == ["Checked", "Tell the customer", "Card", "Score"]
    page.audit("reviewer")


def test_staff_get_plain_messages_true_outlines_and_no_twin_countries(page, registry, file, tmp_path, monkeypatch):
    sideways = Image.Exif()
    sideways[274] = 6
    page.check(save(np.rot90(photo(NORTH, 5)), tmp_path / "turned.webp", format="WEBP", exif=sideways))
    shown = Image.open(io.BytesIO(base64.b64decode(page["#detail img"].get_attribute("src").partition(",")[2])))
    origin, size = registry.evidence(tmp_path / "turned.webp").window()
    outline = origin + np.argwhere(np.abs(np.asarray(shown, int) - REAL).max(axis=2) < 30)[:, ::-1] * size / shown.size
    assert all(np.linalg.norm(outline - corner, axis=1).min() < 20 for corner in frame(NORTH, 5)[1])

    (tmp_path / "huge.jpg").write_bytes(bytes(26 * 10**6))
    (tmp_path / "clip.webm").write_bytes(b"\x1a\x45\xdf\xa3")
    monkeypatch.setattr("fewpad.inputs.clips.require", Mock(side_effect=MissingExtraError("pip install")))
    page.check(tmp_path / "huge.jpg", tmp_path / "clip.webm")
    assert page.texts("#results small")[:2] == [
        "The upload is larger than 25 MB.",
        "This service is not set up for videos. Use a photo.",
    ]

    page.press("Countries")
    page["#name"].send_keys("..\n")
    page.sees("#notice", "Give the country a name")
    page.choose(".bona_fide", save(np.full((600, 800, 3), 90, np.uint8), tmp_path / "wall.jpg"))
    page["#name"].send_keys("\b\beast\n")
    page.sees("#notice", "tick “The photos are already cut to the card”")
    page.audit("refused")
    page.click(page["[aria-label^='Take wall.jpg out']"])
    page.choose(".bona_fide", file("east.jpg", STRANGER, 0))
    page.press("Register")
    page.sees("#notice", "Registered east")
    assert page.driver.switch_to.active_element.text == "east"
    assert "plastic copies" in page["#summary .warning"].text

    page.press("New")
    page.choose(".bona_fide", file("more.jpg", STRANGER, 1))
    page["#name"].send_keys("East\n")
    page.press("Take the photos to east")
    page.press("Add these photos")
    page.sees("#history", "2 real cards")
    assert list(held(registry)) == ["east", "north", "south"]
    page.audit("country")


def test_only_a_class_name_overrules_the_box_and_never_in_silence(page, file, tmp_path):
    for name in ("Realistic copies/a", "real_customer_fraud/grey/b", "Genuine/c", "mixed/one/d", "mixed/other/e"):
        file(f"{name}.jpg", NORTH, 0)
    page.open_country("south")
    for folder, name in (("Realistic copies", "a.jpg"), ("real_customer_fraud", "b.jpg")):
        page.drop(".print .drop", tmp_path / folder)
        page.sees(".print .chosen", name)
    assert page["#notice"].text == ""
    page.drop(".print .drop", tmp_path / "Genuine")
    page.sees("#notice", "Genuine: put under “Real cards”.")
    assert page.texts(".bona_fide small") == ["c.jpg"]
    page.press("Close")
    page.drop(".print .drop", tmp_path / "mixed")
    page.sees("#notice", "Several folders went into one box")


def test_a_cut_photo_says_so_and_why_it_is_not_judged(page, tmp_path):
    page.click(page["#check-cropped"])
    page.check(save(crop(NORTH, 5), tmp_path / "cut.jpg"))
    page.click(page["#check-cropped"])
    why, how = page.texts("#results small")
    assert (why.partition(".")[0], how) == (
        "This country takes only whole photos",
        "Checked as any country, cut to the card",
    )


def test_rewording_leaves_whole_sentences_and_names(page):
    overruled = "If the photos are right, whoever runs the service can overrule this."
    expected = {
        "the image is cut off or damaged (truncated (3 bytes left))": "The image is cut off or damaged.",
        "Like Estonia (2021) (similarity 0.97): a card": "Like Estonia (2021): a card.",
        "'specimen (a=b)' is taken. Pass replace=True (--replace).": "'specimen (a=b)' is taken.",
        "a support set needs a 'specimen' or an attack.": "A country needs an official sample or a fake.",
        "bona_fide 1: a poor photo (blurred). The card is blurred.": "shot (1).jpg: a poor photo. The card is blurred.",
        "bona_fide 1 is grey. If it is right, pass force=True (--force).": f"shot (1).jpg is grey. {overruled}",
        "bona_fide 1: given as bona fide, but grey. Give prints as 'print', or pass force=True (--force).": (
            f"shot (1).jpg: given as real, but grey. Put prints under “Paper prints”. {overruled}"
        ),
        "replaced its shots": "Replaced its photos.",
    }
    script = """return import("./page/words.js").then(({ plain }) => arguments[0].map(
        (message) => plain(message, new Map([["bona_fide 1", "shot (1).jpg"]]), ["specimen (a=b)"])))"""
    assert page.run(script, list(expected)) == list(expected.values())


def test_a_stale_pass_mark_is_warned_of_without_a_calibration(page):
    page.open_country("south")
    page.sees("#history", "Registered")
    assert "set again" not in page["#summary"].text
    page.run("""return import("./page/api.js").then(({ known, setCountries }) => setCountries(
        known.countries.map((country) => ({ ...country, is_stale: true }))))""")
    page.sees("#summary", "should be set again")
