"""`fewpad register`, `list`, `show` and `remove`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import fewpad
from fewpad.cli.options import Cropped, OutputFormat, RegistryPath
from fewpad.cli.output import Format, print_rows, printable

Name = Annotated[str, typer.Argument(help="A registered country.")]

COLUMNS = ("name", "shots", "threshold", "uncovered_species")


def register(
    support: Annotated[Path, typer.Argument(help="A folder with bona_fide/ or specimen/, and any attack folders.")],
    name: Annotated[str | None, typer.Option(help="The country's name. Default: the folder's.")] = None,
    cropped: Cropped = False,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a country of the same name.")] = False,
    model: Annotated[str | None, typer.Option(help="For a new registry: default, fast or a model folder.")] = None,
    registry: RegistryPath = None,
) -> None:
    """Register a document design from a few photos."""
    _print_country(
        fewpad.register_country(support, name, cropped=cropped, replace=replace, model=model, registry=registry)
    )


def list_countries(form: OutputFormat = Format.TABLE, registry: RegistryPath = None) -> None:
    """List the registered countries."""
    with fewpad.Registry(registry, create=False) as opened:
        print_rows(map(asdict, opened.countries()), COLUMNS, form)


def show(name: Name, form: OutputFormat = Format.TABLE, registry: RegistryPath = None) -> None:
    """Show a country's shots, its threshold, and the attack species that nothing has covered."""
    with fewpad.Registry(registry, create=False) as opened:
        country = opened.country(name)
        if form is Format.TABLE:
            _print_country(country)
            print(printable(f"Model:      {opened.model.settings.name} ({opened.model.fingerprint})"))
        else:
            print_rows([asdict(country)], (*COLUMNS, "threshold_source"), form)


def remove(name: Name, registry: RegistryPath = None) -> None:
    """Remove a country and its shots."""
    with fewpad.Registry(registry, create=False) as opened:
        opened.remove(name)
    print(printable(f"Removed {name}."))


def _print_country(country: fewpad.Country) -> None:
    uncovered = ", ".join(country.uncovered_species)
    lines = (
        f"Country:    {country.name}",
        f"Shots:      {', '.join(f'{count} {label}' for label, count in country.shots.items())}",
        f"Threshold:  {country.threshold:.3f}, from {country.threshold_source}",
        f"Uncovered:  {f'{uncovered} (seen by neither the shots nor the model)' if uncovered else 'none'}",
    )
    print(printable("\n".join(lines)))
