"""A session's life, on both stores."""

import hashlib
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from types import SimpleNamespace

import pytest
from conftest import NORTH, photo
from customers import NOTHING, Session
from databases import all_bytes, location, on_sqlite, sql  # noqa: F401
from serving import ADMIN_TOKEN, CHECK_TOKEN, bearer, connected, encoded

import fewpad
from fewpad.server import Access, CaptureSettings
from fewpad.server.capture.sessions import DAY, KEPT_DAYS, LEASE_SECONDS

ACCESS, SETTINGS = Access(CHECK_TOKEN, ADMIN_TOKEN), CaptureSettings(subject_tries=4)


@pytest.fixture
def client(registry, monkeypatch):
    monkeypatch.setattr("fewpad.server.capture.sessions.STEP_SECONDS", 0.001)
    with connected(registry, ACCESS, capture=SETTINGS) as client:
        yield client


@pytest.fixture
def other_host(registry, location):  # noqa: F811
    with fewpad.Registry(location) as shared, connected(shared, ACCESS, capture=SETTINGS) as client:
        yield client


@pytest.fixture
def later(monkeypatch):
    def move_on(seconds):
        monkeypatch.setattr("fewpad.server.capture.sessions.time", SimpleNamespace(time=lambda: time.time() + seconds))

    return move_on


def test_a_session_from_link_to_verdict_on_two_hosts(client, other_host, registry, caplog):
    caplog.set_level(logging.DEBUG, "uvicorn")
    session, upload = Session(client, country="north", subject="Customer 4711", case="a/1"), encoded(photo(NORTH, 5))
    assert session.url == f"{client.base_url}/capture/#{session.id}.{session.token}"
    assert (session.report()["state"], session.report()["verdict"]) == ("open", None)
    assert session.send(NOTHING).json()["code"] == "retry_no_card"
    assert session.report()["tries_left"] == 2
    assert session.send(upload, via=other_host).json()["status"] == "done"
    report = session.report()
    assert (report["state"], [each["outcome"] for each in report["tries"]]) == ("done", ["retry", "bona_fide"])
    assert report["verdict"]["photos"] == [hashlib.sha256(upload).hexdigest()]
    assert [(side["score"], side["cues"]) for side in report["verdict"]["sides"]] == [
        (registry.check(upload).score, {})
    ]
    assert session.send(upload).status_code == 409
    assert [case.verdict.outcome for case in registry.cases(subject="customer 4711")] == ["bona_fide", "retry"]
    for secret in (session.token, "Customer 4711", "customer 4711"):
        assert secret not in caplog.text
        assert secret.encode() not in all_bytes(registry)
    assert registry.erase("customer 4711")
    assert session.id.encode() not in all_bytes(registry)


def test_erasure_finds_a_session_by_its_subject_or_its_case(client, registry):
    *_, other = Session(client, subject="A"), Session(client, subject="B", case='é"%'), Session(client, case='é"%2')
    assert (registry.erase("A").sessions, registry.erase(case='é"%').sessions) == (1, 1)
    assert sql(registry, "SELECT id FROM sessions") == [(other.id,)]


def test_tries_sent_together_to_two_hosts_get_one_score(client, other_host, monkeypatch):
    session, gate, embed = Session(client), threading.Event(), fewpad.Registry.embed
    monkeypatch.setattr(fewpad.Registry, "embed", lambda *given: gate.wait(60) and embed(*given))
    with ThreadPoolExecutor(6) as pool:
        sent = [pool.submit(session.send, photo(NORTH, 5), via=host) for host in (client, other_host) * 3]
        answers = as_completed(sent, 60)
        refused = [next(answers).result().status_code for _ in range(5)]
        gate.set()
    assert (refused, next(answers).result().status_code, len(session.report()["tries"])) == ([429] * 5, 200, 1)


def test_a_subject_has_few_tries_in_a_day_even_in_parallel_sessions(client, other_host, later):
    sessions = [Session(client, subject="A") for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        answers = pool.map(lambda session, host: session.send(NOTHING, via=host), sessions, (client, other_host) * 3)
    assert sorted(answer.status_code for answer in answers) == [200] * 4 + [410] * 2
    assert client.post("/sessions", json={"subject": " a"}, headers=bearer(CHECK_TOKEN)).status_code == 409
    assert Session(client, subject="B").report()["tries_left"] == 3
    later(DAY + 1)
    assert Session(client, subject="A").report()["tries_left"] == 3


def test_it_runs_out_of_tries_and_of_time_and_is_then_deleted(client, registry, later):
    spent, late = Session(client), Session(client)
    assert spent.send(b"no photo").status_code == 422  # which costs no try
    assert [spent.send(NOTHING).json()["status"] for _ in range(3)] == ["retry", "retry", "done"]
    assert (spent.send(photo(NORTH, 5)).status_code, spent.outcome()) == (409, "retry")
    later(14 * 60)
    assert late.report()["state"] == "open"
    later(15 * 60)
    assert (late.send(photo(NORTH, 5)).status_code, late.report()["state"]) == (410, "expired")
    later(KEPT_DAYS * DAY)
    assert client.get(f"/sessions/{late.id}", headers=bearer(CHECK_TOKEN)).status_code == 404
    fresh = Session(client)
    assert sql(registry, "SELECT id FROM sessions") == [(fresh.id,)]


def test_a_host_that_hangs_neither_blocks_the_session_nor_overwrites_it(client, other_host, later, monkeypatch):
    session, embed = Session(client), fewpad.Registry.embed

    def hang_once(*given):
        monkeypatch.setattr(fewpad.Registry, "embed", embed)
        later(LEASE_SECONDS + 1)
        session.send(photo(NORTH, 5, "print"), via=other_host)
        return embed(*given)

    monkeypatch.setattr(fewpad.Registry, "embed", hang_once)
    assert (session.send(photo(NORTH, 5)).status_code, session.outcome()) == (408, "attack")


def test_a_token_opens_only_its_own_session(client):
    session, other = Session(client), Session(client)
    paths = client.get("/openapi.json").json()["paths"]
    for session_id, expected in ((session.id, {"link", "previews", "photos"}), (other.id, set()), ("%00", set())):
        opened = {
            path.rpartition("/")[2]
            for path, methods in paths.items()
            for method in methods
            if client.request(
                method, path.replace("{session_id}", session_id), headers=bearer(session.token)
            ).status_code
            != 401
        }
        assert opened == {"health", *expected}


@on_sqlite
@pytest.mark.parametrize(
    ("asked", "status"),
    [
        ({"country": "west"}, 404),
        ({"country": []}, 404),
        ({"contry": "north"}, 422),
        ({"case": "a\nb"}, 422),
        ({"subject": " "}, 422),
    ],
)
def test_a_slip_is_refused_when_the_session_is_opened(client, asked, status):
    assert client.post("/sessions", json=asked, headers=bearer(CHECK_TOKEN)).status_code == status
