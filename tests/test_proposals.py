"""From labels to shots, a calibration, new designs and the report."""

from html.parser import HTMLParser

import pytest
from case_traffic import DESIGN, references, send, upload, wait_days, with_made_up_country
from conftest import NORTH, STRANGER, embedded
from databases import location, on_sqlite  # noqa: F401
from scipy.stats import binomtest

import fewpad
from benchmarks.made_up import made_up
from fewpad.cases.rates import Trial, rates
from fewpad.cases.references import draw_of


@pytest.fixture
def estonia(empty):
    return with_made_up_country(empty)


def test_the_queue_mixes_the_nearest_to_the_threshold_with_a_random_sample(estonia):
    truth = send(estonia, 20) | send(estonia, 10, "screen")
    by_draw = sorted(truth, key=draw_of)
    distance = {case.reference: abs(case.verdict.score - case.verdict.threshold) for case in estonia.cases()}
    nearest = sorted(set(truth) - set(by_draw[:2]), key=distance.get)

    queued = references(estonia.review_queue("estonia", count=8))
    assert queued == sorted(by_draw[:2] + nearest[:6])
    estonia.label_many({reference: truth[reference] for reference in queued})
    sampled = [case for case in estonia.cases() if case.is_sampled]
    assert 2 <= len(sampled) < 8
    assert references(sampled) == sorted(by_draw[: len(sampled)])
    assert len(estonia.review_queue("estonia", count=100)) == 22


@on_sqlite
def test_chosen_labels_do_not_become_a_random_sample_when_the_rest_expire(estonia, monkeypatch):
    last = max(send(estonia, 5), key=draw_of)
    estonia.label(last, "bona_fide")
    wait_days(monkeypatch, 31)
    estonia.label_many(send(estonia, 1, start=5))
    assert {case.reference: case.is_sampled for case in estonia.cases()} == {last: False, "bona_fide-7-5": True}


@on_sqlite
def test_a_hand_picked_case_teaches_and_is_never_in_the_random_sample(estonia):
    estonia.check(upload(1), case="hand-picked-1")
    assert not estonia.label("hand-picked-1", "bona_fide")[0].is_sampled
    assert estonia.propose("estonia").added == {"bona_fide": 1}


def test_a_proposal_changes_nothing_until_it_is_applied_and_rollback_undoes_it(estonia):
    truth = send(estonia, 5) | send(estonia, 4, "screen")
    start, revision = estonia.country("estonia"), estonia.revision()
    assert not estonia.propose("estonia")
    assert estonia.propose("estonia").apply() == start

    estonia.label_many(truth)
    send(estonia, 3, "screen", start=10)
    proposal = estonia.propose("estonia")
    assert (proposal.added, proposal.compared, estonia.revision()) == ({"bona_fide": 5, "screen": 4}, 12, revision)
    assert (references(proposal.cases), proposal.digest) == (sorted(truth), estonia.propose("estonia").digest)
    assert [rate.count for rate in proposal.after.values()] == [5, 4]
    assert "APCER, screen" in str(proposal)
    assert proposal.to_dict()["before"]["screen"]["count"] == 4

    country = proposal.apply()
    assert (country.shots, country.threshold) == ({"bona_fide": 9, "screen": 4}, proposal.thresholds[1])
    assert len(estonia.history("estonia")) == 2
    assert not estonia.propose("estonia")
    with pytest.raises(fewpad.RefusedChangeError):
        proposal.apply()
    assert estonia.rollback("estonia") == start
    assert estonia.propose("estonia", per_class=6).added == {"bona_fide": 2, "screen": 4}


@on_sqlite
def test_no_case_is_scored_with_a_shot_of_its_own_subject(estonia, monkeypatch):
    estonia.check(upload(50), case="of a shot's subject", subject=f"{DESIGN}-0")
    estonia.label_many(send(estonia, 10) | {"of a shot's subject": "bona_fide"})
    assess, seen = fewpad.detector.assessor.Assessor.assess, []

    def watched(assessor, card):
        own = card.features["texture"].tobytes()
        seen.append(any(shot["texture"].tobytes() == own for shot in assessor.support["bona_fide"]))
        return assess(assessor, card)

    monkeypatch.setattr("fewpad.detector.assessor.Assessor.assess", watched)
    proposal = estonia.propose("estonia")
    assert (proposal.added, proposal.after["bona_fide"].count) == ({"bona_fide": 10}, 10)
    assert len(seen) >= 20
    assert not any(seen)


@on_sqlite
def test_a_support_photo_that_comes_back_as_a_case_counts_towards_no_rate(empty):
    cards = [embedded(NORTH, holder) for holder in range(6)]
    empty.register_country(cards[:4], "north")
    for number, card in enumerate(cards):
        empty.check(card, case=number, subject=f"archived {number}")
        empty.label(number, "bona_fide")
    assert empty.dry_run("north").before["bona_fide"].count == 2
    with pytest.raises(fewpad.CalibrationError, match=r"there are 2\)"):
        empty.calibrate_from_cases("north", bpcer=0.05)


@on_sqlite
def test_mislabelled_repeated_and_foreign_cases_are_left_out(registry):
    sent = {
        "good": (embedded(NORTH, 5), "ana", "bona_fide"),
        "again": (embedded(NORTH, 6), "ana", "bona_fide"),
        "screen": (embedded(NORTH, 7, "screen"), "bo", "bona_fide"),
        "real": (embedded(NORTH, 8), "cy", "screen"),
        "foreign": (embedded(STRANGER, 5), "di", "bona_fide"),
    }
    for reference, (card, subject, label) in sent.items():
        registry.check(card, country="north", verify_type=False, case=reference, subject=subject)
        registry.label(reference, label)
    proposal = registry.propose("north")
    (chosen,) = references(proposal.cases)
    assert {each.case.reference: each.reason for each in proposal.left_out} == {
        ({"good", "again"} - {chosen}).pop(): "repeat",
        "screen": "mislabelled",
        "real": "mislabelled",
        "foreign": "other_design",
    }


@on_sqlite
@pytest.mark.parametrize("meanwhile", [lambda r: r.label("a", "print"), lambda r: r.erase("ana")])
def test_a_proposal_is_refused_once_its_case_has_changed(estonia, meanwhile):
    estonia.check(upload(1), case="a", subject="ana")
    estonia.label("a", "bona_fide")
    proposal = estonia.propose("estonia")
    meanwhile(estonia)
    with pytest.raises(fewpad.RefusedChangeError, match="Propose again"):
        proposal.apply()


@on_sqlite
def test_a_shot_goes_when_its_case_loses_its_label(estonia):
    estonia.label_many(send(estonia, 2))
    estonia.propose("estonia").apply()
    estonia.label("bona_fide-7-0", "unclear")
    proposal = estonia.propose("estonia")
    assert (len(proposal.removed), proposal.apply().shots) == (1, {"bona_fide": 5})


@on_sqlite
def test_a_dry_run_shows_the_very_verdicts_that_would_flip(estonia):
    estonia.label_many(send(estonia, 8))
    added, shot = {"screen": [made_up(DESIGN, "screen", 50)]}, estonia.shots("estonia")[0].id
    threshold = sorted(case.verdict.score for case in estonia.cases())[4]
    trial = estonia.dry_run("estonia", add=added, remove=[shot], threshold=threshold)
    assert (trial.added, trial.removed, trial.thresholds[1]) == ({"screen": 1}, (shot,), threshold)

    country = trial.apply()
    assert (country.shots, country.threshold, country.is_stale) == ({"bona_fide": 3, "screen": 1}, threshold, False)
    now = {f"bona_fide-7-{number}": estonia.check(upload(number)).outcome for number in range(8)}
    flipped = {
        case.reference: now[case.reference] for case in estonia.cases() if case.verdict.outcome != now[case.reference]
    }
    assert {flip.case.reference: flip.after for flip in trial.flips} == flipped != {}
    assert trial.after["bona_fide"].errors == sum(outcome != "bona_fide" for outcome in now.values())

    back = estonia.dry_run("estonia", version=1)
    assert "stale" in str(back)
    assert back.apply().shots == {"bona_fide": 4}
    with pytest.raises(fewpad.RefusedChangeError, match="safe floor"):
        estonia.dry_run("estonia", threshold=0.01)


def test_a_calibration_on_cases_is_redone_in_the_version_that_changes_the_shots(estonia):
    truth = send(estonia, 16)
    estonia.label_many(dict.fromkeys(sorted(truth, key=draw_of)[1:], "bona_fide"))
    with pytest.raises(fewpad.CalibrationError, match="random sample"):
        estonia.calibrate_from_cases("estonia", bpcer=0.2, force=True)
    estonia.label_many(truth)
    first = estonia.calibrate_from_cases("estonia", bpcer=0.2, force=True).calibration
    assert (first.photos, first.from_cases) == ({"bona_fide": 16}, True)
    assert not estonia.propose("estonia")

    trial = estonia.dry_run("estonia", add={"bona_fide": {"holder of bona_fide-7-0": [upload(50)]}})
    country = trial.apply()
    assert (country.is_stale, country.calibration.photos) == (False, {"bona_fide": 15})
    assert first.threshold != country.threshold == trial.thresholds[1]
    assert len(estonia.history("estonia")) == 3
    assert estonia.rollback("estonia").calibration == first

    estonia.erase(f"{DESIGN}-0")
    assert not estonia.country("estonia").is_stale
    more = {f"holder of bona_fide-7-{number}": [upload(60 + number)] for number in range(4)}
    assert estonia.add_shots("estonia", {"bona_fide": more}).is_stale


def test_unknown_designs_are_grouped_and_one_call_registers_a_group(estonia, monkeypatch):
    monkeypatch.setattr("fewpad.cases.clustering.SAMPLE", 10)
    large, small = send(estonia, 14, design=8), send(estonia, 5, design=9)
    lone = send(estonia, 1, design=10)
    send(estonia, 2)
    estonia.check(
        upload(9), case="another claim", country=with_made_up_country(estonia, "other", 11).country("other").name
    )

    groups = estonia.discover()
    assert [references(group.cases) for group in groups] == [sorted(large), sorted(small), sorted(lone)]
    assert [group.to_dict()["size"] for group in estonia.discover(min_size=2)] == [14, 5]
    with pytest.raises(fewpad.SupportError, match="labelled bona_fide"):
        groups[0].register("latvia")
    estonia.label_many({case.reference: "bona_fide" for case in groups[0].candidates[:4]})
    assert (estonia.discover()[0].id, estonia.discover()[0].labels) == (groups[0].id, {"bona_fide": 4})

    assert groups[0].register("latvia").shots == {"bona_fide": 4}
    assert estonia.check(upload(99, design=8)).country == "latvia"
    assert len(estonia.review_queue("latvia")) == 10
    with_made_up_country(estonia, "lithuania", 9)
    assert [group.size for group in estonia.discover()] == [1]


def test_intervals_are_clopper_and_pearsons_and_wider_for_few_subjects():
    (rate,) = rates(Trial("screen", str(n), n / 40, n < 3) for n in range(40)).values()
    assert (rate.low, rate.high) == pytest.approx(tuple(binomtest(3, 40).proportion_ci()))
    assert rates(Trial("screen", str(n // 10), n / 40, n < 3) for n in range(40))["screen"].high > 2 * rate.high


def test_the_report_counts_the_random_sample_and_names_no_case(empty):
    name = "<script>$scope</script>"
    with_made_up_country(empty, name)
    empty.label_many(send(empty, 6) | send(empty, 3, "screen"))
    unsampled = sorted(send(empty, 2, "print"), key=draw_of)[1]
    empty.label(unsampled, "print")
    send(empty, 1, design=8)
    passed = sum(bool(case.verdict) for case in empty.cases(label="screen"))

    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(html := empty.report())
    assert "script" not in tags
    assert {name, "No registered design", "print, pvc, composite"} <= set(texts)
    assert texts[texts.index("APCER, screen") + 1] == f"{passed} of 3"
    assert empty.model.fingerprint in html
    assert "bona_fide-7" not in html
    assert "APCER, screen" not in empty.report(name, until="2020-01-01")
