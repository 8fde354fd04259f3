"""A parameter that is dropped in silence may be a claim, and a photo would then pass without it."""

from typing import get_origin

from fastapi import HTTPException, Request


async def require_known_parameters(request: Request) -> None:
    known = {field.alias: field.field_info.annotation for field in request.scope["route"].dependant.query_params}
    for name in request.query_params:
        if name not in known:
            raise HTTPException(422, f"There is no parameter {name[:40]!r}. This takes: {', '.join(known) or 'none'}.")
        if len(request.query_params.getlist(name)) > 1 and get_origin(known[name]) is not list:
            raise HTTPException(422, f"Give {name} only once.")
