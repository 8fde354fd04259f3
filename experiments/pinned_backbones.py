"""The pinned backbones in torch, and their export as ONNX."""

import hashlib
import logging
import tempfile
from pathlib import Path
from typing import Any, cast

import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from timm.layers.conv2d_same import Conv2dSame
from timm.layers.mlp import Mlp
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from experiments.tracing import onnx_of
from fewpad.errors import ModelError
from fewpad.runtime.backbones import PinnedBackbone


class StageMaps(nn.Module):
    """From RGB bytes, channels last, to the feature map of each stage. A transformer adds its pooled output."""

    def __init__(self, network: Any, stages: int) -> None:
        super().__init__()
        self.network, self.stages = network, stages
        settings = network.pretrained_cfg
        self.mean = nn.Buffer(255 * torch.tensor(settings["mean"])[:, None, None])
        self.deviation = nn.Buffer(255 * torch.tensor(settings["std"])[:, None, None])

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        # Channels first, since ONNX Runtime is slow to broadcast over an axis of three.
        batch = (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.deviation
        if isinstance(self.network, VisionTransformer):
            tokens, blocks = self.network.forward_intermediates(batch, indices=list(range(self.stages)))
            return (*blocks, self.network.forward_head(cast(Tensor, tokens)))
        maps = self.network.bn1(self.network.conv_stem(batch))
        outputs = []
        for stage in self.network.blocks[: self.stages]:
            maps = stage(maps)
            outputs.append(maps)
        return tuple(outputs)


class TokenScaled(nn.Module):
    """The same linear layer, fed tokens of equal range. In int8 a few huge tokens would round the rest away."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.linear = linear

    def forward(self, tokens: Tensor) -> Tensor:
        scale = tokens.amax(dim=-1, keepdim=True) + 0.2  # a GELU gives no less than -0.17
        return functional.linear(tokens * (1 / scale), self.linear.weight) * scale + self.linear.bias


def pinned_file(backbone: PinnedBackbone) -> Path:
    for again in (False, True):  # a damaged copy in the cache is replaced
        path = Path(
            hf_hub_download(backbone.repository, backbone.file, revision=backbone.revision, force_download=again)
        )
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == backbone.sha256:
                return path
    raise ModelError(f"The download of {backbone.repository} is not the pinned weights. Try again.")


def pretrained(backbone: PinnedBackbone) -> StageMaps:
    network = timm.create_model(backbone.architecture, num_classes=0)
    with safe_open(pinned_file(backbone), "pt") as weights:
        network.load_state_dict({name: weights.get_tensor(backbone.prefix + name) for name in network.state_dict()})
    return StageMaps(network, backbone.stages).eval()


def write_backbone(backbone: PinnedBackbone, path: Path) -> None:
    network, example = pretrained(backbone), {"pixels": torch.zeros(1, 224, 224, 3, dtype=torch.uint8)}
    for name, layer in list(network.named_modules()):
        if isinstance(layer, Conv2dSame):
            network.set_submodule(name, _evenly_padded(layer))
        elif isinstance(layer, Mlp) and backbone.is_int8:
            layer.add_module("fc2", TokenScaled(cast(nn.Linear, layer.fc2)))
    if not backbone.is_int8:
        path.write_bytes(onnx_of(network, example, [0, 1, 2]))
        return
    import fewpad.runtime.networks  # noqa: F401, I001  # switches ONNX Runtime's telemetry off
    from onnxruntime.quantization import quantize_dynamic

    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        floats, integers = Path(scratch, "floats.onnx"), Path(scratch, "integers.onnx")
        floats.write_bytes(onnx_of(network, example, []))
        logging.disable(logging.WARNING)
        # Weights of seven bits cannot overflow a processor without VNNI, so every processor gives the same sums.
        quantize_dynamic(floats, integers, ["MatMul"], per_channel=True, reduce_range=True)
        integers.replace(path)


def _evenly_padded(convolution: Conv2dSame) -> nn.Module:
    """TensorFlow's padding for maps of even size. ONNX Runtime folds a fixed padding into the convolution."""
    plain = nn.Conv2d(
        convolution.in_channels, convolution.out_channels, 3, stride=2, groups=convolution.groups, bias=False
    )
    plain.load_state_dict(convolution.state_dict())
    return nn.Sequential(nn.ZeroPad2d((0, 1, 0, 1)), plain)
