import base64
import logging
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import pytest
from conftest import NORTH, STRANGER, photo
from serving import ADMIN_TOKEN, CHECK_TOKEN, encoded, serving

import fewpad
from benchmarks.corruptions import corruptions
from fewpad.parallel import usable_cores
from fewpad.server.access import Access
from fewpad.server.limits import Limits


@pytest.fixture
def connect(registry):
    def client(*settings):
        address = stack.enter_context(serving(registry, *settings))
        return stack.enter_context(httpx.Client(base_url=address, timeout=120, trust_env=False))

    with ExitStack() as stack:
        yield client


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_a_country_from_registration_to_removal(connect, registry, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "uvicorn")
    monkeypatch.setattr("tempfile.SpooledTemporaryFile.rollover", lambda _: pytest.fail("a photo went to disk"))
    client, upload = connect(), encoded(photo(STRANGER, 5), "BMP")
    files = [(f"bona_fide/holder {n}", ("secret.jpg", encoded(photo(STRANGER, n % 3), "BMP"))) for n in range(4)]
    registered = client.put("/countries/a%2Fb <i>", files=files).json()
    assert (registered["country"]["name"], registered["country"]["shots"]) == ("a/b <i>", {"bona_fide": 3})
    assert "repeats bona_fide/holder 0" in registered["remarks"][0]
    assert client.put("/countries/north", files=files).status_code == 409
    assert [country["name"] for country in client.get("/countries").json()] == ["a/b <i>", "north", "south"]
    verdict = client.post("/check", content=upload).json()
    assert (verdict["outcome"], verdict["score"]) == ("bona_fide", registry.check(upload).score)
    assert client.post("/check", files={"photo": upload}).json() == verdict
    assert client.post("/check?country=north", content=upload).json()["outcome"] == "unknown_type"
    assert client.post("/identify", content=upload).json()["country"] == "a/b <i>"
    assert registry.erase("holder 1").shots == {"a/b <i>": 1}
    assert [client.delete("/countries/a%2Fb <i>").status_code for _ in range(2)] == [204, 404]
    assert client.get("/health").json()["status"] == "ok"
    metrics = client.get("/metrics").text
    assert 'fewpad_verdicts_total{outcome="bona_fide"} 2.0' in metrics
    assert 'fewpad_requests_total{operation="remove",status="404"} 1.0' in metrics
    assert "secret" not in caplog.text


def test_no_parameter_is_dropped_in_silence(connect):
    client, upload = connect(), encoded(photo(NORTH, 5))
    paths = client.get("/openapi.json").json()["paths"]
    for path, method in ((path, method) for path, methods in paths.items() for method in methods):
        answer = client.request(method, path.format(name="north"), params={"contry": "south"}, content=upload)
        assert (answer.status_code, "'contry'" in answer.text) == (422, True), path
    assert client.post("/check?cropped=true&cropped=false", content=upload).status_code == 422
    assert client.post("/check", files={"photo": upload}, data={"country": "south"}).status_code == 422


def test_a_path_or_a_url_is_no_image(connect, tmp_path):
    (tmp_path / "a.jpg").write_bytes(encoded(photo(NORTH, 5)))
    client = connect()
    for text in (str(tmp_path / "a.jpg"), f"{client.base_url}/health"):
        assert "not a JPEG" in client.post("/check", content=text).json()["detail"]
        assert client.put("/countries/x", files={"bona_fide": (None, text)}).status_code == 422
    assert str(tmp_path) not in client.delete("/countries/x").text


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "rebound.example"},
        {"Host": "localhost.other.example"},
        {"Sec-Fetch-Site": "cross-site"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
)
def test_other_sites_cannot_drive_it(connect, headers):
    client = connect()
    for method, path in (
        ("POST", "/check"),
        ("GET", "/countries"),
        ("DELETE", "/countries/north"),
        ("GET", "/metrics"),
    ):
        assert client.request(method, path, headers=headers).status_code == 403
    answer = client.get("/countries", headers={"Origin": str(client.base_url), "Sec-Fetch-Site": "same-origin"})
    assert len(answer.json()) == 2
    assert "frame-ancestors 'none'" in answer.headers["content-security-policy"]


def test_checking_and_changing_have_separate_tokens(connect):
    client, upload = connect(Access(CHECK_TOKEN, ADMIN_TOKEN)), encoded(photo(NORTH, 5))
    for headers in ({}, bearer("x" * 16), bearer(CHECK_TOKEN[:-1])):
        assert client.post("/check", content=upload, headers=headers).status_code == 401
    assert (client.get("/health").status_code, client.get("/metrics").status_code) == (200, 401)
    plain = client.post("/check", content=upload, headers=bearer(CHECK_TOKEN)).json()
    assert (plain["outcome"], plain["cues"], plain["explanation"]) == ("bona_fide", {}, None)
    for method, path in (("POST", "/check?explain=true"), ("PUT", "/countries/x"), ("DELETE", "/countries/north")):
        assert client.request(method, path, content=upload, headers=bearer(CHECK_TOKEN)).status_code == 403
    full = client.post("/check?explain=true", content=upload, headers=bearer(ADMIN_TOKEN)).json()
    assert "tiles" in full["cues"]
    assert base64.b64decode(full["explanation"]).startswith(b"\x89PNG")


def test_it_does_not_start_unprotected(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("started"))
    for host in ("0.0.0.0", "::", ""):
        assert "set FEWPAD_CHECK_TOKEN" in cli("serve", "--host", host)[2]
    for tokens in (("short", ADMIN_TOKEN), (ADMIN_TOKEN, ADMIN_TOKEN)):
        with pytest.raises(fewpad.ConfigError, match="must differ"):
            Access(*tokens)
    assert not (tmp_path / "registry").exists()


def test_bodies_and_pixels_are_bounded(connect):
    client = connect(Access(), Limits(photo_bytes=100_000, photo_pixels=10**6))
    assert client.post("/check", content=bytes(100_001)).status_code == 413
    assert client.post("/check", content=iter([bytes(60_000)] * 2)).status_code == 413  # no length is declared
    large = encoded(np.zeros((1001, 1000), np.uint8), "PNG")
    assert client.post("/check", content=large).status_code == 413
    assert client.put("/countries/x", files={"bona_fide": large}).status_code == 413


def test_past_the_queue_it_sheds_requests_and_then_recovers(connect, registry, monkeypatch):
    client, upload = connect(Access(), Limits(queue=1)), encoded(photo(NORTH, 5)[:64, :64])
    places, gate, check = usable_cores() + 1, threading.Event(), registry.check
    monkeypatch.setattr(registry, "check", lambda *a, **k: gate.wait(60) and check(*a, **k))
    with ThreadPoolExecutor(places) as pool:
        held = [pool.submit(client.post, "/check", content=upload) for _ in range(places)]
        while f"fewpad_requests_in_progress {places}.0" not in client.get("/metrics").text:
            assert not any(request.done() for request in held)
        refused = client.post("/check", content=upload)
        gate.set()
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert [request.result().status_code for request in held] == [200] * places
    assert client.post("/check", content=upload).status_code == 200


def test_corrupted_images_never_give_a_500(connect):
    client = connect()
    codes = [
        client.post("/check", params=options, content=content).status_code for content, options in corruptions(150)
    ]
    assert {200, 422} <= set(codes) <= {200, 413, 422}


def test_schemathesis_finds_no_fault(connect, tmp_path):
    address = connect(Access(CHECK_TOKEN, ADMIN_TOKEN)).base_url
    checks = (
        "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"
    )
    options = ["--checks", checks, "--max-examples", "25", "--seed", "0", "-H", f"Authorization: Bearer {ADMIN_TOKEN}"]
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{address}/openapi.json", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
