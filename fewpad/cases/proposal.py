"""A change of a country that has been tried on its cases, and not made yet."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from pydantic_core import to_jsonable_python

from fewpad.cases.rates import rate_name
from fewpad.cases.selection import Reason
from fewpad.results import Case, Country, Outcome, Rate

MAX_PRINTED = 10  # references in a line


@dataclass(frozen=True)
class LeftOut:
    case: Case
    reason: Reason


@dataclass(frozen=True)
class Flip:
    case: Case
    before: Outcome
    after: Outcome


@dataclass(frozen=True)
class Proposal:
    """It prints as a before-and-after table, and is true if it would change anything."""

    country: str
    version: int  # of the country, when it was made
    digest: str  # names this very change, so that one can be shown now and applied later
    added: dict[str, int]  # new shots, by class
    cases: tuple[Case, ...]  # those that become shots
    removed: tuple[int, ...]  # shots, by id
    left_out: tuple[LeftOut, ...]
    thresholds: tuple[float, float]  # before and after
    before: dict[str, Rate]  # by label: BPCER under `bona_fide`, and APCER under each species
    after: dict[str, Rate]
    compared: int  # cases that were scored both ways
    flips: tuple[Flip, ...]
    remarks: tuple[str, ...]
    _changes: bool = field(repr=False)
    _apply: Callable[[], Country] = field(repr=False, compare=False)

    def apply(self) -> Country:
        """Make the change, as one version. It raises if the country or the chosen cases have changed meanwhile."""
        return self._apply()

    def __bool__(self) -> bool:
        return self._changes

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        return to_jsonable_python({each.name: getattr(self, each.name) for each in fields(self) if each.repr})

    def __str__(self) -> str:
        added = ", ".join(f"{count} {label}" for label, count in self.added.items())
        changes = [f"add {added}"] * bool(added) + [f"remove {len(self.removed)} shots"] * bool(self.removed)
        change = "; ".join(changes) or ("change its threshold" if self else "nothing to change")
        table = [
            ("", "Before", "After"),
            ("Threshold", *(f"{threshold:.3f}" for threshold in self.thresholds)),
            *((rate_name(label), str(rate), str(self.after[label])) for label, rate in self.before.items()),
        ]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [f"{self.country}, version {self.version}: {change}."]
        lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        lines.append(f"Of {self.compared} cases, {len(self.flips)} would get another outcome.")
        for before, after in Counter((flip.before, flip.after) for flip in self.flips):
            cases = [flip.case for flip in self.flips if (flip.before, flip.after) == (before, after)]
            lines.append(f"  {before} to {after}: {_listed(cases)}")
        for reason in Counter(each.reason for each in self.left_out):
            lines.append(f"Left out ({reason}): {_listed([e.case for e in self.left_out if e.reason == reason])}")
        return "\n".join([*lines, *self.remarks])


def _listed(cases: list[Case]) -> str:
    names = [case.reference + (f" ({case.label})" if case.label else "") for case in cases[:MAX_PRINTED]]
    return ", ".join(names) + (f" and {len(cases) - MAX_PRINTED} more" if cases[MAX_PRINTED:] else "")
