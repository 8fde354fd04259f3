"""Give cases their labels, and note which of them make up the random sample."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from fewpad.cases.references import HAND_PICKED, valid_reference
from fewpad.classes import SPECIMEN, UNCLEAR, known_class
from fewpad.errors import CaseError, DataError, UnknownCaseError, shortened
from fewpad.storage.cases import DAY, CaseRow, CaseTable, now
from fewpad.tables import as_text, read_table

Labels = str | os.PathLike[str] | bytes | Mapping[str, str | None]


class Labelling(NamedTuple):
    reference: object
    label: str | None
    attempt: int | None = None
    side: int | None = None
    place: str = ""  # starts a message about it


def read_labels(labels: Labels) -> Iterator[Labelling]:
    """A table's rows with an empty label are passed over: they have not been reviewed yet."""
    if isinstance(labels, Mapping):
        yield from (Labelling(reference, label) for reference, label in labels.items())
        return
    table = labels if isinstance(labels, bytes) else Path(labels).expanduser()
    for row in (row for row in read_table(table, ("case", "label")) if row["label"]):
        numbers = [row.number(column) if row[column] else None for column in ("attempt", "side")]
        if not all(number is None or number.is_integer() for number in numbers):
            raise DataError(f"{row.place}: an attempt or a side is a whole number.")
        attempt, side = (None if number is None else int(number) for number in numbers)
        yield Labelling(row["case"], row["label"], attempt, side, f"{row.place}: ")


def set_labels(table: CaseTable, labellings: Iterable[Labelling], species: Collection[str]) -> list[int]:
    """Returns the cases' ids. `species` are those that a label may name beside the standard ones."""
    given: dict[int, str | None] = {}
    countries = set()
    for each in labellings:
        try:
            label = None if each.label is None else valid_label(each.label, species)
            for row in _rows(table, each):
                if given.setdefault(row.id, label) != label:
                    raise CaseError(f"The case {row.reference!r} has been given another label further up.")
                countries.add(row.country)
        except CaseError as error:
            raise type(error)(f"{each.place}{error}") from None
    for label in set(given.values()):
        table.set_label([number for number in given if given[number] == label], label)
    for country in countries - {None}:
        _extend_sample(table, country)
    return list(given)


def valid_label(label: object, species: Collection[str]) -> str:
    if (text := str(label).strip()).casefold() == UNCLEAR:
        return UNCLEAR
    try:
        name = known_class(text, species)
    except DataError as error:
        raise CaseError(f"{error} If there is no telling, label it {UNCLEAR!r}.") from None
    if name == SPECIMEN:
        raise CaseError("An upload is no specimen. If it shows the specimen's artwork, label it 'attack'.")
    return name


def _rows(table: CaseTable, labelling: Labelling) -> list[CaseRow]:
    reference = valid_reference(labelling.reference)
    rows = table.rows("reference = $1", reference)
    if not rows and as_text(bare := reference.removeprefix("'")) == reference:  # as fewpad writes it for spreadsheets
        rows = table.rows("reference = $1", bare)
    if not rows:
        raise UnknownCaseError(f"No case {shortened(reference)!r} is kept. It may have expired, or been erased.")
    attempt = max(row.attempt for row in rows) if labelling.attempt is None else labelling.attempt
    if not (chosen := [row for row in rows if row.attempt == attempt and labelling.side in (None, row.side)]):
        raise UnknownCaseError(f"The case {reference!r} has no such attempt or side.")
    return chosen


def _extend_sample(table: CaseTable, country: int | None) -> None:
    """Mark as sampled the cases before the first unlabelled one, in the random order of `draw_of`.

    If places 1, 2, 3 and 7 are labelled, 1 to 3 join: 7 may have been picked for its looks, which would bias the rates.
    Cases older than `retention.days` cannot join, since their unlabelled neighbours have expired and left no gaps.
    """
    recent = f"country = $1 AND is_queued = 1 AND time > {now() - round(table.retention().days * DAY):d}"
    recent += f" AND substr(reference, 1, {len(HAND_PICKED)}) != '{HAND_PICKED}'"
    first_gap = table.select("draw", f"{recent} AND label IS NULL", country, then="ORDER BY draw LIMIT 1")
    before_gap = f"AND draw < {first_gap[0][0]:d}" if first_gap else ""
    table.update(table.ids(f"{recent} AND is_sampled = 0 {before_gap}", country), "is_sampled = 1")
