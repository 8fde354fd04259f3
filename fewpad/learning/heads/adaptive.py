"""The presets' head. `fewpad.detector.adaptation` holds its formula, which a check runs too."""

from typing import Any

import torch
from torch import Tensor, nn

from fewpad.detector.adaptation import FLAGS, HeadWeights, correction, regressions
from fewpad.detector.heads import HEAD_PART, AdaptiveHead
from fewpad.detector.parts import arrays_of
from fewpad.errors import ConfigError
from fewpad.learning.heads.base import ExportedHead, Head


class AdaptivePrototypical(Head):
    """A prior that needs no shots, corrected by a ridge regression on the shots. It needs a `PresetEncoder`.

    Args:
        max_effect: In log-odds, about the most that one shot can do to a photo. It bounds the harm of a wrong label.
    """

    needs_shots = False
    is_binary = True
    keeps_scale = True

    def __init__(self, max_effect: float = 5.0) -> None:
        super().__init__()
        self.max_effect = max_effect

    def attach(self, encoder: Any) -> None:
        if not (space := getattr(encoder, "space", None)):
            raise ConfigError("The head adaptive reads a preset's priors. Use it on PresetEncoder('fast').")
        if not self._is_built:
            self.settings = AdaptiveHead(cues=space.cues, widths=space.widths)
            super().attach(encoder)

    def build(self, width: int) -> None:
        """It starts near the presets' weights, which is where a fit on few photos stays."""
        priors = len(self.settings.cues) - 2
        self.readings = nn.Parameter(torch.tensor([3.0, 2.0, 1.0, 0.4] + [3.5] * priors))
        self.feature_logits = nn.Parameter(torch.zeros(len(self.settings.widths)))
        self.log_kernel = nn.Parameter(torch.tensor([0.2, 12.0]).log())
        self.targets = nn.Parameter(torch.tensor([5.0, -6.0]))
        self.count_biases = nn.Parameter(torch.tensor([-0.3, 0.3]))

    @property
    def weights(self) -> HeadWeights:
        features, kernel = self.feature_logits.softmax(dim=0), self.log_kernel.exp()
        max_effect = kernel.new_tensor(self.max_effect)
        return HeadWeights(self.readings, features, kernel, self.targets, self.count_biases, max_effect)

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        weights, count, widths = self.weights, len(support), [FLAGS + len(self.settings.cues), *self.settings.widths]
        readings, *features = torch.split(torch.cat([support, queries]), widths, dim=1)
        cosines = torch.stack([rows @ rows[:count].T for rows in features], dim=2) @ weights.features
        solved = regressions(weights, readings[:count], cosines[:count], membership, torch)
        by_shots = correction(weights, readings[count:], readings[:count], cosines[count:], solved, torch)
        odds = readings[count:] @ weights.readings + by_shots
        return torch.stack([odds, torch.zeros_like(odds)], dim=1)

    def export(self, width: int) -> ExportedHead:
        learned = HeadWeights(**{name: value.numpy(force=True) for name, value in vars(self.weights).items()})
        return ExportedHead(self.settings, arrays_of({HEAD_PART: learned}), {})
