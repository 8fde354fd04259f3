"""Make the manual's pictures from drawn cards: `python tests/screenshots.py`. A folder as argument gets more views."""

import io
import sys
import tempfile
from pathlib import Path

from browsing import DESKTOP, PHONE, Page, chromium
from conftest import NORTH, SOUTH, STRANGER, embedded, photo, save, shots
from PIL import Image
from serving import ADMIN_TOKEN, CHECK_TOKEN, serving

import fewpad
from fewpad.server import Access

DOCS = Path(__file__).parent.parent / "docs"
UPLOADS = {
    "application-1041.jpg": (NORTH, 5),
    "application-1042.jpg": (SOUTH, 6, "screen"),
    "application-1043.jpg": (SOUTH, 7),
    "application-1044.jpg": (NORTH, 8, "print"),
    "application-1045.jpg": (STRANGER, 5),
}


def views(page, address, size, files):
    """Puts the page in each state, and names it."""
    page.open(address, *size, scale=1.5)
    page.sees("main", "Sign in")
    yield "sign-in"
    page.sign_in(ADMIN_TOKEN)
    page.sees("#claim", "southland")
    yield "start"
    page.check(*files)
    yield "list"
    page.press(files[3].name)
    yield "grey"
    page.press(files[1].name)
    page.press("Right")
    page.press("Screen")
    page.sees("#results", "Marked right: screen")
    if size == DESKTOP:
        page.run("scrollTo(0, 0)")
    yield "page"
    page.press("Review")
    page.sees("#progress", "marked")
    yield "queue"
    page.press("New designs")
    page.sees("#designs", "Design 1")
    yield "designs"
    page.press("Report")
    page.press("Make the report")
    page.sees("#report", "BPCER")
    yield "report"
    page.open_country("southland")
    page.press("See a proposal")
    page.sees("#proposal", "It would add")
    page.click(page["#proposal summary"])
    yield "proposal"
    page.sees("#history", "Registered")
    page.choose(".bona_fide", files[2])
    yield "country"
    page.press("Replace all photos")
    page.sees("dialog", "This discards")
    yield "replace"
    page.press("Cancel")
    page.press("Sign out")
    page.sees("dialog", "not saved")
    yield "unsaved"
    page.agree()
    page.sees("main", "Sign in")


def keep_cases(registry):
    """Northland's wait for review, southland's are labelled, and the rest are of an unknown design."""
    for design, first in ((NORTH, 2100), (SOUTH, 2200), (STRANGER, 2300)):
        for holder in range(10, 16):
            reference, shown = f"application-{first + holder}", "screen" if holder % 2 else "bona_fide"
            registry.check(embedded(design, holder, shown), case=reference, subject=reference)
            if design == SOUTH:
                registry.label(reference, shown)


def main(more=None):
    with tempfile.TemporaryDirectory() as scratch, fewpad.Registry(Path(scratch, "registry"), "fast") as registry:
        registry.register_country(shots(NORTH), "northland")
        registry.register_country(shots(SOUTH, ["bona_fide"]), "southland")
        files = [save(photo(*card), Path(scratch, name)) for name, card in UPLOADS.items()]
        registry.explain(files[1])[1].save(DOCS / "verdict.jpg", quality=80)
        keep_cases(registry)
        access, photo_url = Access(CHECK_TOKEN, ADMIN_TOKEN), "https://backoffice.example/{case}"
        with serving(registry, access, photo_url=photo_url) as address, chromium() as driver:
            for size in (DESKTOP, PHONE) if more else (DESKTOP,):
                for view in views(Page(driver, None, Path(scratch)), address, size, files):
                    if more:
                        driver.save_screenshot(Path(more, f"{size[0]}-{view}.png"))
                    if (size, view) == (DESKTOP, "page"):
                        Image.open(io.BytesIO(driver.get_screenshot_as_png())).save(DOCS / "page.webp", quality=85)


if __name__ == "__main__":
    main(*sys.argv[1:])
