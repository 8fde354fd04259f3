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

    def cells(self, batch: Tensor) -> Tensor:
        """From normalised images to (images, channels, cells)."""
        raise NotImplementedError

    def embed(self, pixels: Tensor) -> Tensor:
        cells = self.cells(((pixels.float() - self.mean) / self.deviation).permute(0, 3, 1, 2)).float()
        if self.config.pooling == "avg+max":
            return torch.cat([cells.mean(dim=2), cells.amax(dim=2)], dim=1)
        if self.config.pooling == "avg+std":
            return torch.cat([cells.mean(dim=2), (cells.var(dim=2, unbiased=False) + 1e-4).sqrt()], dim=1)
        return cells.mean(dim=2)

    def forward(self, views: Sequence[Tensor]) -> Tensor:
        if self.config.training != "frozen":
            return self.embed(torch.stack(list(views)))
        rows = (self.remembered(self._identity, view, lambda one: {"row": self.embed(one[None])}) for view in views)
        return torch.cat([row["row"] for row in rows])


def _is_projection(_: str, module: nn.Module) -> bool:
    return type(module) is nn.Linear or (type(module) is nn.Conv2d and module.groups == 1)
