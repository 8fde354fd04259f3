"""Find the earlier cases that show this very photo, or this card. `python -m benchmarks.reuse` measures the limits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fewpad.cases.photo_hash import distances, surroundings_distance
from fewpad.cases.references import Sender
from fewpad.cases.reuse_index import MAX_FRAMES, ReuseIndex, hashes_in
from fewpad.decision.reuse import REPEATED_PHOTO, REUSED_PHOTO, SAME_CARD
from fewpad.detector.assessor import Assessor
from fewpad.detector.features import LAYOUT, Features
from fewpad.storage.cases import CaseRow, CaseTable
from fewpad.storage.shots import HASH

# Tangent distances between hashes. 92% of copies lie within 0.05, and 99% within 0.1. The nearest of a few
# thousand pairs of strangers lies at 0.15, and among millions some will come nearer. So from 0.05 to 0.1 a match is
# dropped if its `holder_likeness` is under 0.35.
SURE_DISTANCE, MAX_DISTANCE, MIN_COPY_LIKENESS = 0.05, 0.1, 0.35
# Another photo of the same card mostly lies beyond the sure distance. So do a few copies, whose corners have moved.
SURE_SURROUNDINGS, MAX_SURROUNDINGS = 0.04, 0.08
MIN_CARD_COSINE = 0.8  # of two layouts of one card. Strangers' reach 0.79
STRANGERS = NormalDist(0.19, 0.095)  # the `holder_likeness` of two holders of one design
# A Bonferroni correction: 0.5% of checks may match a stranger by chance, shared among all kept cases (at least 100).
# The limit on `holder_likeness` is then 0.56 for 100 cases, and 0.70 for 100,000.
FALSE_REVIEWS, MIN_RIVALS = 0.005, 100
MIN_SHOTS, MAX_SHOTS = 3, 32  # how many shots `holder_likeness` needs, and uses, to describe the design
MIN_HOLDERS_PART = 0.1  # of a layout's norm. If less is left without the design, the photo is nearly one of the shots
MAX_NAMED, MAX_COMPARED_CARDS = 10, 3


class Earlier(NamedTuple):
    reason: str
    cases: list[CaseRow]  # oldest first


@dataclass(frozen=True)
class ReuseSearch:
    table: CaseTable
    index: ReuseIndex
    sender: Sender
    country: Assessor | None  # of the card, if it is of a registered design

    def earlier_cases(self, frames: Sequence[Features]) -> Earlier | None:
        """A photo belongs to whoever sent it first, so a thief's copy cannot lock its holder out."""
        copies: dict[bool | None, set[CaseRow]] = {False: set(), None: set()}
        of_card: set[CaseRow] = set()
        for frame in (frame for frame in frames if HASH in frame):
            for row, is_sure in self._same_photo(frame):
                if (is_own := self._is_own(row)) and is_sure:
                    break
                if is_sure:
                    copies[is_own].add(row)
                elif is_own is False:
                    of_card.add(row)
        for reason, rows in ((REUSED_PHOTO, copies[False]), (REPEATED_PHOTO, copies[None])):
            if rows:
                return Earlier(reason, sorted(rows)[:MAX_NAMED])
        if frames and self.country and self.sender.subject:
            of_card.update(self._same_card(frames[0]))
        return Earlier(SAME_CARD, sorted(of_card)[:MAX_NAMED]) if of_card else None

    def _is_own(self, row: CaseRow) -> bool | None:
        return self.sender.is_same(Sender.stored(row.reference, row.subject))

    def _same_photo(self, photo: Features) -> Iterator[tuple[CaseRow, bool]]:
        """Oldest first, each with whether the surroundings agree well enough to accuse."""
        ids, stored = hashes_in(list(self.table.sketches("photos", self.index.like_photo(photo))))
        apart, flips = distances(photo, stored)
        for place in np.flatnonzero(apart < MAX_DISTANCE):
            if (around := surroundings_distance(photo, stored[place], flips[place])) < MAX_SURROUNDINGS:
                number = ids[place] // MAX_FRAMES
                other = self.table.features(number) if apart[place] > SURE_DISTANCE else None
                if not (other and holder_likeness(self.country, photo, other) < MIN_COPY_LIKENESS):
                    yield from ((row, around < SURE_SURROUNDINGS) for row in self.table.by_id([number]))

    def _same_card(self, card: Features) -> Iterator[CaseRow]:
        """The more cases there are, the closer some stranger comes by chance, so the limit rises with their number."""
        limit = STRANGERS.inv_cdf(1 - FALSE_REVIEWS / max(MIN_RIVALS, len(self.index)))
        of_others = [row for row in self.table.by_id(self.index.like_card(card)) if self._is_own(row) is False]
        for row in sorted(of_others[:MAX_COMPARED_CARDS]):
            other = self.table.features(row.id)
            is_near = other and (card[LAYOUT] @ other[LAYOUT][0]).max() >= MIN_CARD_COSINE
            if other and is_near and holder_likeness(self.country, card, other) >= limit:
                yield row


def holder_likeness(country: Assessor | None, card: Features, other: Features) -> float:
    """How alike two cards are apart from their design: about 0.19 for two different holders.

    It is the cosine of their layouts, after projecting out the span of the shots' layouts. It is NaN, which passes no
    limit, if there are too few shots or nearly nothing is left.
    """
    shots = [shot for class_shots in country.support.values() for shot in class_shots][:MAX_SHOTS] if country else []
    if not (country and country.design.is_one_design and len(shots) >= MIN_SHOTS):
        return np.nan
    top = country.design.both_ways_up[0]
    upright = np.stack([each[LAYOUT][np.argmax(each[LAYOUT] @ top)] for each in (*shots, card, other)])
    design, cards = upright[:-2], upright[-2:]
    holders = cards - np.linalg.lstsq(design @ design.T, design @ cards.T)[0].T @ design
    lengths = np.linalg.norm(holders, axis=1)
    return float(holders[0] @ holders[1] / lengths.prod()) if lengths.min() > MIN_HOLDERS_PART else np.nan
