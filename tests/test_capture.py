"""What a customer is told, what the operator gets, and the limits on a service that faces the internet."""

import hashlib
import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import NORTH, SOUTH, STRANGER, photo
from customers import NOTHING, Session, blurred, cut_off, far, glaring, operator_site, two_sided
from serving import CHECK_TOKEN, bearer, connected, encoded
from test_docs import run_examples

from benchmarks.corruptions import damaged, sound_files
from fewpad.detector.assessor import Assessor
from fewpad.runtime.parallel import usable_cores
from fewpad.server import Access, CaptureSettings, Limits
from fewpad.server.capture.guidance import Guide
from fewpad.server.capture.judging import FLAWS
from fewpad.server.capture.settings import ENGLISH

SECRET = "s" * 16


@pytest.fixture
def connect(registry, monkeypatch):
    monkeypatch.setattr("fewpad.server.capture.sessions.STEP_SECONDS", 0.001)
    with ExitStack() as stack:
        yield lambda limits=None, **settings: stack.enter_context(
            connected(registry, Access(CHECK_TOKEN), limits, capture=CaptureSettings(**settings))
        )


def seen_by_customer(session, *photos):
    """The reply, and what the link does afterwards."""
    answers = session.send(*photos), session.client.get(f"/sessions/{session.id}/link", headers=bearer(session.token))
    return [(each.status_code, each.text, dict(each.headers) | {"date": ""}) for each in answers]


@pytest.mark.parametrize("is_cut_off", [False, True])
def test_no_score_or_seam_changes_what_the_customer_sees(connect, monkeypatch, is_cut_off):
    client, assess, seen, rules = connect(), Assessor.assess, [], set()
    frames = [cut_off(5)] if is_cut_off else [photo(NORTH, 5), blurred(photo(NORTH, 5))]
    # The last is above the threshold, but within the margin for a card that is smaller than the shots'.
    for evidence, seam, usual_length in ((3, -9, 0), (-3, -9, 0), (-30, -9, 0), (3, 3, 0), (3, 30, 0), (-1, -9, 1600)):

        def assessed(assessor, embedding, evidence=evidence, seam=seam, usual_length=usual_length):
            found = assess(assessor, embedding)
            measures, usual = type(found.measures)(found.measures, seam_log_odds=seam), type(found.usual)(found.usual)
            usual["length"] = usual_length or usual["length"]
            return replace(found, cues={"surface": evidence}, threshold=0.5, measures=measures, usual=usual)

        monkeypatch.setattr(Assessor, "assess", assessed)
        seen.append(seen_by_customer(session := Session(client, country="north"), *frames))
        verdict = session.report()["verdict"]
        rules |= {verdict["rule"], *verdict["reasons"]}
    assert all(each == seen[0] for each in seen)
    assert json.loads(seen[0][0][1])["code"] == ("retry_cut_off" if is_cut_off else "done")
    assert {"below_threshold", "composite", "unclear_part", "card_too_small"} <= rules
    assert is_cut_off or {"accepted", "too_close_to_call"} <= rules


def test_a_better_photo_does_not_overturn_an_attack(connect, registry):
    session = Session(connect(), case="1")
    assert session.send(cut_off(5, "screen")).json()["status"] == "retry"
    assert (session.report()["state"], session.outcome()) == ("done", "attack")
    assert session.send(photo(NORTH, 5)).json()["status"] == "done"
    assert (session.outcome(), [case.verdict.outcome for case in registry.cases()]) == ("attack", ["attack"])


def test_a_failed_delivery_does_not_undo_an_attack(connect, registry):
    statuses = [500, 500, 204]
    with operator_site(lambda *_: (statuses.pop(0), "")) as site:
        session = Session(connect(deliver_to=site, delivery_secret=SECRET), tries=1, case="1")
        assert [session.send(photo(NORTH, 5, "print"), resent=True).status_code for _ in range(2)] == [503, 503]
        assert session.send(photo(NORTH, 5)).json()["status"] == "done"
    assert [each["outcome"] for each in session.report()["tries"]] == ["attack", "bona_fide"]
    assert (session.outcome(), [case.verdict.outcome for case in registry.cases()]) == ("attack", ["attack"])


def test_a_pass_vouches_only_for_the_frames_that_passed(connect, registry):
    client, real = connect(), encoded(photo(NORTH, 5))
    (session := Session(client)).send(far(photo(NORTH, 6)), real, NOTHING)
    verdict = session.report()["verdict"]
    assert (verdict["outcome"], len(verdict["photos"])) == ("bona_fide", 3)
    assert verdict["passed_photos"] == [hashlib.sha256(real).hexdigest()]
    two_sided(registry)
    (session := Session(client)).send(real)
    assert session.report()["verdict"]["passed_photos"] == []


def test_a_try_whose_reply_was_lost_is_counted_once(connect):
    session = Session(connect())
    first, again = (session.send(NOTHING, resent=True).json() for _ in range(2))
    assert (first["code"], again, session.report()["tries_left"]) == ("retry_no_card", first, 2)
    assert session.send(photo(NORTH, 5), resent=True).json()["status"] == "done"


def test_a_phone_may_upload_more_slowly_than_a_back_end(connect):
    client, content = connect(Limits(upload_seconds=0.5)), encoded(NOTHING)

    def slowly():
        yield content[:100]
        time.sleep(0.7)
        yield content[100:]

    session = Session(client)
    assert client.post(f"/sessions/{session.id}/photos", content=slowly(), headers=bearer(session.token)).is_success


def test_a_print_and_a_reused_photo_end_as_a_pass_does(connect):
    client, real = connect(), photo(NORTH, 5)
    sessions = [Session(client, subject=name, case=name) for name in "abc"]
    first, *rest = map(seen_by_customer, sessions, (real, photo(NORTH, 6, "print"), real))
    assert rest == [first, first]
    assert [session.report()["verdict"]["rule"] for session in sessions] == ["accepted", "grey_copy", "reused_photo"]
    assert sessions[-1].report()["verdict"]["sides"][0]["earlier_cases"] == []


def test_neither_the_reply_nor_the_link_shows_how_long_a_check_took(connect, monkeypatch):
    session = Session(connect(), tries=1)
    monkeypatch.setattr("fewpad.server.capture.sessions.STEP_SECONDS", 3600)
    assert session.send(NOTHING[:64, :64]).elapsed.total_seconds() >= 1
    assert (session.report()["state"], session.preview(encoded(NOTHING)).status_code) == ("done", 200)


def test_a_document_needs_each_side_and_the_claimed_design(connect, registry):
    client, front, back = connect(), photo(NORTH, 5), photo(SOUTH, 5)
    assert Session(client, country="north").send(back).json()["code"] == "retry_other_document"
    assert Session(client).send(front, back).json()["code"] == "retry_other_document"
    two_sided(registry)
    session = Session(client, country="card")
    assert session.send(front).json()["code"] == "retry_missing_side"
    assert session.send(front, photo(STRANGER, 5)).json()["code"] == "retry_other_document"
    assert session.send(front, back, NOTHING, blurred(front)).json()["status"] == "done"
    verdict = session.report()["verdict"]
    assert (verdict["outcome"], [side["country"] for side in verdict["sides"]]) == ("bona_fide", ["north", "south"])


def test_hints_come_from_the_gates_and_nothing_is_scored(registry, monkeypatch):
    two_sided(registry)
    monkeypatch.setattr(Assessor, "assess", lambda *_: pytest.fail("a preview was scored"))
    real, guide = photo(NORTH, 5), Guide(registry)
    scenes = {"no_card": NOTHING, "cut_off": cut_off(5), "too_dark": real // 6, "card_too_small": far(real)}
    scenes |= {"glare": glaring(), "blurred": blurred(real), "ready": real}
    assert [guide.guidance(encoded(scene)).hint for scene in scenes.values()] == [*scenes]
    cards = (NORTH, 5, "print"), (NORTH, 5, "screen"), (SOUTH, 5), (STRANGER, 5)
    told = [guide.guidance(encoded(photo(*card))) for card in cards]
    assert [(each.hint, each.side) for each in told] == [("ready", side) for side in (1, 1, 0, None)]
    assert {*scenes, *(f"retry_{code}" for code in FLAWS)} <= ENGLISH.keys()


def test_a_file_needs_the_operators_leave_and_the_verdict_says_so(connect):
    client = connect()
    assert Session(client).send(photo(NORTH, 5), taken_with="file").status_code == 403
    (session := Session(client, allow_upload=True)).send(photo(NORTH, 5), taken_with="file")
    assert session.report()["verdict"]["taken_with"] == "file"


def test_photos_are_delivered_signed_and_a_failure_costs_no_try(connect):
    statuses, received, upload = [500, 302, 204], [], encoded(photo(NORTH, 5))

    def receive(headers, body):
        received.append((headers["Fewpad-Signature"], body))
        return statuses.pop(0), ""

    with operator_site(receive) as site:
        session = Session(client := connect(deliver_to=f"{site}/ids?key=1", delivery_secret=SECRET), tries=1)
        for _ in range(2):
            assert session.send(upload).status_code == 503
            assert (session.report()["tries_left"], session.report()["verdict"]) == (1, None)
        assert session.send(upload).json()["status"] == "done"
    (signature, body), verified = received[-1], run_examples("docs/capture.md")["received"]
    assert verified(body, signature, SECRET) == (session.report(), [upload])
    with pytest.raises(ValueError, match="not from fewpad"):
        verified(body.replace(b"bona_fide", b"attack"), signature, SECRET)
    assert client.post("/sessions", json={"deliver_to": site}, headers=bearer(CHECK_TOKEN)).status_code == 422


def test_only_listed_origins_may_embed_it_and_only_the_customers_routes(connect):
    client = connect(embed_origins=("https://bank.example",))

    def allows(origin, path):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        return "access-control-allow-origin" in client.options(path, headers=headers).headers

    assert allows("https://bank.example", "/sessions/1/photos")
    assert not allows("https://other.example", "/sessions/1/photos")
    assert not any(allows("https://bank.example", path) for path in ("/sessions", "/sessions/1", "/check"))
    assert "frame-ancestors 'none'" in client.get("/capture/").headers["content-security-policy"]
    assert [client.get(path).status_code for path in ("/capture/demo.js", "/demo/")] == [404, 404]


def test_previews_are_limited_in_size_and_rate_and_cost_no_try(connect, monkeypatch):
    monkeypatch.setattr("fewpad.server.capture.context.PREVIEW_RATE", (2, 100))
    client = connect()
    for content, status in (
        (bytes(500_001), 413),
        (encoded(np.zeros((1300, 1300), np.uint8)), 413),
        (encoded(NOTHING, "PNG"), 422),
        (encoded(NOTHING), 200),
    ):
        session = Session(client)
        assert [session.preview(content).status_code for _ in range(3)] == [status, status, 429]
    assert session.report()["tries_left"] == 3


def test_customers_cannot_take_the_places_of_check(connect, registry, monkeypatch):
    client, gate, embed = connect(Limits(queue=0)), threading.Event(), registry.embed
    monkeypatch.setattr(registry, "embed", lambda photos: gate.wait(60) and embed(photos))
    monkeypatch.setattr(Guide, "guidance", lambda *_: gate.wait(60) and {"hint": "no_card"})
    sessions, small = [Session(client) for _ in range(5 * usable_cores() + 1)], encoded(NOTHING[:64, :64])
    with ThreadPoolExecutor(2 * len(sessions)) as pool:
        for calls in ([each.preview for each in sessions], [each.send for each in sessions[: usable_cores() + 1]]):
            assert next(as_completed([pool.submit(call, small) for call in calls], 60)).result().status_code == 429
        answer = client.post("/check", content=encoded(photo(NORTH, 5)), headers=bearer(CHECK_TOKEN))
        gate.set()
    assert answer.json()["outcome"] == "bona_fide"


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_corrupted_photos_and_previews_never_give_a_500(connect):
    client, rng, statuses = connect(), np.random.default_rng(0), set()
    for content in (damaged(file, rng) for file in sound_files()[::2]):
        statuses |= {(session := Session(client)).send(content).status_code, session.preview(content).status_code}
    assert {200, 422} <= statuses <= {200, 413, 422}


def test_schemathesis_finds_no_fault_with_a_sessions_token(connect, tmp_path, monkeypatch):
    monkeypatch.setattr("fewpad.server.capture.context.PREVIEW_RATE", (1000, 1))
    client, routes = connect(), ("link", "previews", "photos")
    (tmp_path / "schemathesis.toml").write_text(
        "".join(
            f'''[[operations]]
            include-path = "/sessions/{{session_id}}/{route}"
            parameters = {{ session_id = "{session.id}" }}
            headers = {{ Authorization = "Bearer {session.token}" }}
            '''
            for route, session in {route: Session(client, tries=10) for route in routes}.items()
        )
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", checks, "--max-examples", "10", "--seed", "0", "--include-path-regex", "/sessions/.*/"]
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{client.base_url}/openapi.json", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    counted = client.get("/metrics", headers=bearer(CHECK_TOKEN)).text
    for operation, status in (("read_link", 200), ("guide", 422), ("try_photos", 422)):  # so it got past the token
        assert f'operation="{operation}",status="{status}"' in counted
