"""The file of a bulk run. Rows are appended as they come, and a killed run goes on after the last whole one."""

import csv
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fewpad.cli.output import Format, Row, csv_cell, header_line, line_of
from fewpad.errors import DataError
from fewpad.files import drafted, write_whole


class ResultFile:
    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        """Keeps an earlier run's whole rows, less those of files that it could not check through no fault of theirs."""
        self._path, self._columns, self._form = path, columns, Format(path.suffix.lower()[1:])
        self._done: set[bytes] = set()
        self.earlier_kinds: set[str] = set()  # outcomes, and "unreadable"
        header = header_line(columns, self._form).encode()
        with drafted(path) as draft, draft.open("wb") as kept, open(path if path.exists() else os.devnull, "rb") as old:
            kept.write(header)
            kept.writelines(line for line in old if line.endswith(b"\n") and line != header and self._is_kept(line))
        self.file = path.open("ab")

    def has(self, name: str) -> bool:
        return _key(name if self._form is Format.JSONL else csv_cell(name)) in self._done

    def append(self, row: Row) -> None:
        self.file.write(line_of(row, self._columns, self._form).encode())
        self.file.flush()

    def _is_kept(self, line: bytes) -> bool:
        try:
            is_json = self._form is Format.JSONL
            row = json.loads(line) if is_json else dict(zip(self._columns, *csv.reader([line.decode()]), strict=True))
            if "not_checked" in row["reasons"]:
                return False
            self._done.add(_key(row["file"]))
            self.earlier_kinds.add("unreadable" if "unreadable" in row["reasons"] else row["outcome"])
        except (ValueError, KeyError, TypeError, csv.Error) as error:
            raise DataError(f"{self._path} has been edited, so the run cannot go on in it.") from error
        return True


def own_files(path: Path) -> tuple[Path, Path, Path]:
    """The results, the record of the run's settings, and its lock."""
    return path, path.with_name(f".{path.name}.run"), path.with_name(f".{path.name}.lock")


@contextmanager
def result_file(path: Path, columns: Sequence[str], settings: object, state: object) -> Iterator[ResultFile]:
    """A run goes on in a file only with the same `settings`, and the same `state` of all that gives the verdicts."""
    if path.suffix.lower() not in (".csv", ".jsonl"):
        raise DataError(f"{path}: name a .csv or a .jsonl file.")
    _, record, lock = own_files(path)
    of_settings, of_state = (hashlib.sha256(ascii(part).encode()).hexdigest().encode() for part in (settings, state))
    try:
        with FileLock(lock, timeout=0):
            earlier = record.read_bytes().split() if record.exists() else []
            if path.exists() and of_settings not in earlier:
                raise DataError(f"{path} exists, and is not from a run like this one. Choose another name.")
            if path.exists() and of_state not in earlier:
                raise DataError(f"The registry or fewpad has changed since {path} was begun. Choose another name.")
            write_whole(record, b" ".join([of_settings, of_state]))
            results = ResultFile(path, columns)
            with results.file:
                yield results
    except Timeout:
        raise DataError(f"Another run is writing {path}.") from None


def _key(name: str) -> bytes:
    return hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=12).digest()
