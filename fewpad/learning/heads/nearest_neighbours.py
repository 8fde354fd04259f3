"""Each class is as near as its nearest shot."""

from torch import Tensor

from fewpad.learning.heads.base import Head


class NearestNeighbours(Head):
    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        centre = support.mean(dim=0)  # so that the squares below lose no digits
        support, queries = support - centre, queries - centre
        squares = queries.square().sum(dim=1, keepdim=True) + support.square().sum(dim=1) - 2 * queries @ support.T
        distances = squares.clamp(min=1e-6).sqrt()
        return -(distances[:, :, None] + 1e9 * (membership == 0)).amin(dim=1)
