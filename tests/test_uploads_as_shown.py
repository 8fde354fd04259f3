"""Verdicts on PDFs and clips go by what a reader or a viewer sees."""

import hashlib
import json
import re

import cv2
import numpy as np
import pytest
from conftest import NORTH, SOUTH, crop, frame, photo
from documents import at, document, image
from pictures import encoded
from PIL import Image
from serving import connected
from test_clips import clip

from fewpad import ImageError, Verdict, messages
from fewpad.decision.clips import deciding_frames
from fewpad.imaging.decode import Source
from fewpad.imaging.geometry import resized

REAL, CORNERS = frame(NORTH, 5)  # 1280 x 960
ON_PAGE, ABOVE = at("Real", 40, 40, 480, 360), (40, 440, 480, 360)
LOGO = cv2.putText(np.full((300, 600, 3), (20, 90, 200), np.uint8), "Scan", (60, 210), 0, 6, (255,) * 3, 18)
OTHER = resized(crop(NORTH, 6, "print"), (499, 315))
MIDDLE = "{:.0f} {:.0f}".format(*(CORNERS.mean(axis=0) * (0.375, -0.375) + (40, 400)))  # of the card, on the page


def pdf(*drawings, page="", **images):
    return document(*drawings, page=page, **{"Real": image(REAL), "Logo": image(LOGO), "Other": image(OTHER)} | images)


def tiles(pixels, count=4):
    """The picture in strips, none of which is a card."""
    strips = {f"S{n}": image(np.ascontiguousarray(strip)) for n, strip in enumerate(np.array_split(pixels, count, 1))}
    return "".join(at(name, 40 + 480 // count * n, 440, 480 // count, 303) for n, name in enumerate(strips)), strips


def outcome_of(check, upload):
    try:
        return check(upload).outcome
    except ImageError as error:
        return str(error)


def test_a_pdf_that_shows_another_card_or_an_edit_never_passes(registry):
    strips, images = tiles(OTHER)
    for content, cause in [
        (pdf(at("Other", 0, 300, 595, 376), ON_PAGE), "several photos"),
        (pdf(ON_PAGE + at("Other", 40, 440, 400, 252), Real=image(REAL, "/Decode[1 1 1 1 1 1]")), "attack|retry"),
        (pdf(ON_PAGE + f"0.9 g {MIDDLE} 14 6 re f 0 g BT /F 6 Tf {MIDDLE} Td (2004) Tj ET"), "draws over a card"),
        (pdf(ON_PAGE + f"0 g BT /F 4 Tf {MIDDLE} Td (1) Tj ET"), "draws over a card"),
        (pdf(ON_PAGE + strips, **images), "draws a card|several photos"),
        (pdf(ON_PAGE + at("Other", 40, 40, 480, 360)), "attack"),
    ]:
        assert re.search(cause, outcome_of(registry.check, content))
        assert outcome_of(registry.check_document, [content]) != "bona_fide"


def test_a_logo_a_footer_a_backdrop_or_a_crop_away_from_the_card_changes_no_verdict(registry):
    plain = registry.check(encoded(Image.fromarray(REAL), "JPEG", quality=95))
    left, top = CORNERS.min(axis=0) * 0.375 / 2
    for content in [
        pdf(ON_PAGE + at("Logo", 478, 42, 40, 20)),
        pdf(ON_PAGE + "1 g 40 40 480 12 re f 0 g BT /F 8 Tf 200 43 Td (Scanned with an app) Tj ET"),
        pdf(at("Paper", 0, 0, 595, 842) + ON_PAGE, Paper=image(np.full((842, 595, 3), (235, 230, 210), np.uint8))),
        pdf(f"{40 + left} 0 595 {400 - top} re W n " + ON_PAGE),
        pdf(ON_PAGE, page=f"/CropBox[{40 + left} 0 595 {400 - top}]"),
    ]:
        verdict = registry.check(content)
        assert (verdict.outcome, verdict.score) == ("bona_fide", pytest.approx(plain.score, abs=0.05))
    for size in ((40, 20), (200, 40)):  # 14 and 70 mm wide. A plain rectangle of a card's own shape may be a card
        assert registry.check(pdf(ON_PAGE + at("Logo", 40, 700, *size))) == plain


def test_one_pdf_may_hold_both_sides(registry, cli, tmp_path):
    registry.rename("north", "estonia-front")
    registry.rename("south", "estonia-back")
    back, both = image(photo(SOUTH, 5)), image(np.vstack([REAL, photo(SOUTH, 5)]))
    for content in (
        pdf(ON_PAGE, at("Back", *ABOVE), Back=back),
        pdf(at("Both", 40, 40, 480, 720), Both=both),
        pdf(ON_PAGE + at("Back", *ABOVE), Back=back),
    ):
        verdict = registry.check_document([content])
        assert (verdict.outcome, [side.position for side in verdict.sides]) == ("bona_fide", [0, 0])
        assert verdict.sides[1].provenance.images == (hashlib.sha256(content).hexdigest(),)
        assert outcome_of(registry.check, content) != "bona_fide"
    (tmp_path / "both.pdf").write_bytes(content)
    code, output, _ = cli("check-document", tmp_path / "both.pdf", "--format", "jsonl")
    assert (code, len(json.loads(output)["sides"])) == (0, 2)
    with connected(registry) as client:
        assert client.post("/check/document", content=content).json()["outcome"] == "bona_fide"
    printed = pdf(ON_PAGE, at("Back", *ABOVE), Back=image(photo(SOUTH, 5, "print")))
    assert registry.check_document([printed]).outcome == "attack"


def test_a_flatbed_scan_is_told_that_a_camera_photo_is_needed(registry):
    scan = np.pad(crop(NORTH, 5), [(300, 900), (200, 500), (0, 0)], constant_values=255)
    verdict = registry.check(pdf(at("Scan", 0, 0, 595, 685), Scan=image(scan)))
    assert (verdict.outcome, verdict.message) == ("retry", messages.CAMERA_PHOTO)
    assert "camera photo" in verdict.reasons["flat_picture"]


def filmed(*scenes, keyframes=250):
    """Each scene is a picture and its tenths of a second."""
    frames = [pixels for pixels, tenths in scenes for _ in range(tenths)]
    return clip(frames, options={"preset": "ultrafast", "x264-params": f"scenecut=0:keyint={keyframes}"})


@pytest.mark.parametrize("shown", ["print", "screen"])
def test_one_second_of_an_attack_in_a_clip_is_an_attack(registry, shown):
    content = filmed((REAL, 33), (attack := photo(NORTH, 5, shown), 10), (REAL, 17))
    evidence = registry.evidence(content)
    assert [evidence.verdict.outcome, registry.check(content).outcome] == ["attack"] * 2
    assert np.abs(evidence.pixels.astype(int) - attack).mean() < 5


def test_a_real_start_or_real_keyframes_do_not_carry_a_print(registry):
    printed = photo(NORTH, 5, "print")
    assert registry.check(filmed((REAL, 13), (printed, 20))).outcome == "attack"
    assert registry.check(Source("", filmed(*[(REAL, 1), (printed, 9)] * 3, keyframes=10), seed=0)).outcome == "attack"


def test_a_card_that_is_raised_late_in_a_clip_with_one_keyframe_is_judged(registry):
    desk = np.full_like(REAL, np.median(REAL[:40], axis=(0, 1)))
    rising = [(np.vstack([desk[:drop], REAL[:-drop]]), 1) for drop in (700, 560, 420, 280)]
    content = filmed((desk, 15), *rising, (REAL, 21))
    assert {registry.check(Source("", content, seed)).outcome for seed in range(4)} == {"bona_fide"}


def test_only_motion_excuses_a_frame_whose_design_is_hidden():
    corners = ((0, 0),) * 4
    good, empty = Verdict("bona_fide", quad=corners), Verdict("retry", rule="no_card")
    cut, soft = (Verdict("retry", quad=corners, rule="hidden_design", reasons={c: ""}) for c in ("cut_off", "blurred"))
    assert deciding_frames([empty, cut, good, soft, good, cut]) == [2, 4]
    assert deciding_frames([good, cut, cut, cut]) == [0, 1, 2]
    assert deciding_frames([cut, empty]) == [0, 1]
