"""Thresholds by hand, review bands, and calibrations from stored verdicts."""

import csv
import json
from dataclasses import replace

import pytest
from conftest import NORTH, embedded, photo, save
from databases import location, on_sqlite  # noqa: F401

import fewpad
from benchmarks.made_up import made_up, support

pytestmark = pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")


@pytest.fixture
def country(empty):
    empty.register_country(support(0), "c")
    return empty


def photos(label, count):
    return [replace(made_up(0, label, seed), digest=f"{label} {seed}") for seed in range(100, 100 + count)]


def stored(registry, label, count):
    return [verdict.to_dict() | {"label": label} for verdict in registry.check_many(photos(label, count))]


def test_a_threshold_by_hand_decides_is_a_version_and_travels(country, tmp_path):
    usual, probe = country.country("c"), made_up(0, "bona_fide", 50)
    above = country.check(probe).score + 0.001
    assert country.check(probe)
    assert country.set_threshold("c", above).threshold_source == "a setting by hand"
    assert (country.check(probe).outcome, country.check(probe).threshold) == ("attack", above)
    assert country.history("c")[-1].change == f"set its threshold to {above:g}"
    country.set_review_band("c", 0.1)
    country.export(tmp_path / "c.fewpad")
    with fewpad.Registry(tmp_path / "other", "fast") as other:
        assert other.import_countries(tmp_path / "c.fewpad") == country.countries()
    assert country.reset_threshold("c") == replace(usual, review_band=0.1)
    assert country.rollback("c", 1) == usual


@on_sqlite
def test_below_the_safe_floor_it_needs_force_and_lasts_only_while_the_shots_do(empty):
    usual = empty.register_country(support(0, labels=("bona_fide",)), "c")
    assert 0.75 * usual.threshold < usual.min_threshold < usual.threshold
    for value in (usual.min_threshold - 0.001, 0, 1.5, float("nan")):
        with pytest.raises(fewpad.RefusedChangeError, match=r"safe floor|above 0"):
            empty.set_threshold("c", value)
    assert len(empty.history("c")) == 1
    assert empty.set_threshold("c", usual.min_threshold).threshold == usual.min_threshold
    assert empty.set_threshold("c", 0.01, force=True).threshold == 0.01
    assert empty.history("c")[-1].change.endswith("below the safe floor")
    changed = empty.add_shots("c", photos("bona_fide", 1))
    assert "stale_calibration" in [finding.code for finding in empty.doctor()]
    assert changed.threshold == empty.check(made_up(0, "screen", 50)).threshold == empty.reset_threshold("c").threshold


@on_sqlite
def test_the_safe_floor_rises_to_the_threshold_where_attack_shots_come_close(empty):
    close = empty.register_country({"bona_fide": support(0)["bona_fide"], "pvc": photos("bona_fide", 4)}, "c")
    assert close.min_threshold == close.threshold


@on_sqlite
def test_a_review_band_marks_close_scores_and_changes_no_outcome(country):
    probe = made_up(0, "bona_fide", 50)
    before = country.check(probe)
    gap = before.score - before.threshold
    country.set_threshold("c", before.threshold + gap / 2)
    for band, is_marked in ((gap * 0.6, True), (gap * 0.4, False), (0, False)):
        assert country.set_review_band("c", band).review_band == band
        assert (country.check(probe).outcome, country.check(probe).review) == ("bona_fide", is_marked)
    with pytest.raises(fewpad.RefusedChangeError, match=r"from 0 to 0\.5"):
        country.set_review_band("c", 5)


def test_stored_verdicts_calibrate_as_their_photos_do(country):
    classes = {label: photos(label, 12) for label in ("bona_fide", "print", "screen")}
    rows = [row for label in classes for row in stored(country, label, 12)]
    for target in ({"bpcer": 0.3}, {"apcer": 0.3}):
        assert country.calibrate_from_verdicts("c", rows * 2, **target) == country.calibrate("c", classes, **target)
    country.calibrate_from_verdicts("c", [rows[0] | {"subject": 4711}, *rows[1:]], bpcer=0.3)
    assert country.erase("4711").calibrations == ("c",)


@on_sqlite
def test_retries_just_below_the_threshold_count_since_a_new_threshold_decides_them(country):
    def barely_failing(shot):
        def shifted(odds):
            return replace(shot, features=shot.features | {"tile_odds": shot.features["tile_odds"] - odds})

        return next(photo for photo in map(shifted, range(20)) if not country.check(photo))

    close = [barely_failing(shot) for shot in photos("bona_fide", 12)]
    rows = [verdict.to_dict() for verdict in country.check_many(close)]
    assert {(row["outcome"], row["rule"]) for row in rows} == {("retry", "too_close_to_call")}
    country.calibrate_from_verdicts("c", [row | {"label": "bona_fide"} for row in rows], bpcer=0.3, force=True)
    assert all(country.check_many(close))
    country.calibrate_from_verdicts("c", [row | {"label": "screen"} for row in rows], apcer=0.3, force=True)
    assert not any(country.check_many(close))


@on_sqlite
def test_only_verdicts_that_would_be_the_same_today_count(country):
    old = stored(country, "bona_fide", 12)
    country.add_shots("c", [made_up(0, "bona_fide", 9)])
    with pytest.raises(fewpad.CalibrationError, match=r"(?s)there are 0.*12 verdicts that were scored with other"):
        country.calibrate_from_verdicts("c", old, bpcer=0.3)
    country.rollback("c")
    country.register_country(support(1), "other")
    strays = [country.check(made_up(design, "screen", 0)).to_dict() | {"label": "real"} for design in (1, 7)]
    strays += [old[0] | {"subject": "0-1", "score": 0.01}, old[0] | {"outcome": "retry", "rule": "poor_photo"}]
    remarks = []
    result = country.calibrate_from_verdicts("c", strays + old, bpcer=0.3, force=True, on_remarks=remarks.extend)
    assert (result.calibration.photos, len(remarks)) == ({"bona_fide": 12}, 3)


@on_sqlite
def test_a_bad_row_is_named_and_not_repeated(country):
    (row,) = stored(country, "bona_fide", 1)
    for bad, cause in (
        (row | {"score": "secret"}, "score"),
        (row | {"label": "original"}, "could mean"),
        (row | {"label": "print"}, "another label"),
        ({"label": "print", "file": "secret"}, "outcome"),
        ("secret", "the row"),
    ):
        with pytest.raises(fewpad.CalibrationError, match=f"Verdict 2: .*{cause}") as refusal:
            country.calibrate_from_verdicts("c", [row, bad], bpcer=0.3)
        assert "secret" not in str(refusal.value)


@on_sqlite
def test_a_bulk_runs_table_calibrates_once_labels_are_typed_in(empty, cli, tmp_path):
    empty.register_country([embedded(NORTH, 0)], "north")
    files = [save(photo(NORTH, holder), tmp_path / f"{holder}.jpg") for holder in (5, 6)]
    cli("check", *files, "--out", table := tmp_path / "verdicts.csv")
    calibrate = ("calibrate", "north", "--verdicts", table, "--bpcer", 0.5, "--confidence", 0.5, "--force")
    assert "no verdict has a `label`" in cli(*calibrate)[2]
    lines = zip(table.read_text().splitlines(), ("Label", "genuine", ""), strict=True)
    table.write_text("".join(f"{line},{label}\n" for line, label in lines).replace(",", ";").replace(";0.", ";0,"))
    assert cli(*calibrate)[0] == 0
    assert empty.country("north").threshold == pytest.approx(empty.check(files[0]).score, abs=2e-5)


@on_sqlite
def test_the_commands(country, cli, tmp_path):
    rows = [row | {"file": f"in/é{n}.jpg", "label": None} for n, row in enumerate(stored(country, "bona_fide", 12))]
    verdicts, labels = tmp_path / "verdicts.jsonl", tmp_path / "labels.csv"
    verdicts.write_text("".join(json.dumps(row) + "\r\n" for row in rows), "utf-16")
    labels.write_text("File;Label\n" + "".join(f"in\\e\u0301{n}.jpg;Bona Fide\n" for n in range(11)), "utf-8-sig")
    calibrate = ("calibrate", "c", "--verdicts", verdicts, "--labels", labels, "--bpcer", 0.3, "--force")
    assert "a calibration on 11 photos" in cli(*calibrate)[1]
    labels.write_text("file,label\nabsent.jpg,print\n")
    assert "labels.csv, line 2" in cli(*calibrate)[2]
    verdicts.write_text("file,outcome\n")
    assert "verdicts.jsonl, line 1" in cli(*calibrate)[2]
    assert "safe floor" in cli("set-threshold", "c", 0.01)[2]
    assert "0.010, from a setting by hand" in cli("set-threshold", "c", 0.01, "--force")[1]
    assert "within 0.05 of" in cli("set-review-band", "c", 0.05)[1]


@on_sqlite
@pytest.mark.parametrize("by_hand", [True, False])
def test_new_shots_are_in_the_history_and_leave_a_chosen_threshold_stale(country, by_hand):
    chosen = country.set_threshold("c", 0.9) if by_hand else country.calibrate("c", photos("bona_fide", 9), bpcer=0.3)
    assert not chosen.is_stale
    assert country.register_country(support(0, labels=("bona_fide",)), "c", replace=True).is_stale
    assert (country.country("c").is_stale, country.history("c")[-1].change) == (True, "replaced its shots")
    assert not country.reset_threshold("c").is_stale


@on_sqlite
def test_a_placeholder_for_a_label_is_no_attack_species(country):
    rows = stored(country, "bona_fide", 9)
    for label in ("N/A", "#N/A", "nan", "NULL", "None", "unknown", "pending", "Pending review", "TBD", "#VALUE!", "?"):
        with pytest.raises(fewpad.CalibrationError, match=r"Verdict 1: .* does not say what it holds"):
            country.calibrate_from_verdicts("c", [row | {"label": label} for row in rows], apcer=0.3)
    named = [row | {"label": "Unknown attack"} for row in rows]
    assert country.calibrate_from_verdicts("c", named, apcer=0.3).calibration.photos == {"unknown_attack": 9}


@on_sqlite
def test_a_country_that_holds_such_a_class_still_checks_and_travels(country, tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("fewpad.registry.support.class_named", str)
        country.add_shots("c", {"unknown": photos("screen", 2)})
    country.export(tmp_path / "c.fewpad")
    with fewpad.Registry(tmp_path / "other", "fast") as other:
        assert other.import_countries(tmp_path / "c.fewpad")[0].shots["unknown"] == 2
        assert other.check(made_up(0, "bona_fide", 50))


@on_sqlite
def test_labels_join_a_name_like_a_formula_and_bring_their_subject_id(empty, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    empty.register_country([embedded(NORTH, 0), embedded(NORTH, 1)], "north")
    save(photo(NORTH, 5), tmp_path / "+372.jpg")
    cli("check", "+372.jpg", "--out", table := tmp_path / "verdicts.csv")
    header, row = table.read_text().splitlines()
    assert row.startswith("'+372.jpg")
    calibrate = ("calibrate", "north", "--verdicts", table, "--bpcer", 0.5, "--confidence", 0.5, "--force")
    for verdicts, labels in (
        (f"{header}\n{row}", "file,label,Subject ID\n+372.jpg,real,a"),
        (f"{header},subject_id\n{row},a", "file,label\n'+372.jpg,real"),
        (f"{header},label,subject_id\n{row},real,a", ""),
    ):
        table.write_text(verdicts)
        (tmp_path / "labels.csv").write_text(labels)
        assert cli(*calibrate, *(("--labels", "labels.csv") if labels else ()))[0] == 0
        assert empty.erase("a").calibrations == ("north",)


@on_sqlite
def test_a_label_must_be_a_known_class_or_the_countrys_own(country):
    country.add_shots("c", {"Hologram foil": photos("screen", 1)})
    rows = stored(country, "bona_fide", 9)
    for label in ("approved", "Passed", "verified", "bestanden", "rejected", "foil"):
        with pytest.raises(fewpad.CalibrationError, match=f"Verdict 1: The (class|label) '{label}'"):
            country.calibrate_from_verdicts("c", [row | {"label": label} for row in rows], apcer=0.3)
    for label, name in (("hologram-foil", "hologram_foil"), ("PVC cards", "pvc")):
        named = [row | {"label": label} for row in rows]
        assert country.calibrate_from_verdicts("c", named, apcer=0.3).calibration.photos == {name: 9}
    for folder in ("approved", "passed", "verified"):
        with pytest.raises(fewpad.SupportError, match="does not say what it holds"):
            country.add_shots("c", {folder: photos("bona_fide", 1)})


@on_sqlite
def test_the_rows_of_checks_own_csv_calibrate(empty, cli, tmp_path):
    empty.register_country([embedded(NORTH, 0)], "north")
    (unreadable := tmp_path / "empty.jpg").touch()
    file = save(photo(NORTH, 5), tmp_path / "5.jpg")
    cli("check", file, unreadable, "--out", table := tmp_path / "verdicts.csv")
    read = list(csv.DictReader(table.read_text().splitlines()))
    as_pandas_gives_them = [{key: cell or float("nan") for key, cell in row.items()} for row in read]
    for rows in (read, as_pandas_gives_them):
        labelled = [row | {"label": "bona_fide"} for row in rows]
        result = empty.calibrate_from_verdicts("north", labelled, bpcer=0.5, confidence=0.5, force=True)
        assert result.calibration.photos == {"bona_fide": 1}
        assert result.threshold == pytest.approx(empty.check(file).score, abs=2e-5)
