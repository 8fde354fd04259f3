"""Any timm model, by timm's name for it."""

from typing import Any

import timm
import torch
from torch import Tensor

from fewpad.learning.backbones.memory import RoomCheck
from fewpad.learning.backbones.pooled import PooledEncoder
from fewpad.learning.config import BackboneConfig


class TimmEncoder(PooledEncoder):
    def cells(self, batch: Tensor) -> list[Tensor]:
        if (stage := self.config.stage) is not None:
            indices = list(range(stage + 1)) if self.config.pooling == "texture" else [stage]
            levels = self.network.forward_intermediates(
                batch, indices=indices, stop_early=True, intermediates_only=True
            )
            return [maps.flatten(2) for maps in levels]
        maps = self.network.forward_features(batch)
        if maps.ndim == 3:
            return [maps[:, getattr(self.network, "num_prefix_tokens", 0) :].transpose(1, 2)]
        is_channels_last = getattr(self.network, "output_fmt", "NCHW") == "NHWC"
        return [maps.flatten(1, 2).transpose(1, 2) if is_channels_last else maps.flatten(2)]


def build(config: BackboneConfig, side: int, require_room: RoomCheck) -> PooledEncoder:
    with torch.device("meta"):
        outline: Any = timm.create_model(config.name, num_classes=0)
    require_room(lambda: outline)
    settings = outline.pretrained_cfg
    options: dict[str, Any] = {"img_size": side} if settings.get("fixed_input_size") else {}
    network: Any = timm.create_model(config.name, config.pretrained, num_classes=0, exportable=True, **options)
    if config.stage is not None:
        network.prune_intermediate_layers([config.stage], prune_norm=True)
    network.to(memory_format=torch.channels_last)
    return TimmEncoder(config, network, side, settings["mean"], settings["std"])
