"""Dropout and one logit for attack, as on the multimodal paper's SigLIP and discriminative SmolVLM2."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fewpad.learning.backbones import Encoder
from fewpad.learning.config import HeadConfig
from fewpad.learning.heads import BinaryClassifier


class AttackLogit(BinaryClassifier):
    def __init__(self, config: HeadConfig, encoder: Encoder, classes: Sequence[str]) -> None:
        super().__init__(config, encoder, classes)
        self.layers = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(encoder.width, 1))

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        attack = self.layers(queries)
        return torch.cat([torch.zeros_like(attack), attack], dim=1)  # beside 0, cross-entropy is the binary one
