"""Files that are served as they are."""

from collections.abc import Mapping
from pathlib import Path

from fastapi import HTTPException, Response

# Not `mimetypes`: it asks the system, and Windows may call a script plain text, which `nosniff` then blocks.
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/json",
    ".svg": "image/svg+xml",
    ".jpg": "image/jpeg",
}


def static_file(files: Mapping[str, Path], name: str) -> Response:
    """Only a listed name is served, so none can lead out of its folder."""
    if name not in files:
        raise HTTPException(404)
    return Response(files[name].read_bytes(), media_type=MEDIA_TYPES.get(files[name].suffix))
