"""An image network whose cells, of a feature map or of a transformer's patches, are pooled."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fewpad.learning.backbones import Encoder, weights_digest
from fewpad.learning.config import BackboneConfig


class PooledEncoder(Encoder):
    def __init__(
        self, config: BackboneConfig, network: Any, side: int, mean: Sequence[float], deviation: Sequence[float]
    ) -> None:
        super().__init__(config)
        self.network = network.eval()
        self.mean = nn.Buffer(255 * torch.tensor(mean), persistent=False)
        self.deviation = nn.Buffer(255 * torch.tensor(deviation), persistent=False)
        with torch.no_grad():
            self.width = self.embed(torch.zeros(1, side, side, 3)).shape[1]
        self._identity = f"{config.name} {config.stage} {config.pooling} {weights_digest(network)}"
        self.set_trainable(network, _is_projection)

    def cells(self, batch: Tensor) -> list[Tensor]:
        """From normalised images to (images, channels, cells), for each level that is pooled."""
        raise NotImplementedError

    def embed(self, pixels: Tensor) -> Tensor:
        levels = self.cells(((pixels.float() - self.mean) / self.deviation).permute(0, 3, 1, 2))
        return torch.cat([values for cells in levels for values in self._pooled(cells.float())], dim=1)

    def _pooled(self, cells: Tensor) -> list[Tensor]:
        if self.config.pooling == "avg+max":
            return [cells.mean(dim=2), cells.amax(dim=2)]
        if self.config.pooling == "texture":
            return [cells.mean(dim=2), ((cells.var(dim=2, unbiased=False) + 1e-8).sqrt() + 1e-3).log()]
        return [cells.mean(dim=2)]

    def forward(self, views: Sequence[Tensor]) -> Tensor:
        if self.config.training != "frozen":
            return self.embed(torch.stack(list(views)))
        rows = (self.remembered(self._identity, view, lambda one: {"row": self.embed(one[None])}) for view in views)
        return torch.cat([row["row"] for row in rows])


def _is_projection(_: str, module: nn.Module) -> bool:
    return type(module) is nn.Linear or (type(module) is nn.Conv2d and module.groups == 1)
