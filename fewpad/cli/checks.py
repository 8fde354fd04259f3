"""`fewpad check` and `identify`."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from itertools import tee
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import fewpad
from fewpad.bulk import on_cluster
from fewpad.cli.options import Cropped, OutputFormat, Photos, RegistryPath
from fewpad.cli.output import Format, Row, print_rows, printable
from fewpad.cli.result_file import own_files, result_file
from fewpad.data.folders import files_under
from fewpad.files import drafted
from fewpad.parallel import mapped
from fewpad.progress import tracked

VERDICT_COLUMNS = ("file", "outcome", "score", "threshold", "country", "attack", "reasons")
EXPLANATION_MARK = "fewpad check --explain"
PASSED, ATTACK, ERROR, UNDECIDED = 0, 1, 2, 3
EXIT_CODES = {"unreadable": ERROR, "attack": ATTACK, "retry": UNDECIDED, "unknown_type": UNDECIDED}  # by precedence

Answer = fewpad.Verdict | fewpad.Identification


def check(
    photos: Photos,
    country: Annotated[str | None, typer.Option(help="The design that the customer claims.")] = None,
    cropped: Cropped = False,
    verify_type: Annotated[bool, typer.Option(help="Check that the card is of a registered design.")] = True,
    frames: Annotated[bool, typer.Option("--frames", help="Fuse the photos: they show one presentation.")] = False,
    explain: Annotated[Path | None, typer.Option(help="Write a picture of one photo's verdict to this PNG.")] = None,
    form: OutputFormat = Format.TABLE,
    out: Annotated[Path | None, typer.Option(help="Write the rows to this .csv or .jsonl, or go on in it.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="The address of a Dask cluster to do the work.")] = None,
    registry: RegistryPath = None,
) -> None:
    """Judge photos of ID cards.

    Exit codes: 0 if all are bona fide; else 2 on an error or an unreadable file; else 1 if any is an attack; else 3.
    """
    skipped = {path.absolute() for path in own_files(out)} if out else set()
    count = _count(photos, skipped)
    if (frames or explain) and (out or scheduler):
        raise typer.BadParameter("--frames and --explain give one verdict, and go with neither --out nor --scheduler")
    if explain and (count > 1 or frames):
        raise typer.BadParameter("it takes one photo", param_hint="--explain")
    if explain and (explain.suffix.lower() != ".png" or (explain.exists() and not _is_explanation(explain))):
        raise typer.BadParameter("name a .png file that is new, or an earlier explanation", param_hint="--explain")
    options: dict[str, Any] = {"country": country, "cropped": cropped, "verify_type": verify_type}
    kinds: Counter[str] = Counter()
    with fewpad.Registry(registry, create=False) as opened, ExitStack() as stack:
        if country is not None:
            opened.country(country)

        def judge(file: Path) -> fewpad.Verdict:
            try:
                if frames:
                    return opened.check_frames(list(_files(photos)), **options)
                return _explained(opened, file, explain, options) if explain else opened.check(file, **options)
            except fewpad.ImageError as error:
                return fewpad.Verdict("retry", reasons={"unreadable": str(error)})

        files: Iterable[Path] = photos[:1] if frames else _files(photos, skipped)
        if out:
            settings = (photos, Path.cwd(), options, opened.path, opened.model.fingerprint)
            results = stack.enter_context(result_file(out, VERDICT_COLUMNS, settings))
            if done := sum(results.has(str(file)) for file in _files(photos, skipped)):
                print(printable(f"{out} has rows for {done} of these files, which are not checked again."))
            count -= done
            files = (file for file in files if not results.has(str(file)))
        files, to_judge = tee(files)
        verdicts = on_cluster(scheduler, opened, to_judge, **options) if scheduler else mapped(judge, to_judge)
        rows = _rows(files, verdicts, 1 if frames else count, kinds)
        if not out:
            print_rows(rows, VERDICT_COLUMNS, form)
            _exit(kinds)
        for row in rows:
            results.append(row)
        tally = "".join(f", {number} {kind}" for kind, number in sorted(kinds.items()))
        print(printable(f"{out}: {count} new rows{tally}."))
        _exit({*kinds, *results.earlier_kinds})


def identify(
    photos: Photos, cropped: Cropped = False, form: OutputFormat = Format.TABLE, registry: RegistryPath = None
) -> None:
    """Name each card's design, without judging whether it is an attack.

    Exit codes: 0 if all are registered designs; else 2 on an error or an unreadable file; else 3.
    """
    count, kinds = _count(photos), Counter[str]()
    with fewpad.Registry(registry, create=False) as opened:

        def name(file: Path) -> fewpad.Identification:
            try:
                return opened.identify(file, cropped=cropped)
            except fewpad.ImageError as error:
                return fewpad.Identification(None, reasons={"unreadable": str(error)})

        files, to_name = tee(_files(photos))
        print_rows(
            _rows(files, mapped(name, to_name), count, kinds), ("file", "country", "similarities", "reasons"), form
        )
    _exit(kinds)


def _explained(registry: "fewpad.Registry", file: Path, out: Path, options: dict[str, Any]) -> fewpad.Verdict:
    verdict, picture = registry.explain(file, **options)
    notes = PngInfo()
    notes.add_text("Software", EXPLANATION_MARK)
    with drafted(out) as draft:  # it shows the ID, so only its owner may read it
        picture.save(draft, "PNG", pnginfo=notes)
    return verdict


def _is_explanation(path: Path) -> bool:
    with Image.open(path) as picture:
        return picture.info.get("Software") == EXPLANATION_MARK


def _files(photos: list[Path], skipped: Iterable[Path] = ()) -> Iterator[Path]:
    files = (file for path in photos for file in (files_under(path, goes_on=True) if path.is_dir() else [path]))
    return (file for file in files if file.absolute() not in skipped)


def _count(photos: list[Path], skipped: Iterable[Path] = ()) -> int:
    if not (count := sum(1 for _ in _files(photos, skipped))):
        raise fewpad.DataError(f"There are no photos in {', '.join(map(str, photos))}.")
    return count


def _rows(files: Iterable[Path], answers: Iterable[Answer], count: int, kinds: Counter[str]) -> Iterator[Row]:
    """`kinds` counts the outcomes as they go by."""
    for file, answer in tracked(zip(files, answers, strict=True), "Checking", total=count):
        if cause := answer.reasons.get("unreadable"):
            print(printable(f"fewpad: {cause}"), file=sys.stderr)
        row = {"file": str(file), **asdict(answer)}
        kinds["unreadable" if cause else row.get("outcome", "known" if answer else "unknown_type")] += 1
        yield row


def _exit(kinds: Iterable[str]) -> NoReturn:
    raise typer.Exit(next((code for kind, code in EXIT_CODES.items() if kind in kinds), PASSED))
