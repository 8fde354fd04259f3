"""`fewpad serve`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import fewpad
from fewpad.cli.options import RegistryPath
from fewpad.extras import EXTRAS, require

if TYPE_CHECKING:
    from fastapi import FastAPI

Port = Annotated[int, typer.Option(min=0, max=65535)]
CAPTURE = "Guided capture"


def serve(
    host: Annotated[str, typer.Option(help="Anything but loopback needs a token.")] = "127.0.0.1",
    port: Port = 8000,
    model: Annotated[str | None, typer.Option(help="For a new registry: default, fast or a model folder.")] = None,
    queue: Annotated[int, typer.Option(min=0, help="Requests that may wait for a core; more get 429.")] = 4,
    most_megabytes: Annotated[int, typer.Option(min=1, help="Of one photo or clip; more gets 413.")] = 25,
    most_megapixels: Annotated[int, typer.Option(min=1, help="Of one photo; more gets 413.")] = 52,
    photo_url: Annotated[
        str | None, typer.Option(help="Where staff find your own copy of a case's photo, as in https://host/{case}.")
    ] = None,
    public_url: Annotated[
        str | None, typer.Option(help="Where customers reach the service, for their links.", rich_help_panel=CAPTURE)
    ] = None,
    embed_origin: Annotated[
        list[str] | None, typer.Option(help="A site that may embed it. May be repeated.", rich_help_panel=CAPTURE)
    ] = None,
    deliver_to: Annotated[
        str | None, typer.Option(help="Post each try's photos and verdict to this URL.", rich_help_panel=CAPTURE)
    ] = None,
    subject_tries: Annotated[
        int, typer.Option(min=1, help="A day, over all of a subject's sessions.", rich_help_panel=CAPTURE)
    ] = 6,
    texts: Annotated[
        Path | None, typer.Option(help="A JSON file of what customers read.", rich_help_panel=CAPTURE)
    ] = None,
    registry: RegistryPath = None,
) -> None:
    """Serve the registry over HTTP, with a page.

    FEWPAD_CHECK_TOKEN lets a caller check. FEWPAD_ADMIN_TOKEN also lets one change countries and see explanations.
    FEWPAD_DELIVERY_SECRET signs what goes to --deliver-to.
    """
    require("fewpad serve", *EXTRAS["server"])
    from fewpad.server import Access, CaptureSettings, Limits, create_app
    from fewpad.server.capture.settings import ENGLISH, read_texts

    access = Access(os.environ.get("FEWPAD_CHECK_TOKEN") or None, os.environ.get("FEWPAD_ADMIN_TOKEN") or None)
    access.require_safe_on(host)
    if access.is_open and public_url:  # a proxy that marks nothing as forwarded would make everyone the admin
        raise fewpad.ConfigError("With --public-url, set FEWPAD_CHECK_TOKEN, FEWPAD_ADMIN_TOKEN or both.")
    secret, wording = os.environ.get("FEWPAD_DELIVERY_SECRET", ""), read_texts(texts) if texts else ENGLISH
    capture = CaptureSettings(public_url, tuple(embed_origin or ()), deliver_to, secret, subject_tries, wording)
    limits = Limits(queue, most_megabytes * 10**6, most_megapixels * 10**6)
    with fewpad.Registry(registry, model) as opened:
        run_app(create_app(opened, access, limits, photo_url, capture), host, port)


def run_app(app: "FastAPI", host: str, port: int) -> None:
    import uvicorn

    # A request line can hold a customer's claim, so none is logged. One process uses every core, whatever
    # WEB_CONCURRENCY says.
    uvicorn.run(app, host=host, port=port, workers=1, access_log=False, server_header=False, proxy_headers=False)
