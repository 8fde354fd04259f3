"""`fewpad rectify`."""

from pathlib import Path
from typing import Annotated

import typer

import fewpad
from fewpad.cli.options import Cropped, RegistryPath
from fewpad.files import drafted

FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF"}


def rectify(
    photo: Annotated[Path, typer.Argument(help="A photo of the card.", readable=False)],
    out: Annotated[Path, typer.Argument(help="A new PNG, JPEG or TIFF file.")],
    cropped: Cropped = False,
    registry: RegistryPath = None,
) -> None:
    """Save the card flat, upright and not mirrored, for OCR. It does not judge the card."""
    if not (form := FORMATS.get(out.suffix.lower())):
        raise fewpad.DataError(f"{out}: the name must end in one of {', '.join(FORMATS)}.")
    if out.exists():
        raise fewpad.DataError(f"{out} exists already. Choose another name.")
    with fewpad.Registry(registry, create=False) as opened:
        card = opened.rectify(photo, cropped=cropped)
    with drafted(out) as draft:  # it shows the ID, so only its owner may read it
        card.save(draft, form, **({"quality": 95} if form == "JPEG" else {}))
