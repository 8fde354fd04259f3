"""Prototypes refined by soft k-means (Ren et al., 2018, arXiv 1803.00676), with the queries as unlabelled examples."""

import torch
from torch import Tensor

from fewpad.errors import ConfigError
from fewpad.learning.heads.base import Head, prototypes


class SoftKMeans(Head):
    """Each step gives every query a soft label, and moves each prototype to the weighted mean of shots and queries.

    The shots keep their true labels. Logits are minus the Euclidean distance, as in `Prototypical`, which this equals
    with `steps=0`. It is transductive, so a benchmark can measure it but no registry can run it.
    """

    is_transductive = True

    def __init__(self, steps: int = 1) -> None:
        super().__init__()
        if steps < 0:
            raise ConfigError(f"SoftKMeans takes 0 or more steps, not {steps}.")
        self.steps = steps

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        logits = _logits(queries, prototypes(support, membership))
        for _ in range(self.steps):
            shares = torch.cat([membership, logits.softmax(dim=1)])
            logits = _logits(queries, prototypes(torch.cat([support, queries]), shares))
        return logits


def _logits(queries: Tensor, centres: Tensor) -> Tensor:
    return -(queries[:, None] - centres).norm(dim=2)
