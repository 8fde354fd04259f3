"""Parameters that several routes take."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Header, HTTPException, Query

SUBJECT_HEADER = Header(alias="Fewpad-Subject", description="Whose card it is: a subject's id, percent-encoded.")

Reference = Annotated[str | None, Query(description="Your reference for this upload. With it, a case is kept.")]
Day = Annotated[str | None, Query(description="A date or a time in ISO 8601, in UTC.", examples=["2026-01-31"])]


async def _subject(sent: Annotated[str | None, SUBJECT_HEADER] = None) -> str | None:
    """In a header, since proxies log addresses. It is read strictly: an id that was misread could never be erased."""
    try:
        return None if sent is None else unquote(sent.encode("ascii"), errors="strict")
    except UnicodeError:
        raise HTTPException(422, "The header Fewpad-Subject takes percent-encoded UTF-8.") from None


Subject = Annotated[str | None, Depends(_subject)]
