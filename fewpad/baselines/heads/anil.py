"""ANIL (Raghu et al., 2020) through learn2learn: MAML in which only the last layer adapts to the shots."""

import learn2learn
import torch
from torch import Tensor, nn

from fewpad.learning.heads import Head, support_loss


class Anil(Head):
    needs_gradient = True
    is_binary = True

    def __init__(self, inner_steps: int = 5, inner_rate: float = 0.01) -> None:
        super().__init__()
        self.inner_steps, self.inner_rate = inner_steps, inner_rate

    def build(self, width: int) -> None:
        self.adapt(nn.Sequential(nn.LayerNorm(width, elementwise_affine=False), nn.Linear(width, 2)))

    def adapt(self, part: nn.Module) -> None:
        self.learner = learn2learn.algorithms.MAML(part, self.inner_rate, self.holds_encoder, allow_nograd=True)

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        with torch.enable_grad():
            learner = self.learner.clone(allow_unused=True).eval()  # no query may lean on another's batch statistics
            for _ in range(self.inner_steps):
                learner.adapt(
                    support_loss(learner(support), membership), first_order=self.holds_encoder or not self.training
                )
        return learner(queries)
