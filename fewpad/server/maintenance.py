"""The routes that read and change a country's shots, history and threshold. All need the admin token.

They take the country as a parameter, since a name may hold a slash.
"""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request

from fewpad.results import Country, Erasure, Finding, Shot, Version
from fewpad.server.context import Running, Service, require_admin
from fewpad.server.schemas import (
    SUPPORT_SET,
    UPLOAD_PROBLEMS,
    ErasureRequest,
    LabelledVerdicts,
    Registration,
    json_body,
    problems,
)
from fewpad.server.uploads import Photo

MAX_SUPPORT_PHOTOS = 64
MAX_CALIBRATION_PHOTOS = 2000

Latest = Annotated[int | None, Query(description="The newest version that you saw. If there is a newer one: 409.")]

router = APIRouter(dependencies=[Depends(require_admin)], responses=problems(404, 409, *UPLOAD_PROBLEMS))


def support_in(photos: list[Photo]) -> dict[str, dict[Any, list[Photo]]]:
    """By class and subject, which each photo's field names."""
    support: dict[str, dict[Any, list[Photo]]] = {}
    for photo in photos:
        label, _, subject = photo.field.partition("/")
        support.setdefault(label, {}).setdefault(subject or None, []).append(photo)
    return support


def registration(change: Callable[..., Country], *arguments: object) -> Registration:
    """Make a change, and collect its remarks."""
    remarks: list[str] = []
    return Registration(change(*arguments, on_remarks=remarks.extend), remarks)


async def with_support(
    service: Service, request: Request, change: Callable[..., Country], max_photos: int = MAX_SUPPORT_PHOTOS
) -> Registration:
    return await service.intake.run(request, lambda photos: registration(change, support_in(photos)), max_photos)


@router.put("/countries/{name:path}", openapi_extra=SUPPORT_SET)
async def register(
    service: Running,
    request: Request,
    name: str,
    cropped: bool = False,
    replace: bool = False,
    force: bool = False,
    document: str | None = None,
    side: str | None = None,
    latest: Latest = None,
) -> Registration:
    """Register a design from its support set."""
    options: dict[str, Any] = {"cropped": cropped, "replace": replace, "force": force, "latest": latest}
    change = partial(service.registry.register_country, name=name, document=document, side=side, **options)
    return await with_support(service, request, change)


@router.delete("/countries/{name:path}", status_code=204)
def remove(service: Running, name: str, latest: Latest = None) -> None:
    """Remove a country for good, with its history."""
    service.registry.remove(name, latest=latest)


@router.post("/rename")
def rename(service: Running, country: str, to: str) -> Country:
    """Give a country another name. It keeps its history."""
    return service.registry.rename(country, to)


@router.put("/document")
def set_document(service: Running, country: str, document: str | None = None, side: str | None = None) -> Country:
    """State which document and side a country is. With no document, they are read from its name."""
    return service.registry.set_document(country, document, side)


@router.get("/shots")
def shots(service: Running, country: str) -> list[Shot]:
    """A country's support set: ids and classes. No photo is kept."""
    return service.registry.shots(country)


@router.post("/shots", openapi_extra=SUPPORT_SET)
async def add_shots(
    service: Running, request: Request, country: str, cropped: bool = False, force: bool = False
) -> Registration:
    """Add photos to a country's support set."""
    change = partial(service.registry.add_shots, country, cropped=cropped, force=force)
    return await with_support(service, request, change)


@router.delete("/shots")
def remove_shots(service: Running, country: str, id: Annotated[list[int], Query()]) -> Country:
    """Take shots out of the support set. They stay in the history."""
    return service.registry.remove_shots(country, id)


@router.get("/history")
def history(service: Running, country: str) -> list[Version]:
    """A country's versions, the oldest first."""
    return service.registry.history(country)


@router.post("/rollback")
def rollback(
    service: Running, country: str, version: int | None = None, latest: Latest = None, shots_only: bool = False
) -> Country:
    """Bring back a version, as a new one. By default, the one before. `shots_only` keeps the present settings."""
    return service.registry.rollback(country, version, latest=latest, shots_only=shots_only)


@router.post("/erase", openapi_extra=json_body(ErasureRequest))
async def erase(service: Running, request: Request) -> Erasure:
    """Erase a subject, a case or a country's shots for good. The id is in the body, since proxies log addresses."""
    return await service.intake.run_on_json(request, ErasureRequest, lambda body: service.registry.erase(**dict(body)))


@router.post("/doctor")
def doctor(service: Running) -> list[Finding]:
    """Check the store, rebuild the indices, and list what deserves a look."""
    return service.registry.doctor()


@router.put("/threshold")
def set_threshold(service: Running, country: str, threshold: float, force: bool = False) -> Country:
    """Set it by hand. One below the country's `min_threshold` needs `force`."""
    return service.registry.set_threshold(country, threshold, force=force)


@router.delete("/threshold")
def reset_threshold(service: Running, country: str) -> Country:
    """Go back to the threshold that the shots give."""
    return service.registry.reset_threshold(country)


@router.put("/review-band")
def set_review_band(service: Running, country: str, band: float) -> Country:
    """Mark verdicts whose score is this near the threshold with `review`. 0 turns it off."""
    return service.registry.set_review_band(country, band)


@router.post("/calibrate", openapi_extra=SUPPORT_SET)
async def calibrate(
    service: Running,
    request: Request,
    country: str,
    apcer: float | None = None,
    bpcer: float | None = None,
    confidence: float = 0.95,
    cropped: bool = False,
    force: bool = False,
) -> Registration:
    """Set the threshold from labelled photos, so that one error rate is at most its target."""
    target: dict[str, Any] = {"apcer": apcer, "bpcer": bpcer, "confidence": confidence, "force": force}
    change = partial(service.registry.calibrate, country, cropped=cropped, **target)
    return await with_support(service, request, change, MAX_CALIBRATION_PHOTOS)


@router.post("/calibrate/verdicts", openapi_extra=json_body(LabelledVerdicts))
async def calibrate_from_verdicts(
    service: Running,
    request: Request,
    country: str,
    apcer: float | None = None,
    bpcer: float | None = None,
    confidence: float = 0.95,
    force: bool = False,
) -> Registration:
    """Likewise, from earlier answers of `/check`, each with the `label` that it later proved to have."""
    target: dict[str, Any] = {"apcer": apcer, "bpcer": bpcer, "confidence": confidence, "force": force}
    change = partial(service.registry.calibrate_from_verdicts, country, **target)
    return await service.intake.run_on_json(request, LabelledVerdicts, lambda rows: registration(change, rows.root))
