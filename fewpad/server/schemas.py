"""What the service takes and answers, for OpenAPI."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, RootModel

from fewpad.results import Country, DocumentVerdict, Verdict

UPLOAD_PROBLEMS = (408, 413, 415, 429)
FILE = {"type": "string", "format": "binary"}
BASE64 = {"type": "string", "description": "Base64, or a data URL"}
PNG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/png": {}}}}
HTML: dict[int | str, dict[str, Any]] = {200: {"content": {"text/html": {}}}}


@dataclass(frozen=True)
class Display:
    """A verdict for a person to read. Pictures are data URLs. Only the admin gets the evidence."""

    sentence: str
    notes: list[str]
    picture: str  # the card with a margin, outlined
    caption: str
    insets: dict[str, str]
    cues: dict[str, float]  # by plain title


@dataclass(frozen=True)
class CheckedPhoto(Verdict):
    """A verdict. Only a caller with the admin token gets its cues, and a picture of them."""

    explanation: str | None = None  # a PNG, in base64
    display: Display | None = None


@dataclass(frozen=True)
class CheckedDocument(DocumentVerdict):
    sides: tuple[CheckedPhoto, ...]


@dataclass(frozen=True)
class Preview:
    picture: str  # a data URL


@dataclass(frozen=True)
class Registration:
    country: Country
    remarks: list[str]


@dataclass(frozen=True)
class Count:
    cases: int


@dataclass(frozen=True)
class Caller:
    role: Literal["check", "admin"]


class ErasureRequest(BaseModel):
    """A subject's id, a case's reference, or a country and ids of its shots."""

    model_config = ConfigDict(extra="forbid")

    subject: str | None = None
    case: str | None = None
    country: str | None = None
    shots: list[int] = []
    force: bool = False


class LabelledVerdicts(RootModel[list[dict[str, Any]]]):
    """Answers of `/check`, each with a `label` and, if it is known, a `subject`."""


@dataclass(frozen=True)
class Problem:
    detail: str


def problems(*codes: int) -> dict[int | str, dict[str, Any]]:
    return {code: {"model": Problem} for code in (401, 403, 422, 503, *codes)}


def _body(description: str | None, schemas: dict[str, Any]) -> dict[str, Any]:
    content = {media: {"schema": schema} for media, schema in schemas.items()}
    return {"requestBody": {"required": True, "description": description or "", "content": content}}


def json_body(schema: type[BaseModel]) -> dict[str, Any]:
    return _body(schema.__doc__, {"application/json": schema.model_json_schema()})


def _photos(*fields: str, many: bool = True) -> dict[str, Any]:
    return {
        media: {"type": "object", "properties": dict.fromkeys(fields, {"type": "array", "items": one} if many else one)}
        for media, one in (("multipart/form-data", FILE), ("application/json", BASE64))
    }


ONE_PHOTO = _body("A photo, a PDF or a clip.", {"application/octet-stream": FILE, **_photos("photo", many=False)})
PHOTOS = _body("Photos, under any field.", _photos("photo"))
TABLE = _body("Its columns are `case` and `label`, and may be `attempt` and `side`.", {"text/csv": {"type": "string"}})
SUPPORT_SET = _body(
    "Each file's field is its class, or `class/subject`. Any other field is another attack species.",
    _photos("bona_fide", "print", "screen"),
)
