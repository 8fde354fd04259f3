"""Each route of the service gives what the library gives."""

import base64
import hashlib
import io
import logging

import numpy as np
import pytest
from conftest import NORTH, SOUTH, STRANGER, photo
from PIL import Image
from serving import connected, encoded
from test_clips import clip


@pytest.fixture
def client(registry):
    with connected(registry) as client:
        yield client


def packed(*card):
    return base64.b64encode(encoded(photo(*card))).decode()


def test_a_country_from_registration_to_removal(client, registry, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "uvicorn")
    monkeypatch.setattr("tempfile.SpooledTemporaryFile.rollover", lambda _: pytest.fail("a photo went to disk"))
    upload = encoded(photo(STRANGER, 5), "BMP")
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
    assert "secret" not in caplog.text


def test_an_answer_is_the_whole_verdict_with_its_rule_and_provenance(client, registry):
    upload = encoded(photo(NORTH, 5))
    answer = client.post("/check", content=upload).json()
    assert answer == registry.check(upload).to_dict() | {"explanation": None, "display": None}
    assert (answer["rule"], answer["provenance"]["images"]) == ("accepted", [hashlib.sha256(upload).hexdigest()])
    assert answer["provenance"]["model"] == client.get("/health").json()["model"]
    for body in (
        {"files": {"photo": (None, upload)}},  # a part with no file name
        {"json": {"photo": base64.encodebytes(upload).decode()}},
        {"json": {"photo": base64.urlsafe_b64encode(upload).decode().rstrip("=")}},
        {"json": {"image": [f"data:image/jpeg;base64,{packed(NORTH, 5)}"]}},
        {"content": upload, "params": {"country": ["south", "north"]}},
    ):
        assert client.post("/check", **body).json() == answer


@pytest.mark.parametrize(
    "body",
    [
        {"json": {"photo": "secret!" * 100}},
        {"json": ["secret" * 100]},
        {"json": {}},
        {"content": b"--x\r\nsecret", "headers": {"Content-Type": "multipart/form-data; boundary=x"}},
        {"content": b"secret", "headers": {"Content-Type": "multipart/form-data"}},
    ],
)
def test_a_malformed_body_is_refused_and_not_repeated(client, body):
    answer = client.post("/check", **body)
    assert (answer.status_code, "secret" in answer.text) == (422, False)


def test_frames_clips_and_the_flat_card(client, registry):
    frames = [encoded(photo(NORTH, 5, presentation)) for presentation in ("bona_fide", "print")]
    answer = client.post("/check/frames", files=[("photo", frame) for frame in frames]).json()
    assert (answer, answer["outcome"]) == (registry.check_frames(frames).to_dict(), "attack")
    video = clip([photo(NORTH, 5)])
    answer = client.post("/check?display=true", content=video).json()
    assert (answer["country"], answer["score"]) == ("north", registry.check(video).score)
    card = Image.open(io.BytesIO(client.post("/rectify", content=frames[0]).content))
    assert np.array_equal(card, registry.rectify(frames[0]))


def test_a_document_needs_both_sides(client):
    for name, side in (("north", "front"), ("south", "back")):
        assert client.post("/rename", params={"country": name, "to": f"a/b-{side}"}).json()["name"] == f"a/b-{side}"
    sides = {"one": packed(SOUTH, 5), "other": packed(NORTH, 5)}
    whole = client.post("/check/document?country=a/b", json=sides).json()
    assert (whole["outcome"], [side["country"] for side in whole["sides"]]) == ("bona_fide", ["a/b-back", "a/b-front"])
    assert client.post("/check/document", json={"one": sides["one"]}).json()["rule"] == "missing_side"


def test_each_side_of_a_document_can_be_displayed(client):
    sides = {"one": packed(SOUTH, 5, "print"), "other": packed(NORTH, 5)}
    plain, shown = (client.post(f"/check/document?display={wanted}", json=sides).json() for wanted in (False, True))
    assert [side | {"display": None} for side in shown["sides"]] == plain["sides"]
    alone = [client.post("/check?display=true", json={"photo": side}).json()["display"] for side in sides.values()]
    assert [side["display"] for side in shown["sides"]] == alone


def test_a_change_from_a_stale_view_is_refused(client, registry):
    registry.set_threshold("south", 0.9)
    registry.set_review_band("south", 0.1)
    support = {"bona_fide": packed(SOUTH, 5)}
    assert client.put("/countries/south?replace=true&latest=2", json=support).status_code == 409
    assert client.delete("/countries/south?latest=2").status_code == 409
    assert client.put("/countries/south?replace=true&latest=3", json=support).status_code == 200
    back = client.post("/rollback?country=south&version=1&shots_only=true").json()
    assert (back["shots"], back["threshold"], back["review_band"]) == ({"bona_fide": 4}, 0.9, 0.1)
    history = client.get("/history?country=south").json()
    assert [(each["threshold"], each["review_band"]) for each in history[:3]] == [(None, 0), (0.9, 0), (0.9, 0.1)]
    assert client.delete("/countries/south?latest=5").status_code == 204
    assert client.put("/countries/south?replace=true&latest=5", json=support).status_code == 404
    assert [country.name for country in registry.countries()] == ["north"]


def test_a_document_and_its_side_can_be_stated(client):
    front = client.put("/document", params={"country": "north", "document": "id", "side": "front"}).json()
    back = client.put("/countries/south?replace=true&document=id&side=back", json={"bona_fide": packed(SOUTH, 0)})
    assert (front["side"], back.json()["country"]["side"]) == ("front", "back")
    assert client.post("/check/document?country=id", json={"one": packed(NORTH, 5)}).json()["rule"] == "missing_side"
    assert client.put("/document", params={"country": "north", "side": "front"}).status_code == 422


def test_shots_history_erasure_and_the_doctor(client, registry):
    added = client.post("/shots?country=south", json={"print/customer 7": packed(SOUTH, 0, "print")}).json()
    assert added["country"]["shots"] == {"bona_fide": 4, "print": 1}
    ids = [shot["id"] for shot in client.get("/shots?country=south").json() if shot["label"] == "bona_fide"]
    assert client.delete("/shots", params={"country": "south", "id": ids[:3]}).json()["shots"]["bona_fide"] == 1
    assert ("thin_support", "south") in {(found["code"], found["country"]) for found in client.post("/doctor").json()}
    assert client.post("/rollback?country=south&latest=2").status_code == 409
    assert client.post("/rollback?country=south&latest=3").json()["shots"] == added["country"]["shots"]
    assert client.post("/rollback?country=south&version=9").status_code == 409
    assert client.post("/erase", json={"subjekt": "customer 7"}).status_code == 422
    assert client.post("/erase", json={"subject": "customer 7"}).json()["shots"] == {"south": 1}
    history = client.get("/history?country=south").json()
    assert [version["shots"] for version in history[:4]] == [{"bona_fide": count} for count in (4, 4, 1, 4)]


def test_swapped_classes_need_force(client):
    swapped = {
        "bona_fide": [packed(STRANGER, n, "print") for n in range(2)],
        "print": [packed(STRANGER, n) for n in range(2)],
    }
    assert client.put("/countries/east", json=swapped).status_code == 422
    assert client.put("/countries/east?force=true", json=swapped).status_code == 200


def test_a_threshold_by_hand_and_a_band_for_review(client, registry):
    def check():
        answer = client.post("/check", content=encoded(photo(NORTH, 5))).json()
        return answer["outcome"], answer["review"]

    def put(path, **parameters):
        return client.put(path, params={"country": "north", **parameters})

    before, score = registry.country("north"), registry.check(encoded(photo(NORTH, 5))).score
    for unsafe in (before.min_threshold - 0.01, "nan", 2):
        assert put("/threshold", threshold=unsafe).status_code == 409
    assert put("/threshold", threshold=0.01, force=True).json()["threshold"] == 0.01
    assert put("/threshold", threshold=score + 0.01).status_code == 200
    assert check() == ("attack", False)
    assert put("/review-band", band=0.02).json()["review_band"] == 0.02
    assert check() == ("attack", True)
    assert client.delete("/threshold?country=north").json()["threshold"] == before.threshold
    assert len(registry.history("north")) == 5


def test_calibration_from_photos_and_from_stored_answers_agree(client):
    target, photos = {"country": "north", "bpcer": 0.5, "confidence": 0.5}, [packed(NORTH, n) for n in (5, 6, 7)]
    rows = [client.post("/check", json={"photo": one}).json() | {"label": "bona_fide"} for one in photos]
    from_rows = client.post("/calibrate/verdicts", params=target, json=rows).json()["country"]
    from_photos = client.post("/calibrate", params=target, json={"bona_fide": photos}).json()["country"]
    assert from_rows["calibration"] == from_photos["calibration"]
    assert from_rows["calibration"]["photos"] == {"bona_fide": 3}
    too_few = client.post("/calibrate/verdicts?country=north&bpcer=0.01", json=rows)
    assert (too_few.status_code, "more bona_fide" in too_few.text) == (422, True)
