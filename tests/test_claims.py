"""Several claims, a claim for each photo, both sides of a document, and clips."""

import hashlib
import json

import cv2
import pytest
from conftest import NORTH, SOUTH, STRANGER, embedded, photo, save, shots

import fewpad
from fewpad.decision.documents import decide_document


def test_any_of_several_claims_will_do(registry):
    registry.register_country(shots(STRANGER, ["bona_fide"]), "west")
    for design, name in ((NORTH, "north"), (SOUTH, "south")):
        assert registry.check(embedded(design, 5), country=["south", "north"]) == registry.check(
            embedded(design, 5), country=name
        )
    third = registry.check(embedded(STRANGER, 5), country=("south", "north"))
    assert third.outcome == "unknown_type"
    assert "south or north. It looks like west" in third.reasons["other_design"]
    assert registry.check(embedded(NORTH, 5), country={"south", "north"}, verify_type=False).country == "north"
    for claim in ([], ["north", "nowhere"], ""):
        with pytest.raises(fewpad.UnknownCountryError):
            registry.check(embedded(NORTH, 5), country=claim)


def test_each_photo_has_its_own_claim_and_each_verdict_names_its_photo(registry, tmp_path):
    path, gone = save(photo(NORTH, 5), tmp_path / "a.jpg"), tmp_path / "gone.jpg"
    (north,) = registry.embed(path)
    verdicts = list(registry.check_many([path, gone, north, north, north], claims=["north", None, "south", "x", None]))
    assert [v.rule for v in verdicts] == ["accepted", "unreadable", "unknown_design", "unknown_design", "accepted"]
    assert [(v.position, v.source) for v in verdicts] == list(enumerate(map(str, [path, gone, path, path, path])))
    assert verdicts[0].provenance == verdicts[4].provenance
    assert verdicts[0].provenance.images == (hashlib.sha256(path.read_bytes()).hexdigest(),)
    for claims in (["north"], iter(["north"] * 3), "no"):
        with pytest.raises(fewpad.ImageError, match="for each image"):
            list(registry.check_many([north, north], claims=claims))


def test_the_shortcuts_take_a_registry(registry, monkeypatch, tmp_path):
    monkeypatch.setenv("FEWPAD_REGISTRY", str(tmp_path / "elsewhere"))
    for check in (fewpad.check, fewpad.check_frames, fewpad.check_document):
        assert check(embedded(NORTH, 5), registry=registry.path)


def test_a_document_passes_only_if_each_registered_side_is_there_and_passes(registry):
    registry.rename("north", "estonia-front")
    registry.rename("south", "estonia_Back")
    front, back, other = (embedded(design, 5) for design in (NORTH, SOUTH, STRANGER))
    assert registry.check_document([front, back, other]).rule == "unknown_design"
    registry.register_country(shots(STRANGER, ["bona_fide"]), "latvia")
    for images, claim, outcome, rule in [
        ([back, front], None, "bona_fide", "accepted"),
        ([front, back], ["latvia", "estonia"], "bona_fide", "accepted"),
        ([other], "latvia", "bona_fide", "accepted"),
        ([front], None, "retry", "missing_side"),
        ([front, front], "estonia-front", "retry", "missing_side"),
        ([front, photo(SOUTH, 5) // 7], "estonia", "retry", "poor_photo"),
        ([front, embedded(SOUTH, 5, "print")], "estonia", "attack", "grey_copy"),
        ([front, other], None, "unknown_type", "mixed_types"),
        ([front, back], "latvia", "unknown_type", "unknown_design"),
    ]:
        verdict = registry.check_document(images, country=claim)
        assert (verdict.outcome, verdict.rule, bool(verdict)) == (outcome, rule, outcome == "bona_fide")
    row = json.loads(json.dumps(registry.check_document([back, front]).to_dict()))
    assert (row["document"], [side["country"] for side in row["sides"]]) == (
        "estonia",
        ["estonia_Back", "estonia-front"],
    )
    with pytest.raises(fewpad.UnknownCountryError):
        registry.check_document([front, back], country="nowhere")


@pytest.mark.parametrize(
    ("front", "back", "document"),
    [
        ("est-front", "Est-back", "est"),
        ("est-front-2021", "est-back-2021", "est-2021"),
        ("Front est", "est (back)", "est"),
        ("est-2021-front", "EST_back_2021", "est-2021"),
        ("EstoniaFront", "EstoniaBack", "Estonia"),
        ("ESTFrontSide", "ESTBackSide", "EST"),
        ("est_frontside", "est_backside", "est"),
        ("est-front", "est-rear", "est"),
        ("est recto", "est verso", "est"),
    ],
)
def test_a_side_is_a_word_anywhere_in_the_name_in_any_case(registry, front, back, document):
    registry.rename("north", front)
    registry.rename("south", back)
    sides = [embedded(NORTH, 5), embedded(SOUTH, 5)]
    for claim in (None, document.upper()):
        assert registry.check_document(sides[:1], country=claim).rule == "missing_side"
        assert registry.check_document(sides, country=claim).document == document


@pytest.mark.parametrize("review", [False, True])
def test_a_document_is_marked_for_review_if_one_of_its_sides_is(review):
    countries = [fewpad.Country(name, {}, 0.5, "", ()) for name in ("est-front", "est-back")]
    front = fewpad.Verdict("bona_fide", country="est-front")
    document = decide_document([front, fewpad.Verdict("bona_fide", country="est-back", review=review)], countries)
    assert (document.outcome, document.review, document.to_dict()["review"]) == ("bona_fide", review, review)


def document_rule(*names):
    """For a photo that passes as the first of these countries."""
    countries = [fewpad.Country(name, {}, 0.5, "", ()) for name in names]
    return decide_document([fewpad.Verdict("bona_fide", country=names[0])], countries).rule


@pytest.mark.parametrize(
    "names",
    [
        ("est-front", "est-hinten"),
        ("est-front", "est-backup"),
        ("est-front", "ets-back"),
        ("est-a", "est-b"),
        ("est1", "est2"),
        ("est", "est_rueckseite"),
        ("estfront", "estback"),
        ("est-2021-anverso", "est-2021-reverso"),
    ],
)
def test_a_document_whose_sides_are_in_doubt_never_passes(names):
    assert document_rule(*names) == document_rule(*reversed(names)) == "sides_in_doubt"


@pytest.mark.parametrize(
    "names",
    [
        ("est-front",),
        ("est-front", "lva-front"),
        ("est-2011", "est-2021"),
        ("usa-texas", "usa-ohio", "south-africa", "south-korea"),
        ("estonia", "estonia-v2"),
        ("est_id", "est_passport", "alb_id"),
        ("id-austria", "id-australia"),
        ("est-passport", "est-front", "est-back"),
    ],
)
def test_editions_and_other_documents_raise_no_doubt(names):
    assert document_rule(*names) == "accepted"


def test_registration_states_a_document_and_its_sides(empty, cli, tmp_path):
    front, back, other_front = (embedded(design, 5) for design in (NORTH, SOUTH, STRANGER))
    with pytest.raises(fewpad.SupportError, match="Name the document"):
        empty.register_country(shots(NORTH), "a", side="front")
    empty.register_country(shots(NORTH), "a", document="Eesti", side="esikülg")
    assert empty.check_document([front]).rule == "sides_in_doubt"
    save(photo(SOUTH, 0), tmp_path / "b/bona_fide/0.jpg")
    assert "Eesti, tagakülg" in cli("register", tmp_path / "b", "--document", "Eesti", "--side", "tagakülg")[1]
    empty.register_country(shots(STRANGER, ["bona_fide"]), "c", document="eesti", side="Esikülg")
    empty.register_country(shots(NORTH), "a", replace=True)
    empty.rename("b", "anything-front")
    empty.export(tmp_path / "all.fewpad")
    with fewpad.Registry(tmp_path / "other", "fast") as other:
        other.import_countries(tmp_path / "all.fewpad")
        for claim in (None, "EESTI", "a"):
            assert other.check_document([front], country=claim).rule == "missing_side"
            assert other.check_document([back, front], country=claim).document == "Eesti"
            assert other.check_document([other_front, back], country=claim)
    assert cli("set-document", "a", "passport")[0] == 0
    assert empty.check_document([front], country="passport")
    assert empty.rollback("a").side == "esikülg"
    assert empty.set_document("a", None).document is None


def test_the_command_for_a_document(registry, cli, tmp_path):
    registry.rename("north", "estonia-front")
    registry.rename("south", "estonia-back")
    front, back = (save(photo(design, 5), tmp_path / f"{design}.jpg") for design in (NORTH, SOUTH))
    code, output, _ = cli("check-document", back, front, "--country", "estonia", "--format", "jsonl")
    assert (code, json.loads(output)) == (0, registry.check_document([back, front]).to_dict())
    code, output, _ = cli("check-document", front, "--format", "csv")
    assert (code, output.splitlines()[1].split(",")[:4]) == (3, ["estonia", "retry", "missing_side", "missing_side"])


def test_an_encoded_image_in_place_of_a_claim_is_not_repeated(registry):
    with pytest.raises(fewpad.UnknownCountryError) as refusal:
        registry.check(embedded(NORTH, 5), country="/9j/" + "A" * 5000)
    assert "A" * 50 not in str(refusal.value)


@pytest.mark.parametrize(("later", "outcome"), [((NORTH, 5, "print"), "attack"), ((SOUTH, 5), "unknown_type")])
def test_a_clip_is_judged_as_its_frames_together(registry, tmp_path, later, outcome):
    writer = cv2.VideoWriter(str(clip := tmp_path / "clip.mp4"), cv2.VideoWriter_fourcc(*"mp4v"), 4, (1280, 960))
    for pixels in [photo(NORTH, 5)] * 4 + [photo(*later)] * 4:
        writer.write(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
    writer.release()
    verdict = registry.check(clip)
    assert verdict.outcome == outcome
    assert verdict.provenance.images == (hashlib.sha256(clip.read_bytes()).hexdigest(),)


def test_a_camera_loop_may_fill_one_buffer_again_and_again(registry):
    def captured():
        buffer = photo(NORTH, 5).copy()
        for presentation in ("print", "bona_fide"):
            buffer[:] = photo(NORTH, 5, presentation)
            yield buffer

    assert registry.check_frames(captured()).rule == "grey_copy"
    assert [registry.check(frame).rule == "grey_copy" for frame in registry.embed(captured())] == [True, False]
    assert registry.add_shots("north", {"print": captured()}, force=True, on_remarks=len).shots["print"] == 6
