"""The presets' head. `fewpad.detector.adaptation` holds its arithmetic, which a check runs too."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from fewpad.detector.adaptation import HeadWeights, adapted, capped, nearest_odds
from fewpad.learning.heads.base import Head

SIGNED = ("levels", "biases")  # the other weights are positive, and learned as logarithms
TILE_READINGS = 2


class AdaptivePrototypical(Head):
    """Priors that need no attack shots, and two prototypes that it has learned how far to trust.

    A row holds the readings, then the embedding. `widths` gives that of each feature, for photos and for patches.
    """

    needs_shots = False
    is_binary = True

    def __init__(self, widths: Mapping[str, Sequence[int]], max_gain: float) -> None:
        super().__init__()
        self.widths, self.max_gain = widths, max_gain
        self.branches = nn.ModuleDict({name: nn.ParameterDict() for name in widths})
        for name, own in widths.items():
            self.set_weights(name, _untrained(len(own)))

    def weights(self, branch: str) -> HeadWeights:
        stored = self.branches[branch].items()  # type: ignore[operator]
        return HeadWeights(**{name: value if name in SIGNED else value.exp() for name, value in stored})

    def learned(self, branch: str) -> HeadWeights:
        """As arrays, for a model folder."""
        return HeadWeights(**{name: value.numpy(force=True) for name, value in vars(self.weights(branch)).items()})

    def set_weights(self, branch: str, weights: HeadWeights) -> None:
        for name, values in vars(weights).items():
            tensor = torch.tensor(values, dtype=torch.float32)
            self.branches[branch][name] = nn.Parameter(tensor if name in SIGNED else tensor.log())  # type: ignore[operator]

    def branch_of(self, width: int) -> str:
        return next(name for name, own in self.widths.items() if TILE_READINGS + len(own) + sum(own) == width)

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        sides = int(membership[:, 0].any()) * (1 + int(membership[:, 1:].any()))
        bias = self.weights(self.branch_of(queries.shape[1])).biases[sides]
        odds = self.evidence(support, membership, queries) + bias
        return torch.stack([odds, torch.zeros_like(odds)], dim=1)

    def evidence(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        """Log-odds but for a bias, which a fitted margin replaces."""
        weights, widths = self.weights(branch := self.branch_of(queries.shape[1])), self.widths[branch]
        readings, *features = torch.split(torch.cat([support, queries]), [TILE_READINGS + len(widths), *widths], dim=1)
        count, is_real = len(support), (membership[:, 0] > 0).float()
        products = torch.stack([rows @ rows[:count].T for rows in features], dim=2) @ weights.views
        head = adapted(weights, readings[:count], products[:count], is_real, torch)
        odds = head.prior_odds(readings[count:]).sum(dim=1)
        if head.shot_weights is None:
            return odds
        nearest = nearest_odds(weights, products[count:], is_real, torch)
        gains = products[count:] @ head.shot_weights + head.offset + nearest, head.gap
        return odds + sum(capped(gain, self.max_gain, torch) for gain in gains)


def _untrained(features: int) -> HeadWeights:
    """Every cue counts alike, which is where a fit on few domains stays near."""
    readings = TILE_READINGS + features
    even = [1.5 / readings] * readings
    return HeadWeights(
        readings=even,
        blind_readings=even,
        levels=[0] * readings,
        level_shots=[0.5] * readings,
        views=[1 / features] * features,
        ridge=1,
        trust=4,
        correction=0.3,
        nearest=0.5,
        gap_share=0.1,
        biases=[2, 2, 2],
    )
