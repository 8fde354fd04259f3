"""Relation networks (Sung et al., 2018): a small network compares each query with each prototype.

It works on pooled embeddings and is trained by cross-entropy, as the other heads are; theirs used squared error.
"""

import torch
from torch import Tensor, nn

from fewpad.learning.heads.base import Head, prototypes


class Relation(Head):
    """A class's logit is what a hidden layer makes of the query beside the mean of its shots."""

    def __init__(self, hidden: int = 256, dropout: float = 0) -> None:
        super().__init__()
        self.hidden, self.dropout = hidden, dropout

    def build(self, width: int) -> None:
        self.compare = nn.Sequential(
            nn.LayerNorm(2 * width),
            nn.Linear(2 * width, self.hidden),
            nn.ReLU(),
            nn.Dropout(self.dropout),
            nn.Linear(self.hidden, 1),
        )

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        means = prototypes(support, membership)
        pairs = torch.cat(torch.broadcast_tensors(means[None], queries[:, None]), dim=2)  # type: ignore[no-untyped-call]
        return self.compare(pairs)[..., 0]
