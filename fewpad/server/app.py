"""The HTTP service. Photos arrive only as bytes in a request, and are neither stored nor logged."""

import asyncio
import base64
import io
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from fewpad import errors
from fewpad.parallel import usable_cores, worker_pool
from fewpad.registry.registry import Registry
from fewpad.results import Country, Identification
from fewpad.server.access import Access, Bearer
from fewpad.server.limits import MOST_SUPPORT_PHOTOS, SUPPORT_BYTES_FACTOR, Admission, Limits, Photo, photos_in
from fewpad.server.monitoring import Metrics, Observed
from fewpad.server.parameters import require_known_parameters
from fewpad.server.schemas import ONE_PHOTO, SUPPORT_SET, CheckedPhoto, Registration, problems

Result = TypeVar("Result")

PAGE = Path(__file__).with_name("page")
UPLOAD_PROBLEMS = (408, 413, 429)


def create_app(registry: Registry, access: Access, limits: Limits) -> FastAPI:
    pool, admission = worker_pool(), Admission(usable_cores() + limits.queue)
    metrics = Metrics(lambda: admission.taken)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with pool:
            pool.submit(_warm_up, registry).result()
            yield

    # FastAPI's own documentation pages load scripts from other hosts.
    app = FastAPI(title="fewpad", version=version("fewpad"), lifespan=lifespan, docs_url=None, redoc_url=None)
    app.router.dependencies.append(Depends(require_known_parameters))
    app.add_middleware(Observed, metrics=metrics)
    app.add_exception_handler(errors.FewpadError, _refusal)
    app.add_exception_handler(RequestValidationError, _refusal)

    async def caller_is_admin(request: Request, bearer: Bearer) -> bool:
        return access.is_admin(request, bearer)

    async def admin(is_admin: Annotated[bool, Depends(caller_is_admin)]) -> None:
        if not is_admin:
            raise HTTPException(403, "This needs the admin token.")

    anyone, only_admin = [Depends(caller_is_admin)], [Depends(admin)]

    async def with_photos(request: Request, work: Callable[[list[Photo]], Result], *, many: bool = False) -> Result:
        def within_limits(photos: list[Photo]) -> Result:
            for photo in photos:
                photo.require_within(limits)
            return work(photos)

        most = (SUPPORT_BYTES_FACTOR * limits.photo_bytes, MOST_SUPPORT_PHOTOS) if many else (limits.photo_bytes, 1)
        with admission.place():
            return await asyncio.wrap_future(pool.submit(within_limits, await photos_in(request, *most)))

    @app.post("/check", responses=problems(404, *UPLOAD_PROBLEMS), openapi_extra=ONE_PHOTO)
    async def check(
        request: Request,
        is_admin: Annotated[bool, Depends(caller_is_admin)],
        country: str | None = None,
        cropped: bool = False,
        verify_type: bool = True,
        explain: bool = False,
    ) -> CheckedPhoto:
        """Judge one photo. Never pass the score on to the person being checked."""
        options: dict[str, Any] = {"country": country, "cropped": cropped, "verify_type": verify_type}
        await admin(is_admin or not explain)

        def judge(photos: list[Photo]) -> CheckedPhoto:
            if not explain:
                verdict = registry.check(photos[0], **options)
                return CheckedPhoto(**asdict(verdict if is_admin else replace(verdict, cues={})))
            verdict, picture = registry.explain(photos[0], **options)
            picture.save(png := io.BytesIO(), "PNG")
            return CheckedPhoto(**asdict(verdict), explanation=base64.b64encode(png.getvalue()).decode())

        checked = await with_photos(request, judge)
        metrics.verdicts.labels(checked.outcome).inc()
        return checked

    @app.post("/identify", dependencies=anyone, responses=problems(*UPLOAD_PROBLEMS), openapi_extra=ONE_PHOTO)
    async def identify(request: Request, cropped: bool = False) -> Identification:
        """Name the card's design, without judging whether it is an attack."""
        return await with_photos(request, lambda photos: registry.identify(photos[0], cropped=cropped))

    @app.get("/countries", dependencies=anyone, responses=problems())
    def list_countries() -> list[Country]:
        return registry.countries()

    @app.put(
        "/countries/{name:path}",
        dependencies=only_admin,
        responses=problems(409, *UPLOAD_PROBLEMS),
        openapi_extra=SUPPORT_SET,
    )
    async def register(request: Request, name: str, cropped: bool = False, replace: bool = False) -> Registration:
        """Register a design from its support set."""

        def put(photos: list[Photo]) -> Registration:
            support: dict[str, dict[Any, list[Photo]]] = {}
            for photo in photos:
                label, _, subject = photo.field.partition("/")
                support.setdefault(label, {}).setdefault(subject or None, []).append(photo)
            remarks: list[str] = []
            country = registry.register_country(
                support, name, cropped=cropped, replace=replace, on_remarks=remarks.extend
            )
            return Registration(country, remarks)

        return await with_photos(request, put, many=True)

    @app.delete("/countries/{name:path}", status_code=204, dependencies=only_admin, responses=problems(404))
    def remove(name: str) -> None:
        """Remove a country for good."""
        registry.remove(name)

    @app.get("/health", responses=problems())
    def health() -> dict[str, str]:
        """Needs no token. It answers once the networks are loaded, and for as long as the store can be read."""
        return {"status": "ok", "model": registry.model.fingerprint}

    @app.get("/metrics", dependencies=anyone, response_class=Response, responses=problems())
    def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(PAGE / "index.html")

    app.mount("/page", StaticFiles(directory=PAGE), name="page")
    return app


def _warm_up(registry: Registry) -> None:
    """So that no caller waits for a download or an export."""
    blank = np.full((256, 400, 3), 128, np.uint8)
    for cropped in (True, False) if registry.model.finder else (True,):
        registry.identify(blank, cropped=cropped)


def _refusal(_: Request, error: Exception) -> Response:
    """The server's own paths stay in its log."""
    status, detail = 422, str(error)
    if isinstance(error, RequestValidationError):
        detail = "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
    elif isinstance(error, errors.UnknownCountryError):
        status, detail = 404, "No country of that name is registered."
    elif isinstance(error, errors.RegistryError | errors.ModelError) and not isinstance(
        error, errors.MissingFinderError
    ):
        logging.getLogger("uvicorn.error").error("%s", error)
        status, detail = 503, "The registry or its model cannot be used. The service's log says why."
    elif isinstance(error, errors.ImageTooLargeError | errors.CountryExistsError):
        status = 413 if isinstance(error, errors.ImageError) else 409
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)
