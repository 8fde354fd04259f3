"""The softmax baseline, whose layers are then trained on the new type's shots. The backbone stays as it is."""

import copy

import torch
from torch import Tensor

from fewpad.baselines.heads.softmax import Softmax
from fewpad.learning.heads import support_loss


class FineTune(Softmax):
    reads_support = True
    needs_gradient = True

    def __init__(
        self, hidden: int = 256, dropout: float = 0, classes: int = 5, inner_steps: int = 5, inner_rate: float = 0.01
    ) -> None:
        super().__init__(hidden, dropout, classes)
        self.inner_steps, self.inner_rate = inner_steps, inner_rate

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        if self.training:
            return self.layers(queries)
        layers = copy.deepcopy(self.layers)
        optimiser = torch.optim.Adam(layers.parameters(), self.inner_rate)
        with torch.enable_grad():
            for _ in range(self.inner_steps):
                optimiser.zero_grad()
                torch.autograd.backward(support_loss(layers(support), membership))
                optimiser.step()
        return layers(queries)
