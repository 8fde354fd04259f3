import csv
import json

from case_traffic import references, send, upload, with_made_up_country
from conftest import NORTH, photo, save
from test_docs import run_examples


def test_checks_keep_cases_under_their_files_names(registry, cli, tmp_path):
    first, copy = (save(photo(NORTH, 5), tmp_path / f"in/{name}.jpg") for name in ("ana/a", "eve/b"))
    assert cli("check", tmp_path / "in", "--case", "one-for-all")[0] == 2
    code, out, _ = cli("check", tmp_path / "in", "--case", "up-{stem}", "--subject", "{folder}", "-f", "csv")
    rows = [(row["rule"], row["earlier_cases"]) for row in csv.DictReader(out.splitlines())]
    assert (code, rows) == (1, [("accepted", ""), ("reused_photo", "up-a")])

    assert cli("check", first, "--case", "up-{stem}", "--subject", "ana")[0] == 0
    assert cli("check", first, copy, "--frames", "--case", "frames", "--subject", "ana")[0] == 0
    assert cli("check-document", first, "--case", "document", "--subject", "eve")[0] == 1
    assert references(registry.cases(subject="ana")) == ["frames", "up-a"]
    listed = cli("cases", "--subject", "eve", "-f", "jsonl")[1].splitlines()
    assert [json.loads(line)["reference"] for line in listed] == ["document", "up-b"]
    assert "Erased 1 cases" in cli("erase", "--case", "up-b")[1]


def test_files_of_one_name_in_several_folders_are_not_tries_of_one_case(registry, cli, tmp_path):
    for holder, name in ((5, "ana"), (6, "bo")):
        save(photo(NORTH, holder), tmp_path / f"in/{name}/front.jpg")
    assert cli("check", tmp_path / "in", "--case", "{stem}", "--subject", "{folder}")[0] == 2
    cli("check", tmp_path / "in", "--case", "{folder}/{stem}", "--subject", "{folder}")
    assert references(registry.cases()) == ["ana/front", "bo/front"]


def test_a_document_that_passes_shows_the_match_of_its_side(registry, cli, tmp_path):
    registry.check(file := save(photo(NORTH, 5), tmp_path / "front.jpg"), case="first")
    (row,) = csv.DictReader(cli("check-document", file, "--case", "second", "-f", "csv")[1].splitlines())
    assert (row["outcome"], row["review"], row["earlier_cases"]) == ("bona_fide", "True", "first")


def test_references_that_a_spreadsheet_would_change_come_back_from_it(empty, cli):
    with_made_up_country(empty)
    for number, reference in enumerate(["7", "007", "123456789012", "1.10", "3-4", "12e4", "7a"]):
        empty.check(upload(number), case=reference)
    table = cli("review-queue", "estonia", "-f", "csv")[1]
    written = [row["case"] for row in csv.DictReader(table.splitlines())]
    assert written == ["7", "'007", "'123456789012", "'1.10", "'3-4", "'12e4", "7a"]
    assert empty.label_many(table.replace(",1,0,,", ",1,0,print,").encode()) == 7


def test_from_the_queue_to_a_calibration_and_a_report(empty, cli, tmp_path):
    send(with_made_up_country(empty), 20)
    table = tmp_path / "queue.csv"
    table.write_text(cli("review-queue", "estonia", "-f", "csv")[1].replace(",1,0,,", ",1,0,bona_fide,"))
    assert cli("label", "--table", table)[1] == "Labelled 20 cases.\n"
    assert cli("label", "bona_fide-7-0", "--clear")[1] == "Cleared 1 cases.\n"
    assert len(cli("cases", "--unlabelled", "-f", "csv")[1].splitlines()) == 2
    assert [cli("label", *wrong)[0] for wrong in (["bona_fide-7-0"], ["nobody", "print"], [])] == [2, 2, 2]
    cli("label", "bona_fide-7-0", "real")

    assert "Nothing has changed" in cli("propose", "estonia", "--per-class", 6)[1]
    assert "Shots:      6 bona_fide" in cli("propose", "estonia", "--per-class", 6, "--apply")[1]
    assert "bona_fide to " in cli("dry-run", "estonia", "--threshold", 0.99)[1]
    assert "a calibration on 18 photos" in cli("calibrate", "estonia", "--cases", "--bpcer", 0.2, "--force")[1]
    assert [cli("report", tmp_path / "report.html")[0] for _ in range(2)] == [0, 2]
    assert "of 18" in (tmp_path / "report.html").read_text()
    assert "7 days, and labelled ones for 365" in cli("retention", "--days", 7)[1] == cli("retention")[1]
    assert cli("expire-cases")[1].startswith("Deleted 0")


def test_a_discovered_design_is_registered_by_its_id(empty, cli):
    empty.label_many(send(empty, 3))
    (group,) = map(json.loads, cli("discover", "-f", "jsonl")[1].splitlines())
    assert cli("register-group", group["id"] + 1, "estonia")[0] == 2
    assert "3 bona_fide" in cli("register-group", group["id"], "estonia")[1]


def test_the_how_to(empty, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for holder, name in enumerate(["upload", *(f"support/estonia/bona_fide/{number}" for number in range(4))]):
        save(photo(NORTH, holder), tmp_path / f"{name}.jpg")
    run_examples("docs/from-four-photos.md")
    assert empty.country("estonia").shots == {"bona_fide": 5}
    assert "59 more bona_fide photos" in capsys.readouterr().out
    assert "estonia" in (tmp_path / "report.html").read_text()
