"""The rules for one document, whose sides are countries named like `estonia-front` and `estonia-back`."""

import re
from collections.abc import Iterable, Sequence

from fewpad.results import DocumentVerdict, Outcome, Verdict

SIDE = re.compile(r"[\W_]*(?<![^\W\d_])(?:front|back)(?![^\W\d_])[)\]]?", re.IGNORECASE)
WORST_FIRST: tuple[Outcome, ...] = ("attack", "unknown_type", "retry")


def document_of(country: str) -> str:
    return SIDE.sub("", country).lstrip(" -_.") if SIDE.search(country) else country


def sides_of(document: str, countries: Iterable[str]) -> list[str]:
    return [name for name in countries if _key(name) == _key(document)]


def _key(name: str) -> str:
    """A slip of case or punctuation must not make one side a whole document."""
    return re.sub(r"[\W_]+", "", document_of(name).casefold())


def decide_document(sides: Sequence[Verdict], countries: Iterable[str]) -> DocumentVerdict:
    """It passes only if every photo does, and they show each registered side of one document."""
    shown = {side.country for side in sides if side.country and "other_design" not in side.reasons}
    documents = sorted({_key(name): document_of(name) for name in sorted(shown)}.values())
    document = documents[0] if len(documents) == 1 else None
    missing = [] if document is None else [name for name in sides_of(document, countries) if name not in shown]
    worst = next((side for outcome in WORST_FIRST for side in sides if side.outcome == outcome), None)

    def verdict(outcome: Outcome, rule: str, reasons: dict[str, str]) -> DocumentVerdict:
        return DocumentVerdict(outcome, document, rule, reasons, tuple(sides))

    if len(documents) > 1 and not (worst is not None and worst.outcome == "attack"):
        sentence = f"The photos show different documents: {', '.join(documents)}."
        return verdict("unknown_type", "mixed_types", {"mixed_types": sentence})
    if worst is not None:
        return verdict(worst.outcome, worst.rule, worst.reasons)
    if missing:
        return verdict("retry", "missing_side", {"missing_side": f"No photo shows {' or '.join(missing)}."})
    return verdict("bona_fide", "accepted", {})
