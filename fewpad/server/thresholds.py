"""The routes that set a country's operating point. All need the admin token."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Depends, Request

from fewpad.results import Country
from fewpad.server.context import Running, require_admin
from fewpad.server.maintenance import with_support
from fewpad.server.schemas import SUPPORT_SET, UPLOAD_PROBLEMS, LabelledVerdicts, Registration, json_body, problems

MAX_CALIBRATION_PHOTOS = 2000

router = APIRouter(dependencies=[Depends(require_admin)], responses=problems(404, 409, *UPLOAD_PROBLEMS))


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

    def work(verdicts: LabelledVerdicts) -> Registration:
        remarks: list[str] = []
        changed = service.registry.calibrate_from_verdicts(country, verdicts.root, on_remarks=remarks.extend, **target)
        return Registration(changed, remarks)

    return await service.intake.run_on_json(request, LabelledVerdicts, work)
