"""Which registered design a card is judged as, from its similarities and from what the customer claims."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fewpad.decision.policy import Policy

UNREGISTERED = {"unregistered_design": "The card matches no registered design."}


@dataclass(frozen=True)
class Match:
    country: str | None  # to score the card against
    shows: str | None  # the registered design that it was seen to be, whatever was claimed
    doubts: dict[str, str] = field(default_factory=dict)  # why it is not of a claimed or a registered design


def match_design(
    nearest: Mapping[str, float], claimed: Mapping[str, float], min_similarity: float, policy: Policy, verify: bool
) -> Match:
    """`nearest` has the card's similarity to the nearest designs, best first, and `claimed` that to each claimed one.

    A claim holds if the card reaches `min_similarity`, and is nearly as like the claimed design as like any other:
    with a `min_claim_share` of 0.75, a similarity of 0.5 holds against a rival at 0.6, but not against one at 0.7.
    Without `verify`, the likeliest design is taken on trust.
    """
    rivals = {name: similarity for name, similarity in nearest.items() if name not in claimed}
    seen = next((name for name, similarity in rivals.items() if similarity >= min_similarity or not verify), None)
    if not claimed:
        return Match(seen, seen, {} if seen else dict(UNREGISTERED))
    best = max(claimed, key=claimed.__getitem__)
    if not verify or claimed[best] >= max(min_similarity, policy.min_claim_share * max(rivals.values(), default=0)):
        return Match(best, best)
    sentence = f"The card is not of the claimed design, {' or '.join(claimed)}."
    return Match(best, seen, {"other_design": f"{sentence} It looks like {seen}." if seen else sentence})
