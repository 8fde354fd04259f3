"""`fewpad check` and `identify`."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import fewpad
from fewpad.cli.options import Cropped, OutputFormat, Photos, RegistryPath
from fewpad.cli.output import Format, Row, print_rows, printable
from fewpad.data.folders import files_under
from fewpad.progress import tracked

VERDICT_COLUMNS = ("file", "outcome", "score", "threshold", "country", "attack", "reasons")
EXPLANATION_MARK = "fewpad check --explain"
PASSED, ATTACK, ERROR, UNDECIDED = 0, 1, 2, 3
BY_PRECEDENCE = (ERROR, ATTACK, UNDECIDED, PASSED)

Answer = fewpad.Verdict | fewpad.Identification


def check(
    photos: Photos,
    country: Annotated[str | None, typer.Option(help="The design that the customer claims.")] = None,
    cropped: Cropped = False,
    verify_type: Annotated[bool, typer.Option(help="Check that the card is of a registered design.")] = True,
    frames: Annotated[bool, typer.Option("--frames", help="Fuse the photos: they show one presentation.")] = False,
    explain: Annotated[Path | None, typer.Option(help="Write a picture of one photo's verdict to this PNG.")] = None,
    form: OutputFormat = Format.TABLE,
    registry: RegistryPath = None,
) -> None:
    """Judge photos of ID cards.

    Exit codes: 0 if all are bona fide; else 2 on an error or an unreadable file; else 1 if any is an attack; else 3.
    """
    files = _files(photos)
    if explain and (len(files) > 1 or frames):
        raise typer.BadParameter("it takes one photo", param_hint="--explain")
    if explain and (explain.suffix.lower() != ".png" or (explain.exists() and not _is_explanation(explain))):
        raise typer.BadParameter("name a .png file that is new, or an earlier explanation", param_hint="--explain")
    with fewpad.Registry(registry, create=False) as opened:
        if country is not None:
            opened.country(country)

        def judge(file: Path) -> fewpad.Verdict:
            if frames:
                return opened.check_frames(files, country=country, cropped=cropped, verify_type=verify_type)
            if explain is None:
                return opened.check(file, country=country, cropped=cropped, verify_type=verify_type)
            verdict, picture = opened.explain(file, country=country, cropped=cropped, verify_type=verify_type)
            notes = PngInfo()
            notes.add_text("Software", EXPLANATION_MARK)
            picture.save(explain, pnginfo=notes)
            return verdict

        def unreadable(reasons: dict[str, str]) -> fewpad.Verdict:
            return fewpad.Verdict("retry", reasons=reasons)

        _report(photos[:1] if frames else files, judge, unreadable, VERDICT_COLUMNS, form)


def identify(
    photos: Photos, cropped: Cropped = False, form: OutputFormat = Format.TABLE, registry: RegistryPath = None
) -> None:
    """Name each card's design, without judging whether it is an attack.

    Exit codes: 0 if all are registered designs; else 2 on an error or an unreadable file; else 3.
    """
    files = _files(photos)
    with fewpad.Registry(registry, create=False) as opened:
        _report(
            files,
            lambda file: opened.identify(file, cropped=cropped),
            lambda reasons: fewpad.Identification(None, reasons=reasons),
            ("file", "country", "similarities", "reasons"),
            form,
        )


def _is_explanation(path: Path) -> bool:
    with Image.open(path) as picture:
        return picture.info.get("Software") == EXPLANATION_MARK


def _files(photos: list[Path]) -> list[Path]:
    files = [file for path in photos for file in (files_under(path) if path.is_dir() else [path])]
    if not files:
        raise fewpad.DataError(f"There are no photos in {', '.join(map(str, photos))}.")
    return files


def _report(
    files: list[Path],
    answer_for: Callable[[Path], Answer],
    unreadable: Callable[[dict[str, str]], Answer],
    columns: tuple[str, ...],
    form: Format,
) -> NoReturn:
    codes = set()

    def rows() -> Iterator[Row]:
        for file in tracked(files, "Checking"):
            try:
                answer = answer_for(file)
            except fewpad.ImageError as error:
                print(printable(f"fewpad: {error}"), file=sys.stderr)
                answer = unreadable({"unreadable": str(error)})
                codes.add(ERROR)
            row = {"file": str(file), **asdict(answer)}
            codes.add(PASSED if answer else ATTACK if row.get("outcome") == "attack" else UNDECIDED)
            yield row

    print_rows(rows(), columns, form)
    raise typer.Exit(min(codes, key=BY_PRECEDENCE.index))
