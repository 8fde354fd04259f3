"""The classes and subjects of a support set, and the names that people give them."""

import difflib
import hashlib
import re
import unicodedata
from collections.abc import Collection

from fewpad.errors import DataError

BONA_FIDE = "bona_fide"
SPECIMEN = "specimen"
COMPOSITE = "composite"
UNCLEAR = "unclear"  # a case's label, if the reviewer cannot tell. It is no class
STANDARD_SPECIES = ("print", "screen", "pvc", COMPOSITE)
LONGEST_CLASS = 200

_SPELLINGS = {
    **dict.fromkeys(("bonafide", "genuine", "real"), BONA_FIDE),
    **{name: name for name in (SPECIMEN, *STANDARD_SPECIES)},
    "printed": "print",
}
# Names like these are refused. Read as an attack species, they would teach the detector to reject real cards.
_NEAR_BONA_FIDE = (
    *("bonafide", "genuine", "real", "original", "authentic", "live", "legit", "legitimate", "valid", "true"),
    *("good", "normal", "bona", "bf", "ok", "or", "orig", "echt", "autentico", "genuino", "verdadero"),
    *("fide", "clean", "physical"),
)
_SILENT_ON_CLASS = {"", "front", "back", "positive", "negative", "accepted", "pass"}
# What people, spreadsheets and databases write where there is no label yet.
_PLACEHOLDER = re.compile(
    r"n[ad]|nan|nat|null|nil|none|undefined|missing|blank|empty|error|unk|tb[acd]|todo|skip(ped)?|ignored?|maybe"
    r"|un(known|sure|clear|certain|decided|labell?ed|reviewed|checked|verified|sorted|classified)|inconclusive"
    r"|pending.*|(in|under|to|needs?|manual)?review|value|ref|div|name|num"
)
# Decisions are no labels: a photo that was `approved` may still be an attack.
_DECISION = re.compile(
    r"(auto|manually)?(approved?|pass(ed)?|verified|validated|confirmed|cleared|accept(ed)?|allow(ed)?|trusted|safe"
    r"|success(ful)?|correct|match(ed)?|okay|yes|y|n|false)"
)
_NEGATIONS = {"non", "not", "no"}
_FILLERS = {"photo", "photos", "image", "images", "card", "cards", "attack", "attacks", "samples"}


def is_attack(label: str) -> bool:
    return label not in (BONA_FIDE, SPECIMEN)


def class_named(name: str, *, is_stored: bool = False) -> str:
    """The class that a folder or key stands for. Raises where it may be a misspelt `bona_fide` or `specimen`.

    A stored class may be a placeholder such as `unknown` or `approved`, since earlier releases took those.
    """
    if len(name) > LONGEST_CLASS:
        raise DataError(f"The class {name[:40]!r}... has over {LONGEST_CLASS} characters.")
    plain = "".join(part for part in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(part))
    words = re.findall(r"[^\W\d_]+", plain)
    joined = "".join(word for word in words if word not in _FILLERS)
    if known := _SPELLINGS.get(joined) or _SPELLINGS.get(joined.removesuffix("s")):
        if "attack" in plain and not is_attack(known):
            raise DataError(f"The class {name!r} is ambiguous: name it {known!r} or after the attack species.")
        return known
    is_silent = joined in _SILENT_ON_CLASS or (
        not is_stored and (_PLACEHOLDER.fullmatch(joined) or _DECISION.fullmatch(joined))
    )
    if is_silent and "attack" not in plain:
        raise DataError(f"The class {name!r} does not say what it holds: name it 'bona_fide' or after an attack.")
    if not name.isprintable():
        raise DataError(f"The class {name!r} has characters that are not text. Rename it.")
    if words[0] in _NEGATIONS or re.fullmatch("non?(attack|spoof|fake)s?", words[0]):
        if not any(_resembles(word, _NEAR_BONA_FIDE) for word in ("".join(words[1:]), *words[1:])):
            raise DataError(
                f"The class {name!r} could mean 'bona_fide'. Rename it to that, or after its attack species."
            )
    else:
        for meant, spellings in ((BONA_FIDE, _NEAR_BONA_FIDE), (SPECIMEN, (SPECIMEN, "template"))):
            if any(_resembles(word, spellings) for word in (joined, *words)):
                raise DataError(
                    f"The class {name!r} could mean {meant!r}. Rename it to that, or, if it holds attacks, "
                    "to a name that is plainly an attack, such as 'print'."
                )
    return "_".join(re.findall(r"[^\s_\-]+", unicodedata.normalize("NFC", name.casefold())))


def known_class(label: str, classes: Collection[str] = ()) -> str:
    """For a label in a table, where any word may turn up: it must be a standard class, or one of `classes`."""
    known = {BONA_FIDE, SPECIMEN, *STANDARD_SPECIES, "attack", "unknown_attack", *classes}
    if (name := label if label in known else class_named(label)) not in known:
        raise DataError(f"The label {label!r} is no known class. Use one of {', '.join(sorted(known))}.")
    return name


class StoredSubject(str):
    """A digest that was read from a registry. It stands for its subject wherever an id is asked for."""


def subject_digest(subject: object) -> str | None:
    """An id may be a person's name, so only this digest is stored. A blank id counts as none."""
    if isinstance(subject, StoredSubject):
        return str(subject)
    plain = unicodedata.normalize("NFC", "" if subject is None else str(subject)).strip().casefold()
    return hashlib.sha256(f"fewpad subject {plain}".encode(errors="replace")).hexdigest()[:32] if plain else None


def _resembles(word: str, spellings: tuple[str, ...]) -> bool:
    long_enough = [spelling for spelling in spellings if len(spelling) > 3]
    return (
        word in spellings
        or any(spelling in word for spelling in spellings if len(spelling) > 6)
        or bool(difflib.get_close_matches(word, long_enough, cutoff=0.75))
    ) and word not in ("replay", "unreal", "invalid", "inauthentic")
