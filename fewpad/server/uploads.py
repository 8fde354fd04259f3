"""The photos in a request's body. They stay in memory, and nothing that a caller sends is a path or an address."""

import base64
import io
import json
from collections import Counter
from collections.abc import Callable
from typing import Any

from fastapi import HTTPException
from pydantic import TypeAdapter
from python_multipart.multipart import FormParser, parse_options_header

from fewpad.inputs.sources import DATA_URL

JSON, FORM = "application/json", "multipart/form-data"
JSON_BODY = TypeAdapter(dict[str, str | list[str]])

Take = Callable[[str, bytes], None]  # a field, and its content


class Photo(io.BytesIO):
    """Messages call it by its field and number. The caller's own file name is never kept."""

    def __init__(self, content: bytes, field: str, number: int) -> None:
        super().__init__(content)
        self.field, self.name, self.length = field, f"{field[:60]} {number}", len(content)


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def photos_in(body: bytes, content_type: str, max_photos: int) -> list[Photo]:
    """The parts of a form, the values of a JSON object, or else the body itself."""
    photos, numbers = list[Photo](), Counter[str]()

    def take(field: str, content: bytes) -> None:
        if len(photos) == max_photos:
            limit = "one photo" if max_photos == 1 else f"at most {max_photos} photos"
            raise HTTPException(422, f"Send {limit} at a time. Options such as `cropped` go in the query string.")
        numbers[field] += 1
        photos.append(Photo(content, field, numbers[field]))

    if media_type(content_type) == FORM:
        _read_form(body, content_type, take)
    elif media_type(content_type) == JSON:
        _read_json(body, take)
    else:
        take("photo", body)
    if not photos:
        raise HTTPException(422, "The request holds no photo.")
    return photos


def parsed_json(body: bytes) -> Any:
    """Parsers keep only the last of a repeated key, so `{"photo": a, "photo": b}` would pass without `a`."""

    def fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise HTTPException(422, f"The JSON gives {key[:60]!r} twice. Give it once, with a list for several.")
        return dict(pairs)

    try:
        return json.loads(body, object_pairs_hook=fields)
    except (ValueError, RecursionError):
        raise HTTPException(422, "The body is not valid JSON.") from None


def _read_json(body: bytes, take: Take) -> None:
    try:
        fields = JSON_BODY.validate_python(parsed_json(body))
    except ValueError:  # its message would repeat the photo
        raise HTTPException(422, 'A JSON body maps each field to base64, as in {"photo": "/9j/4AAQ..."}.') from None
    for field, texts in fields.items():
        for text in [texts] if isinstance(texts, str) else texts:
            packed = "".join((text[url.end() :] if (url := DATA_URL.match(text)) else text).split()).rstrip("=")
            try:
                take(field, base64.b64decode(packed + "=" * (-len(packed) % 4), "-_", validate=True))
            except ValueError:
                raise HTTPException(422, f"The field {field[:60]!r} holds neither base64 nor a data URL.") from None


def _read_form(body: bytes, content_type: str, take: Take) -> None:
    """Starlette's parser would read a part with no file name as text, and spool a large one to disk."""
    ends: list[bool] = []
    try:
        FormParser(
            FORM,
            on_field=lambda part: take((part.field_name or b"").decode(), part.value or b""),
            on_file=lambda part: take((part.field_name or b"").decode(), part.file_object.getvalue()),  # type: ignore[union-attr]
            on_end=lambda: ends.append(True),
            boundary=parse_options_header(content_type)[1].get(b"boundary"),
            config={"MAX_MEMORY_FILE_SIZE": len(body), "MAX_FIELD_SIZE": len(body)},
        ).write(body)
    except ValueError:
        ends.clear()
    if not ends:
        raise HTTPException(422, "The form is cut off or malformed.")
