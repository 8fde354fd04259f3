"""Chromium with a camera that is fed from a file, for the tests and benchmarks of guided capture."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver

from fewpad.arrays import Pixels

FLAGS = ("headless", "no-sandbox", "disable-gpu", "hide-scrollbars", "disable-background-networking", "disable-sync")


class FakeCamera:
    """A clip of one frame, which Chromium reads again and again. So writing over it changes the scene."""

    def __init__(self, path: Path, first: Pixels) -> None:
        self.path, self._header = path, f"YUV4MPEG2 W{first.shape[1]} H{first.shape[0]} F8:1 Ip A1:1 C420jpeg\nFRAME\n"
        path.touch()
        self.show(first)

    def show(self, pixels: Pixels) -> None:
        """The size must be that of the first frame."""
        with self.path.open("r+b") as clip:
            clip.write(self._header.encode() + cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420).tobytes())

    @contextmanager
    def in_chromium(self) -> Iterator[WebDriver]:
        options = Options()
        options.binary_location = shutil.which("chromium") or ""
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in (*FLAGS, "use-fake-device-for-media-stream", f"use-file-for-fake-video-capture={self.path}"):
            options.add_argument(f"--{flag}")
        with WebDriver(options, Service(shutil.which("chromedriver"))) as driver:
            allow_camera(driver, True)
            yield driver


def allow_camera(driver: WebDriver, is_allowed: bool) -> None:
    setting = "granted" if is_allowed else "denied"
    driver.execute_cdp_cmd("Browser.setPermission", {"permission": {"name": "camera"}, "setting": setting})
