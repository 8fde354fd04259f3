"""CLIP and SigLIP through open_clip, by a name such as `hf-hub:timm/ViT-B-16-SigLIP`."""

from collections.abc import Sequence
from typing import Any

import open_clip
import torch
from torch import Tensor

from fewpad.learning.backbones.memory import RoomCheck
from fewpad.learning.backbones.pooled import PooledEncoder
from fewpad.learning.config import BackboneConfig


class ClipEncoder(PooledEncoder):
    def __init__(self, config: BackboneConfig, model: Any, side: int) -> None:
        preprocessing = open_clip.get_model_preprocess_cfg(model)
        super().__init__(config, model.visual, side, preprocessing["mean"], preprocessing["std"])
        self._whole = [model] if config.pooling == "native" else []  # in a list, so that it is not a part of this

    def cells(self, batch: Tensor) -> list[Tensor]:
        if self.config.pooling == "native":
            return [self.network(batch)[..., None]]
        outputs = self.network.forward_intermediates(
            batch, indices=1, normalize_intermediates=True, intermediates_only=True
        )
        return [outputs["image_intermediates"][0].flatten(2)]

    @torch.no_grad()
    def embed_prompts(self, prompts: Sequence[str]) -> Tensor:
        """Unit vectors times CLIP's temperature. The text tower is then let go."""
        model = self._whole.pop()
        return model.encode_text(open_clip.get_tokenizer(self.config.name)(prompts), True) * model.logit_scale.exp()


def build(config: BackboneConfig, side: int, require_room: RoomCheck) -> PooledEncoder:
    def create(load_weights: bool, device: str) -> Any:
        return open_clip.create_model(
            config.name,
            load_weights=load_weights,
            device=device,
            force_quick_gelu=config.name.endswith(".openai"),  # OpenAI trained with it
            force_image_size=side,
            require_pretrained=load_weights,
            pretrained_text=False,
        )

    require_room(lambda: create(False, "meta"))
    return ClipEncoder(config, create(config.pretrained, "cpu").eval(), side)
