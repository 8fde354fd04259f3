"""Read stored verdicts, and join them with the labels that they were given later."""

import json
import unicodedata
from pathlib import Path

from fewpad.cli.output import Row
from fewpad.errors import DataError, shortened
from fewpad.tables import inert, read_table


def read_labelled_verdicts(verdicts: Path, labels: Path | None) -> list[Row]:
    """Without a table of labels, each row holds its own. Verdicts with no label are left out."""
    rows = _json_lines(verdicts) if verdicts.suffix.lower() in (".jsonl", ".json") else _table(verdicts)
    if labels is None:
        if not (labelled := [row | {"subject": _subject(row)} for row in rows if row.get("label")]):
            raise DataError(f"{verdicts}: no verdict has a `label`. Add them, or name a table of them with --labels.")
        return labelled
    by_file = {_file_key(str(row.get("file"))): row for row in rows}
    labelled = []
    for entry in read_table(labels, ("file", "label")):
        if not (row := by_file.get(_file_key(entry["file"]))):
            raise DataError(f"{entry.place}: {verdicts} has no verdict on {shortened(entry['file'])!r}.")
        if entry["label"]:
            labelled.append(row | {"label": entry["label"], "subject": _subject(entry.cells, row)})
    return labelled


def _subject(*rows: Row) -> object:
    given = (row.get(column) for row in rows for column in ("subject", "subject_id", "subjectid"))
    return next((subject for subject in given if subject not in (None, "")), None)


def _table(path: Path) -> list[Row]:
    rows = read_table(path, ("outcome", "score", "basis", "kind"))
    return [row.cells | {"score": row.number("score") if row["score"] else None} for row in rows]


def _json_lines(path: Path) -> list[Row]:
    content, rows = path.read_bytes(), []
    lines = content.decode(json.detect_encoding(content), errors="replace").split("\n")
    for number, line in ((number, line) for number, line in enumerate(lines, 1) if line.strip()):
        try:
            rows.append({**json.loads(line)})
        except (ValueError, TypeError, RecursionError):
            raise DataError(f"{path}, line {number}: this is not a verdict as JSON.") from None
    return rows


def _file_key(name: str) -> str:
    """The same with or without the `'` that `check` puts before a name like a formula."""
    return inert(unicodedata.normalize("NFC", name).strip().replace("\\", "/").removeprefix("./"))
