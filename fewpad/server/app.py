"""The HTTP service. Photos arrive only as bytes in a request, and are neither stored nor logged."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import numpy as np
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from fewpad import __version__
from fewpad.registry.registry import Registry
from fewpad.server import cases, checking, maintenance
from fewpad.server.context import Access, IsAdmin, Running, Service, authenticate
from fewpad.server.limits import Intake, Limits
from fewpad.server.monitoring import Metrics, Observed
from fewpad.server.refusals import REFUSALS, log, refusal, require_known_parameters
from fewpad.server.schemas import Caller, problems

PAGE_FILES = {path.name: path for path in Path(__file__).with_name("page").iterdir()}
# Not `mimetypes`: it asks the system, and Windows may call a script plain text, which `nosniff` then blocks.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

router = APIRouter(responses=problems())
page_router = APIRouter(include_in_schema=False)  # the page's files need no token, and hold nothing of the registry


def create_app(registry: Registry, access: Access, limits: Limits, photo_url: str | None = None) -> FastAPI:
    intake = Intake(limits)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        if registry.model_warning:
            log.warning("%s", registry.model_warning)
        with intake.pool:
            intake.pool.submit(_warm_up, registry).result()
            yield

    app = FastAPI(
        title="fewpad",
        version=__version__,
        lifespan=lifespan,
        exception_handlers={error_class: refusal for error_class, *_ in REFUSALS},
        docs_url=None,  # FastAPI's own documentation pages load scripts from other hosts
        redoc_url=None,
        # Or FastAPI would give every request, with its query, to any OpenTelemetry provider in the process.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = Service(registry, access, intake, metrics := Metrics(intake), photo_url)
    app.add_middleware(Observed, metrics=metrics)
    for routes in (checking.router, cases.router, maintenance.router, router):
        app.include_router(routes, dependencies=[Depends(require_known_parameters)])
    app.include_router(page_router)
    return app


def _warm_up(registry: Registry) -> None:
    """So that no caller waits for a download, or for the networks to load."""
    blank = np.full((256, 400, 3), 128, np.uint8)
    for cropped in (True, False) if registry.model.finder else (True,):
        registry.identify(blank, cropped=cropped)


@router.get("/health")
def health(service: Running) -> dict[str, str]:
    """Needs no token. It answers once the networks are loaded, and for as long as the store can be read."""
    return {"status": "ok", "model": service.registry.model.fingerprint}


@router.get("/role")
async def role(is_admin: IsAdmin) -> Caller:
    """What the caller's token allows."""
    return Caller("admin" if is_admin else "check")


@router.get("/metrics", dependencies=[Depends(authenticate)], response_class=Response)
def prometheus(service: Running) -> Response:
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@page_router.get("/")
def page() -> Response:
    return page_file("index.html")


@page_router.get("/page/{name}")
def page_file(name: str) -> Response:
    if name not in PAGE_FILES:
        raise HTTPException(404)
    return Response(PAGE_FILES[name].read_bytes(), media_type=MEDIA_TYPES.get(PAGE_FILES[name].suffix))
