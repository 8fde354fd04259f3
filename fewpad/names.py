"""The names that users give to countries, and the ids that they give to subjects."""

import hashlib
import unicodedata

from fewpad.errors import SupportError

MAX_NAME_LENGTH = 200


def normal_name(name: object) -> str:
    """In Unicode's NFC, since macOS writes the é of a folder's name as two characters and a keyboard as one."""
    return unicodedata.normalize("NFC", str(name)).strip().encode(errors="replace").decode()


def valid_name(name: str, of: str = "country") -> str:
    name = normal_name(name)
    if not 0 < len(name) <= MAX_NAME_LENGTH or any(unicodedata.category(letter) == "Cc" for letter in name):
        raise SupportError(f"A {of}'s name needs 1 to {MAX_NAME_LENGTH} printable characters, unlike {name[:80]!r}.")
    return name


def subject_digest(subject: object) -> str | None:
    """An id may be a person's name, so only this digest is stored. A blank id counts as none."""
    plain = unicodedata.normalize("NFC", "" if subject is None else str(subject)).strip().casefold()
    return hashlib.sha256(f"fewpad subject {plain}".encode(errors="replace")).hexdigest()[:32] if plain else None
