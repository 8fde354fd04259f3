"""The two networks of the composite check: one describes a card's regions, one compares them with the shots'."""

import torch
from torch import Tensor, nn
from torch.nn import functional

INPUTS, GRAINS = 6, 6  # the planes of a levelled view, and of its grain
STRIDE = 16  # pixels of the view, for each region
PRINT_WIDTH, GRAIN_WIDTH = 16, 8
WIDTH = PRINT_WIDTH + GRAIN_WIDTH  # values a region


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


class WithCardMean(nn.Module):
    """Tells each region what the whole card is like, so that it can be judged against the rest."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(width, width, 1)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.add(maps, self.mix(maps.mean((2, 3), keepdim=True)))


class RegionEncoder(nn.Module):
    """From a levelled view and its grain, channels last, to a grid with a region for each 16 pixels.

    One branch reads what is printed and any seam. The other reads how noise and sharpness differ from the card's.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            nn.Conv2d(INPUTS, 16, 4, 2, 1),
            nn.ReLU(inplace=True),
            layer(16, 32, 4, 2),
            layer(32, 48, 2, 2),
            Residual(48),
        )
        self.coarse = nn.Sequential(layer(48, 64, 2, 2), Residual(64), Residual(64))
        self.print = nn.Conv2d(64, PRINT_WIDTH, 1)
        self.cells = nn.Sequential(layer(2 * GRAINS, 32, 2, 2), WithCardMean(32))
        self.beside_print = nn.Sequential(layer(32 + 48, 32, 1), layer(32, 48, 4, 2), WithCardMean(48))
        self.grain = nn.Sequential(
            layer(48 + 64, 48, 1), Residual(48), Residual(48, 2), nn.Conv2d(48, GRAIN_WIDTH, 1, bias=False),
            nn.BatchNorm2d(GRAIN_WIDTH, affine=False),
        )  # fmt: skip

    def forward(self, levelled: Tensor, grain: Tensor) -> Tensor:
        fine = self.fine(levelled.permute(0, 3, 1, 2))
        coarse, level = self.coarse(fine), grain.mean((1, 2), keepdim=True)
        cells = torch.cat([2 * (grain - level), (level - 2.5).expand_as(grain) / 2], 3).permute(0, 3, 1, 2)
        maps = self.beside_print(torch.cat([self.cells(cells), fine], 1))
        regions = torch.cat([self.print(coarse), self.grain(torch.cat([maps, coarse], 1))], 1)
        return torch.tanh(regions.float() / 2) * 2


class RegionComparer(nn.Module):
    """From queries' regions, and each query's shots turned its way up, to the log-odds that each region is edited."""

    def __init__(self) -> None:
        super().__init__()
        self.sharpness = nn.Parameter(torch.full((PRINT_WIDTH, 1, 1), 0.3))
        self.mix, self.gate = layer(3 * PRINT_WIDTH + 1, 48, 1), nn.Conv2d(2 * PRINT_WIDTH, 48, 1)
        self.grain = nn.Sequential(layer(3 * GRAIN_WIDTH, 48, 1), nn.Conv2d(48, 48, 1))
        self.near, self.overall = Residual(48), WithCardMean(48)
        self.far = nn.Sequential(Residual(48, 2), Residual(48, 3), Residual(48), nn.Conv2d(48, 1, 1))

    def forward(self, queries: Tensor, shots: Tensor) -> Tensor:
        rows, columns = queries.shape[2:]
        queries, grain = queries.split([PRINT_WIDTH, GRAIN_WIDTH], 1)
        shots, grains = shots.split([PRINT_WIDTH, GRAIN_WIDTH], 2)
        # The corners are a little off, so each region recalls the likest of the nine around its place in any shot.
        padded = functional.pad(shots, (1, 1, 1, 1))
        memory = torch.cat([padded[..., y : y + rows, x : x + columns] for y in range(3) for x in range(3)], 1)
        distances = ((memory - queries[:, None]) * self.sharpness).square().sum(2, keepdim=True)
        weights = torch.softmax(-distances, 1)
        recalled, typical, usual_grain = (weights * memory).sum(1), shots.mean(1), grains.mean(1)
        spread = (shots - typical[:, None]).abs().mean(1)  # where holders differ
        # Of the print only differences count, and the design says how much: given the print itself, the network
        # accuses new designs. The grain is evidence by itself, unless the shots show the same.
        evidence = [queries - recalled, (queries - recalled).abs(), spread, (weights * distances).sum(1).log1p()]
        texture = [grain, usual_grain, (grain[:, None] - grains).abs().amin(1)]
        differences, design, textures = (
            torch.cat(planes, 1).contiguous(memory_format=torch.channels_last)
            for planes in (evidence, [typical, spread], texture)
        )
        maps = self.near(self.mix(differences) * 2 * torch.sigmoid(self.gate(design)) + self.grain(textures))
        log_odds: Tensor = self.far(self.overall(maps))
        return log_odds[:, 0].float() - 3
