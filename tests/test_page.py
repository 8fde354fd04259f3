import base64
import os
import shutil

import numpy as np
import pytest
from conftest import NORTH, frame, photo, save
from PIL import Image
from selenium import webdriver
from selenium.webdriver.support.ui import WebDriverWait
from serving import ADMIN_TOKEN, encoded, serving

from fewpad.imaging.geometry import ordered
from fewpad.server.access import Access

QUIET = ("disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update")
DROP = """
const [box, ...photos] = arguments, dataTransfer = new DataTransfer();
for (const text of photos) dataTransfer.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt())], "x"));
box.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
"""


@pytest.fixture
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in ("headless", "disable-sync", *QUIET, *(["no-sandbox"] if is_root else [])):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_registering_and_checking_on_a_desktop_and_a_phone(browser, empty, tmp_path):
    def find(selector):
        return browser.find_element("css selector", selector)

    def wait_for(selector, text):
        WebDriverWait(browser, 120).until(lambda _: text in find(selector).text)

    def drop(selector, *photos):
        browser.execute_script(DROP, find(selector), *(base64.b64encode(encoded(each)).decode() for each in photos))

    def resize(width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    name = "<img src=x> north/front"
    with serving(empty, Access(admin_token=ADMIN_TOKEN)) as address:
        resize(1280, 900)
        browser.get(address)
        wait_for("#notice", "Send a valid token")
        find("#token").send_keys(ADMIN_TOKEN + "\n")
        wait_for("#countries", "None yet")
        drop("[data-label=bona_fide]", *(photo(NORTH, holder) for holder in range(3)))
        find("[data-label=screen] input").send_keys(str(save(photo(NORTH, 0, "screen"), tmp_path / "screen.jpg")))
        wait_for("[data-label=bona_fide]", "3 photos")
        find("#name").send_keys(name + "\n")
        wait_for("#countries", f"{name}: 3 bona fide, 1 screen")

        drop("#photo-box", photo(NORTH, 5))
        wait_for("#outcome", "Bona fide")
        corners = np.array([pair.split(",") for pair in find("#outline").get_attribute("points").split()], float)
        assert np.abs(corners - ordered(frame(NORTH, 5)[1])).max() < 20
        browser.save_screenshot(tmp_path / "desktop.png")

        resize(390, 1500)
        sideways = Image.Exif()
        sideways[274] = 6
        find("#camera").send_keys(str(save(np.rot90(photo(NORTH, 5, "screen")), tmp_path / "a.jpg", exif=sideways)))
        wait_for("#outcome", "Attack")
        assert "below this country's threshold" in find("#reasons").text
        assert find("#overlay").get_dom_attribute("viewBox") == "0 0 1280 960"
        assert browser.execute_script("return document.documentElement.scrollWidth") == 390
        browser.save_screenshot(tmp_path / "phone.png")

        find("#countries button").click()
        browser.switch_to.alert.accept()
        wait_for("#countries", "None yet")
        fetched = browser.execute_script("return performance.getEntriesByType('resource').map((entry) => entry.name)")
        assert all(url.startswith(address) for url in fetched)
        assert [entry for entry in browser.get_log("browser") if "401" not in entry["message"]] == []
