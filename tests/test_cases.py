"""Keeping, labelling, expiring and erasing cases, on both stores."""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from case_traffic import references, reopened, send, upload, wait_days, with_made_up_country
from conftest import NORTH, SOUTH, STRANGER, embedded, fast_model, photo, shots
from databases import all_bytes, location, on_sqlite, sql  # noqa: F401
from serving import serving

import fewpad
from benchmarks.made_up import support
from fewpad.classes import StoredSubject, subject_digest
from fewpad.storage.case_features import packed, unpacked


@pytest.fixture
def estonia(empty):
    return with_made_up_country(empty)


def test_a_check_is_kept_only_with_a_case_and_changes_no_country(estonia):
    revision = estonia.revision()
    plain = estonia.check(upload(1)), estonia.check(upload(1), subject="ana")
    assert estonia.cases() == []

    verdict = estonia.check(upload(1), case="upload-1", subject="Ana")
    with reopened(estonia) as again:
        (case,) = again.cases()
    assert plain == (verdict, verdict)
    assert (case.reference, case.attempt, case.country, case.label) == ("upload-1", 1, "estonia", None)
    assert (case.verdict, case.verdict.provenance, case.subject) == (verdict, verdict.provenance, subject_digest("ana"))
    assert json.loads(json.dumps(case.to_dict()))["verdict"] == verdict.to_dict()
    assert estonia.revision() == revision


def test_the_same_upload_is_kept_once_and_anything_else_is_a_further_try(registry):
    first = registry.check(embedded(NORTH, 5), case="a", subject="ana")
    registry.set_threshold("north", 0.99)
    assert registry.check(embedded(NORTH, 5), case="a", subject="ana") == first
    assert not registry.check(embedded(NORTH, 5), case="a", subject="ana", country="south")
    registry.check(embedded(NORTH, 5, "screen"), case="a", subject="ana")

    assert [case.attempt for case in registry.cases()] == [3, 2, 1]
    assert [case.attempt for case in registry.review_queue("north")] == [3]
    assert [case.attempt for case in registry.label("a", "screen")] == [3]
    registry.label("a", "Real", attempt=1)
    assert [case.label for case in registry.cases()] == ["screen", None, "bona_fide"]


@on_sqlite
def test_every_kind_of_check_keeps_cases(empty):
    for design, name in ((NORTH, "id-front"), (SOUTH, "id-back")):
        empty.register_country(shots(design), name)
    subject = StoredSubject(subject_digest("ana"))
    sides = [embedded(SOUTH, 5), embedded(NORTH, 5)]

    document = empty.check_document(sides, case="both", subject=subject)
    assert empty.check_document(sides, case="both", subject="ana") == document
    empty.check_document(sides[:1], case="half", subject=subject)
    empty.check_frames([embedded(NORTH, 6, "screen"), embedded(NORTH, 6)], case="frames", subject=subject)
    empty.evidence(photo(NORTH, 5), case="shown", subject=subject)
    blank = np.zeros((600, 800, 3), np.uint8)
    list(empty.check_many([embedded(NORTH, 5), blank, b"no image"], case=["one", "two", "three"], subject=subject))

    assert references(empty.cases(subject="ana")) == ["both", "both", "frames", "half", "one", "shown", "two"]
    both, (half,) = empty.cases(reference="both"), empty.cases(reference="half")
    assert [(case.side, case.country) for case in both] == [(1, "id-front"), (0, "id-back")]
    assert (half.verdict.outcome, half.document_outcome) == ("bona_fide", "retry")
    assert [case.country for case in empty.label("both", "print", side=1)] == ["id-front"]
    with pytest.raises(fewpad.ImageError, match="one case"):
        list(empty.check_many(sides, case=["only one"]))


def test_a_case_that_cannot_be_stored_fails_the_check(estonia):
    sql(estonia, "DROP TABLE case_features")
    with pytest.raises(fewpad.RegistryError):
        estonia.check(upload(1), case="a")
    with pytest.raises(fewpad.RegistryError):
        list(estonia.check_many([upload(1)], case="a"))
    assert estonia.cases() == []


@on_sqlite
@pytest.mark.parametrize("reference", ["", " ", "x" * 201, "a\0b", "a\nb", "\udc80", True, b"a", 1.5])
def test_a_bad_reference_is_refused(estonia, reference):
    with pytest.raises(fewpad.CaseError, match="reference"):
        estonia.check(upload(1), case=reference)


def test_filters(estonia, monkeypatch):
    send(estonia, 2)
    wait_days(monkeypatch, 2)
    send(estonia, 1, "screen")
    send(estonia, 1, design=8)
    estonia.label("screen-7-0", "screen")
    today = estonia.cases()[0].time[:10]

    assert len(estonia.cases(country="estonia")) == 3
    assert references(estonia.cases(outcome="unknown_type")) == ["bona_fide-8-0"]
    assert estonia.cases(label="screen") == estonia.cases(labelled=True) == estonia.cases(limit=1, offset=1)
    assert len(estonia.cases(since=today, until=today)) == 2
    assert estonia.cases(review=True) == estonia.cases(subject=" ") == estonia.cases(until="2020-01-01") == []
    for bad in ({"outcome": "fake"}, {"since": "31/1/2030"}, {"limit": -1}, {"label": "fine"}):
        with pytest.raises(fewpad.CaseError):
            estonia.cases(**bad)


def test_labels_from_a_table_are_taken_all_or_not_at_all(estonia, tmp_path):
    for number, reference in enumerate(["a", "=1+1", "é", "open"]):
        estonia.check(upload(number), case=reference)
    table, good = tmp_path / "labels.csv", "Case;Label\r\na;Bona fide\r\n'=1+1;SCREEN\r\né;unclear\r\nopen;\r\n"
    for line, message in (("b;print", "line 6: No case"), ("open;approved", "line 6"), ("a;print", "another label")):
        table.write_text(good + line, "utf-16")
        with pytest.raises(fewpad.CaseError, match=message):
            estonia.label_many(table)
    with pytest.raises(fewpad.DataError, match=r"^The table: no line names"):
        estonia.label_many(b"file,label")
    assert estonia.cases(labelled=True) == []

    table.write_text(good, "utf-16")
    assert estonia.label_many(table) == estonia.label_many(good.encode()) == 3
    assert [case.label for case in estonia.cases()] == [None, "unclear", "screen", "bona_fide"]
    estonia.label("a", None)
    assert references(estonia.review_queue("estonia")) == ["a", "open"]
    with pytest.raises(fewpad.UnknownCaseError):
        estonia.label("a", "print", attempt=2)


def traces(registry, reference):
    """Some bytes of each thing that is stored of a case."""
    query = f"""SELECT subject, upload, features, photos, layout FROM cases JOIN case_features USING (id)
        JOIN case_sketches USING (id) WHERE reference = '{reference}'"""
    ((subject, upload_digest, *blobs),) = sql(registry, query)
    found = [reference.encode(), subject.encode(), upload_digest.encode(), *(blob[300:332] for blob in blobs)]
    stored = all_bytes(registry)
    assert all(len(trace) > 8 and trace in stored for trace in found)
    return found


def test_no_byte_of_an_erased_case_is_left_even_in_the_verdict_that_named_it(registry):
    theirs, other = registry.embed([photo(NORTH, 5), photo(NORTH, 6)])
    registry.check(theirs, case="the-first-upload", subject="ana")
    registry.check(other, case="of-someone-else", subject="bo")
    assert registry.check(theirs, case="copy", subject="eve").earlier_cases == ("the-first-upload",)
    found = traces(registry, "the-first-upload")

    with reopened(registry) as other_host:
        assert not other_host.check(theirs, subject="zed")
        assert registry.erase("ana").cases == 1
        assert other_host.check(theirs, subject="zed")
        assert len(other_host._state._reuse_index(fast_model().layout_projection.width)) == 1

    stored = all_bytes(registry)
    assert not [trace for trace in found if trace in stored]
    assert [case.verdict.earlier_cases for case in registry.cases()] == [(), ()]


@pytest.mark.parametrize("subject", [None, "ana"])
def test_erasing_one_case_takes_its_shot_too(estonia, subject):
    estonia.check(upload(1), case="a", subject=subject)
    estonia.check(upload(2), case="b", subject=subject)
    estonia.label("a", "bona_fide")
    assert estonia.propose("estonia").apply().shots == {"bona_fide": 5}

    erased = estonia.erase(case="a")
    assert (erased.cases, erased.shots, references(estonia.cases())) == (1, {"estonia": 1}, ["b"])


@on_sqlite
def test_an_erasure_finds_the_shot_of_a_case_that_was_registered_with_no_subject(empty):
    cards = [embedded(NORTH, holder) for holder in range(4)]
    empty.register_country([replace(card, subject=None) for card in cards], "north")
    empty.check(cards[0], case="a", subject="ana")
    assert empty.erase("ana").shots == {"north": 1}


@on_sqlite
def test_erasing_one_case_takes_its_score_out_of_the_calibration(estonia):
    estonia.label_many(send(estonia, 16))
    estonia.calibrate_from_cases("estonia", bpcer=0.2, force=True)
    assert estonia.erase(case="bona_fide-7-0").calibrations == ("estonia",)
    assert estonia.country("estonia").calibration.photos == {"bona_fide": 15}
    assert subject_digest("holder of bona_fide-7-0").encode() not in all_bytes(estonia)


@on_sqlite
def test_a_shot_from_a_case_moves_to_a_new_model_and_is_still_erased_with_its_case(empty):
    photos = [photo(NORTH, holder) for holder in range(5)]
    empty.register_country(photos[:4], "north")
    empty.check(photos[4], case="a", subject="ana")
    empty.label("a", "bona_fide")
    empty.propose("north").apply()
    empty.switch_model("fast", {"north": photos})
    assert empty.erase(case="a").shots == {"north": 1}


@pytest.mark.parametrize("label", [None, "unclear"])
def test_an_old_case_that_loses_its_label_stays_until_its_shot_can_go(estonia, monkeypatch, label):
    estonia.label_many(send(estonia, 1))
    estonia.propose("estonia").apply()
    wait_days(monkeypatch, 40)
    estonia.label("bona_fide-7-0", label)
    assert estonia.propose("estonia").apply().shots == {"bona_fide": 4}

    wait_days(monkeypatch, 69)
    estonia.label("bona_fide-7-0", label)
    wait_days(monkeypatch, 71)
    assert estonia.cases() == []


@on_sqlite
def test_the_service_deletes_expired_cases_with_no_traffic_and_no_byte_stays(registry, monkeypatch):
    registry.check(photo(NORTH, 5), case="never-labelled", subject="ana")
    found = traces(registry, "never-labelled")
    monkeypatch.setattr("fewpad.server.cases.EXPIRY_SECONDS", 0.05)
    with serving(registry):
        wait_days(monkeypatch, 31)
        deadline = time.monotonic() + 30
        while sql(registry, "SELECT id FROM cases") and time.monotonic() < deadline:
            time.sleep(0.05)
    stored = all_bytes(registry)
    assert not [trace for trace in found if trace in stored]


def test_cases_expire_and_labelled_ones_later(registry, monkeypatch):
    for holder, reference in ((5, "never-labelled"), (6, "labelled-in-time"), (7, "cannot-be-told")):
        registry.check(photo(NORTH, holder), case=reference, subject=reference)
    registry.label_many({"labelled-in-time": "bona_fide", "cannot-be-told": "unclear"})
    found = traces(registry, "never-labelled")
    wait_days(monkeypatch, 29.9)
    assert len(registry.cases()) == 3

    wait_days(monkeypatch, 30.1)
    assert registry.check(photo(NORTH, 5), case="new", subject="someone else").rule == "accepted"
    assert sql(registry, "SELECT count(*) FROM cases") == [(2,)]
    registry.erase(case="new")
    assert references(registry.cases()) == ["labelled-in-time"]
    later = traces(registry, "labelled-in-time")

    wait_days(monkeypatch, 365.1)
    assert registry.expire_cases() == 1
    stored = all_bytes(registry)
    assert not [trace for trace in found + later if trace in stored]


def test_a_new_retention_holds_for_kept_cases(estonia, monkeypatch):
    send(estonia, 2)
    estonia.label("bona_fide-7-0", "bona_fide")
    wait_days(monkeypatch, 8)
    assert estonia.set_retention(7) == fewpad.Retention(7, 365) == estonia.retention()
    assert references(estonia.cases()) == ["bona_fide-7-0"]
    for days in (0, 400, float("nan")):
        with pytest.raises(fewpad.CaseError):
            estonia.set_retention(days)


def test_cases_follow_a_renamed_country_and_outlive_a_removed_one(estonia):
    send(estonia, 1)
    estonia.rename("estonia", "eesti")
    assert [case.country for case in estonia.review_queue("eesti")] == ["eesti"]
    estonia.remove("eesti")
    with_made_up_country(estonia, "eesti")
    assert [(case.country, case.verdict.country) for case in estonia.cases()] == [(None, "estonia")]
    assert estonia.review_queue("eesti") == []


def test_a_backup_has_the_cases_and_a_pack_has_none(estonia, tmp_path, monkeypatch):
    monkeypatch.setattr("fewpad.storage.database.CASES_AT_ONCE", 2)
    estonia.label_many(send(estonia, 3))
    estonia.set_retention(10)
    estonia.backup(tmp_path / "backup")
    estonia.pack(tmp_path / "pack")
    with fewpad.Registry(tmp_path / "backup") as backup, fewpad.Registry(tmp_path / "pack") as pack:
        assert (backup.cases(), backup.retention()) == (estonia.cases(), estonia.retention())
        assert backup.propose("estonia").added == {"bona_fide": 3}
        assert pack.cases() == []


@on_sqlite
def test_after_a_new_model_cases_keep_verdicts_and_labels_and_photos_are_known_again(estonia):
    send(estonia, 2)
    estonia.label("bona_fide-7-0", "bona_fide")
    estonia.check(photo(STRANGER, 5), case="photo", subject="ana")
    before = estonia.cases()
    estonia.switch_model("fast", {"estonia": support(7, labels=("bona_fide",))})

    assert estonia.cases() == before
    assert (estonia.review_queue("estonia"), estonia.discover(), estonia.propose("estonia").compared) == ([], [], 0)
    assert estonia.check(photo(STRANGER, 5), case="copy", subject="eve").rule == "reused_photo"
    with fewpad.Registry(next((estonia.path / "backups").iterdir())) as backup:
        assert backup.cases() == []


@on_sqlite
@pytest.mark.parametrize("damage", ["case_features SET features = x'00'", "cases SET record = '{}'"])
def test_the_doctor_finds_a_damaged_case(estonia, damage):
    send(estonia, 1)
    estonia.doctor()
    sql(estonia, f"UPDATE {damage}")
    with pytest.raises(fewpad.RegistryError, match=r"damaged: the \w+ of case 1"):
        estonia.doctor()


def test_an_older_registry_gets_its_tables_with_its_first_case(tmp_path):
    fixture = Path(__file__).parent / "fixtures/format-3"
    with fewpad.Registry(shutil.copytree(fixture / "registry", tmp_path / "old")) as old:
        name, card = old.countries()[0].name, old.embed(fixture / "bona_fide.jpg", cropped=True)[0]
        assert (old.cases(), old.discover(), old.review_queue(name), bool(old.propose(name))) == ([], [], [], False)
        assert old.check(card, subject="ana") == old.check(card, case="a", subject="ana")
        assert references(old.cases()) == ["a"]


@on_sqlite
def test_kept_features_score_as_the_photo_did(registry):
    for presentation in ("bona_fide", "print", "screen"):
        card = embedded(NORTH, 5, presentation)
        kept = fewpad.Embedding("kept", card.model, card.quad, {}, unpacked(packed(card.features)))
        before, after = registry.check(card), registry.check(kept)
        assert (after.rule, after.score) == (before.rule, pytest.approx(before.score, abs=1e-3))
        assert np.array_equal(kept.features["regions"], card.features["regions"])


WRITER = """
import itertools, sys, fewpad
from benchmarks.made_up import made_up
registry = fewpad.Registry(sys.argv[1])
for number in itertools.count():
    registry.check(made_up(7, "bona_fide", number), case=f"case-{number}")
    registry.label(f"case-{number}", "print")
    print(f"case-{number}", flush=True)
"""


def test_a_killed_writer_loses_no_acknowledged_case_or_label(estonia, location):  # noqa: F811
    command = [sys.executable, "-c", WRITER, str(location)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parent.parent) as writer:
        acknowledged = [writer.stdout.readline().strip() for _ in range(10)]
        writer.kill()
        acknowledged += writer.stdout.read().split()
    assert set(acknowledged) <= set(references(estonia.cases(label="print")))
    estonia.doctor()
