import json
from dataclasses import replace

import numpy as np
import pytest
from conftest import NORTH, SOUTH, embedded, fast_model, photo, save, shots
from databases import all_bytes, location, on_sqlite, sql  # noqa: F401

import fewpad
from benchmarks.made_up import made_up, support
from fewpad.classes import subject_digest

pytestmark = pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")


@pytest.fixture
def three(empty):
    for design in range(3):
        empty.register_country(support(design), f"c{design}")
    return empty


def verdicts(registry):
    return list(
        registry.check_many([made_up(design, label, 50) for design in range(3) for label in ("bona_fide", "screen")])
    )


def test_changes_make_a_history_that_can_be_walked_back(three):
    first = verdicts(three)
    assert three.country("c0").uncovered_species == ("pvc",)
    assert three.add_shots("c0", {"pvc": made_up(0, "pvc", 0)}).uncovered_species == ()
    three.remove_shots("c0", [shot.id for shot in three.shots("c0") if shot.label == "screen"])
    three.rename("c0", "zero")
    assert verdicts(three)[0].country == "zero"
    assert [(v.number, v.change, v.name, v.shots) for v in three.history("zero")][1:] == [
        (2, "added 1 shots", "c0", {"bona_fide": 4, "pvc": 1, "screen": 4}),
        (3, "removed 4 shots", "c0", {"bona_fide": 4, "pvc": 1}),
        (4, "renamed", "zero", {"bona_fide": 4, "pvc": 1}),
    ]
    assert three.rollback("zero").name == "c0"
    assert verdicts(three) != first
    three.rollback("c0", 1)
    assert verdicts(three) == first


def test_changes_that_make_no_sense_change_nothing(three):
    before = three.countries()
    for change, cause in (
        (lambda: three.remove_shots("c0", [1, 2, 3, 4]), "no bona fide photo"),
        (lambda: three.remove_shots("c0", [1, 9]), "no shot 9"),
        (lambda: three.rename("c0", "c1"), "registered already"),
        (lambda: three.rollback("c0"), "no earlier version"),
        (lambda: three.rollback("c0", latest=7), "changed meanwhile"),
        (lambda: three.add_shots("c0", {"print": made_up(0, "bona_fide", 0)}), "one photo in two classes"),
        (lambda: three.erase(country="c0", shots=[9]), "no shot 9"),
        (three.erase, "Name a subject"),
        (three.undo_refit, "no refit"),
    ):
        with pytest.raises(fewpad.FewpadError, match=cause):
            change()
    with pytest.warns(fewpad.SupportWarning, match="repeats shot 1"):
        three.add_shots("c0", [made_up(0, "bona_fide", 0)])
    assert three.countries() == before


def test_an_erased_subject_leaves_no_bytes_and_no_influence(three, tmp_path):
    theirs = {"c0": made_up(0, "bona_fide", 9), "c1": made_up(1, "screen", 9), "c2": made_up(2, "bona_fide", 9)}
    others = [made_up(2, "bona_fide", seed) for seed in range(20, 32)]
    three.add_shots("c0", [theirs["c0"]], subject="María")
    three.add_shots("c1", {"screen": {"María": theirs["c1"]}})
    three.register_country({"bona_fide": {"María": made_up(5, "bona_fide", 0)}}, "hers")
    three.refit(force=True)
    three.rollback("c1")  # now only in the history and the priors
    three.calibrate("c2", {"bona_fide": {"María": theirs["c2"], None: others}}, bpcer=0.3, force=True)
    traces = [shot.features["texture"].tobytes()[start:][:32] for shot in theirs.values() for start in (0, 999)][:4]
    traces += [subject_digest("María").encode(), repr(three.check(theirs["c2"]).score).encode()]
    for query in ("SELECT priors FROM refits", "SELECT vectors FROM designs WHERE country = 1"):
        traces.append(sql(three, query)[0][0][-32:] if "priors" in query else sql(three, query)[0][0][:32])
    assert sum(trace in all_bytes(three) for trace in traces) >= len(traces) - 1  # a page may end inside one
    assert "María".encode() not in all_bytes(three)

    with pytest.raises(fewpad.RegistryError, match="hers would have no bona fide photo"):
        three.erase("María")
    assert three.erase("MARÍA", force=True) == fewpad.Erasure({"c0": 1, "c1": 1, "hers": 1}, ("c2",), 1, ("hers",))
    assert not any(trace in all_bytes(three) for trace in traces)
    assert not three.erase("María")
    assert three.rollback("c0", 2).shots == {"bona_fide": 4, "screen": 4}
    with fewpad.Registry(tmp_path / "without", "fast") as without:
        for design in range(3):
            without.register_country(support(design), f"c{design}")
        without.refit(force=True)
        assert [v.score for v in verdicts(three)] == pytest.approx([v.score for v in verdicts(without)], abs=1e-4)


def test_a_removed_country_leaves_the_priors_and_erasing_can_be_confined(three):
    three.refit(force=True)
    trace = sql(three, "SELECT priors FROM refits")[0][0][-32:]
    three.remove("c0")
    assert trace not in all_bytes(three)
    assert not three.erase("1-1", country="c2")
    assert three.erase(country="c1", shots=[three.shots("c1")[0].id]).shots == {"c1": 1}


@on_sqlite
def test_a_refit_learns_what_the_countries_share_and_can_be_undone(empty):
    prior = fast_model().texture_prior
    tell = 4 * prior.deviation * np.random.default_rng(0).choice([-1, 1], len(prior.centre)).astype(np.float32)

    def copies(design):
        """An attack that the shipped prior has never met."""
        return [
            replace(shot, features=shot.features | {"texture": shot.features["texture"] + tell / 8})
            for shot in support(design, first=4)["bona_fide"][:2]
        ]

    for design in range(8):
        empty.register_country({"bona_fide": support(design)["bona_fide"], "pvc": copies(design)}, f"c{design}")
    before = verdicts(empty)
    trial = empty.refit(dry_run=True)
    assert (trial.countries, trial.applied, verdicts(empty)) == (8, False, before)
    assert trial.eer_after < trial.eer_before - 0.05
    assert empty.refit().applied
    assert verdicts(empty) != before
    assert empty.refit(dry_run=True).eer_before == trial.eer_after
    empty.undo_refit()
    assert verdicts(empty) == before


@on_sqlite
def test_a_refit_that_measures_worse_is_not_kept(three, monkeypatch):
    monkeypatch.setattr("fewpad.registry.refits.left_out_errors", lambda *_: (0.1, 0.2))
    before = verdicts(three)
    assert not three.refit().applied
    assert verdicts(three) == before


@on_sqlite
def test_a_refit_keeps_the_scale_that_the_thresholds_were_fitted_to(three):
    """The EER that guards a refit cannot see bona fide photos drift towards the threshold."""

    def evidence(label):
        verdicts = three.check_many([made_up(0, label, seed) for seed in range(50, 58)])
        return np.array([sum(verdict.cues.values()) for verdict in verdicts])

    bona_fide, screens = evidence("bona_fide"), evidence("screen")
    three.refit(force=True)
    assert evidence("bona_fide") == pytest.approx(bona_fide, abs=0.25)
    assert (evidence("screen") < screens).all()


def test_a_refit_leaves_its_trace_in_provenance_history_and_show(three, cli):
    probe = made_up(0, "screen", 50)
    before = three.check(probe).provenance
    three.refit(force=True)
    after = three.check(probe).provenance
    assert (before.refit, before.country_version, after.country_version) == (None, 1, 2)
    assert after.basis != before.basis
    assert three.history("c0")[-1].change == f"priors changed to {after.refit}: refitted"
    assert f"Refit:      {after.refit}" in cli("show", "c0")[1]
    three.erase("1-0")  # of another country, but in the priors
    assert three.country("c0").refit not in (None, after.refit)
    three.undo_refit()
    assert [version.change.partition(": ")[2] for version in three.history("c0")[2:]] == [
        "fitted again after an erasure",
        "undid a refit",
    ]
    assert (three.check(probe).provenance.basis, three.country("c0").refit) == (before.basis, None)


@on_sqlite
def test_the_doctor_points_at_what_is_wrong(empty):
    empty.register_country(shots(NORTH), "north")
    assert [finding for finding in empty.doctor() if finding.country] == []
    south = shots(SOUTH)
    south["bona_fide"][3], south["screen"][3] = south["screen"][3], south["bona_fide"][3]
    empty.register_country(south, "south")
    empty.add_shots("north", [photo(NORTH, 0) // 2 * 2, embedded(2, 0)], force=True)
    empty.register_country([embedded(NORTH, 1)], "twin")
    found = {(finding.country, finding.code, finding.shots) for finding in empty.doctor() if finding.country}
    assert found == {
        ("south", "mislabelled", (16,)),
        ("south", "mislabelled", (24,)),
        ("north", "duplicate", (1, 25)),
        ("north", "other_design", (26,)),
        ("north", "confusable", ()),
        ("twin", "confusable", ()),
        ("twin", "duplicate", (27, 2)),
        ("twin", "thin_support", ()),
    }


@pytest.mark.parametrize(
    ("damage", "max_exact"),
    [
        ("DROP TABLE designs", 250),
        ("DELETE FROM designs WHERE country = 2", 1),
        ("UPDATE designs SET vectors = sketches, sketches = 'x'", 250),
        ("UPDATE designs SET vectors = sketches, sketches = 'x'", 1),
        ("UPDATE designs SET checksums = 'x'", 250),
    ],
)
def test_a_damaged_index_is_rebuilt_unasked(three, damage, max_exact, monkeypatch):
    before, designs = verdicts(three), sql(three, "SELECT * FROM designs ORDER BY 1")
    monkeypatch.setattr("fewpad.registry.type_index.MAX_EXACT", max_exact)
    sql(three, damage)
    with fewpad.Registry(three.path) as reopened:
        assert verdicts(reopened) == before
    assert sql(three, "SELECT * FROM designs ORDER BY 1") == designs


def test_the_search_turns_approximate_with_size_and_finds_the_same(three, monkeypatch):
    monkeypatch.setattr("fewpad.registry.type_index.MAX_EXACT", 3)
    monkeypatch.setattr("fewpad.registry.type_index.SHORTLIST", 2)
    probe = made_up(1, "screen", 50)
    exact = three.identify(probe).similarities["c1"]
    for design in (3, 4):
        three.register_country(support(design), f"c{design}")
        assert three.identify(probe).similarities["c1"] == pytest.approx(exact, abs=1e-5)
    three.remove("c1")
    assert (three.identify(probe).country, three._state.index.is_exact) == (None, False)
    three.remove("c0")
    assert (three.identify(made_up(4, "screen", 50)).country, three._state.index.is_exact) == ("c4", True)


@pytest.mark.parametrize("damage", ["empty", "cut", "pages", "shot", "model"])
@on_sqlite
def test_a_damaged_store_is_named_and_left_as_it_is(three, damage):
    three.close()
    path = three.path / "registry.sqlite"
    whole = path.read_bytes()
    shot = whole.index(made_up(1, "screen", 0).features["texture"].tobytes()[:16])
    weights = whole.index(fast_model().files()["weights.safetensors"][-16:])
    content = {
        "empty": b"",
        "cut": whole[: len(whole) // 2],
        "pages": whole[:4096] + bytes(40960) + whole[45056:],
        "shot": whole[:shot] + b"1234" + whole[shot + 4 :],
        "model": whole[:weights] + b"1234" + whole[weights + 4 :],
    }[damage]
    path.write_bytes(content)
    for use in (verdicts, fewpad.Registry.doctor):
        with pytest.raises(fewpad.RegistryError, match=r"registry\.sqlite"), fewpad.Registry(three.path) as registry:
            use(registry)
    assert path.read_bytes() == content


@on_sqlite
def test_subjects_may_be_numbers_and_their_folders_come_first(registry, tmp_path):
    save(photo(SOUTH, 6, "print"), tmp_path / "more/bob/a.jpg")
    registry.add_shots("south", {"screen": {0: embedded(SOUTH, 5, "screen")}, "print": tmp_path / "more"}, subject="al")
    assert [registry.erase(subject).shots for subject in ("al", "0", "bob")] == [{}, {"south": 1}, {"south": 1}]


@on_sqlite
def test_every_command(cli, three, tmp_path):
    save(photo(NORTH, 0), tmp_path / "more/print/alice/a.jpg")
    assert "1 print" in cli("add-shots", "c0", tmp_path / "more")[1]
    added = save(photo(NORTH, 1), tmp_path / "b.jpg")
    assert "1 pvc" in cli("add-shots", "c0", added, "--class", "pvc", "--subject", "alice")[1]
    assert "Erased 2 shots of c0." in cli("erase", "alice")[1]
    assert cli("erase", "alice")[0] == 1
    assert [json.loads(line)["id"] for line in cli("shots", "c0", "-f", "jsonl")[1].splitlines()] == list(range(1, 9))
    assert "3 screen" in cli("remove-shots", "c0", 8)[1]
    assert "zero" in cli("rename", "c0", "zero")[1]
    assert "renamed" in cli("history", "zero")[1]
    code, output, _ = cli("doctor")
    assert (code, "thin_support" in output) == (1, True)
    assert "4 screen" in cli("rollback", "zero", 1)[1]
    assert "before" in cli("refit", "--force")[1]
    assert cli("refit", "--undo")[0] == 0
    assert "more bona_fide photos" in cli("calibrate", "c0", tmp_path / "more", "--bpcer", 0.1)[2]
    assert cli("calibrate", "c0", "--reset")[0] == 0
    assert cli("export", tmp_path / "out.fewpad", "--country", "c1")[0] == 0
    assert "Imported 1" in cli("import", tmp_path / "out.fewpad", "--registry", tmp_path / "new")[1]
    assert cli("import", added, "--registry", tmp_path / "none")[0] == 2
    assert not (tmp_path / "none").exists()
    assert cli("backup", tmp_path / "copy")[0] == 0
    assert cli("list", "--registry", tmp_path / "copy")[1] == cli("list")[1]
    assert "exists already" in cli("backup", tmp_path / "copy")[2]
    save(photo(NORTH, 0), tmp_path / "supports/c2/bona_fide/a.jpg")
    assert "c2 lacks 4 bona_fide" in cli("switch-model", "fast", tmp_path / "supports")[2]


@on_sqlite
def test_subject_folders_count_wherever_they_are_and_a_blank_subject_is_none(three, tmp_path):
    save(photo(NORTH, 0), tmp_path / "more/alice/a.jpg")
    three.add_shots("c0", {"print": tmp_path / "more"})
    three.add_shots("c0", [made_up(0, "bona_fide", 9)], subject=" ")
    assert three.shots("c0")[-1].subject is None
    assert three.erase("alice").shots == {"c0": 1}


@on_sqlite
def test_a_store_that_is_replaced_under_an_open_registry_is_not_used(three, tmp_path):
    three.backup(tmp_path / "copy")
    (tmp_path / "copy/registry.sqlite").replace(three.path / "registry.sqlite")
    with pytest.raises(fewpad.RegistryError, match="replaced or deleted"):
        verdicts(three)
