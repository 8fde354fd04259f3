"""Find the earlier cases that show this very photo, or this card. `python -m benchmarks.reuse` measures the limits."""

from collections.abc import Collection, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fewpad.cases.fingerprint import distances, surroundings_distance
from fewpad.cases.references import Sender
from fewpad.cases.reuse_index import ReuseIndex, fingerprints_in
from fewpad.decision.reuse import REPEATED_PHOTO, REUSED_PHOTO, SAME_CARD
from fewpad.detector.assessor import Assessor
from fewpad.detector.features import LAYOUT, Features
from fewpad.detector.parts import unit
from fewpad.storage.cases import CaseRow, CaseTable
from fewpad.storage.shots import HASH

# One photo must be within both. Of copies, 99% are. Another holder's card lies 0.15 or more away, and another photo
# of the same card mostly has other surroundings.
MAX_DISTANCE, MAX_SURROUNDINGS_DISTANCE = 0.1, 0.04
STRANGERS = NormalDist(0.19, 0.095)  # the `holder_likeness` of two holders of one design
FALSE_REVIEWS, MIN_RIVALS = 0.005, 100  # the share of checks in which a stranger may come too close by chance
MIN_SHOTS, MAX_SHOTS = 3, 32  # that tell the design from the holder
MAX_NAMED = 10


class Earlier(NamedTuple):
    reason: str
    cases: list[CaseRow]  # oldest first


def earlier_cases(
    table: CaseTable, index: ReuseIndex, sender: Sender, frames: Sequence[Features], country: Assessor | None
) -> Earlier | None:
    """A photo belongs to whoever sent it first, so a thief's copy cannot lock its holder out."""
    copies: dict[bool | None, dict[int, CaseRow]] = {False: {}, None: {}}
    for frame in (frame for frame in frames if HASH in frame):
        for row in table.by_id(_same_photo(table, index, frame)):
            if is_same := sender.is_same(Sender.stored(row.reference, row.subject)):
                break
            copies[is_same][row.id] = row
    for reason, rows in ((REUSED_PHOTO, copies[False]), (REPEATED_PHOTO, copies[None])):
        if rows:
            return Earlier(reason, sorted(rows.values())[:MAX_NAMED])
    if country and sender.subject and (rows_of_card := _same_card(table, index, sender, frames[0], country)):
        return Earlier(SAME_CARD, rows_of_card)
    return None


def holder_likeness(country: Assessor, card: Features, others: Collection[Features]) -> list[float]:
    """The cosines of layouts, without all that the country's shots show too. What is left is the holder's."""
    shots = [shot for class_shots in country.support.values() for shot in class_shots][:MAX_SHOTS]
    if len(shots) < MIN_SHOTS or not country.design.is_one_design:
        return [0] * len(others)
    top = country.design.both_ways_up[0]
    upright = np.stack([each[LAYOUT][np.argmax(each[LAYOUT] @ top)] for each in (*shots, card, *others)])
    design, cards = np.split(upright, [len(shots)])
    holders = unit(cards - np.linalg.lstsq(design @ design.T, design @ cards.T)[0].T @ design)
    return (holders[1:] @ holders[0]).tolist()


def _same_photo(table: CaseTable, index: ReuseIndex, photo: Features) -> list[int]:
    """Ids, oldest first."""
    stored = [
        (n, row) for n, content in table.sketches("photos", index.like_photo(photo)) for row in fingerprints_in(content)
    ]
    if not stored:
        return []
    apart, flips = distances(photo, np.stack([row for _, row in stored]))
    return [
        number
        for (number, row), distance, flip in zip(stored, apart, flips, strict=True)
        if distance < MAX_DISTANCE and surroundings_distance(photo, row, flip) < MAX_SURROUNDINGS_DISTANCE
    ]


def _same_card(table: CaseTable, index: ReuseIndex, sender: Sender, card: Features, country: Assessor) -> list[CaseRow]:
    """The more cases there are, the closer some stranger comes by chance, so the limit rises with their number."""
    rows = [
        row
        for row in table.by_id(sorted(set(index.like_card(card))))
        if sender.is_same(Sender.stored(row.reference, row.subject)) is False
    ]
    others = {row: features for row in rows if (features := table.features(row.id))}
    limit = STRANGERS.inv_cdf(1 - FALSE_REVIEWS / max(MIN_RIVALS, len(index)))
    likeness = holder_likeness(country, card, others.values()) if others else []
    return [row for row, value in zip(others, likeness, strict=True) if value >= limit]
