"""The vision tower of SigLIP or CLIP through transformers, by its repository or folder."""

from typing import Any

from torch import Tensor
from transformers import AutoConfig, AutoImageProcessor, AutoModel

from fewpad.learning.backbones.memory import RoomCheck
from fewpad.learning.backbones.pooled import PooledEncoder
from fewpad.learning.config import BackboneConfig


class TowerEncoder(PooledEncoder):
    def cells(self, batch: Tensor) -> list[Tensor]:
        settings, side = self.network.config, int(batch.shape[2])
        tokens = self.network(batch, interpolate_pos_encoding=side != settings.image_size).last_hidden_state
        return [tokens[:, -((side // settings.patch_size) ** 2) :].transpose(1, 2)]  # without any class token


def build(config: BackboneConfig, side: int, require_room: RoomCheck) -> PooledEncoder:
    whole: Any = AutoConfig.from_pretrained(config.name)
    tower = getattr(whole, "vision_config", whole)
    tower.vision_use_head = False  # SigLIP's own pooling
    create: Any = AutoModel.from_config
    require_room(lambda: create(tower))
    network = (
        AutoModel.from_pretrained(config.name, config=tower, use_safetensors=True, dtype="float32")
        if config.pretrained
        else create(tower)
    )
    processor: Any = AutoImageProcessor.from_pretrained(config.name)
    return TowerEncoder(config, network, side, processor.image_mean, processor.image_std)
