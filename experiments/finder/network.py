"""The finder's trained part: a small decoder from frozen MobileNetV3 maps to a mask of the cards."""

from torch import Tensor, nn
from torch.nn import functional


def _layer(inputs: int, outputs: int, kernel: int = 3, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=dilation * (kernel // 2), dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Residuals(nn.Module):
    def __init__(self, channels: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_layer(channels, channels, dilation=dilation) for dilation in dilations)

    def forward(self, maps: Tensor) -> Tensor:
        for layer in self.layers:
            maps = maps + layer(maps)
        return maps


class MaskDecoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.coarse = nn.Sequential(_layer(160, 96, 1), Residuals(96, (1, 2)), nn.Conv2d(96, 64, 1))
        self.middle_inputs = nn.ModuleList([_layer(80, 64, 1), _layer(112, 64, 1)])
        self.middle = nn.Sequential(Residuals(64, (1, 2, 4, 1)), nn.Conv2d(64, 32, 1))
        self.fine_input = _layer(40, 32, 1)
        self.fine = nn.Sequential(Residuals(32, (1, 2, 1)), nn.Conv2d(32, 4, 1), nn.PixelShuffle(2))

    def layers(self) -> list[nn.Module]:
        """Those with a convolution, in the order in which they run."""
        parts = [*self.coarse, *self.middle_inputs, *self.middle, self.fine_input, *self.fine[:2]]
        return [layer for part in parts for layer in (part.layers if isinstance(part, Residuals) else [part])]

    def forward(self, stage2: Tensor, stage3: Tensor, stage4: Tensor, stage5: Tensor) -> Tensor:
        maps = functional.interpolate(self.coarse(stage5), scale_factor=2, mode="bilinear")
        maps = self.middle(maps + self.middle_inputs[0](stage3) + self.middle_inputs[1](stage4))
        maps = functional.interpolate(maps, scale_factor=2, mode="bilinear")
        log_odds: Tensor = self.fine(maps + self.fine_input(stage2))
        return log_odds[:, 0]
