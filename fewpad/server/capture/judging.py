"""One try: the verdict for staff, and, apart from it, what the customer is asked to mend.

Whether a customer may try again depends on the photos' flaws and designs, and not on the verdict. A second try after a
near miss would tell an attacker that the miss was near.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from fewpad.classes import StoredSubject
from fewpad.decision.documents import decide_document, sides_of
from fewpad.detector.embedding import Embedding
from fewpad.registry.registry import Registry
from fewpad.results import Country, Verdict
from fewpad.server.capture.guidance import GUIDING_GATES
from fewpad.server.capture.sessions import Session, SessionVerdict, TakenWith
from fewpad.server.uploads import Photo

FLAWS = ("no_card", *GUIDING_GATES, "over_compressed")
# The quality margin adds these codes to a verdict whose score only just passes, so there they would leak the score.
# They are read from the embedding's flaws instead, which come from the gates alone.
MARGIN_FLAWS = {"card_too_small", "over_compressed"}


def claimed_sides(claims: Iterable[str], countries: Sequence[Country]) -> list[str]:
    return [side for claim in claims for side in sides_of(claim, countries) or [claim]]


def judge(
    registry: Registry, session: Session, photos: list[Photo], taken_with: TakenWith | None
) -> tuple[SessionVerdict, str | None]:
    """The verdict, and the code of what to mend, if there is anything."""
    frames = [registry.embed([photo])[0] for photo in photos]  # a batch would draw a progress bar in the log
    countries = registry.countries()
    claimed = claimed_sides(session.claims, countries) or None
    alone = [registry.check(frame, country=claimed) for frame in frames]
    # The design tells which side a frame shows. A frame with none joins the first side.
    first = next((verdict.country for verdict in alone if verdict.country), None)
    sides = defaultdict[str | None, list[tuple[Embedding, Verdict]]](list)
    for frame, verdict in zip(frames, alone, strict=True):
        sides[verdict.country or first].append((frame, verdict))

    document = registry.check_document(
        [[frame for frame, _ in side] for side in sides.values()],
        country=session.claims or None,
        case=None if session.is_attack else session.case,  # the attack stays the case's latest try
        subject=StoredSubject(session.subject) if session.subject else None,
    )
    # The check token can read a session, so the admin's `cues` and `region` are dropped. So is `earlier_cases`: erasing
    # those people would not remove their references from this record.
    kept = tuple(replace(side, cues={}, region=None, earlier_cases=()) for side in document.sides)
    document = replace(document, sides=kept)
    digests = tuple(frame.digest for frame in frames)
    passed = tuple(digest for digest, verdict in zip(digests, alone, strict=True) if verdict and document)
    result = SessionVerdict(**vars(document), photos=digests, passed_photos=passed, taken_with=taken_with)
    if any(verdict.rule == "grey_copy" for verdict in alone):  # it is no secret to its maker, and cannot be mended
        return result, None
    return result, next(filter(None, map(side_fault, sides.values())), None) or _document_fault(sides, countries)


def side_fault(side: Sequence[tuple[Embedding, Verdict]]) -> str | None:
    """As in the rules, one clean frame makes up for poor ones, but not for one that may show another card."""
    flaws = [
        {code for code in FLAWS if code in (frame.flaws if code in MARGIN_FLAWS else verdict.reasons)}
        for frame, verdict in side
    ]
    is_unmatched = any(verdict.rule in ("unknown_design", "hidden_design") for _, verdict in side)
    if any(verdict.rule == "unknown_design" for _, verdict in side):
        return "other_document"
    if all(flaws) or is_unmatched or any("several_cards" in codes for codes in flaws):
        return next((code for code in FLAWS if any(code in codes for codes in flaws)), "other_document")
    return None


def _document_fault(shown: Iterable[str | None], countries: Sequence[Country]) -> str | None:
    """What the document would lack even if every side passed."""
    rule = decide_document([Verdict("bona_fide", country=name) for name in shown], countries).rule
    return {"missing_side": "missing_side", "mixed_types": "other_document"}.get(rule)
