"""Commands that look after a whole registry."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import fewpad
from fewpad.cli.options import Cropped, Force, OutputFormat, RegistryPath
from fewpad.cli.output import Format, print_rows, printable, refit_notice
from fewpad.locations import registry_location

Countries = Annotated[list[str] | None, typer.Option("--country", help="Only this country. May be repeated.")]

FINDINGS = 1


def erase(
    subject: Annotated[str | None, typer.Argument(help="The subject's id, as its folder was named.")] = None,
    country: Annotated[str | None, typer.Option(help="Only in this country.")] = None,
    shot: Annotated[list[int] | None, typer.Option(help="A shot of that country, by id. May be repeated.")] = None,
    case: Annotated[str | None, typer.Option(help="One case, by its reference, in place of a subject.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Remove a country left with no bona fide photo.")] = False,
    registry: RegistryPath = None,
) -> None:
    """Erase a subject for good: from shots, cases, history, indices, calibrations and refitted priors."""
    with fewpad.Registry(registry, create=False) as opened:
        erased = opened.erase(subject, country=country, shots=shot or (), case=case, force=force)
    lines = [
        *(f"Erased {count} shots of {name}." for name, count in erased.shots.items()),
        *([f"Erased {erased.cases} cases."] if erased.cases else []),
        *(f"Erased it from the calibration of {name}." for name in erased.calibrations),
        *([refit_notice(erased.refits)] if erased.refits else []),
        *(f"Removed {name}, which had no other bona fide photo." for name in erased.removed_countries),
        *([f"Deleted {erased.backups} backups that switch-model had made."] if erased.backups else []),
        *(
            f"{name} keeps {count} shots with no subject id, its history included. They are of other photos."
            for name, count in erased.anonymous_shots.items()
        ),
    ]
    print(printable("\n".join(lines) or "The registry holds nothing under that id."))
    print("The feature cache is emptied. Exports, backups and packs that you made earlier are not changed.")
    raise typer.Exit(0 if erased else FINDINGS)


def export(
    file: Annotated[Path, typer.Argument(help="The new file.")],
    country: Countries = None,
    registry: RegistryPath = None,
) -> None:
    """Write countries and their model to one file. It holds embeddings, which are personal data."""
    with fewpad.Registry(registry, create=False) as opened:
        print(printable(f"Exported {len(opened.export(file, country))} countries to {file}."))


def import_countries(
    file: Annotated[Path, typer.Argument(help="A file from fewpad export.")],
    country: Countries = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace countries of the same names.")] = False,
    model: Annotated[str | None, typer.Option(help="For a new registry. Default: the export's model.")] = None,
    registry: RegistryPath = None,
) -> None:
    """Read countries from an export of the same model."""
    from fewpad import shortcuts

    countries = shortcuts.import_countries(file, country, replace=replace, model=model, registry=registry)
    stale = sum(each.is_stale for each in countries)
    print(f"Imported {len(countries)} countries." + (f" Thresholds that are stale here: {stale}." if stale else ""))


def backup(
    target: Annotated[str, typer.Argument(help="A new folder, or a PostgreSQL URL.")], registry: RegistryPath = None
) -> None:
    """Copy the registry while it is in use. The copy is a registry."""
    with fewpad.Registry(registry, create=False) as opened:
        opened.backup(target)
    print(printable(f"Backed up to {registry_location(target)}."))


def pack(folder: Annotated[Path, typer.Argument(help="The new folder.")], registry: RegistryPath = None) -> None:
    """Copy the registry with its exported networks, for a machine with no network."""
    with fewpad.Registry(registry, create=False) as opened:
        opened.pack(folder)
    print(printable(f"Packed. On the other machine: fewpad check PHOTO --registry {folder}"))


def switch_model(
    model: Annotated[str, typer.Argument(help="default, fast or a model folder.")],
    supports: Annotated[Path, typer.Argument(help="A folder with each country's support folder, by its name.")],
    cropped: Cropped = False,
    allow_changes: Annotated[
        bool, typer.Option("--allow-changes", help="Take the photos as they are; drop countries that have none.")
    ] = False,
    force: Force = False,
    backup: Annotated[
        str | None, typer.Option(help="Where to back up first. Default: in the registry's folder.")
    ] = None,
    registry: RegistryPath = None,
) -> None:
    """Back the registry up, and move it to another model in one step."""
    from fewpad.storage.backups import inner_backups

    with fewpad.Registry(registry, create=False) as opened:
        missing = opened.switch_model(
            model, supports, cropped=cropped, allow_changes=allow_changes, force=force, backup=backup
        )
        print(printable(f"The registry now uses {model}, and has {len(opened.countries())} countries."))
    kept = registry_location(backup) if backup else f"{inner_backups(opened.path)[-1]}, until an erasure or a removal"
    print(printable(f"The registry as it was is in {kept}."))
    if missing:
        rows = ({"country": name, "missing": gaps} for name, gaps in missing.items())
        print_rows(rows, ("country", "missing"), Format.TABLE)


def doctor(form: OutputFormat = Format.TABLE, registry: RegistryPath = None) -> None:
    """Check the store, rebuild the indices, and list what deserves a look.

    Exit codes: 0 if nothing does; 1 if something does; 2 if the store is damaged.
    """
    with fewpad.Registry(registry, create=False) as opened:
        findings = opened.doctor()
    if form is Format.TABLE:
        print(f"The store is sound, and the indices are rebuilt. Findings: {len(findings)}.")
    if findings or form is not Format.TABLE:
        print_rows(map(asdict, findings), ("country", "code", "message"), form)
    raise typer.Exit(FINDINGS if findings else 0)


def refit(
    undo: Annotated[bool, typer.Option("--undo", help="Go back to the priors before the latest refit.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only measure.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Keep the new priors even if they measure worse.")] = False,
    registry: RegistryPath = None,
) -> None:
    """Learn the priors from the registry's own countries. This changes every country's scores."""
    if undo and dry_run:
        raise typer.BadParameter("it cannot be combined with --undo", param_hint="--dry-run")
    with fewpad.Registry(registry, create=False) as opened:
        if undo:
            opened.undo_refit()
            print("Undid the latest refit.")
            return
        result = opened.refit(force=force, dry_run=dry_run)
    print(f"EER of {result.countries} countries' own shots, each country left out of its prior:")
    print(f"{result.eer_before:.1%} before, {result.eer_after:.1%} after.")
    print("Refitted. Calibrations are now stale; --undo goes back." if result.applied else "Nothing has changed.")
