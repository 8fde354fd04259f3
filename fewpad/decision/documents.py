"""The rules for one document, each side of which is registered as a country.

Registration may state a country's document and side. Otherwise its name tells them, as in `estonia-front`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from fewpad.results import Country, DocumentVerdict, Outcome, Verdict

_LETTER = r"[^\W\d_]"
_CAMEL_HUMP = r"(?-i:(?<=[a-z])(?=[A-Z])|(?=[A-Z][a-z]))"  # a word boundary in camel case, as in `estonia|Front`
# A side as a word of its own, with the punctuation around it: in `chile-front`, `ChileBack` or `chile (rear side)`.
SIDE = re.compile(
    rf"""[\W_]* (?:(?<!{_LETTER})|{_CAMEL_HUMP})
    (?:(?P<front>front|obverse|recto)|back|rear|reverse|verso) (?:[\W_]?side)?
    (?:(?!{_LETTER})|{_CAMEL_HUMP}) [)\]]?""",
    re.IGNORECASE | re.VERBOSE,
)
# Words that may or may not name a side: a single letter or digit, as in `chile-a`, or a side in a common language.
SIDE_HINT = re.compile(
    r"\w|front|back|rear|obverse|reverse|recto|verso|side|page|vorne?|vorder(seite)?|hinten|r(ue|ü|u)ck(seite)?"
    r"|anverso|reverso|frente|fronte|dorso|retro|avant|arri[eè]re|voor(kant)?|achter(kant)?"
)
WORST_FIRST: tuple[Outcome, ...] = ("attack", "unknown_type", "retry")


def document_of(country: Country) -> str:
    return country.document or _without_side(country.name)


def sides_of(claim: str, countries: Sequence[Country]) -> list[str]:
    """The countries of a claimed document. The claim may also name one of its sides."""
    documents = _by_document(countries)
    keys = [*(_key(document_of(c)) for c in countries if c.name == claim), _key(claim), _key(_without_side(claim))]
    return next(([side.name for side in documents[key]] for key in keys if key in documents), [])


def decide_document(verdicts: Sequence[Verdict], countries: Sequence[Country]) -> DocumentVerdict:
    """It passes only if every photo passes, and together they show every registered side of one document.

    A document with one registered side does not pass if it may have a second (see `_doubt`).
    """
    shown = {verdict.country for verdict in verdicts if verdict.country and "other_design" not in verdict.reasons}
    seen = sorted((country for country in countries if country.name in shown), key=lambda country: country.name)
    names = sorted({_key(document_of(country)): document_of(country) for country in seen}.values())
    document = names[0] if len(names) == 1 else None
    worst = next((side for outcome in WORST_FIRST for side in verdicts if side.outcome == outcome), None)

    def verdict(outcome: Outcome, rule: str, reasons: dict[str, str]) -> DocumentVerdict:
        return DocumentVerdict(outcome, document, rule, reasons, tuple(verdicts))

    if len(names) > 1 and not (worst is not None and worst.outcome == "attack"):
        sentence = f"The photos show different documents: {', '.join(names)}."
        return verdict("unknown_type", "mixed_types", {"mixed_types": sentence})
    if worst is not None:
        return verdict(worst.outcome, worst.rule, worst.reasons)
    documents = _by_document(countries)
    sides = documents.get(_key(document), []) if document is not None else []
    if missing := [side.name for side in sides if _side_key(side) not in map(_side_key, seen)]:
        return verdict("retry", "missing_side", {"missing_side": f"No photo shows {' or '.join(missing)}."})
    if doubt := _doubt(sides, documents.values()):
        advice = "State each country's document and side with `fewpad set-document`."
        return verdict("unknown_type", "sides_in_doubt", {"sides_in_doubt": f"{doubt} {advice}"})
    return verdict("bona_fide", "accepted", {})


def _doubt(sides: Sequence[Country], documents: Iterable[Sequence[Country]]) -> str | None:
    """Why a document with one registered side may really have two, or None.

    `estonia-a` and `estonia-b` are read as two documents. If they are one card's sides, its front alone would pass.
    """
    if not sides:
        return "The design is no longer registered."
    if len({_side_key(side) for side in sides}) > 1:
        return None
    if (country := sides[0]).document:
        return f"{country.name} is the {country.side} of a document that has no other side." if country.side else None
    unpaired = (other for other, *partners in documents if not partners and (other.side or not other.document))
    other = next((other for other in unpaired if _may_be_sides(country.name, other.name)), None)
    return f"{country.name} and {other.name} may be the sides of one document." if other else None


def _may_be_sides(name: str, other: str) -> bool:
    """True for `estonia-a` and `estonia-b`, or for a front and a back. False for `usa-texas` and `usa-ohio`."""
    side, other_side = SIDE.search(name), SIDE.search(other)
    if side and other_side:
        return bool(side["front"]) != bool(other_side["front"])
    words, other_words = _words(name), _words(other)
    return words[:1] == other_words[:1] and any(map(SIDE_HINT.fullmatch, {*words} ^ {*other_words}))


def _words(name: str) -> list[str]:
    spaced = re.sub(rf"{_CAMEL_HUMP}|(?=(?:front|back|rear)(?:side)?$)", " ", name, flags=re.IGNORECASE)
    return re.findall(rf"v\d+|{_LETTER}+|\d+", spaced.casefold())


def _by_document(countries: Iterable[Country]) -> dict[str, list[Country]]:
    documents = defaultdict(list)
    for country in countries:
        documents[_key(document_of(country))].append(country)
    return dict(documents)


def _side_key(country: Country) -> tuple[str, str]:
    """Countries that are stated to be the same side are alternatives, such as two editions of a front."""
    return ("side", country.side.casefold()) if country.side else ("country", country.name)


def _without_side(name: str) -> str:
    return SIDE.sub("", name).lstrip(" -_.") if SIDE.search(name) else name


def _key(document: str) -> str:
    """Ignores case and punctuation. Otherwise `US-ID-front` and `us_id-back` would each pass as a whole document."""
    return re.sub(r"[\W_]+", "", document.casefold())
