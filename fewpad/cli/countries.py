"""Commands that show or change one country."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import fewpad
from fewpad.cli.labelled_verdicts import read_labelled_verdicts
from fewpad.cli.options import Cropped, Force, OutputFormat, RegistryPath
from fewpad.cli.output import Format, print_rows, printable, refit_notice

Name = Annotated[str, typer.Argument(help="A registered country.")]
Side = Annotated[str | None, typer.Option(help="Which side of that document, if it has several: front, back...")]

COLUMNS = ("name", "shots", "threshold", "uncovered_species")


def register(
    support: Annotated[Path, typer.Argument(help="A folder with bona_fide/ or specimen/, and any attack folders.")],
    name: Annotated[str | None, typer.Option(help="The country's name. Default: the folder's.")] = None,
    cropped: Cropped = False,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a country of the same name.")] = False,
    force: Force = False,
    document: Annotated[str | None, typer.Option(help="For check-document. Default: read from its name.")] = None,
    side: Side = None,
    model: Annotated[str | None, typer.Option(help="For a new registry: default, fast or a model folder.")] = None,
    registry: RegistryPath = None,
) -> None:
    """Register a document design from a few photos."""
    options: dict[str, Any] = {"cropped": cropped, "replace": replace, "force": force, "model": model}
    print_country(fewpad.register_country(support, name, document=document, side=side, registry=registry, **options))


def list_countries(form: OutputFormat = Format.TABLE, registry: RegistryPath = None) -> None:
    """List the registered countries."""
    with fewpad.Registry(registry, create=False) as opened:
        print_rows(map(asdict, opened.countries()), COLUMNS, form)


def show(name: Name, form: OutputFormat = Format.TABLE, registry: RegistryPath = None) -> None:
    """Show a country's shots, its threshold, and the attack species that nothing has covered."""
    with fewpad.Registry(registry, create=False) as opened:
        country = opened.country(name)
        if form is Format.TABLE:
            print_country(country)
            print(printable(f"Model:      {opened.model.settings.name} ({opened.model.fingerprint})"))
        else:
            print_rows([asdict(country)], (*COLUMNS, "threshold_source"), form)
        if warning := opened.model_warning:
            print(f"fewpad: warning: {warning}", file=sys.stderr)


def remove(name: Name, registry: RegistryPath = None) -> None:
    """Remove a country for good, with its shots and its history."""
    with fewpad.Registry(registry, create=False) as opened:
        refits = opened.remove(name)
    print(printable(f"Removed {name}."))
    if refits:
        print(refit_notice(refits))


def add_shots(
    name: Name,
    photos: Annotated[Path, typer.Argument(help="A folder of class folders, or with --class a photo or its folder.")],
    label: Annotated[str | None, typer.Option("--class", help="The class of all these photos.")] = None,
    subject: Annotated[str | None, typer.Option(help="Whose card they show, so that they can be erased.")] = None,
    cropped: Cropped = False,
    force: Force = False,
    registry: RegistryPath = None,
) -> None:
    """Add photos to a country, of a new attack species too."""
    with fewpad.Registry(registry, create=False) as opened:
        images = {label: photos} if label else photos
        print_country(opened.add_shots(name, images, subject=subject, cropped=cropped, force=force))


def shots(name: Name, form: OutputFormat = Format.TABLE, registry: RegistryPath = None) -> None:
    """List a country's shots. Within a class, the ids follow the order of the file names."""
    with fewpad.Registry(registry, create=False) as opened:
        print_rows(map(asdict, opened.shots(name)), ("id", "label", "subject"), form)


def remove_shots(
    name: Name, ids: Annotated[list[int], typer.Argument(help="From fewpad shots.")], registry: RegistryPath = None
) -> None:
    """Remove shots from a country. They stay in its history."""
    with fewpad.Registry(registry, create=False) as opened:
        print_country(opened.remove_shots(name, ids))


def rename(name: Name, new_name: str, registry: RegistryPath = None) -> None:
    """Give a country another name."""
    with fewpad.Registry(registry, create=False) as opened:
        print_country(opened.rename(name, new_name))


def set_document(
    name: Name,
    document: Annotated[str | None, typer.Argument(help="Default: read from the country's name.")] = None,
    side: Side = None,
    registry: RegistryPath = None,
) -> None:
    """State the document and side that a country is, for check-document."""
    with fewpad.Registry(registry, create=False) as opened:
        print_country(opened.set_document(name, document, side))


def history(name: Name, form: OutputFormat = Format.TABLE, registry: RegistryPath = None) -> None:
    """List a country's versions."""
    with fewpad.Registry(registry, create=False) as opened:
        print_rows(map(asdict, opened.history(name)), ("number", "time", "change", "name", "shots"), form)


def rollback(
    name: Name,
    version: Annotated[int | None, typer.Argument(help="From fewpad history. Default: undo the last change.")] = None,
    registry: RegistryPath = None,
) -> None:
    """Bring back an earlier version of a country."""
    with fewpad.Registry(registry, create=False) as opened:
        print_country(opened.rollback(name, version))


def calibrate(
    name: Name,
    photos: Annotated[Path | None, typer.Argument(help="Class folders, of other subjects than the shots'.")] = None,
    verdicts: Annotated[Path | None, typer.Option(help="From check --out, in place of photos.")] = None,
    labels: Annotated[Path | None, typer.Option(help="Their labels: a table of file, label and subject.")] = None,
    cases: Annotated[bool, typer.Option("--cases", help="On its labelled cases; redone as shots change.")] = False,
    apcer: Annotated[float | None, typer.Option(help="The most attacks of a species to accept, as in 0.05.")] = None,
    bpcer: Annotated[float | None, typer.Option(help="The most bona fide photos to refuse, as in 0.05.")] = None,
    confidence: Annotated[float, typer.Option(help="With which the target holds.")] = 0.95,
    force: Annotated[bool, typer.Option("--force", help="Lower it even where that may let attacks in.")] = False,
    reset: Annotated[bool, typer.Option("--reset", help="Go back to the threshold that the shots give.")] = False,
    cropped: Cropped = False,
    registry: RegistryPath = None,
) -> None:
    """Set a country's threshold for a target error rate, from labelled photos, verdicts or cases."""
    if sum(map(bool, (photos, verdicts, cases, reset))) != 1 or (labels and not verdicts):
        raise typer.BadParameter("give one of a folder of photos, --verdicts (with any --labels), --cases and --reset")
    with fewpad.Registry(registry, create=False) as opened:
        if photos:
            country = opened.calibrate(
                name, photos, apcer=apcer, bpcer=bpcer, confidence=confidence, cropped=cropped, force=force
            )
        elif verdicts:
            rows = read_labelled_verdicts(verdicts, labels)
            country = opened.calibrate_from_verdicts(
                name, rows, apcer=apcer, bpcer=bpcer, confidence=confidence, force=force
            )
        elif cases:
            country = opened.calibrate_from_cases(name, apcer=apcer, bpcer=bpcer, confidence=confidence, force=force)
        else:
            country = opened.reset_threshold(name)
    print_country(country)


def set_threshold(
    name: Name,
    threshold: Annotated[float, typer.Argument(help="The score from which to accept, up to 1.")],
    force: Annotated[bool, typer.Option("--force", help="Even below the safe floor, which show prints.")] = False,
    registry: RegistryPath = None,
) -> None:
    """Set a country's threshold by hand. It promises no error rate."""
    with fewpad.Registry(registry, create=False) as opened:
        print_country(opened.set_threshold(name, threshold, force=force))


def set_review_band(
    name: Name,
    band: Annotated[float, typer.Argument(help="How far either side of the threshold, up to 0.5. 0 turns it off.")],
    registry: RegistryPath = None,
) -> None:
    """Mark the verdicts that lie close to a country's threshold for manual review."""
    with fewpad.Registry(registry, create=False) as opened:
        print_country(opened.set_review_band(name, band))


def print_country(country: fewpad.Country) -> None:
    uncovered = ", ".join(country.uncovered_species)
    lines = (
        f"Country:    {country.name}",
        *([f"Document:   {country.document}, {country.side or 'whole'}"] if country.document else []),
        f"Shots:      {', '.join(f'{count} {label}' for label, count in country.shots.items())}",
        f"Threshold:  {country.threshold:.3f}, from {country.threshold_source}",
        f"Safe floor: {country.min_threshold:.3f}",
        *([f"Review:     scores within {country.review_band:g} of the threshold"] if country.review_band else []),
        *([f"Refit:      {country.refit}, whose priors replace the model's"] if country.refit else []),
        f"Uncovered:  {f'{uncovered} (seen by neither the shots nor the model)' if uncovered else 'none'}",
    )
    print(printable("\n".join(lines)))
    if (calibration := country.calibration) and not calibration.is_stale:
        errors = (f"{rate:.1%} of {calibration.photos[label]} {label}" for label, rate in calibration.errors.items())
        print(printable(f"Errors:     {', '.join(errors)}, in the calibration"))
