"""The HTTP service. Photos arrive only as bytes in a request, and are neither stored nor logged."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

import numpy as np
from fastapi import APIRouter, Depends, FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from fewpad import __version__
from fewpad.registry.registry import Registry
from fewpad.server import cases, checking, maintenance
from fewpad.server.capture import files, routes
from fewpad.server.capture.context import Capture
from fewpad.server.capture.settings import CaptureSettings
from fewpad.server.context import Access, IsAdmin, Running, Service, authenticate
from fewpad.server.limits import Intake, Limits
from fewpad.server.monitoring import Metrics, Observed
from fewpad.server.refusals import REFUSALS, log, refusal, require_known_parameters
from fewpad.server.schemas import Caller, problems
from fewpad.server.static import static_file

PAGE_FILES = {path.name: path for path in Path(__file__).with_name("page").iterdir()}

router = APIRouter(responses=problems())
page_router = APIRouter(include_in_schema=False)  # the page's files need no token, and hold nothing of the registry


def create_app(
    registry: Registry,
    access: Access,
    limits: Limits,
    photo_url: str | None = None,
    capture: CaptureSettings | None = None,
) -> FastAPI:
    intake, capture = Intake(limits), capture or CaptureSettings()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        if registry.model_warning:
            log.warning("%s", registry.model_warning)
        with intake.pool, closing(app.state.capture):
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
    app.state.capture = Capture(registry, capture, limits)
    app.add_middleware(files.Embeddable, origins=capture.embed_origins)
    app.add_middleware(Observed, metrics=metrics)
    for each in (checking.router, routes.router, cases.router, maintenance.router, router):
        app.include_router(each, dependencies=[Depends(require_known_parameters)])
    app.include_router(page_router)
    app.include_router(files.router)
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
    return static_file(PAGE_FILES, name)
