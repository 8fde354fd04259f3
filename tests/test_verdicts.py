import io

import numpy as np
import pytest
from conftest import NORTH, SOUTH, STRANGER, crop, embedded, frame, photo, save, shots
from PIL import Image, ImageDraw, ImageFilter

import fewpad
from fewpad.data.drawn_cards import draw_card
from fewpad.decision import score_of


def test_a_genuine_card_passes(registry):
    verdict = registry.check(photo(NORTH, 5))
    assert verdict
    assert (verdict.outcome, verdict.country, verdict.attack, verdict.reasons) == ("bona_fide", "north", None, {})
    assert verdict.threshold <= verdict.score == pytest.approx(score_of(sum(verdict.cues.values())))


@pytest.mark.parametrize("species", ["print", "screen"])
@pytest.mark.parametrize(("design", "name"), [(NORTH, "north"), (SOUTH, "south")])
def test_attacks_are_caught_with_and_without_attack_shots(registry, design, name, species):
    verdict = registry.check(embedded(design, 5, species))
    assert not verdict
    assert (verdict.outcome, verdict.country, verdict.attack) == ("attack", name, species)


def test_shots_of_one_species_do_not_open_the_door_to_another(empty):
    empty.register_country(shots(NORTH, ["bona_fide", "print"]), "north")
    assert empty.check(embedded(NORTH, 5, "screen")).outcome == "attack"


def test_a_grey_copy_is_caught_by_its_colour_in_tinted_light(registry):
    grey = photo(SOUTH, 5).mean(axis=2, keepdims=True) * (1, 0.9, 0.75)
    verdict = registry.check(grey.astype(np.uint8))
    assert (verdict.outcome, verdict.attack) == ("attack", "print")
    assert (verdict.rule, verdict.score) == ("grey_copy", 0)


def test_an_unregistered_design_is_unknown_beside_a_single_country(empty):
    empty.register_country(shots(NORTH), "north")
    verdict = empty.check(embedded(STRANGER, 5))
    assert (verdict.outcome, verdict.country, verdict.score, bool(verdict)) == ("unknown_type", None, None, False)
    assert verdict.quad is not None


def test_an_empty_registry_passes_nothing(empty):
    assert empty.check(embedded(NORTH, 5), verify_type=False).outcome == "unknown_type"


def test_a_claim_is_checked(registry):
    assert registry.check(embedded(NORTH, 5), country="north")
    false = registry.check(embedded(NORTH, 5), country="south")
    assert (false.outcome, false.country) == ("unknown_type", "south")
    assert "looks like north" in false.reasons["other_design"]
    trusted = registry.check(embedded(NORTH, 5), country="south", verify_type=False)
    assert trusted.outcome != "unknown_type"
    assert trusted.score == false.score


def test_crops(empty):
    labels = ("bona_fide", "screen")
    empty.register_country(
        {label: [crop(NORTH, n, label) for n in range(4)] for label in labels}, "north", cropped=True
    )
    verdicts = empty.check_many([crop(NORTH, 5), crop(NORTH, 5, "screen"), crop(SOUTH, 5)], cropped=True)
    assert [verdict.outcome for verdict in verdicts] == ["bona_fide", "attack", "unknown_type"]
    assert empty.check(crop(NORTH, 5)) == empty.check(crop(NORTH, 5), cropped=True)


@pytest.mark.parametrize("size", [(96, 96), (40, 700), (1, 1)])
def test_a_patch_gets_a_score_but_never_passes(registry, size):
    patch = photo(NORTH, 5)[300 : 300 + size[0], 300 : 300 + size[1]]
    verdict = registry.check(patch, country="north", cropped=True, verify_type=False)
    assert 0 < verdict.score < 1
    assert verdict.outcome == "retry"
    assert "card_too_small" in verdict.reasons


def test_every_form_of_an_image_scores_alike(registry, tmp_path):
    path = save(photo(NORTH, 5), tmp_path / "screen attack.jpg", format="PNG")
    forms = [path, str(path), path.read_bytes(), io.BytesIO(path.read_bytes()), Image.open(path), photo(NORTH, 5)]
    assert list(registry.check_many(forms)) == [registry.check(*registry.embed(path))] * len(forms)


def test_check_many_streams_and_goes_on_past_a_bad_file(registry, tmp_path):
    images = iter([tmp_path / "gone.jpg", embedded(NORTH, 5), embedded(SOUTH, 5)])
    verdicts = registry.check_many(images)
    assert "gone.jpg" in next(verdicts).reasons["unreadable"]
    assert next(verdicts)
    assert next(images) is embedded(SOUTH, 5)
    with pytest.raises(fewpad.ImageError, match=r"gone\.jpg"):
        registry.check(tmp_path / "gone.jpg")


def with_glare(image):
    ImageDraw.Draw(image).ellipse((560, 340, 900, 620), "white")
    return image


def recompressed(image):
    out = io.BytesIO()
    image.save(out, "JPEG", quality=15)
    return Image.open(out).convert("RGB").crop((3, 5, image.width, image.height))


SPOILERS = {
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(4)),
    "card_too_small": lambda image: image.reduce(2),
    "too_dark": lambda image: image.point(lambda level: level * 0.15),
    "glare": with_glare,
    "over_compressed": recompressed,
}


@pytest.mark.parametrize("code", SPOILERS)
@pytest.mark.parametrize("presentation", ["bona_fide", "screen"])
def test_a_spoiled_photo_is_neither_accused_nor_passed(registry, code, presentation):
    verdict = registry.check(SPOILERS[code](Image.fromarray(photo(NORTH, 5, presentation))), country="north")
    assert verdict.outcome == "retry"
    assert code in verdict.reasons
    assert verdict.score is not None


def test_a_flaw_that_cannot_explain_a_low_score_does_not_excuse_it(registry):
    outcomes = []
    for presentation in ("bona_fide", "screen"):
        pixels, quad = frame(NORTH, 5, presentation)
        right = int(quad[1:3, 0].mean() - 0.08 * np.ptp(quad[:, 0]))
        verdict = registry.check(pixels[:, :right], quad=quad)
        assert "cut_off" in verdict.reasons
        outcomes.append(verdict.outcome)
    assert outcomes == ["retry", "attack"]


def test_frames_are_fused(registry):
    frames = [embedded(NORTH, holder) for holder in (5, 6)]
    scores = sorted(verdict.score for verdict in registry.check_many(frames))
    fused = registry.check_frames(frames)
    assert fused
    assert scores[0] < fused.score < scores[1]
    blurred = SPOILERS["blurred"](Image.fromarray(photo(NORTH, 5)))
    assert registry.check_frames([blurred, *frames, np.zeros((300, 300, 3), np.uint8)]) == fused
    assert registry.check_frames([blurred]).outcome == "retry"
    assert registry.check_frames([embedded(NORTH, holder, "screen") for holder in (5, 6)]).outcome == "attack"
    with pytest.raises(fewpad.ImageError, match="no frames"):
        registry.check_frames([])


@pytest.mark.parametrize("other", [SOUTH, STRANGER])
@pytest.mark.parametrize("claim", [None, "north"])
def test_frames_of_different_designs_never_pass(registry, other, claim):
    frames = [embedded(NORTH, 5), embedded(NORTH, 6), embedded(other, 5)]
    assert registry.check_frames(frames, country=claim).outcome == "unknown_type"


def test_genuine_frames_carry_neither_an_attack_nor_a_stranger(registry):
    genuine = [embedded(NORTH, holder) for holder in range(5, 8)] * 4
    assert registry.check_frames(genuine)
    assert registry.check_frames([*genuine, embedded(NORTH, 5, "screen")]).outcome == "attack"
    small_stranger = SPOILERS["card_too_small"](Image.fromarray(photo(STRANGER, 5)))
    for poor in (small_stranger, np.vstack([photo(NORTH, 5), photo(NORTH, 6)])):
        assert registry.check_frames([*genuine, poor]).outcome == "retry"


def test_a_flaw_excuses_neither_a_false_claim_nor_a_grey_copy(registry):
    shrunk = SPOILERS["card_too_small"]
    assert registry.check(shrunk(Image.fromarray(photo(NORTH, 5))), country="south").outcome == "unknown_type"
    assert registry.check(shrunk(Image.fromarray(photo(NORTH, 5, "print")))).outcome == "attack"


def test_white_is_glare_unless_the_countrys_own_scans_are_as_white(registry):
    def scan(holder):
        return draw_card(NORTH, holder).point(lambda level: level * 1.6)

    assert "glare" in registry.check(scan(5), cropped=True).reasons
    with pytest.warns(fewpad.SupportWarning, match="glare"):
        registry.register_country([scan(holder) for holder in range(3)], "north", cropped=True, replace=True)
    assert "glare" not in registry.check(scan(5), cropped=True).reasons


def test_a_photo_far_behind_the_countrys_own_is_sent_back(empty):
    empty.register_country([draw_card(NORTH, holder) for holder in range(3)], "north", cropped=True)
    card = draw_card(NORTH, 5)
    assert empty.check(card, cropped=True)
    small = card.resize((560, card.height * 560 // card.width))
    assert "smaller than in this" in empty.check(small, cropped=True).reasons["card_too_small"]
    assert "blurred" in empty.check(small.resize(card.size), cropped=True).reasons


def test_the_specimens_own_artwork_never_passes(empty):
    empty.register_country({"specimen": draw_card(NORTH, 99)}, "north")
    verdict = empty.check(draw_card(NORTH, 99).rotate(180))
    assert not verdict
    assert "specimen" in verdict.reasons


def test_a_specimen_alone_teaches_the_type(empty):
    country = empty.register_country({"specimen": draw_card(NORTH, 99)}, "north")
    assert "margin for 0 bona fide shots" in country.threshold_source
    genuine, screen, grey = (empty.check(embedded(NORTH, 5, label)) for label in ("bona_fide", "screen", "print"))
    assert {genuine.country, screen.country, grey.country} == {"north"}
    assert (screen.outcome, grey.outcome) == ("attack", "attack")
    assert genuine.score > max(screen.score, grey.score)
    assert empty.check(embedded(SOUTH, 5)).outcome == "unknown_type"


@pytest.mark.parametrize("turns", range(4))
def test_the_type_is_indifferent_to_rotation_and_attack(registry, turns):
    found = registry.identify(np.rot90(photo(SOUTH, 6, "print"), turns))
    assert found.country == "south"
    assert list(found.similarities) == ["south", "north"]
    assert registry.check(np.rot90(photo(NORTH, 6), turns))


def test_identify_refuses_a_stranger(registry):
    found = registry.identify(embedded(STRANGER, 5))
    assert not found
    assert "unregistered_design" in found.reasons


def test_registration_warns_of_what_deserves_a_look(empty, tmp_path):
    support = [
        *shots(NORTH, ["bona_fide"])["bona_fide"],
        save(photo(SOUTH, 0), tmp_path / "stray.jpg"),
        save(photo(NORTH, 7) // 7, tmp_path / "night.jpg"),
        save(np.zeros((400, 400, 3), np.uint8), tmp_path / "pocket.jpg"),
    ]
    with pytest.warns(fewpad.SupportWarning) as caught:
        assert empty.register_country(support, "north").shots == {"bona_fide": 5}
    for remark in (
        "stray.jpg: left out, since it shows another design",
        "night.jpg: a poor photo (too_dark",
        "pocket.jpg: left out",
    ):
        assert remark in str(caught[0].message)
    assert empty.check(embedded(SOUTH, 5)).outcome == "unknown_type"
    with pytest.warns(fewpad.SupportWarning, match="confusable with north"):
        empty.register_country([np.rot90(photo(NORTH, 5), 2)], "north-2")


def test_attack_shots_that_look_genuine_are_pointed_out(empty):
    with pytest.warns(fewpad.SupportWarning, match="pvc shots score much like the bona fide"):
        empty.register_country(shots(NORTH, ["bona_fide"]) | {"pvc": [embedded(NORTH, 5)]}, "north")


def test_the_default_preset(tmp_path):
    with fewpad.Registry(tmp_path / "r") as registry:
        registry.register_country([photo(NORTH, holder) for holder in range(4)], "north")
        verdicts = list(registry.check_many(photo(NORTH, 5, label) for label in ("bona_fide", "print", "screen")))
    assert [verdict.outcome for verdict in verdicts] == ["bona_fide", "attack", "attack"]
    assert "surface" in verdicts[0].cues
