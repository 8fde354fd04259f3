import os
import re
import shutil
import subprocess
from contextlib import contextmanager

from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.support.ui import Select, WebDriverWait

QUIET = ("disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update")
JARGON = re.compile(
    r"bona.fide|species|specimen|threshold|shots?\b|\w=\w|--\w|Method Not|ISO-8859|undefined|null|NaN", re.I
)
AXE_VERSION = "4.14.1"
DESKTOP, PHONE = (1280, 900), (360, 740)


def axe_source(folder):
    script = folder / "node_modules/axe-core/axe.min.js"
    if not script.exists():
        install = [shutil.which("npm"), "install", "--silent", "--no-audit", "--ignore-scripts"]
        subprocess.run([*install, "--prefix", folder, f"axe-core@{AXE_VERSION}"], check=True)
    return script.read_text("utf-8")


@contextmanager
def chromium(*flags):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in ("headless", "disable-sync", "hide-scrollbars", *QUIET, *flags, *(["no-sandbox"] if is_root else [])):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


class Page:
    """The page as a member of staff works it."""

    def __init__(self, driver, axe, folder):
        self.driver, self.axe, self.folder, self.run = driver, axe, folder, driver.execute_script
        driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})

    def open(self, address, width, height, scale=1):
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": width < 600}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.driver.get(address)
        self.address, self.width = address, width

    def __getitem__(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        return [each.text for each in self.driver.find_elements("css selector", selector) if each.is_displayed()]

    def until(self, condition):
        wait = WebDriverWait(self.driver, 60, 0.2, [StaleElementReferenceException])
        return wait.until(lambda _: condition())

    def sees(self, selector, text):
        try:
            self.until(lambda: text in self[selector].text)
        except Exception as error:
            raise AssertionError(f"No {text!r} in {selector}: {self['body'].text}") from error

    def click(self, element):
        self.run("arguments[0].scrollIntoView({block: 'end'})", element)
        element.click()

    def press(self, text):
        def pressed():
            shown = [each for each in self.driver.find_elements("xpath", path) if each.is_displayed()]
            return shown and not self.click(shown[-1])

        path = f"//*[self::button or self::a][starts-with(normalize-space(), '{text}')]"
        self.until(pressed)

    def agree(self):
        """Waits for the page's question, and takes its last choice."""
        self.until(lambda: self["dialog[open] #agree"]).click()

    def sign_in(self, token):
        self.sees("main", "Sign in")
        self["#token"].send_keys(token + "\n")

    def open_country(self, name):
        self.press("Countries")
        self.sees("#country-list", name)
        self.press(name)

    def claim(self, name):
        Select(self["#claim"]).select_by_value(name)

    def check(self, *paths):
        """Drops the files, and waits for their verdicts."""
        expected = len(self.texts("#results > li")) + len(paths)
        self.drop("#photo-box", *paths)
        self.until(lambda: self["#tally"].text.startswith(f"{expected} photo") and "…" not in self["#tally"].text)

    def choose(self, selector, *paths):
        self[f"{selector} input"].send_keys("\n".join(map(str, paths)))

    def drop(self, selector, *paths):
        script = "arguments[0].scrollIntoView({block: 'center'}); return arguments[0].getBoundingClientRect()"
        box = self.until(lambda: self[selector].is_displayed() and self.run(script, self[selector]))
        data = {"items": [], "files": [*map(str, paths)], "dragOperationsMask": 1}
        for event_type in ("dragEnter", "dragOver", "drop"):
            event = {"type": event_type, "x": box["x"] + 20, "y": box["y"] + box["height"] / 2, "data": data}
            self.driver.execute_cdp_cmd("Input.dispatchDragEvent", event)

    def is_in_view(self, selector):
        box = self.run("return arguments[0].getBoundingClientRect()", self[selector])
        return 0 <= box["top"] < box["bottom"] <= self.run("return innerHeight")

    def asks_before_leaving(self):
        """The driver answers the browser's own question unseen, so this only raises the event."""
        return not self.run("return dispatchEvent(new Event('beforeunload', {cancelable: true}))")

    def audit(self, name):
        """What must hold in every state. The screenshot is for whoever changes the design."""
        self.driver.save_screenshot(self.folder / f"{name}.png")
        report = self["#report"].text  # is for a compliance officer, in the standard's terms
        assert not JARGON.findall(self["body"].text.replace(report, ""))
        assert self.run("return document.documentElement.scrollWidth") == self.width
        assert self.run("return localStorage.length + document.cookie.length") == 0
        fetched = self.run("return performance.getEntriesByType('resource').map((entry) => entry.name)")
        assert all(url.startswith(self.address) for url in fetched)
        assert [entry for entry in self.driver.get_log("browser") if entry["source"] != "network"] == []
        if not self.run("return 'axe' in window"):
            self.run(self.axe)
        faults = self.driver.execute_async_script(
            "axe.run({preload: false}).then(({violations}) => arguments[0](violations))"
        )
        assert [(fault["id"], [node["html"][:200] for node in fault["nodes"]]) for fault in faults] == []
