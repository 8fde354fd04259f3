"""The two graphs of the composite check: one describes a card's regions, one compares them with the shots'."""

import torch
from torch import Tensor, nn
from torch.nn import functional

INPUTS, GRAINS = 6, 6  # the planes of a levelled view, and of its grain
STRIDE = 16  # pixels of the view, for each region
PRINT_WIDTH, GRAIN_WIDTH = 16, 8
WIDTH = PRINT_WIDTH + GRAIN_WIDTH  # values a region
FINE_WIDTH = 48
ALIGNED_SIDE, ALIGNMENT_SHARPNESS = 7, 3.0  # a shot is aligned on squares of this many regions


def layer(inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    """Strides come with even kernels, so a turned card has the same regions."""
    padding = dilation * (kernel - stride) // 2
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, momentum=0.02), nn.ReLU(inplace=True))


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


class Trunk(nn.Module):
    """From a levelled view to maps with a cell for each 8 pixels, and then for each 16."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            nn.Conv2d(INPUTS, 16, 4, 2, 1),
            nn.ReLU(inplace=True),
            layer(16, 32, 4, 2),
            layer(32, FINE_WIDTH, 2, 2),
            Residual(FINE_WIDTH),
        )
        self.coarse = nn.Sequential(layer(FINE_WIDTH, 64, 2, 2), Residual(64), Residual(64))


class PrintEncoder(Trunk):
    """What is printed. It learnt from edits that shared the card's grain, so blur and noise hardly move it."""

    def __init__(self) -> None:
        super().__init__()
        self.values = nn.Conv2d(64, PRINT_WIDTH, 1)

    def forward(self, view: Tensor) -> Tensor:
        return bounded(self.values(self.coarse(self.fine(view))))


class GrainEncoder(Trunk):
    """Seams, and how noise and sharpness differ from the rest of the card. Its caller runs `fine`."""

    def __init__(self) -> None:
        super().__init__()
        self.cells = nn.Sequential(layer(2 * GRAINS, 32, 2, 2), WithCardMean(32))
        self.beside = nn.Sequential(layer(32 + FINE_WIDTH, 32, 1), layer(32, 48, 4, 2), WithCardMean(48))
        self.values = nn.Sequential(layer(48 + 64, 48, 1), Residual(48), Residual(48, 2), nn.Conv2d(48, GRAIN_WIDTH, 1))

    def forward(self, fine: Tensor, grain: Tensor) -> Tensor:
        coarse, level = self.coarse(fine), grain.mean((1, 2), keepdim=True)
        cells = torch.cat([2 * (grain - level), (level - 2.5).expand_as(grain) / 2], 3).permute(0, 3, 1, 2)
        maps = self.beside(torch.cat([self.cells(cells), fine], 1))
        return bounded(self.values(torch.cat([maps, coarse], 1)))


class RegionEncoder(nn.Module):
    """From a levelled view and its grain, channels last, to a grid with a region for each 16 pixels.

    The two halves share no layer. Grain is the easier cue, so shared layers come to read little else.
    """

    def __init__(self) -> None:
        super().__init__()
        self.print, self.grain = PrintEncoder(), GrainEncoder()

    def forward(self, levelled: Tensor, grain: Tensor) -> Tensor:
        view = levelled.permute(0, 3, 1, 2)
        return torch.cat([self.print(view), self.grain(self.grain.fine(view), grain)], 1)


class PrintJudge(nn.Module):
    """From the print that no shot shows nearby to the log-odds that each region is edited."""

    def __init__(self) -> None:
        super().__init__()
        self.gate, self.novelty = nn.Conv2d(2 * PRINT_WIDTH, 48, 1), layer(3 * PRINT_WIDTH + 1, 48, 1)
        self.context = context_layers()

    def forward(self, design: Tensor, novelty: Tensor) -> Tensor:
        # Only differences count, and the design says how much: given the print itself, the network accuses new designs.
        return self.context(2 * torch.sigmoid(self.gate(design)) * self.novelty(novelty))[:, 0] - 3


class GrainJudge(nn.Module):
    """The same from all the evidence. Seams and grain count by themselves, unless the shots show the same."""

    def __init__(self) -> None:
        super().__init__()
        self.gate, self.novelty = nn.Conv2d(2 * PRINT_WIDTH, 48, 1), layer(3 * PRINT_WIDTH + 1, 48, 1)
        self.change = nn.Sequential(layer(4 * PRINT_WIDTH, 48, 1), nn.Conv2d(48, 48, 1))
        self.texture = nn.Sequential(layer(3 * GRAIN_WIDTH, 48, 1), nn.Conv2d(48, 48, 1))
        self.context = context_layers()

    def forward(self, design: Tensor, novelty: Tensor, change: Tensor, texture: Tensor) -> Tensor:
        maps = 2 * torch.sigmoid(self.gate(design)) * (self.novelty(novelty) + self.change(change))
        return self.context(maps + self.texture(texture))[:, 0] - 3


def context_layers() -> nn.Sequential:
    """From each region's evidence, its neighbours' and the whole card's to one value."""
    return nn.Sequential(
        Residual(48), WithCardMean(48), Residual(48, 2), Residual(48, 3), Residual(48), nn.Conv2d(48, 1, 1)
    )


class RegionComparer(nn.Module):
    """From queries' regions, and each query's shots turned its way up, to the log-odds that each region is edited.

    They are the mean of two judges', which were trained apart. One never sees the grain, which a forger can choose.
    """

    def __init__(self) -> None:
        super().__init__()
        self.sharpness = nn.Parameter(torch.full((PRINT_WIDTH, 1, 1), 0.3))
        self.print_judge, self.grain_judge = PrintJudge(), GrainJudge()

    def forward(self, queries: Tensor, shots: Tensor) -> Tensor:
        widths = [PRINT_WIDTH, GRAIN_WIDTH]
        design, novelty, *others = self.evidence(*torch.split(queries, widths, 1), *torch.split(shots, widths, 2))
        return (self.print_judge(design, novelty) + self.grain_judge(design, novelty, *others)) / 2

    def evidence(self, prints: Tensor, grain: Tensor, shot_prints: Tensor, shot_grains: Tensor) -> list[Tensor]:
        """The design, what no shot shows nearby, what differs from the aligned shots, and how the grain compares."""
        recalled, distance, aligned = self.matched(prints, shot_prints)
        typical, aligned_typical = shot_prints.mean(1), aligned.mean(1)
        spread = (shot_prints - typical[:, None]).abs().mean(1)  # where holders differ
        novelty = joined(prints - recalled, (prints - recalled).abs(), spread, distance.log1p())
        change = joined(
            prints - aligned_typical,
            (prints - aligned_typical).abs(),
            (prints[:, None] - aligned).abs().amin(1),
            (aligned - aligned_typical[:, None]).abs().mean(1),
        )
        texture = joined(grain, shot_grains.mean(1), (grain[:, None] - shot_grains).abs().amin(1))
        return [joined(typical, spread), novelty, change, texture]

    def matched(self, prints: Tensor, shots: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The card's corners are a little off, so each region is matched with the nine around its place in each shot.

        It returns the likest of them all, how far that is, and each shot aligned to the query. The likest forgives
        whatever a shot shows nearby. An aligned shot moves with its neighbours, so print that is missing stands out.
        """
        rows, columns = prints.shape[2:]
        padded = functional.pad(shots, (1, 1, 1, 1))
        places = [(..., slice(y, y + rows), slice(x, x + columns)) for y in range(3) for x in range(3)]
        shifted, scales = [padded[place] for place in places], self.sharpness.square()
        # The squared distance, multiplied out, which takes fewer passes over the shots.
        lengths, scaled = (padded.square() * scales).sum(2), (prints * scales)[:, None]
        products = [lengths[place] - 2 * (part * scaled).sum(2) for place, part in zip(places, shifted, strict=True)]
        distances = torch.stack(products, 2) + (scaled * prints[:, None]).sum(2, keepdim=True)  # by shot and shift
        likest = torch.softmax(-distances.flatten(1, 2), 1).view_as(distances)
        around = functional.avg_pool2d(
            distances.flatten(1, 2), ALIGNED_SIDE, 1, ALIGNED_SIDE // 2, count_include_pad=False
        )
        best_shift = torch.softmax(-ALIGNMENT_SHARPNESS * around.view_as(distances), 2)

        def blend(weights: Tensor) -> Tensor:
            first, *others = (part * weights[:, :, shift, None] for shift, part in enumerate(shifted))
            return sum(others, first)

        return blend(likest).sum(1), (likest * distances).sum((1, 2))[:, None].relu(), blend(best_shift)


def joined(*maps: Tensor) -> Tensor:
    return torch.cat(maps, 1).contiguous(memory_format=torch.channels_last)


def bounded(values: Tensor) -> Tensor:
    return torch.tanh(values / 2) * 2
