"""An image network whose cells, of a feature map or of a transformer's patches, are pooled."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from fewpad.detector.encoding import NetworkEncoding
from fewpad.detector.model import ENCODER_FILE
from fewpad.detector.views import EncodedView
from fewpad.learning.backbones import build_backbone
from fewpad.learning.encoders.base import ExportedEncoder, PixelEncoder, Views
from fewpad.learning.parts import IMPORT_NAME, imported

MAX_WEIGHTS = 240_000_000  # a registry keeps its model in one database value, of at most 1 GB


class Encoder(PixelEncoder):
    """From images, as RGB values from 0 to 255 with channels last, to one pooled embedding each.

    Args:
        backbone: A model's name, or any module that gives a feature map, a list of them, tokens or a vector.
            `module:function` names one that makes such a module.
        pooling: `avg+max`, `avg`, `texture` (the mean and log deviation of every level) or CLIP's `native`.
        side: Of a view, in pixels.
        view: `square` is the card's bounding box, and `tiles` are small squares of it at three scales.
            Exposure, tint, contrast and saturation are levelled, unless it is `{"is_levelled": False}`.
        normalisation: Each channel's mean and deviation, from 0 to 1. Default: the backbone's, or else ImageNet's.
        options: Any other key of a config's `backbone` section, such as `library`, `stage` or `training="frozen"`.
    """

    why_no_registry = ""

    def __init__(
        self,
        backbone: str | nn.Module = "tf_efficientnetv2_b0.in1k",
        *,
        pooling: str = "avg+max",
        side: int = 224,
        view: str | Mapping[str, Any] = "square",
        normalisation: tuple[Sequence[float], Sequence[float]] | None = None,
        **options: Any,
    ) -> None:
        name = backbone if isinstance(backbone, str) else type(backbone).__name__
        super().__init__(side, view, options | {"name": name, "pooling": pooling})
        module = imported(name)() if IMPORT_NAME.fullmatch(name) else None if isinstance(backbone, str) else backbone
        network, self._cells, mean, deviation, self.embed_text = build_backbone(self.config, side, module)
        self.network = network.eval()
        self.mean, self.deviation = (
            nn.Buffer(255 * torch.tensor(values), persistent=False) for values in normalisation or (mean, deviation)
        )
        with torch.no_grad():
            self.width = self(torch.zeros(1, side, side, 3)).shape[1]
        if module is None:  # the user's code may change while its weights do not
            self.identity = f"{name} {self.config.stage} {pooling} {normalisation} {self.reading}"
            self.can_reload = self.config.pretrained and self.config.training != "full"
        if sum(weight.numel() for weight in network.parameters()) > MAX_WEIGHTS:
            self.why_no_registry = "its backbone is too large to export"
        self.description = f"The encoder is `{Path(name).name}` ({self.config.training}), whose licence covers it too."
        self.set_trainable(network, _is_projection)

    def forward(self, views: Views) -> Tensor:
        pixels = views if isinstance(views, Tensor) else torch.stack(list(views))
        levels = self._cells(self.network, ((pixels.float() - self.mean) / self.deviation).permute(0, 3, 1, 2))
        return torch.cat([values for cells in levels for values in self._pooled(cells.float())], dim=1)

    def _pooled(self, cells: Tensor) -> list[Tensor]:
        if self.config.pooling == "avg+max":
            return [cells.mean(dim=2), cells.amax(dim=2)]
        if self.config.pooling == "texture":
            return [cells.mean(dim=2), ((cells.var(dim=2, unbiased=False) + 1e-8).sqrt() + 1e-3).log()]
        return [cells.mean(dim=2)]

    def export(self) -> ExportedEncoder:
        from fewpad.learning.onnx_export import checked_onnx  # slow to load

        (merged := copy.deepcopy(self).cpu()).merge_adapters()
        examples = (torch.randint(256, (n, self.view.side, self.view.side, 3), dtype=torch.uint8) for n in (2, 1))
        graph = checked_onnx("Encoder", merged, [{"pixels": pixels} for pixels in examples], {"pixels": [0]})
        return ExportedEncoder((EncodedView(view=self.view),), NetworkEncoding(), {}, {ENCODER_FILE: graph})


def _is_projection(_: str, module: nn.Module) -> bool:
    return type(module) is nn.Linear or (type(module) is nn.Conv2d and module.groups == 1)
