"""What the service takes and answers, for OpenAPI."""

from dataclasses import dataclass
from typing import Any

from fewpad.results import Country, Verdict

FILE = {"type": "string", "format": "binary"}


@dataclass(frozen=True)
class CheckedPhoto(Verdict):
    """A verdict. Only a caller with the admin token gets its cues, and a picture of them."""

    explanation: str | None = None  # a PNG, in base64


@dataclass(frozen=True)
class Registration:
    country: Country
    remarks: list[str]


@dataclass(frozen=True)
class Problem:
    detail: str


def problems(*codes: int) -> dict[int | str, dict[str, Any]]:
    return {code: {"model": Problem} for code in (401, 403, 422, 503, *codes)}


def _multipart(fields: dict[str, Any]) -> dict[str, Any]:
    return {"multipart/form-data": {"schema": {"type": "object", "properties": fields}}}


ONE_PHOTO = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": FILE}, **_multipart({"photo": FILE})},
    }
}
SUPPORT_SET = {
    "requestBody": {
        "required": True,
        "description": "Each file's field is its class, or `class/subject`. Any other field is another attack species.",
        "content": _multipart({label: {"type": "array", "items": FILE} for label in ("bona_fide", "print", "screen")}),
    }
}
