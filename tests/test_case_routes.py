"""The routes for cases give what the library gives. Reviewers label, and only the admin changes a country."""

import logging

import numpy as np
import pytest
from conftest import NORTH, SOUTH, STRANGER, embedded, photo
from serving import ADMIN_TOKEN, CHECK_TOKEN, bearer, connected, encoded
from test_routes import packed

from benchmarks.corruptions import damaged
from fewpad.server import Access
from fewpad.server.shown_cases import photo_url

REVIEWER = bearer(CHECK_TOKEN)


@pytest.fixture
def client(registry):
    with connected(registry, Access(CHECK_TOKEN, ADMIN_TOKEN), photo_url="https://files.example/{case}") as client:
        client.headers.update(bearer(ADMIN_TOKEN))
        yield client


def keep(registry, design, holders, presentation="bona_fide", label=None):
    """Cases like `upload-5`, each of its own subject."""
    for holder in holders:
        reference = f"upload-{holder}"
        registry.check(embedded(design, holder, presentation), case=reference, subject=f"holder {holder}")
        if label:
            registry.label(reference, label)


def test_each_check_route_keeps_a_case_only_when_asked(client, registry, caplog):
    caplog.set_level(logging.INFO, "uvicorn")
    paths = "/check?", "/check?display=true&", "/check/frames?", "/check/document?display=true&"
    assert client.post("/check", json={"photo": packed(NORTH, 5)}).is_success
    assert registry.cases() == []
    named = {"Fewpad-Subject": "Zo%C3%AB%20secret"}
    for number, path in enumerate(paths):
        answer = client.post(f"{path}case=upload-{number}", json={"photo": packed(NORTH, 5)}, headers=REVIEWER | named)
        assert answer.json()["outcome"] == "bona_fide"
    assert [case.reference for case in registry.cases(subject="Zoë secret")] == [f"upload-{n}" for n in (3, 2, 1, 0)]
    assert [len(client.get("/cases", headers=each).json()) for each in (named, {"Fewpad-Subject": "other"})] == [4, 0]
    reused = client.post("/check?case=copy", json={"photo": packed(NORTH, 5)}, headers={"Fewpad-Subject": "another"})
    assert (reused.json()["rule"], "upload-0" in reused.json()["earlier_cases"]) == ("reused_photo", True)

    upload = encoded(photo(NORTH, 5))
    for address, header in (("/check?subject=a", b"b"), ("/check", "Zoë".encode()), ("/check", b"%ff")):
        assert client.post(address, content=upload, headers={b"Fewpad-Subject": header}).status_code == 422
    assert client.post("/check?case=", content=upload).status_code == 422
    assert "secret" not in caplog.text + client.get("/metrics").text + client.get("/cases").text
    assert client.post("/erase", json={"subject": "Zoë secret"}).json()["cases"] == 4
    assert client.post("/erase", json={"case": "copy"}).json()["cases"] == 1


def test_a_reviewer_works_the_queue_without_the_evidence(client, registry):
    keep(registry, SOUTH, (5, 6, 7))
    queue = client.get("/cases/queue?country=south&count=2", headers=REVIEWER).json()
    assert [case["reference"] for case in queue] == [case.reference for case in registry.review_queue("south", 2)]
    assert [case["verdict"]["cues"] for case in queue] == [{}, {}]
    (whole,) = client.get("/cases?case=upload-5").json()
    assert whole.pop("photo_url") == "https://files.example/upload-5"
    assert whole.pop("sentence").startswith("It looks like the real card")
    assert whole == registry.cases(reference="upload-5")[0].to_dict()

    def put(**parameters):
        return client.put("/cases/label", params=parameters, headers=REVIEWER)

    assert put(case="upload-5", label="screen").json()[0]["label"] == "screen"
    assert (put(case="other", label="screen").status_code, put(case="upload-5", label="?").status_code) == (404, 422)
    assert [case["reference"] for case in client.get("/cases?labelled=true").json()] == ["upload-5"]
    assert client.delete("/cases/label?case=upload-5", headers=REVIEWER).json()[0]["label"] is None
    assert client.get("/cases?since=yesterday").status_code == 422


def test_labels_come_from_a_table_whole_or_not_at_all(client, registry):
    keep(registry, SOUTH, (5, 6))
    table = "case,label\r\nupload-5,bona_fide\r\nupload-6,print\r\n"
    assert client.post("/cases/labels", content=table + "other,print\r\n", headers=REVIEWER).is_client_error
    assert registry.cases(labelled=True) == []
    assert client.post("/cases/labels", content=table.encode("utf-8-sig"), headers=REVIEWER).json() == {"cases": 2}
    assert [case.label for case in registry.cases()] == ["print", "bona_fide"]


def test_corrupted_tables_and_photos_never_give_a_500(client, registry):
    keep(registry, SOUTH, (5,))
    rng, table = np.random.default_rng(0), b"case,label,attempt,side\nupload-5,print,1,0\n"
    tables = [*(damaged(table, rng) for _ in range(60)), b"", table.replace(b",1,", b",1e400,"), table]
    assert {client.post("/cases/labels", content=body).status_code for body in tables} == {200, 404, 422}
    photos = [damaged(encoded(photo(SOUTH, 6)[::8, ::8]), rng) for _ in range(10)]
    assert {client.post("/dry-run?country=south", files={"print": body}).status_code for body in photos} <= {200, 422}


def test_numbers_out_of_range_are_refused(client, registry):
    keep(registry, SOUTH, (5,), label="bona_fide")
    for address in (
        "GET /cases?offset=",
        "GET /proposal?country=south&per_class=",
        "GET /dry-run?country=south&version=",
        "GET /dry-run?country=south&remove=",
        "GET /dry-run?country=south&threshold=",
        "PUT /cases/label?case=upload-5&label=print&attempt=",
        "PUT /retention?days=",
    ):
        for number in (-1, 10**30, "nan"):
            assert client.request(*f"{address}{number}".split()).is_client_error, (address, number)


def test_a_link_cannot_leave_its_place():
    template = "https://files.example/{case}/photo?name={case}"
    escaped = "..%2Fa%20b%3F%23%26%22%3C"
    assert photo_url(template, '../a b?#&"<') == f"https://files.example/{escaped}/photo?name={escaped}"
    assert (photo_url(template, ".."), photo_url(None, "a")) == (None, None)


def test_only_the_proposal_that_was_shown_is_applied(client, registry):
    keep(registry, SOUTH, (5, 6), label="bona_fide")
    keep(registry, SOUTH, (7, 8), "screen", "screen")
    shown = client.get("/proposal?country=south").json()
    assert (shown["digest"], shown["added"]) == (registry.propose("south").digest, registry.propose("south").added)
    assert shown["cases"][0]["photo_url"].startswith("https://files.example/")
    registry.label(shown["cases"][0]["reference"], None)
    assert client.post("/proposal", params={"country": "south", "digest": shown["digest"]}).status_code == 409
    assert len(registry.history("south")) == 1

    shown = client.get("/proposal?country=south").json()
    changed = client.post("/proposal", params={"country": "south", "digest": shown["digest"]}).json()
    assert (sum(changed["shots"].values()), len(registry.history("south"))) == (4 + len(shown["cases"]), 2)


def test_a_dry_run_changes_nothing(client, registry):
    keep(registry, SOUTH, (5, 6), label="bona_fide")
    strict = client.get("/dry-run?country=south&threshold=0.99").json()
    assert (strict["before"]["bona_fide"]["errors"], strict["after"]["bona_fide"]["errors"]) == (0, 2)
    assert [flip["before"] for flip in strict["flips"]] == ["bona_fide"] * 2
    shot = registry.shots("south")[0].id
    swapped = client.post(f"/dry-run?country=south&remove={shot}", json={"print": packed(SOUTH, 0, "print")}).json()
    assert (swapped["added"], swapped["removed"], len(registry.history("south"))) == ({"print": 1}, [shot], 1)


def test_a_group_of_unknown_cards_is_registered(client, registry):
    keep(registry, STRANGER, (4, 5, 6))
    (group,) = client.get("/designs").json()
    register = f"/designs/register?group={group['id']}&name=east"
    assert (group["size"], client.post(register).status_code) == (3, 422)
    for case in group["candidates"][:2]:
        registry.label(case["reference"], "bona_fide")
    assert client.post(register).json()["country"]["shots"] == {"bona_fide": 2}
    assert (client.post(register).status_code, client.get("/designs").json()) == (409, [])


def test_calibration_the_report_and_retention(client, registry):
    keep(registry, SOUTH, (5, 6, 7), label="bona_fide")
    assert client.post("/calibrate/cases?country=south&bpcer=0.01").status_code == 422
    calibration = client.post("/calibrate/cases?country=south&bpcer=0.5&confidence=0.5").json()["country"][
        "calibration"
    ]
    assert (calibration["photos"], calibration["from_cases"]) == ({"bona_fide": 3}, True)
    report = client.get("/report?country=south&since=2020-01-01")
    assert (report.headers["content-type"], "BPCER" in report.text) == ("text/html; charset=utf-8", True)
    assert client.get("/report?country=east").status_code == 404
    assert (
        client.put("/retention?days=7").json() == client.get("/retention").json() == {"days": 7, "labelled_days": 365}
    )
    assert client.post("/cases/expire").json() == {"cases": 0}
