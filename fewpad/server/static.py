"""The page's files. They need no token, and hold nothing of the registry."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

FILES = {path.name: path for path in Path(__file__).with_name("page").iterdir()}
# Not `mimetypes`: it asks the system, and Windows may call a script plain text, which `nosniff` then blocks.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

router = APIRouter(include_in_schema=False)


@router.get("/")
def page() -> Response:
    return page_file("index.html")


@router.get("/page/{name}")
def page_file(name: str) -> Response:
    if name not in FILES:
        raise HTTPException(404)
    return Response(FILES[name].read_bytes(), media_type=MEDIA_TYPES.get(FILES[name].suffix))
