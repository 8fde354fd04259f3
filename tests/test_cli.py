import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from conftest import NORTH, SOUTH, STRANGER, embedded, photo, save
from PIL import Image

import fewpad
from fewpad.explanation.evidence import FAKE, REAL
from fewpad.locations import registry_location


def test_a_country_from_registration_to_removal(cli, tmp_path):
    for holder in range(2):
        save(photo(NORTH, holder), tmp_path / f"north/real/{holder}.jpg")
    assert cli("register", tmp_path / "north", "--model", "fast")[0] == 0
    code, _, errors = cli("register", tmp_path / "north")
    assert code == 2
    assert "--replace" in errors
    assert "bona_fide=2" in cli("list")[1]
    assert json.loads(cli("list", "--format", "jsonl")[1])["shots"] == {"bona_fide": 2}
    shown = cli("show", "north")[1]
    assert "from the model's margin for 2 bona fide shots" in shown
    assert "Uncovered:  pvc (" in shown
    assert cli("remove", "north")[0] == 0
    assert cli("show", "north")[0] == 2


def test_nothing_is_created_by_a_look_or_a_typo(cli, tmp_path):
    for command in (["list"], ["check", __file__], ["register", tmp_path / "typo"]):
        code, _, errors = cli(*command)
        assert (code, errors[:8]) == (2, "fewpad: ")
    assert not (tmp_path / "registry").exists()


@pytest.mark.usefixtures("registry")
def test_exit_codes(cli, tmp_path):
    uploads = tmp_path / "uploads"
    uploads.mkdir()
    assert cli("check", uploads)[0] == 2
    save(photo(NORTH, 5), uploads / "a.jpg")
    assert cli("check", uploads)[0] == 0
    save(photo(STRANGER, 5), uploads / "b.jpg")
    assert cli("check", uploads)[0] == 3
    save(photo(NORTH, 5, "screen"), uploads / "deeper/c.jpg")
    assert cli("check", uploads)[0] == 1
    (uploads / "0.jpg").touch()
    code, output, errors = cli("check", uploads, "--format", "jsonl")
    assert code == 2
    assert "0.jpg: the file is empty" in errors
    assert [json.loads(line)["outcome"] for line in output.splitlines()] == [
        "retry",
        "bona_fide",
        "unknown_type",
        "attack",
    ]


@pytest.mark.usefixtures("registry")
def test_names_stay_text(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = save(photo(NORTH, 5), tmp_path / '=SUM(1,"2") [bold]é\x1b.jpg').name
    (row,) = csv.DictReader(io.StringIO(cli("check", name, "--format", "csv")[1]))
    assert (row["file"], row["outcome"]) == ('\'=SUM(1,"2") [bold]é\\x1b.jpg', "bona_fide")
    assert "[bold]é\\x1b.jpg" in cli("check", name)[1]
    assert json.loads(cli("check", name, "--format", "jsonl")[1])["file"] == name


@pytest.mark.usefixtures("registry")
def test_identify_and_frames(cli, tmp_path):
    files = [save(photo(design, 5), tmp_path / f"{design}.jpg") for design in (NORTH, SOUTH, STRANGER)]
    code, output, _ = cli("identify", *files, "--format", "csv")
    assert (code, [row["country"] for row in csv.DictReader(io.StringIO(output))]) == (3, ["north", "south", ""])
    code, output, _ = cli("check", *files[:2], "--frames", "--format", "jsonl")
    assert (code, list(json.loads(output)["reasons"])) == (3, ["mixed_types"])


@pytest.mark.usefixtures("registry")
def test_explain_outlines_the_card_in_the_colour_of_its_verdict(cli, tmp_path):
    for presentation, colour in (("screen", FAKE), ("bona_fide", REAL)):
        cli("check", save(photo(NORTH, 5, presentation), tmp_path / "upload.jpg"), "--explain", tmp_path / "out.png")
        shown = np.asarray(Image.open(tmp_path / "out.png"))[:675, :900]
        assert [each for each in (FAKE, REAL) if (shown == each).all(axis=2).sum() > 1000] == [colour]


@pytest.mark.usefixtures("registry")
def test_explain_never_overwrites_a_photo(cli, tmp_path):
    upload = save(photo(NORTH, 5), tmp_path / "upload.png")
    before = upload.read_bytes()
    assert cli("check", upload, "--explain", upload)[0] == 2
    assert cli("check", "--explain", upload, save(photo(NORTH, 6), tmp_path / "other.png"))[0] == 2
    assert upload.read_bytes() == before


def test_the_demo_says_that_it_is_simulated_and_gets_it_right(cli, tmp_path):
    code, output, errors = cli("demo")
    assert code == 0
    assert "attacks are simulated" in output
    assert "warning" not in errors
    outcomes = [line.split()[2] for line in output.splitlines()[-7:]]
    assert outcomes == ["bona_fide", "attack", "attack"] * 2 + ["unknown_type"]
    assert not (tmp_path / "registry").exists()


def test_the_version_is_the_packages_own(cli, registry):
    assert cli("--version")[1] == f"fewpad {fewpad.__version__}\n"
    assert registry.check(embedded(NORTH, 5)).provenance.release == fewpad.__version__
    assert "version = attr: fewpad.__version__" in (Path(__file__).parent.parent / "setup.cfg").read_text()


@pytest.mark.parametrize(
    "address",
    [
        '"postgresql://me:hunter2@db/fewpad"',
        "'postgresql:/me:hunter2@db/fewpad'",
        "FEWPAD_REGISTRY=postgresql://me:hunter2@db/fewpad",
        "host=db user=me password=hunter2",
        "sslmode=require password = 'hunter2'",
        '"dbname=hunter2"',
        "me:hunter2@db/fewpad",
    ],
)
def test_an_address_that_is_no_url_is_refused_unrepeated_and_makes_no_folder(address, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fewpad.RegistryError, match="with no quotes") as refusal:
        fewpad.Registry(address, "fast")
    code, *output = cli("list", "--registry", address)
    assert (code, list(tmp_path.iterdir())) == (2, [])
    assert "hunter2" not in "".join([str(refusal.value), *output])


@pytest.mark.parametrize("folder", ["/mnt/host=a/registry", "./user=1", "me@work/registry", "C:/a@b", "04:30/registry"])
def test_an_odd_folder_is_still_a_folder(folder):
    assert registry_location(folder) == Path(folder).absolute()
