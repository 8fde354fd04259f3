"""Any timm model, by timm's name for it."""

from typing import Any

import timm
import torch
from torch import Tensor

from fewpad.learning.backbones import Backbone, cells_of
from fewpad.learning.backbones.memory import require_room
from fewpad.learning.config import BackboneConfig


def build(config: BackboneConfig, side: int) -> Backbone:
    settings = require_room(config, lambda: timm.create_model(config.name, num_classes=0)).pretrained_cfg
    options: dict[str, Any] = {"img_size": side} if settings.get("fixed_input_size") else {}
    network: Any = timm.create_model(config.name, config.pretrained, num_classes=0, exportable=True, **options)
    levels = [] if config.stage is None else list(range(config.stage + 1))[0 if config.pooling == "texture" else -1 :]
    if levels:
        network.prune_intermediate_layers(levels[-1:], prune_norm=True)

    def early_cells(network: Any, batch: Tensor) -> list[Tensor]:
        maps = network.forward_intermediates(batch, indices=levels, stop_early=True, intermediates_only=True)
        return [level.flatten(2) for level in maps]

    network.to(memory_format=torch.channels_last)
    return Backbone(network, early_cells if levels else cells_of, settings["mean"], settings["std"])
