"""Score files: bob's columns, and optionally the threshold, country, support draw, outcome and training seed."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from fewpad.classes import BONA_FIDE
from fewpad.errors import DataError
from fewpad.tables import Row, read_table, write_table

TEXT_COLUMNS = ("country", "draw", "outcome", "seed")
COLUMNS = ("claimed_id", "test_label", "is_bonafide", "attack_type", "score", "threshold", *TEXT_COLUMNS)
TRUTHS = {
    **dict.fromkeys(("true", "1", "1.0", "yes", "y", "t", "wahr", "verdadero", "vrai"), True),
    **dict.fromkeys(("false", "0", "0.0", "no", "n", "f", "falsch", "falso", "faux"), False),
}
NOTHING = ("", "nan", "na", "n/a", "#n/a", "none", "null")


class Trial(NamedTuple):
    """One photo, scored once."""

    subject: str
    photo: str
    label: str
    score: float  # NaN if the photo got no answer
    threshold: float = math.nan
    country: str = ""
    draw: str = ""
    outcome: str = ""  # of a check's rules, if they were run
    seed: str = ""  # of the training


def read_scores(path: Path) -> list[Trial]:
    trials = [_trial(row) for row in read_table(path, ("is_bonafide", "score"))]
    if not trials:
        raise DataError(f"{path}: there are no scores in it.")
    return trials


def _trial(row: Row) -> Trial:
    if (is_bona_fide := TRUTHS.get(row["is_bonafide"].casefold())) is None:
        raise DataError(f"{row.place}: is_bonafide must be True or False, not {row['is_bonafide']!r}.")
    if "score" not in row.cells:
        raise DataError(f"{row.place}: the row ends before its score. Is the file cut off?")
    species = " ".join(row["attack_type"].casefold().split())
    label = BONA_FIDE if is_bona_fide else "attack" if species in NOTHING else species
    if label == BONA_FIDE and not is_bona_fide:
        raise DataError(f"{row.place}: is_bonafide is False, but the attack type is {BONA_FIDE}.")
    score, threshold = (math.nan if row[c].casefold() in NOTHING else row.number(c) for c in ("score", "threshold"))
    if math.isinf(score):
        raise DataError(f"{row.place}: the score is infinite. Leave it empty if the photo got no answer.")
    subject = row["claimed_id"] or row["test_label"] or row.place
    return Trial(subject, row["test_label"], label, score, threshold, *(row[column] for column in TEXT_COLUMNS))


def write_scores(path: Path, trials: Iterable[Trial]) -> None:
    def cells(trial: Trial) -> dict[str, object]:
        is_bona_fide = trial.label == BONA_FIDE
        species = "" if is_bona_fide else trial.label
        return dict(zip(COLUMNS, (trial.subject, trial.photo, is_bona_fide, species, *trial[3:]), strict=True))

    write_table(path, COLUMNS, map(cells, trials))


def grouped(trials: Iterable[Trial], key: Callable[[Trial], str]) -> dict[str, list[Trial]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[key(trial)].append(trial)
    return dict(sorted(groups.items()))


def answered_scores(trials: Sequence[Trial]) -> tuple[list[float], dict[str, list[float]]]:
    """The bona fide scores, and each species'."""
    answered = grouped((trial for trial in trials if not math.isnan(trial.score)), lambda trial: trial.label)
    scores = {label: [trial.score for trial in group] for label, group in answered.items()}
    return scores.pop(BONA_FIDE, []), scores
