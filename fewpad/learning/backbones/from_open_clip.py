"""CLIP and SigLIP through open_clip, by a name such as `hf-hub:timm/ViT-B-16-SigLIP`."""

from collections.abc import Sequence
from typing import Any

import open_clip
import torch
from torch import Tensor

from fewpad.learning.backbones import Backbone, cells_of
from fewpad.learning.backbones.memory import require_room
from fewpad.learning.config import BackboneConfig


def build(config: BackboneConfig, side: int) -> Backbone:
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

    @torch.no_grad()
    def embed_text(prompts: Sequence[str]) -> Tensor:
        """Unit vectors times CLIP's temperature."""
        return model.encode_text(open_clip.get_tokenizer(config.name)(prompts), True) * model.logit_scale.exp()

    require_room(config, lambda: create(False, "meta"))
    model = create(config.pretrained, "cpu").eval()
    colours = open_clip.get_model_preprocess_cfg(model)
    if config.pooling == "native":
        return Backbone(model.visual, cells_of, colours["mean"], colours["std"], embed_text)
    return Backbone(model.visual, _patches, colours["mean"], colours["std"])


def _patches(network: Any, batch: Tensor) -> list[Tensor]:
    outputs = network.forward_intermediates(batch, indices=1, normalize_intermediates=True, intermediates_only=True)
    return [outputs["image_intermediates"][0].flatten(2)]
