"""Prototypical networks (Snell et al., 2017), with the plain Euclidean distance of the few-shot paper."""

from torch import Tensor

from fewpad.learning.heads.base import Head, prototypes


class Prototypical(Head):
    """A class's logit is minus the distance to the mean of its shots."""

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        return -(queries[:, None] - prototypes(support, membership)).norm(dim=2)
