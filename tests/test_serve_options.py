import pytest
from fastapi.testclient import TestClient
from serving import CHECK_TOKEN, bearer


@pytest.fixture
def served(monkeypatch):
    apps = []
    monkeypatch.setattr("uvicorn.run", lambda app, **_: apps.append(app))
    return apps


@pytest.mark.usefixtures("empty")
def test_the_link_to_a_photo_is_checked_at_the_start(cli, served):
    for template in ("javascript:alert({case})", "https://files.example/", "https://{case}.example/a", ""):
        code, _, error = cli("serve", "--photo-url", template)
        assert (code, "{case}" in error, served) == (2, True, [])
    assert not cli("serve", "--photo-url", "https://files.example/ids?upload={case}")[0]
    assert served[0].state.service.photo_url == "https://files.example/ids?upload={case}"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--embed-origin", "*"], "--embed-origin"),
        (["--embed-origin", "https://bank.example/apply"], "no path"),
        (["--embed-origin", "https://bank.example:443"], "--embed-origin"),
        (["--embed-origin", "http://bank.example"], "no camera"),
        (["--deliver-to", "file:///photos"], "http or https"),
        (["--deliver-to", "https://bank.example/ids"], "FEWPAD_DELIVERY_SECRET"),
        (["--public-url", "https://id.bank.example"], "FEWPAD_CHECK_TOKEN"),
        (["--texts", "missing.json"], "missing.json"),
    ],
)
def test_a_slip_in_the_options_of_capture_stops_the_start(cli, served, options, cause):
    assert (cause in cli("serve", *options)[2], served) == (True, [])


@pytest.mark.usefixtures("empty")
def test_the_public_address_and_the_texts_reach_the_customer(cli, served, tmp_path, monkeypatch):
    def run(app, **_):
        with TestClient(app, headers=bearer(CHECK_TOKEN)) as client:
            served.extend([client.post("/sessions").json()["url"], client.get("/capture/texts.js").text])

    monkeypatch.setenv("FEWPAD_CHECK_TOKEN", CHECK_TOKEN)
    monkeypatch.setattr("uvicorn.run", run)
    (texts := tmp_path / "texts.json").write_text('{"blured": "Stillhalten"}')
    assert "'blured' is empty or unknown" in cli("serve", "--texts", texts)[2]
    texts.write_text('{"card_too_small": "Näher"}', "cp1252")
    assert "saved as UTF-8" in cli("serve", "--texts", texts)[2]
    assert "no camera" in cli("serve", "--public-url", "http://192.168.1.5:8000")[2]
    texts.write_text('{"blurred": "Stillhalten"}', "utf-8-sig")
    assert not cli("serve", "--texts", texts, "--public-url", "https://bank.example/id/")[0]
    assert served[0].startswith("https://bank.example/id/capture/#")
    assert ("Stillhalten" in served[1], "Move closer" in served[1]) == (True, True)
