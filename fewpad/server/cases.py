"""The routes for reviewers: reading cases and labelling them. Any token will do, since no country changes.

A case's reference is a parameter, since it may hold a slash.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Query, Request

from fewpad import Registry, RegistryError
from fewpad.results import Outcome
from fewpad.server import case_admin
from fewpad.server.context import Running, authenticate
from fewpad.server.parameters import Day, Subject
from fewpad.server.refusals import log
from fewpad.server.schemas import TABLE, UPLOAD_PROBLEMS, Count, problems
from fewpad.server.shown_cases import Show, ShownCase

MAX_LISTED = 1000
EXPIRY_SECONDS = 600

Limit = Annotated[int, Query(ge=1, le=MAX_LISTED)]


@asynccontextmanager
async def _expiring(app: FastAPI) -> AsyncIterator[None]:
    """Checks delete expired cases too, but traffic may stop."""

    async def expire(registry: Registry) -> None:
        while True:
            try:
                await asyncio.to_thread(registry.expire_cases, rewrite=False)
            except RegistryError as error:
                log.warning("The expired cases stay for now. %s", error)
            await asyncio.sleep(EXPIRY_SECONDS)

    task = asyncio.create_task(expire(app.state.service.registry))
    yield
    task.cancel()


router = APIRouter(dependencies=[Depends(authenticate)], responses=problems(404, *UPLOAD_PROBLEMS), lifespan=_expiring)
router.include_router(case_admin.router)


@router.get("/cases")
def list_cases(
    service: Running,
    show: Show,
    subject: Subject,
    case: str | None = None,
    country: str | None = None,
    outcome: Outcome | None = None,
    label: str | None = None,
    labelled: bool | None = None,
    review: bool | None = None,
    since: Day = None,
    until: Day = None,
    limit: Limit = 100,
    offset: int = 0,
) -> list[ShownCase]:
    """The kept cases that meet every filter, the newest first. `case` gives each try and side of one reference."""
    found = service.registry.cases(
        reference=case,
        country=country,
        subject=subject,
        outcome=outcome,
        label=label,
        labelled=labelled,
        review=review,
        since=since,
        until=until,
        limit=limit,
        offset=offset,
    )
    return list(map(show, found))


@router.get("/cases/queue")
async def review_queue(
    service: Running, request: Request, show: Show, country: str, count: Limit = 20
) -> list[ShownCase]:
    """The cases whose labels would teach most, mixed with a random sample."""
    queue = await service.intake.run_on_body(request, lambda _: service.registry.review_queue(country, count))
    return list(map(show, queue))


@router.put("/cases/label")
def label_case(
    service: Running, show: Show, case: str, label: str, attempt: int | None = None, side: int | None = None
) -> list[ShownCase]:
    """Say what a case shows: `bona_fide`, an attack species or `unclear`. By default, every side of its latest try."""
    return list(map(show, service.registry.label(case, label, attempt=attempt, side=side)))


@router.delete("/cases/label")
def clear_label(
    service: Running, show: Show, case: str, attempt: int | None = None, side: int | None = None
) -> list[ShownCase]:
    """Take a case's label off."""
    return list(map(show, service.registry.label(case, None, attempt=attempt, side=side)))


@router.post("/cases/labels", openapi_extra=TABLE)
async def label_many(service: Running, request: Request) -> Count:
    """Label cases from a table: all of them, or none."""
    return await service.intake.run_on_body(request, lambda body: Count(service.registry.label_many(body)))
