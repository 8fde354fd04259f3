"""ANIL (Raghu et al., 2020) through learn2learn: MAML in which only the last layer adapts to the shots."""

from collections.abc import Sequence

import learn2learn
import torch
from torch import Tensor, nn

from fewpad.learning.backbones import Encoder
from fewpad.learning.config import HeadConfig
from fewpad.learning.heads import Head, support_loss


class Anil(Head):
    needs_gradient = True
    is_binary = True

    def __init__(self, config: HeadConfig, encoder: Encoder, classes: Sequence[str]) -> None:
        super().__init__(config, encoder, classes)
        self.learner = learn2learn.algorithms.MAML(
            self.adapted_part(encoder), config.inner_rate, first_order=self.holds_encoder, allow_nograd=True
        )

    def adapted_part(self, encoder: Encoder) -> nn.Module:
        return nn.Sequential(nn.LayerNorm(encoder.width, elementwise_affine=False), nn.Linear(encoder.width, 2))

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        with torch.enable_grad():
            learner = self.learner.clone(allow_unused=True).eval()  # no query may lean on another's batch statistics
            for _ in range(self.config.inner_steps):
                learner.adapt(
                    support_loss(learner(support), membership), first_order=self.holds_encoder or not self.training
                )
        return learner(queries)
