"""One country's composite check: a memory of its bona fide shots' regions, and what its own shots say of the limit."""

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

SEAMS = "seam_log_odds"  # the measure that the gate and the veto read
OUTLINE_DEPTH, OUTLINE_ODDS = 2.5, 1.0  # it takes in the regions within this of the card's log-odds, or above this


@dataclass(frozen=True)
class Suspicion:
    log_odds: float  # that the card is edited
    box: Floats  # the corners of its most suspect part, from 0 to 1 across the flat card


class CompositeCheck:
    """It is silent on a photo that does not line up with the design."""

    def __init__(self, networks: CompositeNetworks, policy: Policy, support: Support, design: Design) -> None:
        self._networks, self._policy, self._design = networks, policy, design
        self._limit = policy.gates.unclear_part.max_log_odds  # past it a card does not pass
        self._bona_fide, self._composites = (
            [shot for shot in support.get(label, []) if self._lines_up(shot)] for label in (BONA_FIDE, COMPOSITE)
        )

    @classmethod
    def of(cls, model: Model, support: Support, design: Design) -> Self | None:
        """None if the model has no such check, or the country no bona fide shot that lines up with its design."""
        check = model.composite and cls(model.composite, model.policy, support, design)
        return check if check and check._bona_fide else None

    def suspicion(self, features: Features) -> Suspicion | None:
        if not self._lines_up(features):
            return None
        log_odds: Floats = self._log_odds(features) + self._offsets
        if self._is_upside_down(features):
            log_odds = _turned(log_odds)
        level = self._level(log_odds)
        left, top, width, height = cv2.boundingRect(_suspect_part(log_odds, level))
        return Suspicion(level, (UNIT_SQUARE * (width, height) + (left, top)) / log_odds.shape[::-1])

    def misses_most(self, shots: Sequence[Features]) -> bool:
        found = (suspicion for suspicion in map(self.suspicion, shots) if suspicion)
        return 2 * sum(suspicion.log_odds > self._limit for suspicion in found) < len(shots)

    def _lines_up(self, features: Features) -> bool:
        return self._design.is_one_design and REGIONS in features and self._design.fits(features[LAYOUT])

    def _is_upside_down(self, features: Features) -> bool:
        return bool(np.argmax(features[LAYOUT] @ self._design.both_ways_up[0]))

    def _upright(self, features: Features) -> Floats:
        return _turned(features[REGIONS]) if self._is_upside_down(features) else features[REGIONS]

    @cached_property
    def _memory(self) -> VectorIndex:
        grids = np.stack([self._upright(shot).ravel() for shot in self._bona_fide])
        memory = VectorIndex(grids.shape[1], "l2")
        memory.add(grids)
        return memory

    def _log_odds(self, features: Features) -> Floats:
        """Of each region of the upright card. A shot is not compared with itself."""
        count = self._networks.settings.compared_shots
        nearest = self._memory.search(self._upright(features).reshape(1, -1), count + 1)[1][0]
        others = [self._bona_fide[row] for row in nearest if row >= 0 and self._bona_fide[row] is not features]
        shots = np.stack([self._upright(shot) for shot in others[:count] or self._bona_fide])
        if self._is_upside_down(features):  # the networks read the card as it lies
            return _turned(self._networks.log_odds(features[REGIONS], _turned(shots)))
        return self._networks.log_odds(features[REGIONS], shots)

    def _level(self, log_odds: Floats) -> float:
        return float(np.sort(log_odds, axis=None)[-self._networks.settings.top_regions :].mean())

    @cached_property
    def _offsets(self) -> Floats:
        """Lenient where most genuine cards look edited, and strict where a composite shot only just shows."""
        offsets = np.zeros(self._networks.settings.grid[1:], np.float32)
        limit, rule = self._limit, self._policy.composite_offsets
        if len(self._bona_fide) < 2:
            return offsets
        genuine = np.stack([self._log_odds(shot) for shot in self._bona_fide[-rule.max_shots :]])
        usual = np.quantile([cv2.dilate(grid, np.ones((3, 3))) for grid in genuine], 0.5, axis=0, method="lower")
        discount = np.maximum(usual - (limit - rule.headroom), 0)
        highest = max(map(self._level, genuine - discount))
        for shot in self._composites[-rule.max_shots :]:
            log_odds = self._log_odds(shot) - discount
            if (level := self._level(log_odds)) > highest:  # or it says nothing of where it was edited
                # The limit moves to midway between the genuine shots and this one.
                gain = min(rule.max_gain, limit - (highest + level) / 2)
                offsets = np.maximum(offsets, gain * cv2.dilate(_suspect_part(log_odds, level), np.ones((3, 3))))
        return (offsets - discount).astype(np.float32)


def _turned(grids: Floats) -> Floats:
    return np.ascontiguousarray(grids[..., ::-1, ::-1])


def _suspect_part(log_odds: Floats, level: float) -> Pixels:
    """A mask of the regions that hang together with the most suspect one."""
    parts = cv2.connectedComponents((log_odds >= min(level - OUTLINE_DEPTH, OUTLINE_ODDS)).astype(np.uint8))[1]
    return (parts == parts.flat[log_odds.argmax()]).astype(np.uint8)
