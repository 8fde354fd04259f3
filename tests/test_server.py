"""Access, limits and failures of the service. Its routes are in test_routes.py."""

import base64
import re
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from conftest import NORTH, SOUTH, STRANGER, photo
from fastapi import FastAPI
from fastapi.testclient import TestClient
from serving import ADMIN_TOKEN, CHECK_TOKEN, bearer, connected, encoded

import fewpad
from benchmarks.corruptions import answers_to
from fewpad.messages import ACCEPTED
from fewpad.runtime.parallel import usable_cores
from fewpad.server import Access, Limits
from fewpad.storage.sqlite import FILE_NAME


@pytest.fixture
def connect(registry):
    with ExitStack() as stack:
        yield lambda *settings: stack.enter_context(connected(registry, *settings))


def operations(client):
    paths = client.get("/openapi.json").json()["paths"]
    return [(method.upper(), path.format(name="north", session_id=1)) for path in paths for method in paths[path]]


def metric(client, series):
    lines = client.get("/metrics").text.splitlines()
    return next((float(line.split()[-1]) for line in lines if line.startswith(f"{series} ")), None)


def test_no_parameter_is_dropped_in_silence(connect):
    client, upload = connect(), encoded(photo(NORTH, 5))
    for method, path in operations(client):
        answer = client.request(method, path, params={"contry": "south"}, content=upload)
        assert (answer.status_code, "'contry'" in answer.text) == (422, True), path
    assert client.post("/check?cropped=true&cropped=false", content=upload).status_code == 422
    assert client.post("/check", files={"photo": upload}, data={"country": "south"}).status_code == 422
    packed = base64.b64encode(upload).decode()
    for path in ("/check", "/check/frames", "/check/document"):
        assert client.post(path, json={"photo": packed, "country": "sout"}).status_code == 422
        assert client.post(f"{path}?country=", json={"photo": packed}).status_code == 404


def test_a_repeated_json_key_drops_nothing_in_silence(connect):
    attack, real = (base64.b64encode(encoded(photo(NORTH, 5, shown))).decode() for shown in ("print", "bona_fide"))
    client, both = connect(), f'{{"photo": "{attack}", "photo": "{real}"}}'
    for path, body in (("/check", both), ("/check/frames", both), ("/erase", '{"subject": "a", "subject": "b"}')):
        answer = client.post(path, content=body, headers={"Content-Type": "application/json"})
        assert (answer.status_code, "twice" in answer.text) == (422, True)


def test_a_data_url_with_commas_is_read_and_the_answer_has_a_message(connect):
    url = "data:video/webm;codecs=vp8,opus;base64," + base64.b64encode(encoded(photo(NORTH, 5))).decode()
    client = connect()
    for path in ("/check", "/check/frames", "/check/document"):
        assert client.post(path, json={"photo": url}).json()["message"] == ACCEPTED


def test_no_request_is_traced_where_the_process_has_a_tracer(connect, monkeypatch):
    trace, provider = pytest.importorskip("opentelemetry.trace"), Mock()
    provider.get_tracer.return_value = trace.NoOpTracer()
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    assert connect().post("/check?country=north", content=encoded(photo(NORTH, 5))).status_code == 200
    assert not provider.get_tracer.called
    TestClient(FastAPI()).get("/")
    assert provider.get_tracer.called  # as it is for any other app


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


def test_checking_and_changing_have_separate_tokens(connect, registry):
    client, upload = connect(Access(CHECK_TOKEN, ADMIN_TOKEN)), encoded(photo(NORTH, 5))
    for headers in ({}, bearer("x" * 16), bearer(CHECK_TOKEN[:-1])):
        assert client.post("/check", content=upload, headers=headers).status_code == 401
    assert (client.get("/health").status_code, client.get("/metrics").status_code) == (200, 401)
    plain = client.post("/check", content=upload, headers=bearer(CHECK_TOKEN)).json()
    assert (plain["outcome"], plain["cues"], plain["explanation"]) == ("bona_fide", {}, None)
    assert client.post("/check?explain=true", content=upload, headers=bearer(CHECK_TOKEN)).status_code == 403
    for path in ("/check/frames", "/check/document"):
        answer = client.post(path, content=upload, headers=bearer(CHECK_TOKEN)).json()
        assert [verdict["cues"] for verdict in answer.get("sides", [answer])] == [{}]
    full = client.post("/check?explain=true", content=upload, headers=bearer(ADMIN_TOKEN)).json()
    assert full["cues"] == registry.check(upload).cues != {}
    assert base64.b64decode(full["explanation"]).startswith(b"\x89PNG")


def test_every_route_asks_for_the_right_token(connect):
    def allowed(headers):
        return {f"{m} {p}" for m, p in routes if client.request(m, p, headers=headers).status_code not in (401, 403)}

    routes = operations(client := connect(Access(CHECK_TOKEN, ADMIN_TOKEN)))
    assert allowed({}) == {"GET /health"}
    assert allowed(bearer(CHECK_TOKEN)) == {
        *("GET /cases", "GET /cases/queue", "PUT /cases/label", "DELETE /cases/label", "POST /cases/labels"),
        *(f"GET /{path}" for path in ("health", "role", "metrics", "countries")),
        *(f"POST /{path}" for path in ("check", "check/frames", "check/document", "identify", "rectify", "preview")),
        *("POST /sessions", "GET /sessions/1"),
    }
    assert len(allowed(bearer(ADMIN_TOKEN))) == len(routes) - 3  # those that take a session's token


def test_it_does_not_start_unprotected(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("started"))
    for host in ("0.0.0.0", "::", ""):
        assert "set FEWPAD_CHECK_TOKEN" in cli("serve", "--host", host)[2]
    for tokens in (("short", ADMIN_TOKEN), (ADMIN_TOKEN, ADMIN_TOKEN)):
        with pytest.raises(fewpad.ConfigError, match="must differ"):
            Access(*tokens)
    assert not (tmp_path / "registry").exists()


def test_it_starts_whatever_web_concurrency_says(cli, empty, monkeypatch):
    started = []
    monkeypatch.setenv("WEB_CONCURRENCY", "2")
    monkeypatch.setattr("uvicorn.Config.configure_logging", lambda _: None)
    monkeypatch.setattr("uvicorn.Server.run", lambda server: started.append(setattr(server, "started", True)))
    assert (cli("serve")[0], len(started)) == (0, 1)


def test_a_model_that_can_be_fooled_is_named_at_the_start(tmp_path, caplog):
    with fewpad.Registry(tmp_path / "released", "fast-1") as released, connected(released):
        assert released.model_warning in caplog.text


def test_the_pages_files_have_their_types_on_any_system(connect, monkeypatch):
    monkeypatch.setattr("mimetypes.guess_type", lambda *_: ("text/plain", None))
    client = connect(Access(CHECK_TOKEN))
    for path, media_type in (
        ("/?from=mail", "text/html"),
        ("/page/main.js", "text/javascript"),
        ("/page/base.css", "text/css"),
    ):
        assert client.get(path).headers["content-type"] == f"{media_type}; charset=utf-8"
    assert client.get("/page/app.py").status_code == 404


def test_an_unreadable_registry_gives_503_and_no_path(connect, registry, tmp_path):
    client, upload = connect(), encoded(photo(NORTH, 5))
    sound = (store := tmp_path / "registry" / FILE_NAME).read_bytes()
    store.write_bytes(b"x" * len(sound))
    for answer in (
        *(client.get(path) for path in ("/health", "/countries", "/history?country=north")),
        *(client.post(path, content=upload) for path in ("/check", "/rectify", "/doctor")),
        client.put("/threshold?country=north&threshold=0.9"),
    ):
        assert (answer.status_code, str(tmp_path) in answer.text) == (503, False), answer.url
    store.write_bytes(sound)
    assert client.post("/check", content=upload).json()["outcome"] == "bona_fide"


def test_metrics_show_drift_by_country_in_a_bounded_number_of_series(connect, registry, monkeypatch):
    monkeypatch.setattr("fewpad.server.monitoring.MAX_COUNTRIES", 1)
    client = connect()
    cards = (NORTH, 5), (NORTH, 6, "print"), (SOUTH, 5), (STRANGER, 5)
    real, *_ = [client.post("/check", content=encoded(photo(*card))).json() for card in cards]
    assert client.post("/check?country=made-up", content=encoded(photo(NORTH, 5))).status_code == 404
    for series, expected in {
        'fewpad_verdicts_total{country="north",outcome="bona_fide"}': 1,
        'fewpad_verdicts_total{country="north",outcome="attack"}': 1,
        'fewpad_verdicts_total{country="north",outcome="retry"}': 0,
        'fewpad_verdicts_total{country="(other)",outcome="bona_fide"}': 1,
        'fewpad_reasons_total{country="north",reason="grey_copy"}': 1,
        'fewpad_reasons_total{country="(none)",reason="unregistered_design"}': 1,
        'fewpad_score_bucket{country="north",le="0.0"}': 1,
        'fewpad_score_sum{country="north"}': real["score"],
        'fewpad_requests_total{operation="check",status="404"}': 1,
    }.items():
        assert metric(client, series) == expected, series
    text = client.get("/metrics").text
    assert not re.search("south|made-up", text)
    manual = (Path(__file__).parent.parent / "docs/service.md").read_text("utf-8")
    assert {name for name in re.findall(r"\bfewpad_\w+", manual) if name not in text} == set()


def test_bodies_and_pixels_are_bounded(connect):
    client = connect(Access(), Limits(photo_bytes=100_000, photo_pixels=10**6))
    assert client.post("/check", content=bytes(100_001)).status_code == 413
    assert client.post("/check", content=iter([bytes(60_000)] * 2)).status_code == 413  # no length is declared
    large = encoded(np.zeros((1001, 1000), np.uint8), "PNG")
    assert client.post("/check", content=large).status_code == 413
    assert client.put("/countries/x", files={"bona_fide": large}).status_code == 413
    assert client.post("/check", json={"photo": "A" * 136_000}).status_code == 413
    assert client.post("/erase", json={"subject": "A" * 100_000}).status_code == 413
    assert client.post("/check/frames", files=[("photo", large)] * 17).status_code == 422


def test_stalled_uploads_keep_nobody_waiting_and_are_dropped(connect):
    def stalled(client):
        caller = stack.enter_context(socket.create_connection((client.base_url.host, client.base_url.port), 60))
        caller.sendall(b"POST /check HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n\r\nx")
        return caller

    patient, strict = (connect(Access(), Limits(queue=0, silence_seconds=seconds)) for seconds in (60, 0.1))
    with ExitStack() as stack:
        callers = [stalled(patient) for _ in range(usable_cores() + 5)]
        while metric(patient, "fewpad_upload_bytes") < len(callers):
            time.sleep(0.05)
        assert patient.post("/check", content=encoded(photo(NORTH, 5))).status_code == 200
        assert stalled(strict).recv(12) == b"HTTP/1.1 408"
    assert metric(strict, "fewpad_upload_bytes") == 0


def test_past_the_queue_it_sheds_requests_and_then_recovers(connect, registry, monkeypatch):
    client, upload = connect(Access(), Limits(queue=1)), encoded(photo(NORTH, 5)[:64, :64])
    places, gate, check = usable_cores() + 1, threading.Event(), registry.check
    monkeypatch.setattr(registry, "check", lambda *a, **k: gate.wait(60) and check(*a, **k))
    with ThreadPoolExecutor(places) as pool:
        held = [pool.submit(client.post, "/check", content=upload) for _ in range(places)]
        while metric(client, "fewpad_requests_in_progress") < places:
            assert not any(request.done() for request in held)
        refused = client.post("/check", content=upload)
        gate.set()
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert [request.result().status_code for request in held] == [200] * places
    assert client.post("/check", content=upload).status_code == 200


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_corrupted_bodies_never_give_a_500(connect, registry):
    client = connect()
    answers = [(path, status) for path, status, _ in answers_to(client, 180, registry)]
    assert {200, 422} <= {status for _, status in answers} <= {200, 404, 409, 413, 422}
    paths = client.get("/openapi.json").json()["paths"]
    staff_paths = [path for path in paths if not path.startswith("/sessions")]  # test_capture.py has those
    with_bodies = {path.format(name="new") for path in staff_paths if "requestBody" in str(paths[path])}
    assert {path for path, _ in answers} == with_bodies - {"/cases/labels", "/dry-run"}  # in test_case_routes.py


def test_schemathesis_finds_no_fault(connect, registry, tmp_path):
    registry.check(photo(NORTH, 5), case="kept")
    client = connect(Access(CHECK_TOKEN, ADMIN_TOKEN))
    checks = (
        "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"
    )
    # With a name that is registered, requests get past the 404. Only renaming could take it away.
    (tmp_path / "schemathesis.toml").write_text(
        '[[operations]]\nexclude-path = "/rename"\nparameters = { "query.country" = "north", "query.case" = "kept" }\n'
    )
    options = ["--checks", checks, "--max-examples", "10", "--seed", "0", "-H", f"Authorization: Bearer {ADMIN_TOKEN}"]
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{client.base_url}/openapi.json", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    client.headers.update(bearer(ADMIN_TOKEN))
    for operation in ("history", "set_review_band", "reset_threshold", "review_queue", "propose", "dry_run", "report"):
        assert metric(client, f'fewpad_requests_total{{operation="{operation}",status="200"}}'), operation
