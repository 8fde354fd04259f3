import json
import unicodedata

import numpy as np
import pytest
from small_data import listed, write_dlc2021

import fewpad
from fewpad.data.collection import read_collection
from fewpad.data.episodes import EpisodeSampler
from fewpad.data.splits import split_subjects

CLEAN = "path,country,class,subject,corners\nin/a.jpg,Perú,bona_fide,7,0 0 9.5 0 9 6 0 6\nin/b.jpg,Perú,print,7,\n"


@pytest.fixture
def manifest(tmp_path):
    (tmp_path / "in").mkdir()
    for name in "ab":
        (tmp_path / f"in/{name}.jpg").touch()

    def read(text, encoding="utf-8"):
        (tmp_path / "list.csv").write_bytes(text.encode(encoding))
        return read_collection(tmp_path / "list.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\"),
        "sep=;\nOur photos;;\n\n" + CLEAN.replace(",", ";") + ";;;;\n",
        CLEAN.replace(",", "\t").replace("\t7\t\n", "\t007\n"),
        "Class, Path ,Country,Subject,x1,y1,x2,y2,x3,y3,x4,y4\n"
        'Bona Fide,in/a.jpg,Peru\u0301 ,7.0,0,0,"9,5",0,9,6,0,6\nPrints, in/b.jpg,Perú,7\n',
    ],
)
def test_a_manifest_reads_alike_however_it_was_saved(manifest, text, tmp_path):
    first, second = manifest(text)
    assert (first.path, first.country, first.label, first.subject) == (tmp_path / "in/a.jpg", "Perú", "bona_fide", "7")
    assert first.quad == ((0, 0), (9.5, 0), (9, 6), (0, 6))
    assert (second.label, second.subject, second.quad) == ("print", "7", None)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("in/b.jpg", "in/c.jpg", r"list\.csv, line 3: there is no file"),
        ("in/b.jpg", "in/a.jpg", "listed twice"),
        ("print", "bonafied", "line 3: .* could mean 'bona_fide'"),
        ("9.5", "9 5", "not eight numbers"),
        ("9.5", "9,5", "more cells than columns"),
        ("Perú,print", "PERÚ,print", "look like one"),
        ("Perú,print", ",print", "country is empty"),
        ("country", "land", "no line names the columns"),
        ("subject", "subject id", "rename the column"),
    ],
)
def test_a_doubtful_manifest_is_refused_with_the_cause(manifest, old, new, cause):
    with pytest.raises(fewpad.DataError, match=cause):
        manifest(CLEAN.replace(old, new))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])  # Excel's CSV, Unicode text and CSV UTF-8
@pytest.mark.parametrize("country", ["Perú", "España", "Österreich", "São Tomé"])
def test_a_manifest_is_read_in_each_of_excels_encodings(manifest, encoding, country):
    assert [photo.country for photo in manifest(CLEAN.replace("Perú", country), encoding)] == [country] * 2


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_file_is_found_however_its_accents_are_spelt(manifest, tmp_path, form):
    (stored := tmp_path / unicodedata.normalize("NFD", "cédulas/José.jpg")).parent.mkdir()
    stored.touch()
    assert manifest(CLEAN.replace("in/a.jpg", unicodedata.normalize(form, "cédulas/José.jpg")))[0].path == stored


def test_thousands_in_corners_are_never_read_as_one_pixel(manifest):
    text = "path;country;class;x1;y1;x2;y2;x3;y3;x4;y4\nin/a.jpg;a;bona_fide;80;70;1.451;70;1.451;900;80;900\n"
    with pytest.raises(fewpad.DataError, match=r"line 2: the corner '1\.451' is ambiguous"):
        manifest(text)
    with pytest.raises(fewpad.DataError, match="ambiguous"):
        manifest("path;country;class;corners\nin/a.jpg;a;bona_fide;80 70 1.451 70 1.451 900 80 900")
    assert manifest(text.replace(";900\n", ";900,5\n"))[0].quad[1] == (1451, 70)


def test_the_dlc2021_layout(tmp_path):
    clips = write_dlc2021(tmp_path, ["esp_id"], documents=2) / "clips"
    (clips / "images/esp_id/01.cc0001").rename(clips / "images/esp_id/01.cg0002")  # and so has no annotations
    photos = read_collection(tmp_path)
    assert photos == read_collection(clips)
    assert [(p.subject, p.label, p.quad and p.quad[2]) for p in photos] == [
        *(("0", label, (56, 40)) for label in ("print", "bona_fide", "screen")),
        *(("1", "print", None), ("1", "bona_fide", (56, 40)), ("1", "screen", (56, 40))),
    ]
    (clips / "annotations/esp_id/00.or0001.json").write_text(json.dumps([]))
    with pytest.raises(fewpad.DataError, match=r"00\.or0001\.json: this is not a VIA"):
        read_collection(tmp_path)


def random_photos(rng):
    return [
        photo
        for country, labels in {"a": ("screen", "bona_fide", "composite"), "b": ("print", "bona_fide")}.items()
        for photo in listed(country, {c: rng.permutation(9)[: rng.integers(6, 10)] for c in labels}, rng.integers(6, 9))
    ]


@pytest.mark.parametrize("seed", range(10))
def test_episodes_keep_subjects_apart_and_classes_in_order(seed):
    photos = random_photos(np.random.default_rng(seed))
    shots = (1, 2, 4, 8, 16)[seed % 5]
    sampler = EpisodeSampler(photos, shots=shots, queries=5, length=20, seed=seed)
    for episode in sampler:
        order = {"a": ["bona_fide", "composite", "screen"], "b": ["bona_fide", "print"]}[episode.country]
        assert list(episode.support) == list(episode.queries) == order
        subjects = []
        for side, count in ((episode.support, shots), (episode.queries, 5)):
            for label, places in side.items():
                assert len(set(places)) == len(places) == count
                assert {(photos[p].country, photos[p].label) for p in places} == {(episode.country, label)}
            subjects.append({photos[p].subject for places in side.values() for p in places})
        assert not subjects[0] & subjects[1]
    assert {episode.country for episode in sampler} == {"a", "b"}
    assert len({str(episode) for episode in sampler}) == 20
    assert sampler[7] == EpisodeSampler(photos, shots=shots, queries=5, seed=seed)[7]
    assert sampler[7] != EpisodeSampler(photos, shots=shots, queries=5, seed=seed + 1)[7]


def test_shots_come_from_different_subjects_and_ways_keep_bona_fide():
    photos = listed("a", dict.fromkeys(("bona_fide", "print", "pvc", "screen"), range(8)), each=5)
    episodes = list(EpisodeSampler(photos, queries=None, ways=2, length=30))
    assert {tuple(e.support) for e in episodes} == {("bona_fide", s) for s in ("print", "pvc", "screen")}
    assert all(len({photos[p].subject for p in e.support["bona_fide"]}) == 4 for e in episodes)
    assert all(len(e.queries["bona_fide"]) == 20 for e in episodes)


def test_shots_vary_as_far_as_a_type_allows_and_some_episodes_have_no_attack_shots():
    sizes = {"large": 40, "small": 8}
    photos = [p for name, n in sizes.items() for p in listed(name, {"bona_fide": range(n), "screen": range(n)})]
    episodes = list(EpisodeSampler(photos, shots=(0, 2, 16), queries=3, bona_fide_only=0.25, length=600))
    counts = {name: {len(e.support["bona_fide"]) for e in episodes if e.country == name} for name in sizes}
    assert counts == {"large": {0, 2, 16}, "small": {0, 2}}
    with_shots = [e for e in episodes if e.support["bona_fide"]]
    assert np.mean([not e.support["screen"] for e in with_shots]) == pytest.approx(0.25, abs=0.06)
    assert all(len(e.queries["screen"]) == 3 and len(set(e)) == len(list(e)) for e in episodes)


def test_a_type_that_is_too_small_is_named():
    with pytest.raises(fewpad.DataError, match=r"peru is too small for 4 shots .* print has 9 photos of 1 subjects"):
        EpisodeSampler(listed("peru", {"bona_fide": range(20), "print": [0]}, each=9))
    with pytest.raises(fewpad.DataError, match="peru needs both"):
        EpisodeSampler(listed("peru", {"print": range(40)}))


@pytest.mark.parametrize("seed", range(10))
def test_a_split_keeps_subjects_apart_and_every_class_on_both_sides(seed):
    photos = random_photos(np.random.default_rng(seed))
    kept, held = split_subjects(photos, 0.2, seed)
    assert len(kept) + len(held) == len(photos)
    assert len(held) < len(kept)
    assert not {(p.country, p.subject) for p in kept} & {(p.country, p.subject) for p in held}
    assert {(p.country, p.label) for p in kept} == {(p.country, p.label) for p in held}


def test_episodes_as_a_learn2learn_taskset():
    learn2learn = pytest.importorskip("learn2learn")
    from fewpad.learning.taskset import EpisodeTaskset

    photos = random_photos(np.random.default_rng(0))
    places = {photo.path: place for place, photo in enumerate(photos)}
    sampler = EpisodeSampler(photos, shots=2, queries=3, length=6)
    tasks = EpisodeTaskset(sampler, places.__getitem__)
    assert isinstance(tasks, learn2learn.data.Taskset)
    assert len(tasks) == len(list(tasks)) == 6
    for episode, (inputs, labels) in zip(sampler, tasks, strict=True):
        assert inputs.tolist() == [p for side in (episode.support, episode.queries) for o in side.values() for p in o]
        assert [tasks.classes[label] for label in labels] == [photos[place].label for place in inputs]
        assert labels[0] == 0
        assert tasks.sample()[0].tolist() == inputs.tolist()
