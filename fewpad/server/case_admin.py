"""The routes that turn cases into changes and reports. All need the admin token.

Those that read many cases wait for a core as a check does, so that only a few run at once.
"""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from fewpad import Country, DesignGroup, Retention
from fewpad.server.context import Running, require_admin
from fewpad.server.maintenance import MAX_SUPPORT_PHOTOS, registration, support_in
from fewpad.server.parameters import Day
from fewpad.server.schemas import HTML, SUPPORT_SET, UPLOAD_PROBLEMS, Count, Registration, problems
from fewpad.server.shown_cases import Show, ShownGroup, ShownProposal, shown_proposal
from fewpad.server.uploads import Photo

ShotIds = Annotated[list[int], Query(default_factory=list, description="A shot to take out. Repeat it for several.")]

router = APIRouter(dependencies=[Depends(require_admin)], responses=problems(404, 409, *UPLOAD_PROBLEMS))


@router.get("/proposal")
async def propose(service: Running, request: Request, show: Show, country: str, per_class: int = 32) -> ShownProposal:
    """The shots that the labelled cases offer, with the error rates before and after. Nothing changes."""
    proposed = partial(service.registry.propose, country, per_class=per_class)
    return await service.intake.run_on_body(request, lambda _: shown_proposal(proposed(), show))


@router.post("/proposal")
async def apply_proposal(service: Running, request: Request, country: str, digest: str, per_class: int = 32) -> Country:
    """Apply the proposal that had this `digest`, as one version. If the proposal is another by now: 409."""

    def apply(_: bytes) -> Country:
        proposal = service.registry.propose(country, per_class=per_class)
        if proposal.digest != digest:
            raise HTTPException(409, "The country or its labels have changed meanwhile. Look at a new proposal.")
        return proposal.apply()

    return await service.intake.run_on_body(request, apply)


@router.get("/dry-run")
async def dry_run(
    service: Running,
    request: Request,
    show: Show,
    country: str,
    remove: ShotIds,
    threshold: float | None = None,
    version: int | None = None,
    force: bool = False,
) -> ShownProposal:
    """What taking shots out, another threshold or an earlier version would do to the cases. Nothing changes."""
    tried = partial(service.registry.dry_run, country, remove=remove, threshold=threshold, version=version, force=force)
    return await service.intake.run_on_body(request, lambda _: shown_proposal(tried(), show))


@router.post("/dry-run", openapi_extra=SUPPORT_SET)
async def dry_run_with_photos(
    service: Running,
    request: Request,
    show: Show,
    country: str,
    remove: ShotIds,
    threshold: float | None = None,
    version: int | None = None,
    force: bool = False,
    cropped: bool = False,
) -> ShownProposal:
    """Likewise, with photos to add."""
    change: dict[str, Any] = {"remove": remove, "threshold": threshold, "version": version, "force": force}

    def tried(photos: list[Photo]) -> ShownProposal:
        proposal = service.registry.dry_run(country, add=support_in(photos), cropped=cropped, **change)
        return shown_proposal(proposal, show)

    return await service.intake.run(request, tried, MAX_SUPPORT_PHOTOS)


@router.post("/calibrate/cases")
async def calibrate_from_cases(
    service: Running,
    request: Request,
    country: str,
    apcer: float | None = None,
    bpcer: float | None = None,
    confidence: float = 0.95,
    force: bool = False,
) -> Registration:
    """Set the threshold from the labelled cases of the random sample, and anew whenever the shots change."""
    target: dict[str, Any] = {"apcer": apcer, "bpcer": bpcer, "confidence": confidence, "force": force}
    change = partial(service.registry.calibrate_from_cases, country, **target)
    return await service.intake.run_on_body(request, lambda _: registration(change))


@router.get("/designs")
async def discover(service: Running, request: Request, show: Show, min_size: int = 1) -> list[ShownGroup]:
    """The cases of unknown designs in groups, the largest first, each with its best candidates for shots."""

    def shown(group: DesignGroup) -> ShownGroup:
        return ShownGroup(group.id, group.size, group.labels, list(map(show, group.candidates)))

    found = partial(service.registry.discover, min_size=min_size)
    return await service.intake.run_on_body(request, lambda _: list(map(shown, found())))


@router.post("/designs/register")
async def register_design(
    service: Running,
    request: Request,
    group: int,
    name: str,
    document: str | None = None,
    side: str | None = None,
    force: bool = False,
) -> Registration:
    """Register the group with this id from its labelled cases, of which one or more must be bona fide."""

    def register(_: bytes) -> Registration:
        found = next((each for each in service.registry.discover() if each.id == group), None)
        if found is None:
            raise HTTPException(409, "There is no such group now. Look at the new designs again.")
        return registration(partial(found.register, name, document=document, side=side, force=force))

    return await service.intake.run_on_body(request, register)


@router.get("/report", response_class=Response, responses=HTML)
async def report(
    service: Running, request: Request, country: str | None = None, since: Day = None, until: Day = None
) -> Response:
    """For a compliance officer: one HTML file, of one country or all."""
    written = partial(service.registry.report, country, since=since, until=until)
    html = await service.intake.run_on_body(request, lambda _: written())
    return Response(html, media_type="text/html", headers={"Content-Disposition": 'attachment; filename="report.html"'})


@router.get("/retention")
def retention(service: Running) -> Retention:
    """How many days a case is kept, and a labelled one."""
    return service.registry.retention()


@router.put("/retention")
def set_retention(service: Running, days: float | None = None, labelled_days: float | None = None) -> Retention:
    """Change either period, for the cases that are kept already too."""
    return service.registry.set_retention(days, labelled_days)


@router.post("/cases/expire")
def expire_cases(service: Running) -> Count:
    """Delete the cases that are past their time, and clear the store's files of their bytes."""
    return Count(service.registry.expire_cases())
