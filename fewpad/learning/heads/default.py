"""A binary classifier from the training types, whose bias is shifted by the new type's shots."""

import torch
from torch import Tensor, nn

from fewpad.learning.heads.base import Head, log_odds

LEVEL_MOMENTUM = 0.05


class PriorAndShots(Head):
    """Four shots are too few to fit a classifier on hundreds of features, but enough to estimate its offset."""

    is_episodic = False
    is_binary = True

    def __init__(self, hidden: int = 256, dropout: float = 0, prior_shots: float = 12) -> None:
        super().__init__()
        self.hidden, self.dropout, self.prior_shots = hidden, dropout, prior_shots

    def build(self, width: int) -> None:
        self.prior = nn.Sequential(
            nn.BatchNorm1d(width),
            nn.Dropout(self.dropout),
            nn.Linear(width, self.hidden),
            nn.ReLU(),
            nn.Linear(self.hidden, 1),
        )
        self.levels = nn.Buffer(torch.zeros(2))  # the usual readings of bona fide photos and of attacks

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        odds = self.prior(queries)[:, 0]
        if not self.training:
            readings, real, fake = self.prior(support)[:, 0], membership[:, 0], membership[:, 1:].sum(dim=1)
            # Each side's level moves towards its shots, and even odds stay half way between the two.
            surprises = (
                (readings - level) @ side / (side.sum() + self.prior_shots)
                for side, level in ((real, self.levels[0]), (fake, self.levels[1]))
            )
            odds = odds - sum(surprises) / 2
        return torch.stack([odds, torch.zeros_like(odds)], dim=1)

    def loss(self, logits: Tensor, targets: Tensor, weights: Tensor, smoothing: float) -> Tensor:
        for side, chosen in enumerate((targets == 0, targets > 0)):
            if chosen.any():
                self.levels[side].lerp_(log_odds(logits.detach().float())[chosen].mean(), LEVEL_MOMENTUM)
        return super().loss(logits, targets, weights, smoothing)
