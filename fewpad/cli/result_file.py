"""The file of a bulk run. Rows are appended as they come, and a killed run resumes after the last complete one."""

import csv
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fewpad.cli.output import Format, Row, csv_cell, header_line, line_of
from fewpad.errors import DataError, ImageError
from fewpad.files import drafted, write_whole
from fewpad.imaging.decode import name_of, read_source


class ResultFile:
    def __init__(self, path: Path, columns: Sequence[str], photos: Iterable[Path]) -> None:
        """Keeps an earlier run's verdicts, less those on `photos` whose content has changed since."""
        self._path, self._columns, self._form = path, columns, Format(path.suffix.lower()[1:])
        self._digests = {name: digest for _, name, digest, _ in self._earlier_rows()}
        for photo in photos if self._digests else ():
            name = self._key(name_of(photo))
            if name in self._digests and self._digests[name] != _digest_of(photo):
                del self._digests[name]
        self.earlier_outcomes: set[str] = set()
        with drafted(path) as draft, draft.open("wb") as kept:
            kept.write(header_line(columns, self._form).encode())
            for line, name, _, outcome in self._earlier_rows():
                if name in self._digests:
                    kept.write(line)
                    self.earlier_outcomes.add(outcome)
        self.file = path.open("ab")

    def has(self, name: str) -> bool:
        return self._key(name) in self._digests

    def append(self, row: Row) -> None:
        self.file.write(line_of(row, self._columns, self._form).encode())
        self.file.flush()

    def _key(self, name: str) -> bytes:
        return _hashed(name if self._form is Format.JSONL else csv_cell(name))

    def _earlier_rows(self) -> Iterator[tuple[bytes, bytes, bytes, str]]:
        """Each whole line, with its name, content digest and outcome. A file that got no verdict has no digest."""
        header = header_line(self._columns, self._form).encode()
        with open(self._path if self._path.exists() else os.devnull, "rb") as file:
            for line in (line for line in file if line.endswith(b"\n") and line != header):
                try:
                    if self._form is Format.JSONL:
                        row = json.loads(line)
                        digest = " ".join((row["provenance"] or {}).get("images", ()))
                    else:
                        row = dict(zip(self._columns, *csv.reader([line.decode()]), strict=True))
                        digest = row["images"]
                    if digest:
                        yield line, _hashed(row["file"]), bytes.fromhex(digest), row["outcome"]
                except (ValueError, KeyError, TypeError, csv.Error) as error:
                    raise DataError(f"{self._path} has been edited, so the run cannot go on in it.") from error


def _digest_of(photo: Path) -> bytes | None:
    try:
        return bytes.fromhex(read_source(photo).digest)
    except ImageError:
        return None


def run_files(path: Path) -> tuple[Path, Path, Path]:
    """The results, the record of the run's settings, and its lock."""
    return path, path.with_name(f".{path.name}.run"), path.with_name(f".{path.name}.lock")


@contextmanager
def result_file(
    path: Path, columns: Sequence[str], settings: object, state: object, photos: Iterable[Path]
) -> Iterator[ResultFile]:
    """A run resumes only if `settings` (the command's options) and `state` (release and registry) are unchanged."""
    if path.suffix.lower() not in (".csv", ".jsonl"):
        raise DataError(f"{path}: name a .csv or a .jsonl file.")
    _, record, lock = run_files(path)
    of_settings, of_state = (hashlib.sha256(ascii(part).encode()).hexdigest().encode() for part in (settings, state))
    try:
        with FileLock(lock, timeout=0):
            earlier = record.read_bytes().split() if record.exists() else []
            if path.exists() and of_settings not in earlier:
                raise DataError(f"{path} exists, and is not from a run like this one. Choose another name.")
            if path.exists() and of_state not in earlier:
                raise DataError(f"The registry or fewpad has changed since {path} was begun. Choose another name.")
            write_whole(record, b" ".join([of_settings, of_state]))
            results = ResultFile(path, columns, photos)
            with results.file:
                yield results
    except Timeout:
        raise DataError(f"Another run is writing {path}.") from None


def _hashed(name: str) -> bytes:
    """Millions of names take less memory this way."""
    return hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=12).digest()
