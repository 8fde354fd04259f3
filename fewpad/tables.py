"""CSV files: read as spreadsheets save them, and written so that spreadsheets run nothing in them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fewpad.errors import DataError, shortened
from fewpad.files import write_whole

DELIMITERS = ",;\t|"
MAX_LINES_ABOVE_HEADER = 30
# What spreadsheets save. A few names are too little text to tell any further code pages from Windows-1252.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
# A formula's first character, wherever a spreadsheet may start a cell. One whose list separator is a semicolon splits
# `a;=1+1;.jpg` in three, whatever quotes a comma-separated file puts around it.
FORMULA_START = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@])""")
# What a spreadsheet would save in another form: 007, 1.10, 2-3, 12e4, or a number of twelve digits or more.
LIKE_A_NUMBER = re.compile(r"(?!(?:0|[1-9]\d{0,10})$)[.,]?\d[-+\d.,:/ eE]*")
EITHER_MARK = re.compile(r"[-+\N{MINUS SIGN}]?[1-9]\d{0,2}([.,])\d{3}")  # of decimals, or of thousands
DECIMAL_MARK = re.compile(r"[^.,]*(?:\.[^,]*(,)|,[^.]*(\.)|([.,]))\d+(?:[eE][-+]?\d+)?")
SPACED_THOUSANDS = re.compile(r"(?<=\d)[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE} '\u2019](?=\d{3}(?!\d))")


@dataclass(frozen=True)
class Row:
    place: str  # the file and the line, for messages
    cells: dict[str, str]
    delimiter: str
    column_marks: dict[str, set[str]]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float:
        return self.parsed(self[column], column, self.column_marks[column])

    def parsed(self, text: str, name: str, marks: set[str]) -> float:
        """`marks` are the column's decimal marks. Beside 0,5 the number 1.451 is 1451, and beside 0.5 it is not."""
        if self.delimiter == "," and EITHER_MARK.fullmatch(text):  # there, a quoted comma could be either
            marks = set() if "," in text else marks or {"."}
        marks = decimal_marks([text]) or marks
        if len(marks) != 1 and (found := EITHER_MARK.fullmatch(text)):
            raise DataError(
                f"{self.place}: the {name} {text!r} is ambiguous. "
                f"Write {text.replace(found[1], '')} for thousands, or {text}0 for decimals."
            )
        digits = SPACED_THOUSANDS.sub("", text).replace("\N{MINUS SIGN}", "-")
        thousands = r"\." if marks == {","} else ","
        with suppress(ValueError):
            return float(re.sub(rf"(?<=\d){thousands}(?=\d{{3}}(?!\d))", "", digits).replace(",", "."))
        raise DataError(f"{self.place}: the {name} {shortened(text)!r} is not a number.")


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks of the numbers that are unambiguous: 0,5 has one, and 1,500 could have either meaning."""
    found = (DECIMAL_MARK.fullmatch(text) for text in texts if not EITHER_MARK.fullmatch(text))
    return {match[match.lastindex or 0] for match in found if match}


def read_table(table: Path | bytes, required: Sequence[str]) -> list[Row]:
    """The rows below the first line that names the required columns. Columns are in lower case, with underscores."""
    name = "The table" if isinstance(table, bytes) else str(table)
    lines = _lines(name, table)
    delimiter, header, above = _header(name, lines, required)
    rows, marks = [], dict[str, set[str]]()
    for number, cells in _records(name, lines, above, delimiter, len(header)):
        place = f"{name}, line {number}"
        values = [unicodedata.normalize("NFC", cell).replace("\0", "").strip() for cell in cells]
        if any(values[len(header) :]):
            raise DataError(f"{place}: there are more cells than columns. Quote any cell with a {delimiter!r}.")
        if any(values) and [_column(cell) for cell in cells] != header:
            rows.append(Row(place, dict(zip(header, values, strict=False)), delimiter, marks))
    marks.update({column: decimal_marks(row[column] for row in rows) for column in header})
    return rows


def _lines(name: str, table: Path | bytes) -> list[str]:
    import chardet

    try:
        content = table if isinstance(table, bytes) else table.read_bytes()
        guess = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS)
        return list(io.TextIOWrapper(io.BytesIO(content), str(guess["encoding"])))
    except (LookupError, UnicodeDecodeError):  # binary data has no encoding
        raise DataError(f"{name}: this is not text. Save it as 'CSV UTF-8'.") from None
    except OSError as error:
        raise DataError(f"{shortened(name)}: cannot be read: {error.strerror}") from None


def _records(name: str, lines: list[str], above: int, delimiter: str, width: int) -> Iterator[tuple[int, list[str]]]:
    """Each record with its line number. A quoted cell may span lines, but a stray quote must not swallow rows."""
    lines = [*lines, "\n"]  # so that a quote left open in the last line spans two
    reader, start = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True), above
    with suppress(csv.Error):
        for cells in reader:
            if (end := above + reader.line_num) > start + 1:
                list(csv.reader(lines[start:end], delimiter=delimiter, skipinitialspace=True, strict=True))
                if any("\n" in cell and cell.count(delimiter) >= width - 1 for cell in cells):
                    break
            yield start + 1, cells
            start = end
    if start < len(lines):
        raise DataError(f"{name}, line {start + 1}: a quote is not closed, or a cell is far too long.")


def _header(name: str, lines: list[str], required: Sequence[str]) -> tuple[str, list[str], int]:
    for number, line in enumerate(lines[:MAX_LINES_ABOVE_HEADER], start=1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))
            if set(required) <= set(header := [_column(cell) for cell in cells]):
                if twice := [column for column in header if column and header.count(column) > 1]:
                    raise DataError(f"{name}: there are two columns named {twice[0]!r}.")
                return delimiter, header, number
    raise DataError(f"{name}: no line names the columns {', '.join(required)}.")


def _column(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        writer.writerow(inert(cell) if isinstance(cell := row.get(column), str) else cell for column in columns)
    write_whole(path, text.getvalue().encode(errors="backslashreplace"))


def inert(cell: str) -> str:
    """Puts an apostrophe before whatever a spreadsheet would run as a formula. Doing it twice changes nothing."""
    return FORMULA_START.sub("'", cell)


def as_text(key: str) -> str:
    """For a key that must come back from a spreadsheet as it was."""
    return f"'{key}" if LIKE_A_NUMBER.fullmatch(key) else inert(key)
