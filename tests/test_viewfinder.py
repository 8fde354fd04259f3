"""The viewfinder in Chromium at 360 px, with a camera that is fed from a file."""

import io
import shutil
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from browsing import Page, axe_source
from conftest import NORTH, SOUTH, photo, save
from customers import NOTHING, Session, blurred, far, operator_site, two_sided
from PIL import Image
from serving import CHECK_TOKEN, connected, running

from benchmarks.fake_camera import FakeCamera, allow_camera
from fewpad.cli.demo import capture_demo
from fewpad.server import Access, CaptureSettings
from fewpad.server.capture.guidance import Guidance, Guide
from fewpad.server.capture.settings import ENGLISH

EMBEDDING_PAGE = """<!doctype html><html lang="de"><title>Bank</title><link rel="icon" href="data:,">
<meta name="viewport" content="width=device-width"><main><h1>Bank</h1><fewpad-capture></fewpad-capture></main>
<script type="module">
  import "{service}/capture/element.js";
  const capture = document.querySelector("fewpad-capture");
  capture.texts = {{ language: "de", done: "<b>Danke</b>" }};
  capture.setAttribute("session", "{session.id}");
  capture.setAttribute("token", "{session.token}");
  capture.addEventListener("fewpad-photos", (event) => (window.files = event.detail.files));
</script>"""
DIGESTS = """Promise.all(files.map(async (file) =>
    new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer())).toHex())).then(arguments[0])"""


class Phone(Page):
    def part(self, selector):
        return self["fewpad-capture"].shadow_root.find_element("css selector", selector)

    def is_told(self, code):
        try:
            self.until(lambda: self["fewpad-capture"].get_attribute("data-says") == code)
        except Exception as error:
            raise AssertionError(f"Not {code!r} but {self.part('.sentence').text!r}") from error

    def buttons(self):
        buttons = self["fewpad-capture"].shadow_root.find_elements("css selector", "button")
        return [button.get_attribute("class") for button in buttons if button.is_displayed()]

    def screen(self):
        """Once a screen reader has caught up."""
        self.until(lambda: self.part("[role=status]").get_attribute("textContent") == self.part(".sentence").text)
        return self["body"].text, self.buttons(), self.part(".sentence").value_of_css_property("background-color")

    def audit(self, name):
        """The staff page's audit leaves that page's report out, so it gets an empty one."""
        self.run("document.head.append(Object.assign(document.createElement('template'), {id: 'report'}))")
        super().audit(name)

    def follow(self, session):
        self.open(session.url, 360, 740)
        self.address = str(session.client.base_url)

    def connect(self, is_online):
        conditions = {"offline": not is_online, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}
        self.driver.execute_cdp_cmd("Network.enable", {})
        self.driver.execute_cdp_cmd("Network.emulateNetworkConditions", conditions)


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    return FakeCamera(tmp_path_factory.mktemp("camera") / "camera.y4m", NOTHING)


@pytest.fixture(scope="module")
def browser(camera, pytestconfig):
    if not all(map(shutil.which, ("chromium", "chromedriver", "npm"))):
        pytest.skip("chromium, chromedriver and npm (for axe-core) must be on the PATH")
    with camera.in_chromium() as driver:
        yield driver, axe_source(pytestconfig.cache.mkdir("axe"))


@pytest.fixture
def phone(browser, camera, tmp_path):
    camera.show(NOTHING)
    allow_camera(browser[0], True)
    yield Phone(*browser, tmp_path)
    browser[0].get("about:blank")


@pytest.fixture
def client(registry):
    with connected(registry, Access(CHECK_TOKEN)) as client:
        yield client


def test_a_card_is_guided_and_passed_and_a_print_ends_in_the_same_screen(phone, camera, client, registry, monkeypatch):
    sizes, embed, real = [], registry.embed, photo(NORTH, 5)
    monkeypatch.setattr(
        registry,
        "embed",
        lambda sent: sizes.extend(Image.open(io.BytesIO(one.getvalue())).size for one in sent) or embed(sent),
    )
    phone.follow(honest := Session(client))
    for scene, hint in ((NOTHING, "no_card"), (far(blurred(real)), "card_too_small"), (blurred(real), "blurred")):
        camera.show(scene)
        phone.is_told(hint)
    phone.until(lambda: phone.part("[role=status]").get_attribute("textContent") == ENGLISH["blurred"])
    assert len(phone.part("polygon").get_attribute("points").split()) == 4
    assert (phone.buttons(), honest.report()["tries"]) == (["take_now"], [])
    phone.audit("guiding")
    camera.show(real)
    phone.is_told("done")
    phone.audit("done")
    assert (honest.outcome(), honest.report()["verdict"]["taken_with"]) == ("bona_fide", "camera")
    assert sizes == [(1280, 960)] * 3
    assert not phone.run("return arguments[0].srcObject.active", phone.part("video"))
    screen = phone.screen()

    camera.show(photo(NORTH, 6, "print"))
    phone.follow(fake := Session(client))
    phone.until(lambda: fake.report()["verdict"])
    phone.is_told("done")
    assert (fake.outcome(), phone.screen()) == ("attack", screen)


def test_two_sides_on_another_site_which_gets_the_judged_files(phone, camera, registry):
    two_sided(registry)
    with ExitStack() as stack:
        site = stack.enter_context(
            operator_site(lambda *_: (200, EMBEDDING_PAGE.format(service=client.base_url, session=session)))
        )
        settings = CaptureSettings(embed_origins=(site,))
        session = Session(client := stack.enter_context(connected(registry, Access(CHECK_TOKEN), capture=settings)))
        camera.show(photo(NORTH, 5))
        phone.open(site, 360, 740)
        phone.address = str(client.base_url)
        phone.is_told("turn_over")
        phone.audit("turn-over")
        camera.show(photo(SOUTH, 5))
        phone.is_told("done")
        verdict = session.report()["verdict"]
    assert (verdict["outcome"], [side["country"] for side in verdict["sides"]]) == ("bona_fide", ["north", "south"])
    assert (phone.driver.execute_async_script(DIGESTS), len(verdict["photos"])) == (verdict["photos"], 6)
    assert phone.part(".sentence").text == "<b>Danke</b>"


def test_without_a_camera_it_says_what_to_do_and_takes_a_file_only_if_allowed(phone, client, tmp_path):
    allow_camera(phone.driver, False)
    phone.follow(Session(client))
    phone.is_told("camera_refused")
    phone.audit("refused")
    assert phone.buttons() == ["again"]
    phone.run("navigator.mediaDevices.getUserMedia = async () => { throw new DOMException('', 'NotFoundError') }")
    phone.driver.switch_to.active_element.shadow_root.find_element("css selector", ":focus").click()
    phone.is_told("no_camera")

    phone.follow(session := Session(client, allow_upload=True))
    phone.until(lambda: phone.buttons() == ["again", "upload"])
    (tmp_path / "notes.txt").write_text("no photo")
    for path, answer in ((tmp_path / "notes.txt", "unusable"), (save(photo(NORTH, 5), tmp_path / "a.jpg"), "done")):
        phone.part("input").send_keys(str(path))
        phone.is_told(answer)
    assert [(each["outcome"], each["taken_with"]) for each in session.report()["tries"]] == [("bona_fide", "file")]


def test_the_shutter_a_retry_and_a_link_that_expires(phone, client, monkeypatch):
    phone.follow(session := Session(client))
    phone.is_told("no_card")
    phone.part(".take_now").click()
    phone.is_told("retry_no_card")
    phone.part(".again").click()
    phone.is_told("no_card")
    monkeypatch.setattr("fewpad.server.capture.sessions.time", SimpleNamespace(time=lambda: time.time() + 900))
    phone.is_told("expired")
    phone.driver.refresh()
    phone.is_told("expired")
    phone.audit("expired")
    assert (phone.buttons(), len(session.report()["tries"])) == ([], 1)


def test_the_hint_the_picture_and_the_shutter_fit_a_phone_on_its_side(phone, client):
    phone.open(Session(client).url, 640, 300)
    phone.is_told("no_card")
    assert phone.buttons() == ["take_now"]
    assert phone.is_in_view("fewpad-capture")


def test_a_lost_connection_costs_no_try_and_no_photo(phone, camera, client):
    phone.follow(session := Session(client))
    phone.is_told("no_card")
    phone.connect(False)
    phone.is_told("offline")
    phone.audit("offline")
    # The first try never arrives, and the reply to the second is lost.
    phone.run("""const real = fetch; window.sent = 0;
        window.fetch = async (url, options) => {
          if (!url.pathname.endsWith("photos") || ++sent > 2) return real(url, options);
          if (sent === 2) await real(url, options);
          throw new TypeError("Failed to fetch");
        }""")
    camera.show(photo(NORTH, 5))
    phone.connect(True)
    phone.is_told("done")
    assert (phone.run("return sent"), [each["outcome"] for each in session.report()["tries"]]) == (3, ["bona_fide"])


def test_a_lost_reply_and_a_second_tap_cost_no_second_try(phone, client):
    phone.follow(session := Session(client))
    phone.is_told("no_card")
    phone.run(
        """const [real, shutter] = [fetch, arguments[0]]; let sent = 0;
        window.fetch = async (url, options) => {
          if (!url.pathname.endsWith("photos") || ++sent > 1) return real(url, options);
          shutter.click();
          await real(url, options);
          throw new TypeError("Failed to fetch");
        };
        shutter.click()""",
        phone.part(".take_now"),
    )
    phone.is_told("retry_no_card")
    phone.part(".again").click()
    phone.is_told("no_card")
    phone.screen()  # the hint stands
    phone.run("arguments[0].pause()", video := phone.part("video"))
    phone.until(lambda: not video.get_property("paused"))
    assert (phone.buttons(), session.report()["tries_left"]) == (["take_now"], 2)


def test_a_missing_side_is_asked_for_even_if_no_preview_shows_the_design(phone, camera, client, registry, monkeypatch):
    two_sided(registry)
    monkeypatch.setattr(Guide, "guidance", lambda *_: Guidance("ready"))
    camera.show(photo(NORTH, 5))
    phone.follow(session := Session(client))
    phone.is_told("retry_missing_side")
    phone.part(".again").click()
    phone.is_told("turn_over")
    camera.show(photo(SOUTH, 5))
    phone.screen()
    phone.part(".take_now").click()
    phone.is_told("done")
    assert session.outcome() == "bona_fide"


def test_the_demo_needs_no_camera(phone, registry, tmp_path):
    for name in ("north", "south"):
        registry.rename(name, f"{name}land")
    allow_camera(phone.driver, False)
    with running(capture_demo(registry, tmp_path / "camera")) as address:
        phone.open(f"{address}/demo/", 360, 740)
        phone.address = address
        phone.press("The real card")
        phone.is_told("turn_over")
        phone.sees("dl", "Real")
        phone.audit("demo")
