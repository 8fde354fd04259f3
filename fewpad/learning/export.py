"""Download a backbone and write it as ONNX. `fewpad.detector.runtime` runs this as a child process."""

import hashlib
import logging
import sys
import warnings
from pathlib import Path
from typing import Any, cast

import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from fewpad.detector.backbones import Backbone
from fewpad.errors import ModelError


class StageMaps(nn.Module):
    """From RGB bytes, channels last, to the feature map of each stage. A transformer adds its pooled output."""

    def __init__(self, network: Any, stages: int) -> None:
        super().__init__()
        self.network, self.stages = network, stages
        settings = network.pretrained_cfg
        self.mean = nn.Buffer(255 * torch.tensor(settings["mean"]))
        self.deviation = nn.Buffer(255 * torch.tensor(settings["std"]))

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        batch = ((pixels.float() - self.mean) / self.deviation).permute(0, 3, 1, 2)
        if isinstance(self.network, VisionTransformer):
            tokens, blocks = self.network.forward_intermediates(batch, indices=list(range(self.stages)))
            return (*blocks, self.network.forward_head(cast(Tensor, tokens)))
        maps = self.network.bn1(self.network.conv_stem(batch))
        outputs = []
        for stage in self.network.blocks[: self.stages]:
            maps = stage(maps)
            outputs.append(maps)
        return tuple(outputs)


def pretrained(backbone: Backbone) -> StageMaps:
    try:
        path = hf_hub_download(backbone.repository, backbone.file, revision=backbone.revision)
    except Exception as error:  # the hub's client raises its own errors and those of its HTTP library
        raise ModelError(f"the download from huggingface.co failed: {error}") from error
    with open(path, "rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != backbone.sha256:
            raise ModelError(f"{path} does not hold the pinned weights. Delete it and try again.")
    network = timm.create_model(backbone.architecture, num_classes=0, exportable=True)
    with safe_open(path, "pt") as weights:
        network.load_state_dict({name: weights.get_tensor(backbone.prefix + name) for name in network.state_dict()})
    return StageMaps(network, backbone.stages).eval()


def write_onnx(module: nn.Module, inputs: dict[str, Tensor], free_axes: list[int], path: Path) -> None:
    """Export in one step: the file is whole or absent."""
    draft = path.with_suffix(".draft")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        # Tracing takes seconds, and keeps no source paths in the file, unlike the dynamo exporter.
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            draft,
            input_names=list(inputs),
            dynamic_axes={name: {axis: f"{name}_{axis}" for axis in free_axes} for name in inputs},
            opset_version=18,
            dynamo=False,
        )
    draft.replace(path)


def main(description: str, path: str) -> int:
    try:
        network = pretrained(Backbone.model_validate_json(description))
    except ModelError as error:
        print(error)
        return 1
    write_onnx(network, {"pixels": torch.zeros(1, 224, 224, 3, dtype=torch.uint8)}, [0, 1, 2], Path(path))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
