"""Dropout and one logit for attack, as on the multimodal paper's SigLIP and discriminative SmolVLM2."""

import torch
from torch import Tensor, nn

from fewpad.learning.heads import BinaryClassifier


class AttackLogit(BinaryClassifier):
    def __init__(self, dropout: float = 0) -> None:
        super().__init__()
        self.dropout = dropout

    def build(self, width: int) -> None:
        self.layers = nn.Sequential(nn.Dropout(self.dropout), nn.Linear(width, 1))

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        attack = self.layers(queries)
        return torch.cat([torch.zeros_like(attack), attack], dim=1)  # beside 0, cross-entropy is the binary one
