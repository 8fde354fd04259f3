"""Which registered design a card is judged as, from its similarities and from what the customer claims."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fewpad.decision.policy import Policy

UNREGISTERED = {"unregistered_design": "The card matches no registered design."}


@dataclass(frozen=True)
class Match:
    """A Latvian card that is claimed as Estonian has `country` estonia, `shows` latvia and the doubt `other_design`."""

    country: str | None  # whose shots the card is scored against
    shows: str | None  # the registered country that the card looks like, whatever was claimed
    doubts: dict[str, str] = field(default_factory=dict)  # why the type check failed, by code. Empty if it passed


def match_design(
    nearest: Mapping[str, float], claimed: Mapping[str, float], min_similarity: float, policy: Policy, verify: bool
) -> Match:
    """Both mappings give the card's similarity by country: `nearest` for the best matches, in order, and `claimed`
    for the countries that the customer claims.

    A claim holds if the card reaches `min_similarity`, and no other design matches it much better:
    with a `min_claim_share` of 0.75, a similarity of 0.5 holds against a rival at 0.6, but not against one at 0.7.
    Without `verify`, no limit applies: the card counts as the best claimed design, or else the best of all.
    """
    rivals = {name: similarity for name, similarity in nearest.items() if name not in claimed}
    rival = next((name for name, similarity in rivals.items() if similarity >= min_similarity or not verify), None)
    if not claimed:
        return Match(rival, rival, {} if rival else dict(UNREGISTERED))
    best = max(claimed, key=claimed.__getitem__)
    if not verify or claimed[best] >= max(min_similarity, policy.min_claim_share * max(rivals.values(), default=0)):
        return Match(best, best)
    sentence = f"The card is not of the claimed design, {' or '.join(claimed)}."
    return Match(best, rival, {"other_design": f"{sentence} It looks like {rival}." if rival else sentence})
