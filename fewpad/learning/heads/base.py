"""What a `FewShotModel` asks of its head."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.parameter import is_lazy

from fewpad.learning.parts import Part


class Head(Part, nn.Module):
    """A subclass needs only `forward`. Its constructor's arguments are saved with it, as JSON."""

    is_episodic = True  # else it is trained on plain batches, with no support
    reads_support = True
    needs_shots = True  # of every class. Else a class may have a column of zeros, and there may be no rows
    needs_gradient = False  # when a country is registered
    is_binary = False  # it pools the attack species
    holds_encoder = False  # and so is given views, not embeddings
    is_transductive = False  # a query's logits depend on the other queries, so it is given all of them at once
    _is_built = False

    def __init__(self) -> None:
        super().__init__()

    def build(self, width: int) -> None:
        """Make the layers that depend on the embeddings' width. It is called once, before the first `forward`."""

    def attach(self, encoder: Any) -> None:
        if not self._is_built:
            self._build(encoder.width)
            if any(map(is_lazy, self.parameters())):
                rows = torch.rand(4, encoder.width)
                self.eval()(rows, torch.eye(2).repeat(2, 1), rows)

    def _build(self, width: int) -> None:
        self.build(width)
        self._is_built = True
        self.train(self.training)

    def __call__(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        if not self._is_built:
            self._build(queries.shape[1])
        return super().__call__(support, membership, queries)

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        """A row of logits for each query. `support` and `queries` have a row for each embedding.

        `membership` holds each support row's share in each class. Bona fide is always class 0, in and out.
        """
        raise NotImplementedError

    def loss(self, logits: Tensor, targets: Tensor, weights: Tensor, smoothing: float) -> Tensor:
        """`weights` has one for each query."""
        targets = targets.clamp(max=1) if self.is_binary else targets
        return (weights * functional.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing)).mean()


class BinaryClassifier(Head):
    """Bona fide against attack, whatever the shots."""

    is_episodic = False
    reads_support = False
    is_binary = True


def log_odds(logits: Tensor) -> Tensor:
    """Of bona fide. It ranks as the softmax's probability does, and does not saturate into ties."""
    return logits[:, 0] - logits[:, 1:].logsumexp(dim=1)


def prototypes(support: Tensor, membership: Tensor) -> Tensor:
    return (membership / membership.sum(dim=0)).T @ support


def support_loss(logits: Tensor, membership: Tensor) -> Tensor:
    """Bona fide against attack, the two sides counting alike."""
    odds, real, fake = log_odds(logits), membership[:, 0], membership[:, 1:].sum(dim=1)
    return (functional.softplus(-odds) @ real / real.sum() + functional.softplus(odds) @ fake / fake.sum()) / 2
