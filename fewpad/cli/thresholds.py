"""Commands that set a country's operating point."""

from pathlib import Path
from typing import Annotated

import typer

import fewpad
from fewpad.cli.countries import Name, print_country
from fewpad.cli.labelled_verdicts import read_labelled_verdicts
from fewpad.cli.options import Cropped, RegistryPath


def calibrate(
    name: Name,
    photos: Annotated[Path | None, typer.Argument(help="Class folders, of other subjects than the shots'.")] = None,
    verdicts: Annotated[Path | None, typer.Option(help="From check --out, in place of photos.")] = None,
    labels: Annotated[Path | None, typer.Option(help="Their labels: a table of file, label and subject.")] = None,
    apcer: Annotated[float | None, typer.Option(help="The most attacks of a species to accept, as in 0.05.")] = None,
    bpcer: Annotated[float | None, typer.Option(help="The most bona fide photos to refuse, as in 0.05.")] = None,
    confidence: Annotated[float, typer.Option(help="With which the target holds.")] = 0.95,
    force: Annotated[bool, typer.Option("--force", help="Lower it even where that may let attacks in.")] = False,
    reset: Annotated[bool, typer.Option("--reset", help="Go back to the threshold that the shots give.")] = False,
    cropped: Cropped = False,
    registry: RegistryPath = None,
) -> None:
    """Set a country's threshold for a target error rate, from labelled photos or verdicts."""
    if sum(map(bool, (photos, verdicts, reset))) != 1 or (labels and not verdicts):
        raise typer.BadParameter("give one of a folder of photos, --verdicts (with any --labels) and --reset")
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
