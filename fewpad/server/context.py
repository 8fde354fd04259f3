"""What the routes are handed: the running service, and who is calling."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from fewpad.registry.registry import Registry
from fewpad.server.access import Access, Bearer
from fewpad.server.limits import Intake
from fewpad.server.monitoring import Metrics


@dataclass(frozen=True)
class Service:
    registry: Registry
    access: Access
    intake: Intake
    metrics: Metrics


async def _service(request: Request) -> Service:
    return request.app.state.service


Running = Annotated[Service, Depends(_service)]


async def authenticate(service: Running, request: Request, bearer: Bearer) -> bool:
    return service.access.is_admin(request, bearer)


IsAdmin = Annotated[bool, Depends(authenticate)]


async def require_admin(is_admin: IsAdmin) -> None:
    if not is_admin:
        raise HTTPException(403, "This needs the admin token.")
