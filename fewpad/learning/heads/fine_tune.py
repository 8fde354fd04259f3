"""The softmax baseline, whose layers are then trained on the new type's shots. The backbone stays as it is."""

import copy

import torch
from torch import Tensor

from fewpad.learning.heads import support_loss
from fewpad.learning.heads.softmax import Softmax


class FineTune(Softmax):
    reads_support = True
    needs_gradient = True

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        if self.training:
            return self.layers(queries)
        layers = copy.deepcopy(self.layers)
        optimiser = torch.optim.Adam(layers.parameters(), self.config.inner_rate)
        with torch.enable_grad():
            for _ in range(self.config.inner_steps):
                optimiser.zero_grad()
                torch.autograd.backward(support_loss(layers(support), membership))
                optimiser.step()
        return layers(queries)
