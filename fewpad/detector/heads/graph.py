"""One country's scorer on a trained network: the exported head, given that country's shots."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE, SPECIMEN, is_attack
from fewpad.decision.assessment import TYPICAL_EVIDENCE
from fewpad.detector.features import ENCODED, Features, Support, framing_of
from fewpad.detector.model import HEAD_FILE, STAND_IN, Model
from fewpad.detector.parts import StandIn
from fewpad.detector.settings import GraphSettings
from fewpad.imaging.quality import Framing
from fewpad.runtime.networks import load_graph

NETWORK = "network"


class GraphHead:
    """Even odds lie at the threshold."""

    framing_of = staticmethod(framing_of)

    def __init__(self, model: Model, settings: GraphSettings, support: Support) -> None:
        self._network, self._deviation = load_graph(model.graphs[HEAD_FILE]), settings.deviation
        shots = {label: [shot[ENCODED] for shot in own] for label, own in support.items()}
        self._support = support_table(_completed(shots, model.part(StandIn, STAND_IN)))
        self.expected = {
            label: fmean(self.shares(shot)[NETWORK] for shot in own)
            for label, own in support.items()
            if label != SPECIMEN
        }

    def margin(self, kind: Framing) -> tuple[float, str]:
        return TYPICAL_EVIDENCE, "even odds under the model's trained head"

    def shares(self, features: Features) -> dict[str, float]:
        log_odds = float(self._network(*self._support, features[ENCODED])[0].mean())  # over the image's views
        return {NETWORK: log_odds / self._deviation - TYPICAL_EVIDENCE}


def _completed(shots: Mapping[str, Sequence[Floats]], stand_in: StandIn) -> dict[str, Sequence[Floats]]:
    real = shots.get(BONA_FIDE) or [stand_in.bona_fide[None]]
    species = {label: own for label, own in shots.items() if is_attack(label) and own}
    return {BONA_FIDE: real, **(species or {"attack": [shot + stand_in.step_to_attack for shot in real]})}


def support_table(shots: Mapping[str, Sequence[Floats]]) -> tuple[Floats, Floats]:
    """The rows of every shot, and each row's share in each class. Bona fide is class 0, and a shot's rows sum to 1."""
    classes = [shots[BONA_FIDE], *(own for label, own in sorted(shots.items()) if is_attack(label))]
    rows = [shot for own in classes for shot in own]
    shares = [
        np.tile(np.eye(len(classes))[number] / len(shot), (len(shot), 1))
        for number, own in enumerate(classes)
        for shot in own
    ]
    return np.concatenate(rows).astype(np.float32), np.concatenate(shares).astype(np.float32)
