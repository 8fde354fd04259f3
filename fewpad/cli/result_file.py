"""The file of a bulk run. Rows are appended as they come, and a killed run goes on after the last whole one."""

import csv
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from fewpad.cli.output import Format, Row, csv_cell, header_line, line_of
from fewpad.errors import DataError
from fewpad.files import write_whole


class ResultFile:
    def __init__(self, file: BinaryIO, columns: Sequence[str], form: Format) -> None:
        self._file, self._columns, self._form = file, columns, form
        self._done: set[bytes] = set()
        self.earlier_kinds: set[str] = set()  # outcomes, and "unreadable"
        file.seek(0)
        whole = 0
        for line in filter(lambda line: line.endswith(b"\n"), file):
            self._note(line)
            whole += len(line)
        file.truncate(whole)
        if not whole:
            file.write(header_line(columns, form).encode())

    def has(self, name: str) -> bool:
        return _key(name if self._form is Format.JSONL else csv_cell(name)) in self._done

    def append(self, row: Row) -> None:
        self._file.write(line_of(row, self._columns, self._form).encode())
        self._file.flush()

    def _note(self, line: bytes) -> None:
        if line.decode(errors="replace") == header_line(self._columns, self._form):
            return
        try:
            is_json = self._form is Format.JSONL
            row = json.loads(line) if is_json else dict(zip(self._columns, *csv.reader([line.decode()]), strict=True))
            self._done.add(_key(row["file"]))
            self.earlier_kinds.add("unreadable" if "unreadable" in row["reasons"] else row["outcome"])
        except (ValueError, KeyError, TypeError, csv.Error) as error:
            raise DataError(f"{self._file.name} has been edited, so the run cannot go on in it.") from error


def own_files(path: Path) -> tuple[Path, Path, Path]:
    """The results, the record of the run's settings, and its lock."""
    return path, path.with_name(f".{path.name}.run"), path.with_name(f".{path.name}.lock")


@contextmanager
def result_file(path: Path, columns: Sequence[str], settings: object) -> Iterator[ResultFile]:
    if path.suffix.lower() not in (".csv", ".jsonl"):
        raise DataError(f"{path}: name a .csv or a .jsonl file.")
    _, record, lock = own_files(path)
    digest = hashlib.sha256(ascii(settings).encode()).hexdigest().encode()
    try:
        with FileLock(lock, timeout=0):
            if path.exists() and not (record.exists() and record.read_bytes() == digest):
                raise DataError(f"{path} exists, and is not from a run like this one. Choose another name.")
            write_whole(record, digest)
            with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                yield ResultFile(file, columns, Format(path.suffix.lower()[1:]))
    except Timeout:
        raise DataError(f"Another run is writing {path}.") from None


def _key(name: str) -> bytes:
    return hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=12).digest()
