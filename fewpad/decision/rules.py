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
INCURABLE = {"unclear_part", "below_threshold", "mirrored"}  # a retry for these alone leaves the holder nothing to mend
BELOW_THRESHOLD = {"below_threshold": "The score is below this country's threshold."}


def rules(card: Presentation, policy: Policy) -> Iterator[tuple[str, Outcome, bool]]:
    """Each rule's name, its outcome, and whether it applies."""
    frames = card.frames
    yield "no_card", "retry", not frames

    # Which design is it? A flaw can hide a design, but cannot turn it into another.
    yield "mixed_types", "unknown_type", len(card.designs) > 1
    yield "unknown_design", "unknown_type", any(f.doubts and (f.shows or "design" not in f.hidden) for f in frames)
    yield "hidden_design", "retry", any(f.doubts for f in frames)

    # Is it an attack? Only by evidence that no flaw of the photo could explain.
    for veto, _ in policy.vetoes:
        yield veto, "attack", any(veto in f.upheld for f in frames)
    is_accused = any(f.is_far_below and "surface" not in f.hidden for f in frames)
    yield "below_threshold", "attack", is_accused and card.score < card.threshold

    # Could it be judged? A clean frame makes up for poor ones, but not for one that may show another card.
    yield "several_cards", "retry", any("several_cards" in f.flaws for f in frames)
    yield "poor_photo", "retry", not card.clean
    yield "too_close_to_call", "retry", card.score < card.threshold

    # The only way to pass: together, and with a frame that would pass alone.
    yield "accepted", "bona_fide", card.score >= card.threshold and any(not f.is_below for f in card.clean)
    yield "inconclusive", "retry", True


def decide(assessments: Sequence[Assessment], policy: Policy) -> Verdict:
    """The verdict on the frames of one presentation. It depends on nothing but its arguments."""
    card = Presentation(assessments, policy)
    rule, outcome = next((name, outcome) for name, outcome, applies in rules(card, policy) if applies)
    if not card.frames:
        return Verdict(outcome, reasons=dict(NO_CARD), rule=rule)
    shown = min(card.vetoed or card.frames, key=lambda frame: len(frame.flaws))
    verdict = Verdict(outcome, quad=shown.assessment.quad, reasons=_reasons(card), rule=rule)
    if rule == "mixed_types":
        return replace(verdict, reasons={rule: f"The frames show different designs: {', '.join(card.designs)}."})
    if not card.scored:
        return verdict

    worst = min(card.scored, key=lambda frame: frame.evidence).assessment
    verdict = replace(verdict, score=card.score, threshold=card.threshold, country=worst.country, cues=card.cues)
    if card.vetoed:
        name = (shown.upheld or list(shown.vetoes))[0]
        veto, region = shown.vetoes[name], shown.assessment.regions.get(name)
        flaws = {code: text for code, text in verdict.reasons.items() if code != "unclear_part" or outcome != "attack"}
        reasons = flaws | {name: veto.reason} | BELOW_THRESHOLD
        return replace(verdict, attack=veto.species, reasons=reasons, region=region)
    if card.score < card.threshold:
        verdict = replace(verdict, attack=worst.species, reasons=verdict.reasons | BELOW_THRESHOLD)
    if "unclear_part" in verdict.reasons:
        verdict = replace(verdict, region=shown.assessment.regions.get("composite"))
    is_close = abs(card.score - card.threshold) < worst.review_band
    is_stuck = outcome == "retry" and verdict.reasons.keys() <= INCURABLE
    return replace(verdict, review=is_stuck or (is_close and rule in SCORE_RULES))


def _reasons(card: Presentation) -> dict[str, str]:
    """Flaws that a clean frame made up for are left out."""
    reasons: dict[str, str] = {}
    for frame in card.frames:
        if not card.clean or frame.doubts or "several_cards" in frame.flaws:
            reasons |= frame.flaws | frame.doubts
    return reasons | (MIRRORED if any(frame.assessment.is_mirrored for frame in card.frames) else {})
