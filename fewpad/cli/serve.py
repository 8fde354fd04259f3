"""`fewpad serve`."""

import os
from typing import Annotated

import typer

import fewpad
from fewpad.cli.options import RegistryPath
from fewpad.extras import EXTRAS, require


def serve(
    host: Annotated[str, typer.Option(help="Anything but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    model: Annotated[str | None, typer.Option(help="For a new registry: default, fast or a model folder.")] = None,
    queue: Annotated[int, typer.Option(min=0, help="Requests that may wait for a core; more get 429.")] = 4,
    most_megabytes: Annotated[int, typer.Option(min=1, help="Of one photo or clip; more gets 413.")] = 25,
    most_megapixels: Annotated[int, typer.Option(min=1, help="Of one photo; more gets 413.")] = 52,
    photo_url: Annotated[
        str | None, typer.Option(help="Where staff find your own copy of a case's photo, as in https://host/{case}.")
    ] = None,
    registry: RegistryPath = None,
) -> None:
    """Serve the registry over HTTP, with a page.

    FEWPAD_CHECK_TOKEN lets a caller check. FEWPAD_ADMIN_TOKEN also lets one change countries and see explanations.
    """
    require("fewpad serve", *EXTRAS["server"])
    import uvicorn

    from fewpad.server import Access, Limits, create_app

    access = Access(os.environ.get("FEWPAD_CHECK_TOKEN") or None, os.environ.get("FEWPAD_ADMIN_TOKEN") or None)
    access.require_safe_on(host)
    with fewpad.Registry(registry, model) as opened:
        app = create_app(opened, access, Limits(queue, most_megabytes * 10**6, most_megapixels * 10**6), photo_url)
        # A request line can hold a customer's claim, so none is logged. One process uses every core, whatever
        # WEB_CONCURRENCY says.
        uvicorn.run(app, host=host, port=port, workers=1, access_log=False, server_header=False, proxy_headers=False)
