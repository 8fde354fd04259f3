"""CSV files: read as spreadsheets save them, and written so that spreadsheets run nothing in them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from fewpad.errors import DataError
from fewpad.files import write_whole

DELIMITERS = ",;\t|"
MOST_LINES_ABOVE_HEADER = 30


@dataclass(frozen=True)
class Row:
    place: str  # the file and the line, for messages
    cells: dict[str, str]
    delimiter: str

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float:
        """A lone comma is a decimal comma, unless it could as well mark thousands."""
        if self.delimiter == "," and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", self[column]):
            raise DataError(f"{self.place}: the {column} {self[column]!r} is ambiguous. Write it with no comma.")
        try:
            return float(self[column].replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            raise DataError(f"{self.place}: the {column} {self[column]!r} is not a number.") from None


def read_table(path: Path, required: Sequence[str]) -> Iterator[Row]:
    """The rows below the first line that names the required columns. Columns are in lower case, with underscores."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        delimiter, header, above = _header(path, text, required)
        reader = csv.reader(islice(io.StringIO(text), above, None), delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            place = f"{path}, line {above + reader.line_num}"
            values = [unicodedata.normalize("NFC", cell).strip() for cell in cells]
            if any(values[len(header) :]):
                raise DataError(f"{place}: there are more cells than columns. Quote any cell with a {delimiter!r}.")
            if any(values) and [_column(cell) for cell in cells] != header:
                yield Row(place, dict(zip(header, values, strict=False)), delimiter)
    except UnicodeDecodeError:
        raise DataError(f"{path}: this is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except csv.Error as error:
        raise DataError(f"{path}: this is not a CSV file: {error}") from error
    except OSError as error:
        raise DataError(f"{path}: cannot be read: {error.strerror}") from error


def _header(path: Path, text: str, required: Sequence[str]) -> tuple[str, list[str], int]:
    for number, line in enumerate(islice(io.StringIO(text), MOST_LINES_ABOVE_HEADER), start=1):
        for delimiter in DELIMITERS:
            header = [_column(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            if set(required) <= set(header):
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise DataError(f"{path}: there are two columns named {twice[0]!r}.")
                return delimiter, header, number
    raise DataError(f"{path}: no line names the columns {', '.join(required)}.")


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
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
