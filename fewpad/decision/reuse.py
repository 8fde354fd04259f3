"""What earlier cases do to a verdict. This rule comes after all others, and can only make a verdict stricter."""

from collections.abc import Collection
from dataclasses import replace

from fewpad.results import Verdict

REUSED_PHOTO, REPEATED_PHOTO, SAME_CARD = "reused_photo", "repeated_photo", "same_card"
SENTENCES = {
    REUSED_PHOTO: "Another subject has sent this photo before.",
    REPEATED_PHOTO: "This photo was sent before. One of the cases has no subject, so it may be the holder's own.",
    SAME_CARD: "Another subject has sent a photo of what seems to be this card.",
}


def with_earlier_cases(verdict: Verdict, reason: str, references: Collection[str]) -> Verdict:
    """Only a pass is marked for review. On a retry, that would tell the holder to send no new photo."""
    verdict = replace(verdict, reasons=verdict.reasons | {reason: SENTENCES[reason]}, earlier_cases=tuple(references))
    if reason == REUSED_PHOTO:
        return replace(verdict, outcome="attack", rule=reason, review=False)
    return replace(verdict, review=verdict.review or bool(verdict))
