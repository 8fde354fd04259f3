"""`fewpad fit`."""

from pathlib import Path
from typing import Annotated

import typer

from fewpad.cli.options import Cropped
from fewpad.cli.output import print_cache_notice, printable


def fit(
    data: Annotated[list[Path], typer.Argument(help="Country folders, CSV manifests or DLC-2021.")],
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    recipe: Annotated[str, typer.Option(help="Whose backbones and views to use: default or fast.")] = "default",
    cropped: Cropped = False,
    standalone: Annotated[
        bool,
        typer.Option("--standalone", help="Use nothing that fewpad's authors fitted. The model then needs crops."),
    ] = False,
    leave_out: Annotated[list[str] | None, typer.Option(help="A country to keep unseen. May be repeated.")] = None,
) -> None:
    """Fit a model on your own labelled photos."""
    from fewpad.learning.fit import fit as fit_folders

    if standalone and not cropped:
        raise typer.BadParameter("there is no card finder then, so give crops and --cropped", param_hint="--standalone")
    model = fit_folders(data, out, recipe=recipe, cropped=cropped, standalone=standalone, leave_out=leave_out or ())
    domains = model.fitted_photos.fitted_on
    count = sum(sum(classes.values()) for classes in domains.values())
    print(f"Fitted on {count} photos of {len(domains)} countries.")
    print_cache_notice()
    print(printable(f"Use the model with: fewpad register SUPPORT --model {out.absolute()}"))
