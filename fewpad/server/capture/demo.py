"""The page of `fewpad demo --serve`: a customer's view beside the staff's, with drawn cards in place of a camera."""

from pathlib import Path

from fastapi import APIRouter, Response

from fewpad.server.capture.settings import VIEWFINDER
from fewpad.server.static import static_file


def demo_router(photos: Path) -> APIRouter:
    """`photos` has `front-bona_fide.jpg`, `back-print.jpg` and so on."""
    router = APIRouter(prefix="/demo", include_in_schema=False)
    files = {path.name: path for path in (*VIEWFINDER.glob("demo*"), *photos.iterdir())}

    @router.get("/{name:path}")
    def demo_file(name: str) -> Response:
        return static_file(files, name or "demo.html")

    return router
