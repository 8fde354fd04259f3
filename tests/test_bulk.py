import base64
import csv
import hashlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import NORTH, SOUTH, crop, embedded, photo, save
from PIL import Image

from fewpad import messages
from fewpad.cli.result_file import ResultFile
from fewpad.registry import checking
from fewpad.runtime.parallel import mapped

pytestmark = pytest.mark.usefixtures("registry")


@pytest.fixture
def uploads(tmp_path):
    save(crop(NORTH, 5, "print"), tmp_path / "in/00.jpg")
    for number in range(1, 12):
        save(crop(NORTH, 5)[:100, :100], tmp_path / f"in/{number:02}.jpg")
    save(crop(SOUTH, 5), tmp_path / 'in/=1+1,\n"é".jpg')
    return tmp_path / "in"


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_run_cut_off_in_a_row_goes_on_to_the_same_file(cli, uploads, suffix, monkeypatch):
    monkeypatch.chdir(uploads)
    arguments, out = ("check", ".", "--cropped", "--out", f"rows.{suffix}"), uploads / f"rows.{suffix}"
    assert cli(*arguments)[0] == 1
    whole = out.read_bytes()
    assert whole.count(b"\n") == 13 + (suffix == "csv")
    out.write_bytes(whole[: whole.index(b"09.jpg") + 20])
    code, output, _ = cli(*arguments)
    assert (code, "4 new rows" in output, out.read_bytes()) == (1, True, whole)  # the attack is among the earlier rows
    assert "0 new rows" in cli(*arguments)[1]
    assert "not from a run like this one" in cli(*arguments, "--country", "north")[2]
    assert out.read_bytes() == whole


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_file_that_was_replaced_is_checked_again(cli, tmp_path, suffix):
    first, _ = (save(photo(NORTH, 5), tmp_path / f"in/{name}.jpg") for name in ("a;=1+1;", "b"))
    arguments, stamp = ("check", tmp_path / "in", "--out", out := tmp_path / f"rows.{suffix}"), first.stat()
    assert cli(*arguments)[0] == 0
    os.utime(save(photo(NORTH, 5, "print"), first), ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    code, output, _ = cli(*arguments)
    lines = out.read_text().splitlines()
    rows = list(csv.DictReader(lines) if suffix == "csv" else map(json.loads, lines))
    assert (code, "1 new rows" in output, [row["outcome"] for row in rows]) == (1, True, ["bona_fide", "attack"])
    assert [row["message"] for row in rows] == [messages.ACCEPTED, messages.NOT_CONFIRMED]
    assert suffix == "jsonl" or ";=" not in out.read_text()


def test_a_killed_run_gives_each_file_one_row(cli, uploads, tmp_path):
    (uploads / "99.jpg").write_bytes(b"<html>")
    arguments = ["check", str(uploads), "--cropped", "--out", str(out := tmp_path / "rows.csv")]
    with subprocess.Popen([sys.executable, "-m", "fewpad", *arguments]) as child:
        while child.poll() is None and not (out.exists() and out.read_bytes().count(b"\n") > 2):
            time.sleep(0.002)
        child.kill()
    assert out.read_bytes().count(b"\n") < 15
    assert cli(*arguments)[0] == 2
    with out.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert len({row["file"] for row in rows}) == len(rows) == 14
    assert [row["reasons"] for row in rows if row["file"].endswith("99.jpg")] == ["unreadable"]


def test_a_locked_subfolder_gets_a_row_and_the_run_goes_on(cli, uploads, monkeypatch):
    (uploads / "00-locked").mkdir()
    monkeypatch.setattr("os.access", lambda path, mode: "00-locked" not in str(path))  # root may read anything
    code, output, errors = cli("check", uploads, "--cropped", "--format", "jsonl")
    assert (code, output.count("\n")) == (2, 14)
    assert "00-locked: this is a folder, and may not be read" in errors


@pytest.mark.parametrize("form", ["csv", "table"])
def test_a_closed_pipe_is_not_an_attack(uploads, form):
    command = [sys.executable, "-m", "fewpad", "check", str(uploads / "01.jpg"), "--cropped", "--format", form]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        child.stdout.close()
    assert child.returncode not in (0, 1, 3)


def test_a_file_of_the_users_is_never_written_to(cli, uploads, tmp_path):
    (tmp_path / "mine.csv").write_text("precious")
    assert cli("check", uploads, "--out", tmp_path / "mine.csv")[0] == 2
    assert (tmp_path / "mine.csv").read_text() == "precious"


def test_rows_say_what_gave_them(cli, uploads, registry):
    file, rows = uploads / "00.jpg", {}
    for form in ("csv", "jsonl"):
        rows[form] = cli("check", file, "--cropped", "--country", "south", "--country", "north", "--format", form)[1]
    verdict = registry.check(file, cropped=True).to_dict()
    (cells,), fields = csv.DictReader(rows["csv"].splitlines()), json.loads(rows["jsonl"])
    assert (fields["rule"], fields["provenance"]) == (verdict["rule"], verdict["provenance"])
    expected = verdict["provenance"] | {"images": hashlib.sha256(file.read_bytes()).hexdigest(), "refit": ""}
    assert {name: cells[name] for name in expected} == {name: str(value) for name, value in expected.items()}
    assert cells["rule"] == verdict["rule"]


def test_one_file_holds_one_state_of_the_registry(cli, uploads, registry, tmp_path, monkeypatch):
    arguments, append = ("check", uploads, "--cropped", "--out", out := tmp_path / "rows.jsonl"), ResultFile.append

    def append_and_change(results, row):
        append(results, row)
        if row["file"].endswith("02.jpg"):
            registry.add_shots("north", {"bona_fide": [embedded(NORTH, 6)]})

    monkeypatch.setattr(ResultFile, "append", append_and_change)
    code, _, errors = cli(*arguments)
    assert (code, "no longer as it was" in errors, out.read_text().count("\n")) == (2, True, 3)
    code, _, errors = cli(*arguments)
    assert (code, "has changed since" in errors, out.read_text().count("\n")) == (2, True, 3)


@pytest.mark.parametrize("error", [MemoryError(), ZeroDivisionError()])
def test_no_one_file_ends_a_run_and_one_not_at_fault_is_tried_again(cli, uploads, tmp_path, monkeypatch, error):
    Image.new("1", (1_000_000, 52)).save(uploads / "strip.png")
    arguments, check = ("check", uploads, "--cropped", "--out", out := tmp_path / "rows.jsonl"), checking.check

    def failing(registry, file, **options):
        if file.name == "03.jpg":
            raise error
        return check(registry, file, **options)

    def failures():
        rows = [json.loads(line) for line in out.read_text().splitlines()]
        assert len(rows) == 14
        return {Path(row["file"]).name: row["rule"] for row in rows if row["score"] is None and not row["quad"]}

    with monkeypatch.context() as patch:
        patch.setattr(checking, "check", failing)
        code, _, errors = cli(*arguments)
    assert (code, "03.jpg: not checked" in errors, "strip.png: 1000000 x 52" in errors) == (2, True, True)
    assert failures() == {"03.jpg": "not_checked", "strip.png": "unreadable"}
    assert "2 new rows" in cli(*arguments)[1]
    assert failures() == {"strip.png": "unreadable"}


def test_an_encoded_image_given_as_a_name_is_in_no_row_or_message(cli, uploads):
    text = base64.b64encode((uploads / "01.jpg").read_bytes()).decode()
    for command in ("check", "identify"):
        code, output, errors = cli(command, text, "--format", "jsonl")
        assert (code, "cannot be read" in errors, len(output + errors) < 1000) == (2, True, True)


def test_work_is_streamed_in_order_and_only_files_are_read_ahead(registry):
    taken = []
    results = mapped(lambda n: time.sleep(0.01 * (n % 2)) or n, (taken.append(n) or n for n in range(10**6)))
    assert [next(results) for _ in range(6)] == list(range(6))
    assert len(taken) <= 6 + 4 * os.cpu_count()
    results.close()

    def one_buffer():
        buffer = np.empty_like(photo(NORTH, 5))
        for design in (NORTH, SOUTH):
            buffer[:] = photo(design, 5)
            yield buffer

    assert [verdict.country for verdict in registry.check_many(one_buffer())] == ["north", "south"]


CHECK_FROM_A_PACK = """
import sys
def forbid(event, arguments):
    assert not event.startswith(("socket.connect", "socket.getaddrinfo", "subprocess.Popen")), event
sys.addaudithook(forbid)
sys.modules.update(torch=None, timm=None, huggingface_hub=None)
from fewpad.cli.main import run
run()
"""


def test_a_pack_checks_with_no_download_and_no_torch(cli, tmp_path):
    assert cli("pack", tmp_path / "pack")[0] == 0
    pack, upload = (tmp_path / "pack").rename(tmp_path / "moved"), save(photo(NORTH, 5), tmp_path / "a.jpg")
    command = [sys.executable, "-c", CHECK_FROM_A_PACK, "check", upload, "--registry", pack, "--format", "jsonl"]
    output = subprocess.check_output(command, env=os.environ | {"FEWPAD_CACHE": str(tmp_path / "nothing")})
    assert json.loads(output) == json.loads(cli("check", upload, "--format", "jsonl")[1])
    assert not (tmp_path / "nothing").exists()
