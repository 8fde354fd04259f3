"""The vision tower of SigLIP or CLIP through transformers, by its repository or folder."""

from typing import Any

from torch import Tensor
from transformers import AutoConfig, AutoImageProcessor, AutoModel

from fewpad.learning.backbones import Backbone
from fewpad.learning.backbones.memory import require_room
from fewpad.learning.config import BackboneConfig


def build(config: BackboneConfig, side: int) -> Backbone:
    whole: Any = AutoConfig.from_pretrained(config.name, trust_remote_code=False)
    tower = getattr(whole, "vision_config", whole)
    tower.vision_use_head = False  # SigLIP's own pooling
    create: Any = AutoModel.from_config
    require_room(config, lambda: create(tower))
    network = (
        AutoModel.from_pretrained(config.name, config=tower, use_safetensors=True, dtype="float32")
        if config.pretrained
        else create(tower)
    )
    processor: Any = AutoImageProcessor.from_pretrained(config.name)
    return Backbone(network, _patches, processor.image_mean, processor.image_std)


def _patches(network: Any, batch: Tensor) -> list[Tensor]:
    settings, side = network.config, int(batch.shape[2])
    tokens = network(batch, interpolate_pos_encoding=side != settings.image_size).last_hidden_state
    return [tokens[:, -((side // settings.patch_size) ** 2) :].transpose(1, 2)]  # without any class token
