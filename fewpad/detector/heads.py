"""The trained heads, as a check runs them without torch. Each turns a support set into a function of a query."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE, is_attack
from fewpad.detector.adaptation import FLAGS, HeadWeights, correction, regressions
from fewpad.detector.parts import Section, StandIn, Weights
from fewpad.runtime.networks import load_graph
from fewpad.runtime.vector_index import VectorIndex

HEAD_FILE, HEAD_PART, STAND_IN = "head.onnx", "head", "stand_in"

Shots = Mapping[str, Sequence[Floats]]  # by class: each shot's rows
EnrolledHead = Callable[[Floats], dict[str, float]]  # from a query's rows to its log-odds of bona fide, by cue


def support_table(shots: Shots, no_rows: Floats, stand_in: StandIn | None = None) -> tuple[Floats, Floats]:
    """A head's `support` and `membership`, in torch and in a check alike. Bona fide is class 0.

    `no_rows` is an empty array of the rows' shape. `stand_in` makes up shots for a side that has none.
    """
    bona_fide = shots.get(BONA_FIDE, [])
    attacks = [rows for label, rows in sorted(shots.items()) if is_attack(label) and rows]
    if stand_in:
        bona_fide = bona_fide or [stand_in.bona_fide[None]]
        attacks = attacks or [[shot + stand_in.step_to_attack for shot in bona_fide]]
    one_hot = np.eye(1 + max(1, len(attacks)), dtype=np.float32)
    labelled = [(one_hot[number], shot) for number, rows in enumerate([bona_fide, *attacks]) for shot in rows]
    support = np.concatenate([no_rows, *(shot for _, shot in labelled)])
    membership = [label / len(shot) for label, shot in labelled for _ in shot]  # a shot's rows count as one
    return support, np.array(membership, np.float32).reshape(-1, len(one_hot))


class GraphHead(Section):
    """Any head, exported as `head.onnx`."""

    kind: Literal["graph"] = "graph"
    width: int
    needs_shots: bool

    def enrolled(self, weights: Weights, shots: Shots) -> EnrolledHead:
        network = load_graph(weights.graphs[HEAD_FILE])
        stand_in = weights.part(StandIn, STAND_IN) if self.needs_shots else None
        support = support_table(shots, np.zeros((0, self.width), np.float32), stand_in)
        return lambda rows: {"network": float(network(*support, rows)[0].mean())}

    def attack_shots(self, counts: Mapping[str, int], main_species: str | None) -> int:
        """The column of the `ThresholdTable` in which to look up its centre and deviation."""
        return max((count for label, count in counts.items() if is_attack(label)), default=0)


class AdaptiveHead(Section):
    """The presets' head, on the rows of a `PriorSpace`. The country's shots lie in a FAISS index."""

    kind: Literal["adaptive"] = "adaptive"
    cues: list[str]  # of each reading
    widths: list[int]  # of each feature

    def enrolled(self, weights: Weights, shots: Shots) -> EnrolledHead:
        learned, first = weights.part(HeadWeights, HEAD_PART), FLAGS + len(self.cues)
        support, membership = support_table(shots, np.zeros((0, first + sum(self.widths)), np.float32))
        scales = np.sqrt(learned.features).repeat(self.widths)
        readings, embeddings = support[:, :first].copy(), support[:, first:] * scales
        solved = regressions(learned, readings, embeddings @ embeddings.T, membership, np)
        index = VectorIndex(len(scales))
        index.add(embeddings)

        def score(rows: Floats) -> dict[str, float]:
            cosines, places = index.search(rows[:, first:] * scales, max(1, len(index)))
            in_order = cosines[:, np.argsort(places[0])[: len(index)]]
            biases, odds = np.split(rows[0, :first] * learned.readings, [FLAGS])
            by_cue: dict[str, float] = defaultdict(float)
            for cue, value in zip(self.cues, odds.tolist(), strict=True):
                by_cue[cue] += value
            by_shots = correction(learned, rows[:, :first], readings, in_order, solved, np)[0]
            return {**by_cue, "shots": float(biases.sum() + by_shots)}

        return score

    def attack_shots(self, counts: Mapping[str, int], main_species: str | None) -> int:
        """Only the main species counts. Other shots can only lower scores, and must not lower the threshold too."""
        return counts.get(main_species or "", 0)
