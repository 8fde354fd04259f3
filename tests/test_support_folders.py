import pytest
from conftest import NORTH, SOUTH, embedded, photo, save, shots

import fewpad
from fewpad.classes import class_named
from fewpad.data.collection import read_collection
from fewpad.data.folders import files_under


@pytest.mark.parametrize("name", ["Bona Fide", "bonafide", "BONA-FIDE", "genuine", "Real", "real photos", "01_real"])
def test_spellings_of_bona_fide(name):
    assert class_named(name) == "bona_fide"


@pytest.mark.parametrize(
    "name",
    [
        "bonafied",
        "bona_fid",
        "bonifide",
        "genuin",
        "rael",
        "original",
        "Live",
        "real_front",
        "0",
        "specimin",
        "no_attack",
        "non-spoof",
        "not fake",
        "photos",
        "front",
    ],
)
def test_a_possible_misspelling_is_never_an_attack(name):
    with pytest.raises(fewpad.DataError, match=name):
        class_named(name)


@pytest.mark.parametrize(
    ("name", "label"),
    [("Prints", "print"), ("Screen attacks", "screen"), ("PVC", "pvc"), ("Photo Swap", "photo_swap")]
    + [(name, name) for name in ("replay", "fake", "spoof", "paper", "tablet", "not_genuine", "attack", "recapture")],
)
def test_attack_species(name, label):
    assert class_named(name) == label


def test_a_folder_as_people_make_it(empty, tmp_path):
    folder = tmp_path / "Côte d'Or"
    save(photo(NORTH, 0), folder / "Bona Fide/IMG 1.JPG")
    save(photo(NORTH, 1), folder / "Bona Fide/second holder/no extension")
    save(photo(NORTH, 2, "screen"), folder / "Screens/a.png")
    (folder / "pvc").mkdir()
    for clutter in (
        ".DS_Store",
        "notes.txt",
        "Bona Fide/Thumbs.db",
        "Bona Fide/._IMG 1.JPG",
        "Screens/desktop.ini",
        "Bona Fide/IMG 1.MOV",
    ):
        (folder / clutter).write_bytes(b"clutter")
    country = empty.register_country(folder)
    assert (country.name, country.shots) == ("Côte d'Or", {"bona_fide": 2, "screen": 1})


def test_subjects_and_links(tmp_path):
    for name in ("chile/real/07/a.jpg", "chile/real/b.jpg", "chile/print/07/c.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "chile/real/07/loop").symlink_to(tmp_path / "chile/real")
    assert [(found.country, found.label, found.subject) for found in read_collection(tmp_path)] == [
        ("chile", "print", "7"),
        ("chile", "bona_fide", "7"),
        ("chile", "bona_fide", "real/b.jpg"),
    ]
    assert len(list(files_under(tmp_path))) == 3


def test_a_bad_file_changes_nothing(registry, tmp_path):
    before = registry.countries(), registry.check(embedded(NORTH, 5))
    save(photo(SOUTH, 0), tmp_path / "north/real/good.jpg")
    (tmp_path / "north/real/half.jpg").write_bytes((tmp_path / "north/real/good.jpg").read_bytes()[:9000])
    with pytest.raises(fewpad.ImageError, match=r"half\.jpg.*cut off"):
        registry.register_country(tmp_path / "north", replace=True)
    assert (registry.countries(), registry.check(embedded(NORTH, 5))) == before


def test_one_photo_in_two_classes_is_refused_in_any_format(empty, tmp_path):
    save(photo(NORTH, 0), tmp_path / "x/real/a.png", format="PNG")
    save(photo(NORTH, 0), tmp_path / "x/print/b.bmp", format="BMP")
    with pytest.raises(fewpad.SupportError, match=r"a\.png.*b\.bmp.*two classes"):
        empty.register_country(tmp_path / "x")
    assert empty.countries() == []


def test_what_is_not_a_support_set(empty, tmp_path):
    with pytest.raises(fewpad.SupportError, match="needs 'bona_fide' photos or a 'specimen'"):
        empty.register_country(shots(NORTH, ["screen"]), "x")
    with pytest.raises(fewpad.SupportError, match="missing: cannot be read"):
        empty.register_country(tmp_path / "missing")
    with pytest.raises(fewpad.SupportError, match=r"loose\.jpg: this file is in no class folder"):
        empty.register_country(save(photo(NORTH, 0), tmp_path / "flat/loose.jpg").parent)
    with pytest.raises(fewpad.SupportError, match="bonafied"):
        empty.register_country({"genuine": [embedded(NORTH, 0)], "bonafied": [embedded(NORTH, 1)]}, "x")
    with pytest.raises(fewpad.SupportError, match="past the limit"):
        empty.register_country([b"never read"] * 1001, "x")
    for name in (None, " ", "two\nlines", "x" * 201):
        with pytest.raises(fewpad.SupportError, match="name"):
            empty.register_country([embedded(NORTH, 0)], name)
    assert empty.countries() == []
