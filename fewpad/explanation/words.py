"""Every cue, rule and reason in words for staff. What is not listed falls back on the verdict's own sentence."""

from collections import defaultdict
from typing import NamedTuple

from fewpad.decision.gates import Gates
from fewpad.decision.reuse import REPEATED_PHOTO, SAME_CARD
from fewpad.decision.rules import SCORE_RULES
from fewpad.results import Verdict

OUTCOMES = {"bona_fide": "Real", "attack": "Fake", "retry": "Retake", "unknown_type": "Unknown card"}


class Cue(NamedTuple):
    title: str
    accusation: str


GRAIN = Cue("Fine grain", "Up close, its grain is unlike a real card's, as on a screen or a print.")
SCENE = Cue("Card and surroundings", "Seen whole, it looks like a picture of a card, not the card itself.")
MATERIAL = Cue("Material", "Its surface does not look like the material of a real card.")
CUES = {
    **dict.fromkeys(("surface", "texture", "tiles", "patch"), GRAIN),
    **dict.fromkeys(("scene", "context"), SCENE),
    "shots": Cue("Likeness to this country's photos", "It is unlike the real cards registered for this country."),
    "worst_frame": Cue("Worst frame", "One frame looks much more like a copy than the others."),
}
# Any other cue is a head of the user's own, which says how much but not why.
OVERALL = Cue("Overall look", "It looks more like a copy than like this country's real cards.")
# By rule or by reason: the two share their codes.
SENTENCES = {
    "accepted": "It looks like the real card, photographed directly.",
    "below_threshold": OVERALL.accusation,
    "grey_copy": "This card has lost its colours, as on a black-and-white copy.",
    "composite": "Part of the card looks pasted on or overwritten.",
    "reused_photo": "Someone else has sent this very photo before.",
    "too_close_to_call": "It is just short of the pass mark, as real cards sometimes are. Ask for another photo.",
    "inconclusive": "The frames disagree. Ask for another photo.",
    "unregistered_design": "This card matches none of the registered countries.",
    "no_card": "No card was found. Ask for a photo of the whole card.",
    "several_cards": "There is more than one card. Ask for a photo of one alone.",
    "cut_off": "Part of the card is outside the photo. Ask for one with all four corners.",
    "card_too_small": "The card is too small. Ask for a closer photo.",
    "blurred": "The card is blurred. Ask for a sharper photo.",
    "glare": "Glare hides part of the card. Ask for a photo in softer light.",
    "too_dark": "The card is too dark. Ask for a photo in more light.",
    "over_compressed": "The photo has been compressed too much. Ask for the original.",
    "swapped_channels": "Its red and blue are exchanged. Ask for the original photo.",
    "unclear_colours": "The card's colours are washed out or distorted. Ask for a photo in plain light, unedited.",
    "unclear_part": "Part of the card may be altered or covered. Ask for a photo with no fingers, shadow or glare.",
    "flat_picture": "This is a scan, a cut-out or a pasted picture. Ask for a camera photo of the card on a table.",
    "specimen": "This is the official sample picture, not a photo of a card.",
}


def cue_shares(verdict: Verdict) -> dict[Cue, float]:
    """The most suspect first. Empty unless the score decided: beside a veto, good cues would seem to contradict it."""
    shares: dict[Cue, float] = defaultdict(float)
    # In a model that has a `tiles` cue, `surface` reads the whole card.
    known = CUES | ({"surface": MATERIAL} if "tiles" in verdict.cues else {})
    for name, share in verdict.cues.items() if verdict.rule in SCORE_RULES else ():
        shares[known.get(name, OVERALL)] += share
    return dict(sorted(shares.items(), key=lambda cue: cue[1]))


def deciding_cue(verdict: Verdict) -> Cue | None:
    """The cue that counted most against a card, if cues are what turned it down."""
    return next(iter(cue_shares(verdict)), None) if verdict.outcome == "attack" else None


def sentence(verdict: Verdict) -> str:
    if cue := deciding_cue(verdict):
        return cue.accusation
    if verdict.rule in SENTENCES or verdict.rule in verdict.reasons:
        return _words(verdict, verdict.rule)
    # Other rules have no sentence. Use a reason: the doubt about the design if that decided, or else the photo's flaw.
    doubts = [code for code in verdict.reasons if code.endswith("_design") and verdict.outcome == "unknown_type"]
    return next((_words(verdict, code) for code in (*doubts, *verdict.reasons)), f"{OUTCOMES[verdict.outcome]}.")


def notes(verdict: Verdict) -> list[str]:
    """What else is worth knowing. Accusations are left out: a poor or foreign card can earn them too."""
    said = sentence(verdict)
    codes = [code for code in verdict.reasons if code in (*Gates.model_fields, "mirrored")]
    review = [verdict.reasons[code] for code in (REPEATED_PHOTO, SAME_CARD) if code in verdict.reasons]
    if verdict.review and not review:
        review = ["The result is close to a limit, so a person should look at it."]
    # An attack needs no better photo, so it gets the flaw without the advice.
    flaws = [_words(verdict, code).partition(" Ask ")[0] for code in codes]
    return review + [flaw for flaw in flaws if not said.startswith(flaw)]


def _words(verdict: Verdict, code: str) -> str:
    return SENTENCES.get(code) or verdict.reasons[code]
