"""The viewfinder's files, and which other sites may use them. They need no token, and hold nothing of the registry."""

import json
import re

from fastapi import APIRouter, Response
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from fewpad.server.capture.context import Capturing
from fewpad.server.capture.settings import VIEWFINDER
from fewpad.server.static import static_file

FILES = {path.name: path for path in VIEWFINDER.iterdir() if not path.name.startswith("demo")}
CUSTOMER_PATHS = re.compile(r"/capture/.*|/sessions/\w+/(link|previews|photos)")

router = APIRouter(prefix="/capture", include_in_schema=False)


@router.get("/")
async def link_page() -> Response:
    return static_file(FILES, "index.html")


@router.get("/texts.js")
async def texts(capture: Capturing) -> Response:
    """A module, so that the texts are there before the connection can be lost."""
    return Response(f"export default {json.dumps(capture.settings.texts)};", media_type="text/javascript")


@router.get("/{name}")
async def viewfinder_file(name: str) -> Response:
    return static_file(FILES, name)


class Embeddable:
    """Lets the listed origins call the customer's routes from a browser, and none of the staff's."""

    def __init__(self, app: ASGIApp, origins: tuple[str, ...]) -> None:
        self._app = app
        self._shared = CORSMiddleware(app, origins, ("GET", "POST"), ("Authorization",))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._shared if CUSTOMER_PATHS.fullmatch(scope.get("path", "")) else self._app)(scope, receive, send)
