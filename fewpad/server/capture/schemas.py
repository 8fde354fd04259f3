"""What the routes of sessions take and answer."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from fewpad.server.capture.sessions import SessionVerdict


class SessionRequest(BaseModel):
    """Each field is optional. `country` is the claimed document, or a list of which any will do."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    country: str | Annotated[list[str], Field(max_length=1000)] | None = None
    subject: str | None = Field(None, pattern=r"\S")  # a blank one would escape the limit on a subject's tries
    case: str | None = None
    allow_upload: bool = False
    tries: int = Field(3, ge=1, le=10)
    minutes: int = Field(15, ge=1, le=1440)


@dataclass(frozen=True)
class OpenedSession:
    id: str
    token: str
    url: str


class SessionReport(BaseModel):
    """For staff alone."""

    id: str
    state: Literal["open", "done", "expired"]
    case: str | None
    allow_upload: bool
    expires: str  # UTC, in ISO 8601
    tries_left: int
    verdict: SessionVerdict | None  # the latest, except that nothing overturns an attack
    tries: list[SessionVerdict]


@dataclass(frozen=True)
class Link:
    allow_upload: bool


@dataclass(frozen=True)
class Reply:
    """All that a customer is told of a try."""

    status: Literal["retry", "done"]
    message: str
    code: str  # the message's key among the texts
