"""Relation networks (Sung et al., 2018): a small network compares each query with each prototype.

It works on pooled embeddings and is trained by cross-entropy, as the other heads are; theirs used squared error.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fewpad.learning.backbones import Encoder
from fewpad.learning.config import HeadConfig
from fewpad.learning.heads import Head, prototypes


class Relation(Head):
    def __init__(self, config: HeadConfig, encoder: Encoder, classes: Sequence[str]) -> None:
        super().__init__(config, encoder, classes)
        self.compare = nn.Sequential(
            nn.LayerNorm(2 * encoder.width),
            nn.Linear(2 * encoder.width, config.hidden),
            nn.ReLU(),
            nn.Dropout(config.dropout),
            nn.Linear(config.hidden, 1),
        )

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        means = prototypes(support, membership)
        pairs = torch.cat(torch.broadcast_tensors(means[None], queries[:, None]), dim=2)  # type: ignore[no-untyped-call]
        return self.compare(pairs)[..., 0]
