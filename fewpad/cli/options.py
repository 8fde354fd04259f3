"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from fewpad.cli.output import Format

RegistryPath = Annotated[
    str | None,
    typer.Option("--registry", help="A folder or a PostgreSQL URL. Default: FEWPAD_REGISTRY, or your data directory."),
]
Cropped = Annotated[bool, typer.Option("--cropped", help="Each image is the card and nothing else.")]
Force = Annotated[bool, typer.Option("--force", help="Take photos that seem to be in the wrong class as they are.")]
OutputFormat = Annotated[Format, typer.Option("--format", "-f", help="How to print the rows.")]
Photos = Annotated[list[Path], typer.Argument(help="Photos, or folders of photos.", readable=False)]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", help="Change a config's value, as in training.rounds=5. May be repeated.")
]
