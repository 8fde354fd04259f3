"""One country's composite check: how likely it is that part of a card was edited, and which part.

The networks compare each region of the card with the same place in the country's bona fide shots. The country's shots
then adjust the result, place by place. `docs/composites.md` has the method and its results.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from fewpad.arrays import Floats, Pixels
from fewpad.classes import BONA_FIDE, COMPOSITE
from fewpad.decision import Policy
from fewpad.detector.composite_networks import REGIONS, CompositeNetworks
from fewpad.detector.design import Design
from fewpad.detector.features import LAYOUT, Features, Support
from fewpad.detector.model import Model
from fewpad.imaging.geometry import UNIT_SQUARE
from fewpad.runtime.vector_index import VectorIndex

SEAMS = "seam_log_odds"  # the measure that the gate `unclear_part` and the veto `composite` read
# A region joins the suspect part if its log-odds reach 1.0, or come within 2.5 of the card's: -0.5 for a card at 2.
PART_TOLERANCE, PART_LOG_ODDS = 2.5, 1.0


@dataclass(frozen=True)
class Suspicion:
    log_odds: float  # that the card is edited
    box: Floats  # the corners of its most suspect part, from 0 to 1 across the flat card


class CompositeCheck:
    """Regions compare only between cards of one layout, so other photos and shots are left out.

    A flat card may lie upside down. Unless a method says otherwise, its grids are turned the design's way up.
    """

    def __init__(self, networks: CompositeNetworks, policy: Policy, support: Support, design: Design) -> None:
        self._networks, self._design, self._offset_rule = networks, design, policy.composite_offsets
        self._limit = policy.gates.unclear_part.max_log_odds  # above it a card does not pass
        self._bona_fide = [shot for shot in support.get(BONA_FIDE, []) if self._is_comparable(shot)]
        self._composites = [shot for shot in support.get(COMPOSITE, []) if self._is_comparable(shot)]

    @classmethod
    def of(cls, model: Model, support: Support, design: Design) -> Self | None:
        """None if the model has no such check, or the country has no bona fide shot to compare with."""
        if model.composite is None:
            return None
        check = cls(model.composite, model.policy, support, design)
        return check if check._bona_fide else None

    def suspicion(self, photo: Features) -> Suspicion | None:
        """None if the photo cannot be compared with the shots. The box is on the card as it lies."""
        if not self._is_comparable(photo):
            return None
        log_odds: Floats = self._region_log_odds(photo) + self._offsets
        if self._is_upside_down(photo):
            log_odds = _turned(log_odds)
        left, top, width, height = cv2.boundingRect(self._suspect_part(log_odds))
        box = (UNIT_SQUARE * (width, height) + (left, top)) / log_odds.shape[::-1]
        return Suspicion(self._card_log_odds(log_odds), box)

    def misses_most(self, composites: Sequence[Features]) -> bool:
        """Whether more than half of these would pass the check."""
        stopped = sum(found is not None and found.log_odds > self._limit for found in map(self.suspicion, composites))
        return stopped < len(composites) / 2

    def _is_comparable(self, photo: Features) -> bool:
        return self._design.is_one_design and REGIONS in photo and self._design.fits(photo[LAYOUT])

    def _is_upside_down(self, photo: Features) -> bool:
        return bool(np.argmax(photo[LAYOUT] @ self._design.both_ways_up[0]))

    def _upright_regions(self, photo: Features) -> Floats:
        return _turned(photo[REGIONS]) if self._is_upside_down(photo) else photo[REGIONS]

    @cached_property
    def _shot_index(self) -> VectorIndex:
        grids = np.stack([self._upright_regions(shot).ravel() for shot in self._bona_fide])
        index = VectorIndex(grids.shape[1], "l2")
        index.add(grids)
        return index

    def _nearest_shots(self, photo: Features) -> list[Features]:
        """A photo that is itself a shot is left out, unless there is no other."""
        count = self._networks.settings.compared_shots
        _, (rows,) = self._shot_index.search(self._upright_regions(photo).reshape(1, -1), count + 1)
        others = [self._bona_fide[row] for row in rows if row >= 0 and self._bona_fide[row] is not photo]
        return others[:count] or self._bona_fide

    def _region_log_odds(self, photo: Features) -> Floats:
        shots = np.stack([self._upright_regions(shot) for shot in self._nearest_shots(photo)])
        if self._is_upside_down(photo):  # the networks read the card as it lies, so the shots are turned to match
            return _turned(self._networks.log_odds(photo[REGIONS], _turned(shots)))
        return self._networks.log_odds(photo[REGIONS], shots)

    def _card_log_odds(self, log_odds: Floats) -> float:
        """The mean of the highest regions, so that a single odd one does not decide."""
        return float(np.sort(log_odds, axis=None)[-self._networks.settings.top_regions :].mean())

    def _suspect_part(self, log_odds: Floats) -> Pixels:
        """A mask of the highest region, and of the high ones that connect to it."""
        is_high = log_odds >= min(self._card_log_odds(log_odds) - PART_TOLERANCE, PART_LOG_ODDS)
        parts = cv2.connectedComponents(is_high.astype(np.uint8))[1]
        return np.asarray(parts == parts.flat[log_odds.argmax()], np.uint8)

    @cached_property
    def _offsets(self) -> Floats:
        """What the country's shots add to each region's log-odds. It takes two bona fide shots to tell."""
        if len(self._bona_fide) < 2:
            return np.zeros(self._networks.settings.grid[1:], np.float32)
        genuine = np.stack([self._region_log_odds(shot) for shot in self._bona_fide[-self._offset_rule.max_shots :]])
        discount = self._discount(genuine)
        return self._gain(genuine, discount) - discount

    def _discount(self, genuine: Floats) -> Floats:
        """What to subtract where most bona fide shots look edited, since that is part of the design.

        With a limit of 0.25 and a headroom of 1, a place where they give 2 loses 2.75, and so lies at -0.75.
        """
        usual = np.quantile([_spread(grid) for grid in genuine], 0.5, axis=0, method="lower")
        return np.asarray(np.maximum(usual - (self._limit - self._offset_rule.headroom), 0), np.float32)

    def _gain(self, genuine: Floats, discount: Floats) -> Floats:
        """What to add where a composite shot was edited, so that the limit lies midway between it and bona fide shots.

        With bona fide shots at up to -1, a composite at 0 and a limit of 0.25, it adds 0.75: at most `max_gain`.
        """
        highest_genuine, gains = max(map(self._card_log_odds, genuine - discount)), np.zeros_like(discount)
        for shot in self._composites[-self._offset_rule.max_shots :]:
            log_odds = self._region_log_odds(shot) - discount
            if (edited := self._card_log_odds(log_odds)) > highest_genuine:  # or it does not show where it was edited
                gain = min(self._offset_rule.max_gain, self._limit - (highest_genuine + edited) / 2)
                gains = np.maximum(gains, gain * _spread(self._suspect_part(log_odds)))
        return gains


def _turned(grids: Floats) -> Floats:
    return np.ascontiguousarray(grids[..., ::-1, ::-1])


def _spread(grid: Floats | Pixels) -> Floats:
    """Each region takes the highest value among its neighbours, since cards never line up exactly."""
    return np.asarray(cv2.dilate(grid, np.ones((3, 3))), np.float32)
