"""The rules of a verdict, in order. The first that applies decides, and gives its name to `verdict.rule`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fewpad.decision.assessment import Assessment
from fewpad.decision.policy import Policy
from fewpad.decision.presentation import Presentation
from fewpad.results import Outcome, Verdict

NO_CARD = {"no_card": "No card was found in the photo."}
MIRRORED = {"mirrored": "The photo is mirrored, and was judged the right way round."}
SCORE_RULES = ("accepted", "below_threshold", "too_close_to_call")  # where the score decides
# Reasons that a new photo would probably get again. A retry that has no other reason sets `review`.
NOT_FIXED_BY_RETAKE = {"unclear_part", "below_threshold", "mirrored"}
BELOW_THRESHOLD = {"below_threshold": "The score is below this country's threshold."}


def rules(card: Presentation, policy: Policy) -> Iterator[tuple[str, Outcome, bool]]:
    """Each rule's name, its outcome, and whether it applies. `presentation.Frame` explains a frame's fields."""
    frames = card.frames
    yield "no_card", "retry", not frames

    # Which design is it? A flaw such as blur can explain why a card matches no design, but not why it matches another.
    yield "mixed_types", "unknown_type", len(card.designs) > 1
    yield "unknown_design", "unknown_type", any(f.doubts and (f.shows or "design" not in f.hidden) for f in frames)
    yield "hidden_design", "retry", any(f.doubts for f in frames)

    # Is it an attack? Only by evidence that no flaw of the photo could explain.
    for veto, _ in policy.vetoes:
        yield veto, "attack", any(veto in f.upheld for f in frames)
    has_clear_attack = any(f.is_far_below and "surface" not in f.hidden for f in frames)
    yield "below_threshold", "attack", has_clear_attack and card.score < card.threshold

    # Could it be judged? A clean frame makes up for poor ones, but not for one that may show another card.
    yield "several_cards", "retry", any("several_cards" in f.flaws for f in frames)
    yield "poor_photo", "retry", not card.clean
    yield "too_close_to_call", "retry", card.score < card.threshold

    # The only way to pass: together, and with a frame that would pass alone.
    yield "accepted", "bona_fide", card.score >= card.threshold and any(not f.is_below for f in card.clean)
    yield "inconclusive", "retry", True  # as for a score of NaN, which fails every comparison above


def decide(assessments: Sequence[Assessment], policy: Policy) -> Verdict:
    """The verdict on the frames of one presentation. It depends on nothing but its arguments."""
    card = Presentation(assessments, policy)
    rule, outcome = next((name, outcome) for name, outcome, applies in rules(card, policy) if applies)
    if not card.frames:
        return Verdict(outcome, reasons=dict(NO_CARD), rule=rule)
    # The frame whose corners and region the verdict gives.
    reported = min(card.vetoed or card.frames, key=lambda frame: len(frame.flaws))
    verdict = Verdict(outcome, quad=reported.assessment.quad, reasons=_reasons(card), rule=rule)
    if rule == "mixed_types":
        return replace(verdict, reasons={rule: f"The frames show different designs: {', '.join(card.designs)}."})
    if not card.scored:
        return verdict

    worst = min(card.scored, key=lambda frame: frame.evidence).assessment
    verdict = replace(verdict, score=card.score, threshold=card.threshold, country=worst.country, cues=card.cues)
    if card.vetoed:
        name = (reported.upheld or list(reported.vetoes))[0]
        veto, region = reported.vetoes[name], reported.assessment.regions.get(name)
        # An attack drops `unclear_part`, which is only the doubtful form of the veto `composite`.
        flaws = {code: text for code, text in verdict.reasons.items() if code != "unclear_part" or outcome != "attack"}
        reasons = flaws | {name: veto.reason} | BELOW_THRESHOLD
        return replace(verdict, attack=veto.species, reasons=reasons, region=region)
    if card.score < card.threshold:
        verdict = replace(verdict, attack=worst.species, reasons=verdict.reasons | BELOW_THRESHOLD)
    if "unclear_part" in verdict.reasons:
        verdict = replace(verdict, region=reported.assessment.regions.get("composite"))
    is_in_review_band = abs(card.score - card.threshold) < worst.review_band
    retake_is_futile = outcome == "retry" and verdict.reasons.keys() <= NOT_FIXED_BY_RETAKE
    return replace(verdict, review=retake_is_futile or (is_in_review_band and rule in SCORE_RULES))


def _reasons(card: Presentation) -> dict[str, str]:
    """The frames' flaws and doubts. If one frame is clean, only frames that may show another card are reported."""
    reasons: dict[str, str] = {}
    for frame in card.frames:
        if not card.clean or frame.doubts or "several_cards" in frame.flaws:
            reasons |= frame.flaws | frame.doubts
    return reasons | (MIRRORED if any(frame.assessment.is_mirrored for frame in card.frames) else {})
