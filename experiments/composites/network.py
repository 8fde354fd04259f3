"""The two networks of the composite check: one describes a card's regions, one compares them with the shots'."""

import torch
from torch import Tensor, nn
from torch.nn import functional

INPUTS = 6  # the planes of a levelled view
STRIDE = 16  # pixels a region
WIDTH = 16  # values a region


def layer(inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    """Strides come with even kernels, so a turned card has the same regions."""
    padding = dilation * (kernel - stride) // 2
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.layer = layer(width, width, 3, dilation=dilation)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.add(maps, self.layer(maps))


class RegionEncoder(nn.Module):
    """From a levelled view, channels last, to a grid with a region for each 16 pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(INPUTS, 16, 4, 2, 1), nn.ReLU(inplace=True), layer(16, 32, 4, 2),
            layer(32, 48, 2, 2), Residual(48),
            layer(48, 64, 2, 2), Residual(64), Residual(64),
            nn.Conv2d(64, WIDTH, 1), nn.BatchNorm2d(WIDTH, affine=False),
        )  # fmt: skip

    def forward(self, levelled: Tensor) -> Tensor:
        return torch.tanh(self.layers(levelled.permute(0, 3, 1, 2)).float() / 2) * 2


class RegionComparer(nn.Module):
    """From queries' regions, and each query's shots turned its way up, to the log-odds that each region is edited."""

    def __init__(self) -> None:
        super().__init__()
        self.sharpness = nn.Parameter(torch.full((WIDTH, 1, 1), 0.5))
        self.mix, self.gate = layer(3 * WIDTH + 1, 48, 1), nn.Conv2d(2 * WIDTH, 48, 1)
        self.near, self.overall = Residual(48), nn.Conv2d(48, 48, 1)
        self.far = nn.Sequential(Residual(48, 2), Residual(48, 3), Residual(48), nn.Conv2d(48, 1, 1))

    def forward(self, queries: Tensor, shots: Tensor) -> Tensor:
        rows, columns = queries.shape[2:]
        # The corners are a little off, so each region recalls the likest of the nine around its place in any shot.
        padded = functional.pad(shots, (1, 1, 1, 1))
        memory = torch.cat([padded[..., y : y + rows, x : x + columns] for y in range(3) for x in range(3)], 1)
        distances = ((memory - queries[:, None]) * self.sharpness).square().sum(2, keepdim=True)
        weights = torch.softmax(-distances, 1)
        recalled, typical = (weights * memory).sum(1), shots.mean(1)
        spread = (shots - typical[:, None]).abs().mean(1)  # where holders differ
        # Only differences count, and the design says how much. Given the query itself, it accuses new designs.
        evidence = [queries - recalled, (queries - recalled).abs(), spread, (weights * distances).sum(1).log1p()]
        differences, design = (
            torch.cat(planes, 1).contiguous(memory_format=torch.channels_last)
            for planes in (evidence, [typical, spread])
        )
        maps = self.near(self.mix(differences) * 2 * torch.sigmoid(self.gate(design)))
        # What differs all over the card is the camera's doing.
        log_odds: Tensor = self.far(maps + self.overall(maps.mean((2, 3), keepdim=True)))
        return log_odds[:, 0].float() - 3
