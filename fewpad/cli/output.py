"""Rows as a table, CSV or JSON Lines. File and country names stay text in each."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from fewpad.tables import inert

Row = dict[str, Any]

PIPE_WIDTH = 10_000  # so that a row piped to another program stays on one line
OUTCOME_STYLES = {"bona_fide": "green", "attack": "red", "retry": "yellow", "unknown_type": "yellow"}


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"


def printable(text: str) -> str:
    """Control characters in a name must not reach the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def print_rows(rows: Iterable[Row], columns: Sequence[str], form: Format) -> None:
    """JSON Lines gives every field. The other forms give the columns."""
    if form is Format.JSONL:
        for row in rows:
            print(json.dumps(row), flush=True)
    elif form is Format.CSV:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(columns)
        for row in rows:
            writer.writerow(inert(_cell(row[column], digits=6)) for column in columns)
            sys.stdout.flush()
    else:
        table = Table(*(Column(name, overflow="fold") for name in columns), box=box.SIMPLE_HEAD, show_edge=False)
        for row in rows:
            styles = {"outcome": OUTCOME_STYLES.get(row.get("outcome", ""), "")}
            table.add_row(*(Text(_cell(row[name], digits=3), styles.get(name, "")) for name in columns))
        Console(width=None if sys.stdout.isatty() else PIPE_WIDTH).print(table)


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, dict):
        # Reasons go by their codes, and numbers by their names too.
        parts = (key if isinstance(item, str) else f"{key}={_cell(item, digits)}" for key, item in value.items())
        return printable(" ".join(parts))
    if isinstance(value, tuple):
        return " ".join(value)
    text = "" if value is None else f"{value:.{digits}f}" if isinstance(value, float) else str(value)
    return printable(text).replace("\n", "\\n")
