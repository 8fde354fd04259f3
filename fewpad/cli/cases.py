"""Commands that list and label cases, and that learn from them."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import fewpad
from fewpad.cli.countries import Name, Side, print_country
from fewpad.cli.options import Cropped, Force, OutputFormat, RegistryPath
from fewpad.cli.output import Format, print_rows, printable
from fewpad.files import write_whole
from fewpad.tables import as_text

Since = Annotated[str | None, typer.Option(help="From this date or time, as in 2030-01-31. In UTC.")]
Until = Annotated[str | None, typer.Option(help="Up to and including this one.")]
Apply = Annotated[bool, typer.Option("--apply", help="Make the change, as one version.")]

COLUMNS = ("case", "attempt", "side", "label", "time", "country", "outcome", "score", "reasons", "earlier_cases")


def cases(
    country: Annotated[str | None, typer.Option(help="Only this country's.")] = None,
    case: Annotated[str | None, typer.Option(help="Only the tries under this reference.")] = None,
    subject: Annotated[str | None, typer.Option(help="Only this subject's.")] = None,
    outcome: Annotated[str | None, typer.Option(help="Only those with this outcome.")] = None,
    label: Annotated[str | None, typer.Option(help="Only those with this label.")] = None,
    labelled: Annotated[bool | None, typer.Option("--labelled/--unlabelled", help="By having a label.")] = None,
    review: Annotated[bool, typer.Option("--review", help="Only those marked for review.")] = False,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int | None, typer.Option(help="The most to list.")] = None,
    form: OutputFormat = Format.TABLE,
    registry: RegistryPath = None,
) -> None:
    """List the kept cases, newest first."""
    with fewpad.Registry(registry, create=False) as opened:
        found = opened.cases(
            country=country,
            reference=case,
            subject=subject,
            outcome=outcome,
            label=label,
            labelled=labelled,
            review=review or None,
            since=since,
            until=until,
            limit=limit,
        )
    _print_cases(found, form)


def review_queue(
    name: Name,
    count: Annotated[int, typer.Option(help="How many cases.")] = 20,
    form: OutputFormat = Format.TABLE,
    registry: RegistryPath = None,
) -> None:
    """List the cases to label next. As CSV, it is a table to fill in for label --table."""
    with fewpad.Registry(registry, create=False) as opened:
        _print_cases(opened.review_queue(name, count), form)


def label(
    case: Annotated[str | None, typer.Argument(help="Its reference.")] = None,
    label: Annotated[str | None, typer.Argument(help="bona_fide, an attack species, or unclear.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Take its label off.")] = False,
    attempt: Annotated[int | None, typer.Option(help="Which try. Default: the latest.")] = None,
    side: Annotated[int | None, typer.Option(help="Which card of a document, from 0. Default: all.")] = None,
    table: Annotated[Path | None, typer.Option(help="Many at once: a table with the columns case and label.")] = None,
    registry: RegistryPath = None,
) -> None:
    """Say what a case really was."""
    if (case is None) == (table is None) or sum((label is not None, clear, table is not None)) != 1:
        raise typer.BadParameter("give a case with its label or --clear, or else --table")
    with fewpad.Registry(registry, create=False) as opened:
        count = opened.label_many(table) if table else len(opened.label(str(case), label, attempt=attempt, side=side))
    print(f"{'Cleared' if clear else 'Labelled'} {count} cases.")


def propose(
    name: Name,
    per_class: Annotated[int, typer.Option(help="Add shots until a class has this many.")] = 32,
    apply: Apply = False,
    registry: RegistryPath = None,
) -> None:
    """Choose shots from the labelled cases, and show what they would change."""
    with fewpad.Registry(registry, create=False) as opened:
        _show(opened.propose(name, per_class=per_class), apply)


def dry_run(
    name: Name,
    add: Annotated[Path | None, typer.Option(help="A folder of class folders, with photos to add.")] = None,
    remove: Annotated[list[int] | None, typer.Option(help="A shot to remove, by id. May be repeated.")] = None,
    threshold: Annotated[float | None, typer.Option(help="A threshold to set by hand.")] = None,
    version: Annotated[int | None, typer.Option(help="Start from the shots of this version.")] = None,
    cropped: Cropped = False,
    force: Annotated[bool, typer.Option("--force", help="As in add-shots and set-threshold.")] = False,
    apply: Apply = False,
    registry: RegistryPath = None,
) -> None:
    """Show what a change of shots or threshold would do to a country's cases."""
    with fewpad.Registry(registry, create=False) as opened:
        trial = opened.dry_run(
            name, add=add, remove=remove or (), threshold=threshold, version=version, cropped=cropped, force=force
        )
        _show(trial, apply)


def discover(
    min_size: Annotated[int, typer.Option(help="Leave out smaller groups.")] = 1,
    form: OutputFormat = Format.TABLE,
    registry: RegistryPath = None,
) -> None:
    """Group the cases of unknown designs, largest first, each with the best cases to label."""
    with fewpad.Registry(registry, create=False) as opened:
        groups = opened.discover(min_size=min_size)
    rows = (group.to_dict() | {"candidates": tuple(case.reference for case in group.candidates)} for group in groups)
    print_rows(rows, ("id", "size", "labels", "candidates"), form)


def register_group(
    group: Annotated[int, typer.Argument(help="Its id, from fewpad discover.")],
    name: Annotated[str, typer.Argument(help="The new country's name.")],
    document: Annotated[str | None, typer.Option(help="For check-document. Default: read from its name.")] = None,
    side: Side = None,
    force: Force = False,
    registry: RegistryPath = None,
) -> None:
    """Register a discovered design from its labelled cases."""
    with fewpad.Registry(registry, create=False) as opened:
        if not (found := next((each for each in opened.discover() if each.id == group), None)):
            raise fewpad.CaseError(f"There is no group {group}. `fewpad discover` lists them.")
        print_country(found.register(name, document=document, side=side, force=force))


def report(
    out: Annotated[Path, typer.Argument(help="A new .html file.")],
    country: Annotated[str | None, typer.Option(help="Only this country.")] = None,
    since: Since = None,
    until: Until = None,
    registry: RegistryPath = None,
) -> None:
    """Write a report of the cases for a compliance officer."""
    if out.exists():
        raise fewpad.DataError(f"{out} exists already. Choose another name.")
    with fewpad.Registry(registry, create=False) as opened:
        write_whole(out, opened.report(country, since=since, until=until).encode())
    print(printable(f"Wrote {out}."))


def retention(
    days: Annotated[float | None, typer.Option(help="Keep cases for this long.")] = None,
    labelled_days: Annotated[float | None, typer.Option(help="And labelled ones for this long.")] = None,
    registry: RegistryPath = None,
) -> None:
    """Show or set how long cases are kept. A shorter time deletes older cases at once."""
    with fewpad.Registry(registry, create=False) as opened:
        kept = opened.retention() if days is labelled_days is None else opened.set_retention(days, labelled_days)
    print(f"Cases are kept for {kept.days:g} days, and labelled ones for {kept.labelled_days:g}.")


def expire_cases(registry: RegistryPath = None) -> None:
    """Delete the expired cases that are left, and clear the files of all deleted cases' bytes."""
    with fewpad.Registry(registry, create=False) as opened:
        print(f"Deleted {opened.expire_cases()} expired cases. No byte of a deleted case is left.")


def _print_cases(found: list[fewpad.Case], form: Format) -> None:
    """JSON Lines has the verdict whole, and the other forms its fields as columns."""
    written = as_text if form is Format.CSV else str
    rows = (asdict(case.verdict) | vars(case) | {"case": written(case.reference)} for case in found)
    print_rows(map(fewpad.Case.to_dict, found) if form is Format.JSONL else rows, COLUMNS, form)


def _show(proposal: "fewpad.Proposal", apply: bool) -> None:
    print(printable(str(proposal)))
    if proposal and apply:
        print_country(proposal.apply())
    elif proposal:
        print("Nothing has changed. --apply makes this change.")
