"""A case's reference, and whose case it is."""

import hashlib
import unicodedata
from dataclasses import dataclass
from typing import Self
from uuid import UUID

from fewpad.classes import subject_digest
from fewpad.errors import CaseError
from fewpad.storage.cases import stand_in_subject

MAX_LENGTH = 200
# Starts the reference of a case that was kept because of its verdict, as the page's marks are. It is no random draw.
HAND_PICKED = "hand-picked-"


def valid_reference(reference: object) -> str:
    """A number or a UUID stands for its text."""
    if isinstance(reference, bool) or not isinstance(reference, str | int | UUID):
        raise CaseError(f"A case's reference is text, not a {type(reference).__name__}.")
    text = unicodedata.normalize("NFC", str(reference)).strip()
    if not 0 < len(text) <= MAX_LENGTH or not text.isprintable():
        raise CaseError(f"A case's reference needs 1 to {MAX_LENGTH} printable characters, unlike {text[:40]!r}.")
    return text


def draw_of(reference: str) -> int:
    """The case's place in the order of the random sample. It owes nothing to the photo or its score."""
    return int.from_bytes(hashlib.sha256(reference.encode()).digest()[:7])


@dataclass(frozen=True)
class Sender:
    """Who sent an upload, as far as the caller has said."""

    reference: str | None = None
    subject: str | None = None  # a digest

    @classmethod
    def of(cls, case: object, subject: object) -> Self:
        return cls(None if case is None else valid_reference(case), subject_digest(subject))

    @classmethod
    def stored(cls, reference: str, subject: str) -> Self:
        return cls(reference, None if subject == stand_in_subject(reference) else subject)

    def __bool__(self) -> bool:
        return bool(self.reference or self.subject)

    def is_same(self, other: "Sender") -> bool | None:
        """None if a subject is missing, and so there is no telling."""
        if self.subject and other.subject:
            return self.subject == other.subject
        return True if self.reference == other.reference else None
