"""From what went wrong to a status and a sentence. The server's own paths stay in its log."""

import logging
from typing import get_args, get_origin

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from fewpad import errors

log = logging.getLogger("uvicorn.error")

# The first matching class wins. None means that the error's own message is safe to send.
REFUSALS: tuple[tuple[type[Exception], int, str | None], ...] = (
    (errors.UnknownCountryError, 404, "No country of that name is registered."),
    (errors.UnknownCaseError, 404, None),
    (errors.CountryExistsError, 409, None),
    (errors.RefusedChangeError, 409, None),
    (errors.ImageTooLargeError, 413, None),
    (errors.MissingExtraError, 415, None),
    (errors.MissingFinderError, 422, None),
    (errors.RegistryError, 503, "The registry cannot be used. The service's log says why."),
    (errors.ModelError, 503, "The model cannot be used. The service's log says why."),
    (OSError, 503, "The registry or its model cannot be read. The service's log says why."),
    (MemoryError, 503, "The service ran out of memory."),
    (errors.FewpadError, 422, None),
    (RequestValidationError, 422, None),
)


async def refusal(_: Request, error: Exception) -> Response:
    status, detail = next((status, detail) for cause, status, detail in REFUSALS if isinstance(error, cause))
    if status == 503:
        log.error("%s: %s", type(error).__name__, error)
    if isinstance(error, RequestValidationError):  # its own text would repeat the input
        detail = "; ".join(
            f"{'.'.join(map(str, fault['loc']))[:80] or 'body'}: {fault['msg']}" for fault in error.errors()[:5]
        )
    return JSONResponse({"detail": (detail or str(error)).encode(errors="replace").decode()}, status)


async def require_known_parameters(request: Request) -> None:
    """FastAPI ignores unknown parameters, so `?contry=chile` would check a photo with no claim, and might pass it."""
    known = {field.alias: field.field_info.annotation for field in request.scope["route"].dependant.query_params}
    for name in request.query_params:
        if name not in known:
            raise HTTPException(422, f"There is no parameter {name[:40]!r}. This takes: {', '.join(known) or 'none'}.")
        is_list = any(get_origin(hint) is list for hint in (known[name], *get_args(known[name])))
        if len(request.query_params.getlist(name)) > 1 and not is_list:
            raise HTTPException(422, f"Give {name} only once.")
