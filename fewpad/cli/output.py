"""Rows as a table, CSV or JSON Lines. File and country names stay text in each."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import islice
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from fewpad.errors import FewpadError
from fewpad.locations import feature_folder
from fewpad.tables import inert

Row = dict[str, Any]

PIPE_WIDTH = 10_000  # so that a row piped to another program stays on one line
PAGE_ROWS = 200
OUTCOME_STYLES = {"bona_fide": "green", "attack": "red", "retry": "yellow", "unknown_type": "yellow"}


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"


def printable(text: str) -> str:
    """Control characters in a name must not reach the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def refit_notice(refits: int) -> str:
    return f"Fitted {refits} priors again without it, so calibrations are stale."


def print_cache_notice() -> None:
    print(printable(f"Views and features of the photos, which are personal data, stay in {feature_folder()}."))


def print_rows(rows: Iterable[Row], columns: Sequence[str], form: Format) -> None:
    """JSON Lines gives every field, and the other forms only `columns`. Rows are streamed."""
    try:
        _print_rows(rows, columns, form)
    except (BrokenPipeError, SystemExit) as error:  # Typer and Rich would exit with 1, which means an attack
        raise FewpadError("The output was closed before the last row.") from error


def _print_rows(rows: Iterable[Row], columns: Sequence[str], form: Format) -> None:
    if form is not Format.TABLE:
        print(header_line(columns, form), end="")
        for row in rows:
            print(line_of(row, columns, form), end="", flush=True)
        return
    console, unread, is_first = Console(width=None if sys.stdout.isatty() else PIPE_WIDTH), iter(rows), True
    while (page := list(islice(unread, PAGE_ROWS))) or is_first:
        table = Table(*(Column(name, overflow="fold") for name in columns), box=box.SIMPLE_HEAD, show_edge=False)
        for row in page:
            styles = {"outcome": OUTCOME_STYLES.get(row.get("outcome", ""), "")}
            table.add_row(*(Text(_cell(row[name], digits=3), styles.get(name, "")) for name in columns))
        table.show_header, is_first = is_first, False
        console.print(table)


def header_line(columns: Sequence[str], form: Format) -> str:
    return ",".join(columns) + "\n" if form is Format.CSV else ""


def line_of(row: Row, columns: Sequence[str], form: Format) -> str:
    """Always one line, since line breaks in a name are escaped."""
    if form is Format.JSONL:
        return json.dumps(row) + "\n"
    line = io.StringIO()
    flat = (row.get("provenance") or {}) | row
    csv.writer(line, lineterminator="\n").writerow(csv_cell(flat.get(column)) for column in columns)
    return line.getvalue()


def csv_cell(value: Any) -> str:
    return inert(_cell(value, digits=6))


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, dict):
        # Reasons go by their codes, and numbers by their names too.
        parts = (key if isinstance(item, str) else f"{key}={_cell(item, digits)}" for key, item in value.items())
        return printable(" ".join(parts))
    if isinstance(value, tuple):
        return printable(" ".join(value))
    if isinstance(value, float):
        return f"{value:.{digits}f}"
    return "" if value is None else printable(str(value)).replace("\n", "\\n")
