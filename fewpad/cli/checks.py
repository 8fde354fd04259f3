"""`fewpad check`, `check-document`, `identify` and `rectify`."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, fields
from itertools import tee
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import fewpad
from fewpad.bulk import check_files, options_for
from fewpad.cli.options import Cropped, OutputFormat, Photos, RegistryPath
from fewpad.cli.output import Format, Row, print_rows, printable
from fewpad.cli.result_file import result_file, run_files
from fewpad.data.folders import files_under
from fewpad.files import drafted
from fewpad.imaging.decode import failure_reasons, name_of
from fewpad.progress import tracked
from fewpad.runtime.parallel import mapped

VERDICT_COLUMNS = ("file", "outcome", "score", "threshold", "country", "attack", "reasons")
AUDIT_COLUMNS = ("rule", "review", *(field.name for field in fields(fewpad.Provenance)), "message")
EXPLANATION_MARK = "fewpad check --explain"
CARD_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF"}
PASSED, ATTACK, ERROR, UNDECIDED = 0, 1, 2, 3
FAILURES = ("unreadable", "not_checked")
EXIT_CODES = dict.fromkeys(FAILURES, ERROR) | {"attack": ATTACK, "retry": UNDECIDED, "unknown_type": UNDECIDED}

Answer = fewpad.Verdict | fewpad.Identification


def check(
    photos: Photos,
    country: Annotated[list[str] | None, typer.Option(help="The claimed design. Repeat it for any of several.")] = None,
    cropped: Cropped = False,
    verify_type: Annotated[bool, typer.Option(help="Check that the card is of a registered design.")] = True,
    frames: Annotated[bool, typer.Option("--frames", help="Fuse the photos: they show one presentation.")] = False,
    explain: Annotated[Path | None, typer.Option(help="Write a picture of one photo's verdict to this PNG.")] = None,
    form: OutputFormat = Format.TABLE,
    out: Annotated[Path | None, typer.Option(help="Write the rows to this .csv or .jsonl, or resume it.")] = None,
    case: Annotated[str | None, typer.Option(help="Keep it as a case. {stem} is the file's bare name.")] = None,
    subject: Annotated[str | None, typer.Option(help="Whose card it is. {folder} is the file's folder.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="The address of a Dask cluster to do the work.")] = None,
    registry: RegistryPath = None,
) -> None:
    """Judge photos of ID cards, as image files, PDFs or video clips.

    Exit codes: 0 if all are bona fide; else 2 on an error or an unreadable file; else 1 if any is an attack; else 3.
    """
    skipped = {path.absolute() for path in run_files(out)} if out else set()
    count = _count(photos, skipped)
    if (frames or explain) and (out or scheduler):
        raise typer.BadParameter("--frames and --explain give one verdict, and go with neither --out nor --scheduler")
    if explain and (count > 1 or frames):
        raise typer.BadParameter("it takes one photo", param_hint="--explain")
    if explain and (explain.suffix.lower() != ".png" or (explain.exists() and not _is_explanation(explain))):
        raise typer.BadParameter("name a .png file that is new, or an earlier explanation", param_hint="--explain")
    options: dict[str, Any] = {"country": country or None, "cropped": cropped, "verify_type": verify_type}
    if case and not frames:
        _require_own_references(_files(photos, skipped), case)
    sender = {name: value for name, value in (("case", case), ("subject", subject)) if value is not None}
    options, shown = options | sender, VERDICT_COLUMNS + ("earlier_cases",) * bool(sender)
    outcomes: Counter[str] = Counter()
    with fewpad.Registry(registry, create=False) as opened, ExitStack() as stack:
        for name in country or ():
            opened.country(name)
        revision, files = opened.revision(), iter(photos[:1]) if frames else _files(photos, skipped)
        if out:
            state = (fewpad.__version__, opened.path, opened.model.fingerprint, revision, opened.countries())
            columns, settings = (*shown, *AUDIT_COLUMNS), (photos, Path.cwd(), options)
            results = stack.enter_context(result_file(out, columns, settings, state, _files(photos, skipped)))
            if done := sum(results.has(name_of(file)) for file in _files(photos, skipped)):
                print(printable(f"{out} has rows for {done} unchanged files, which are not checked again."))
            count -= done
            files = (file for file in files if not results.has(name_of(file)))
        files, to_judge = tee(files)
        verdicts: Iterable[fewpad.Verdict]
        if frames or explain:
            verdicts = [_one_verdict(opened, list(_files(photos)), explain, options)]
        elif count == 1 and not (out or scheduler):
            only = next(to_judge)
            verdicts = opened.check_many([only], **options_for(only, options))
        else:
            verdicts = check_files(opened, revision, to_judge, scheduler, **options)
        rows = _rows(files, verdicts, 1 if frames else count, outcomes)
        if not out:
            print_rows(rows, shown + (() if form is Format.TABLE else AUDIT_COLUMNS), form)
            _exit(outcomes)
        for row in rows:
            results.append(row)
        tally = "".join(f", {number} {name}" for name, number in sorted(outcomes.items()))
        print(printable(f"{out}: {count} new rows{tally}."))
        _exit({*outcomes, *results.earlier_outcomes})


def check_document(
    photos: Photos,
    country: Annotated[list[str] | None, typer.Option(help="The claimed document, without -front or -back.")] = None,
    cropped: Cropped = False,
    case: Annotated[str | None, typer.Option(help="Keep it as a case, under this reference.")] = None,
    subject: Annotated[str | None, typer.Option(help="Whose document it is.")] = None,
    form: OutputFormat = Format.TABLE,
    registry: RegistryPath = None,
) -> None:
    """Judge the sides of one document together. It passes only if each registered side is there and passes.

    Exit codes: 0 if it is bona fide, 1 if it is an attack, 2 on an error or an unreadable file, else 3.
    """
    verdict = fewpad.check_document(
        list(_files(photos)), country=country or None, cropped=cropped, case=case, subject=subject, registry=registry
    )
    row, columns = verdict.to_dict(), ["document", "outcome", "rule", "reasons", "message"]
    if case or subject:  # a pass has no reasons of its own, so a side's match would not show
        earlier = dict.fromkeys(reference for side in verdict.sides for reference in side.earlier_cases)
        row |= {"review": verdict.review, "earlier_cases": tuple(earlier)}
        columns += ["review", "earlier_cases"]
    print_rows([row], columns, form)
    _exit([verdict.outcome])


def identify(
    photos: Photos, cropped: Cropped = False, form: OutputFormat = Format.TABLE, registry: RegistryPath = None
) -> None:
    """Name each card's design, without judging whether it is an attack.

    Exit codes: 0 if all are registered designs; else 2 on an error or an unreadable file; else 3.
    """
    count, outcomes = _count(photos), Counter[str]()
    with fewpad.Registry(registry, create=False) as opened:

        def name(file: Path) -> fewpad.Identification:
            try:
                return opened.identify(file, cropped=cropped)
            except Exception as error:
                return fewpad.Identification(None, reasons=failure_reasons(file, error))

        files, to_name = tee(_files(photos))
        print_rows(
            _rows(files, mapped(name, to_name), count, outcomes), ("file", "country", "similarities", "reasons"), form
        )
    _exit(outcomes)


def rectify(
    photo: Annotated[Path, typer.Argument(help="A photo of the card.", readable=False)],
    out: Annotated[Path, typer.Argument(help="A new PNG, JPEG or TIFF file.")],
    cropped: Cropped = False,
    registry: RegistryPath = None,
) -> None:
    """Save the card flat, upright and not mirrored, for OCR. It does not judge the card."""
    if not (form := CARD_FORMATS.get(out.suffix.lower())):
        raise fewpad.DataError(f"{out}: the name must end in one of {', '.join(CARD_FORMATS)}.")
    if out.exists():
        raise fewpad.DataError(f"{out} exists already. Choose another name.")
    with fewpad.Registry(registry, create=False) as opened:
        card = opened.rectify(photo, cropped=cropped)
    with drafted(out) as draft:  # it shows the ID, so only its owner may read it
        card.save(draft, form, **({"quality": 95} if form == "JPEG" else {}))


def _one_verdict(
    registry: "fewpad.Registry", files: list[Path], out: Path | None, options: dict[str, Any]
) -> fewpad.Verdict:
    """On all the files as frames, or on the only one, with its explanation written to `out`."""
    options = options_for(files[0], options)
    try:
        if out is None:
            return registry.check_frames(files, **options)
        verdict, picture = registry.explain(files[0], **options)
    except fewpad.ImageError as error:
        return fewpad.Verdict("retry", reasons={"unreadable": str(error)})
    notes = PngInfo()
    notes.add_text("Software", EXPLANATION_MARK)
    with drafted(out) as draft:  # it shows the ID, so only its owner may read it
        picture.save(draft, "PNG", pnginfo=notes)
    return verdict


def _require_own_references(files: Iterable[Path], case: str) -> None:
    """Or `ana/front.jpg` and `bo/front.jpg` would be tries of one case. A file may have sidecars of its own name."""
    taken: dict[str, str] = {}
    for file in files:
        reference, name = options_for(file, {"case": case})["case"], str(file.absolute().with_suffix(""))
        if taken.setdefault(reference, name) != name:
            raise typer.BadParameter(
                printable(f"{file} would not be the only photo under {reference!r}. Try {{folder}}/{{stem}}"),
                param_hint="--case",
            )


def _is_explanation(path: Path) -> bool:
    with Image.open(path) as picture:
        return picture.info.get("Software") == EXPLANATION_MARK


def _files(photos: list[Path], skipped: Iterable[Path] = ()) -> Iterator[Path]:
    groups = (files_under(path, keep_unreadable=True) if os.path.isdir(path) else [path] for path in photos)
    return (file for files in groups for file in files if file.absolute() not in skipped)


def _count(photos: list[Path], skipped: Iterable[Path] = ()) -> int:
    if not (count := sum(1 for _ in _files(photos, skipped))):
        raise fewpad.DataError(f"There are no photos in {', '.join(map(str, photos))}.")
    return count


def _rows(files: Iterable[Path], answers: Iterable[Answer], count: int, outcomes: Counter[str]) -> Iterator[Row]:
    """`outcomes` counts the outcomes as they go by."""
    for file, answer in tracked(zip(files, answers, strict=True), "Checking", total=count):
        failure = next((code for code in FAILURES if code in answer.reasons), None)
        if failure:
            print(printable(f"fewpad: {answer.reasons[failure]}"), file=sys.stderr)
        row = {"file": name_of(file), **{k: v for k, v in asdict(answer).items() if k not in ("source", "position")}}
        outcomes[failure or row.get("outcome", "known" if answer else "unknown_type")] += 1
        yield row


def _exit(outcomes: Iterable[str]) -> NoReturn:
    raise typer.Exit(next((code for name, code in EXIT_CODES.items() if name in outcomes), PASSED))
