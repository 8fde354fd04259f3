"""Train the composite check's networks: `python -m experiments.composites.train DATA WORK`.

It goes on from the checkpoint in WORK, or else starts from the graphs of the `fast-2` edition, which have the print
branch alone and were trained on the same types. It ends by writing the two graphs to WORK.
"""

import argparse
from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from experiments.composites.drawing import Array
from experiments.composites.episodes import EDITED, GENUINE, Episodes, real_cards
from experiments.composites.export import export
from experiments.composites.network import GRAIN_WIDTH, STRIDE, WIDTH, RegionComparer, RegionEncoder, Residual
from experiments.warm_start import convolutions_in, unfold
from fewpad.detector.composite_networks import levelled
from fewpad.detector.model import Model
from fewpad.loading import load_model

TRAINING_TYPES = ("alb_id", "esp_id", "grc_passport", "lva_passport", "02", "04", "31", "34")
EPISODES, PHOTOS, SHOTS = 4, GENUINE + 4, 3  # a step. Each photo is a query, and the genuine ones are also the shots
REPLAYED = 400  # making an episode costs as much as a step, so each step draws from this many recent ones
NEW_EPISODES = 0.25  # a step
REGION_NOISE = 0.15  # so that nothing rests on a region's finer values, and they need not be stored
TOP_REGIONS = 4
COLUMNS = 14  # of regions. A step sees only this much of each card, mostly with the portrait, which is the harder part


class Networks(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.comparer = RegionEncoder(), RegionComparer()
        # Reads the grain with no shots at all. It gives that branch a gradient from the first step, and is not shipped.
        self.alone = nn.Conv2d(GRAIN_WIDTH, 1, 3, padding=1)

    def forward(self, views: Tensor, grains: Tensor, shots: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """`shots` holds the rows of each photo's shots. Rows past the last stand for the same photos upside down."""
        with torch.autocast("cpu", torch.bfloat16):
            regions = self.encoder(views, grains) + noise
            log_odds = self.comparer(regions, torch.cat([regions, regions.flip(-2, -1)])[shots])
            return log_odds, self.alone(regions[:, -GRAIN_WIDTH:])[:, 0].float() - 3

    def start_from(self, model: Model, batch: list[Tensor]) -> None:
        assert model.composite
        encoder, comparer = self.encoder, self.comparer
        layers = [encoder.fine[0], *encoder.fine[2:], *encoder.coarse, encoder.print]
        layers += [comparer.mix, comparer.gate, comparer.near, comparer.overall.mix, *comparer.far]
        for weight in comparer.grain[-1].parameters():
            nn.init.zeros_(weight)
        weights = convolutions_in(model.composite.encoder) + convolutions_in(model.composite.comparer)
        unfold([part.layer if isinstance(part, Residual) else part for part in layers], weights, lambda: self(*batch))


def loss_of(log_odds: Tensor, edited: Tensor) -> Tensor:
    """Each region counts a little. What counts most is what a check reads: the top regions, on an edit and off it."""
    inside, face = edited > 0.15, edited[:, 0] > 0.98  # a face shows no seam by itself
    clean = functional.max_pool2d(edited.amax(1, keepdim=True), 3, 1, 1)[:, 0] == 0
    weights = (edited.amax(1) == 0) + torch.where(face, 1, 2 * inside[:, 0]) + 3 * inside[:, 1]
    regions = functional.binary_cross_entropy_with_logits(log_odds, inside.any(1).float(), weights.float())
    off = log_odds.masked_fill(~clean, -20).flatten(1).topk(TOP_REGIONS).values.mean(1)
    on = log_odds[:, None].masked_fill(~inside, -20).flatten(2).topk(TOP_REGIONS).values.mean(2)
    missed = functional.softplus(-on[inside.sum((2, 3)) >= TOP_REGIONS]).sum() / len(off)
    return 2 * regions + 0.6 * functional.softplus(off).mean() + 0.3 * missed


def varied(rng: Generator, episode: Array, first_row: int) -> list[tuple[Array, Array, Array, Array]]:
    """A replayed episode looks new: cut, mirrored, in other colours, and with some cards upside down.

    For each photo it gives the levelled view, the grain, the rows of its shots, and where it was edited.
    """
    photos = [episode[index] for index in (*range(GENUINE), *GENUINE + rng.permutation(EDITED)[: PHOTOS - GENUINE])]
    last, swapped = episode["edited"].shape[2] - COLUMNS, np.flatnonzero(episode["edited"][..., 0].any(axis=(0, 1)))
    start = swapped.mean() - COLUMNS / 2 if len(swapped) and rng.random() < 0.75 else rng.uniform(-3, last + 3)
    left, turns = int(np.clip(round(start + rng.normal(0, 1.5)), 0, last)), rng.random(PHOTOS) < 0.08
    is_turned, is_mirrored, is_recoloured = rng.random(3) < (0.3, 0.5, 0.3)
    count = rng.choice([1, 2, SHOTS], p=[0.15, 0.07, 0.78])

    def cut(planes: Array, index: int, scale: int) -> Array:
        part = np.ascontiguousarray(planes[:, scale * left : scale * (left + COLUMNS)])
        part = cv2.flip(part, -1) if turns[index] ^ is_turned else part
        return cv2.flip(part, 1) if is_mirrored else part

    rows = []
    for index, photo in enumerate(photos):
        view = cut(photo["view"], index, STRIDE)
        view = levelled(np.asarray(cv2.cvtColor(view, cv2.COLOR_RGB2BGR), np.uint8) if is_recoloured else view)
        shots = np.resize([shot for shot in rng.permutation(GENUINE) if shot not in photo["sources"]][:count], SHOTS)
        shots = first_row + shots + EPISODES * PHOTOS * (turns[shots] ^ turns[index])
        rows.append((view, cut(photo["grain"], index, STRIDE // 4), shots, cut(photo["edited"], index, 1)))
    return rows


def batch_of(step: int, episode: Callable[[int], Array]) -> tuple[list[Tensor], Tensor]:
    """The networks' inputs, and the share of each region that was edited."""
    rng, made = np.random.default_rng([1, step]), REPLAYED + int(step * NEW_EPISODES)
    numbers = rng.integers(made - REPLAYED, made, EPISODES)
    rows = [row for place, number in enumerate(numbers) for row in varied(rng, episode(number), place * PHOTOS)]
    views = torch.empty(len(rows), *rows[0][0].shape, dtype=torch.bfloat16)
    for slot, row in zip(views, rows, strict=True):
        slot.copy_(torch.from_numpy(row[0]))
    grains, shots, edited = (torch.from_numpy(np.stack([row[part] for row in rows])) for part in (1, 2, 3))
    noise = (rng.random((len(rows), WIDTH, *edited.shape[1:3]), np.float32) - 0.5) * REGION_NOISE * 12**0.5
    return [views, grains.float(), shots, torch.from_numpy(noise)], edited.permute(0, 3, 1, 2) / 255


def train(networks: Networks, episode: Callable[[int], Array], checkpoint: Path, steps: int, rate: float) -> None:
    """Muon on the inner kernels, which learns in far fewer steps than Adam."""
    done, losses = 0, []
    if checkpoint.exists():
        done, weights = torch.load(checkpoint)
        networks.load_state_dict(weights)
    else:
        networks.start_from(load_model("fast-2"), batch_of(0, episode)[0])
    kernels = [weight for weight in networks.parameters() if weight.ndim == 4 and len(weight) > 1]
    matrices = [weight.detach().view(len(weight), -1) for weight in kernels]  # the same memory
    others = [weight for weight in networks.parameters() if weight.ndim != 4 or len(weight) == 1]
    muon = torch.optim.Muon(matrices, rate, weight_decay=0.05, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    optimizers = [muon, torch.optim.AdamW(others, rate, weight_decay=0)]
    forward = torch.compile(networks.train(), dynamic=False)
    for step in range(done, steps):
        inputs, edited = batch_of(step, episode)
        loss, aside = (loss_of(log_odds, edited) for log_odds in forward(*inputs))
        networks.zero_grad()
        torch.autograd.backward(loss + 0.3 * aside)
        for matrix, kernel in zip(matrices, kernels, strict=True):
            assert kernel.grad is not None
            matrix.grad = kernel.grad.reshape(matrix.shape)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate * min((step + 1 - done) / 20, 1, 1.5 * (1 - step / steps))
            optimizer.step()
        losses.append((loss.item(), aside.item()))
        if (step + 1) % 50 == 0:
            torch.save((step + 1, networks.state_dict()), checkpoint)
            print(f"step {step + 1}: loss with and without shots {np.mean(losses[-50:], 0).round(3)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds dlc2021/, midv500/ and portraits.json")
    parser.add_argument("work", type=Path, help="takes 5 MB an episode")
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--rate", type=float, default=0.004)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    networks, episodes = Networks(), cache(lambda: Episodes(real_cards(args.data, TRAINING_TYPES)))

    def episode(number: int) -> Array:
        if not (path := args.work / f"episode-{number}.npy").exists():
            np.save(path, episodes()[number])
        return np.asarray(np.load(path, mmap_mode="r"))

    train(networks, episode, args.work / "checkpoint.pt", args.steps, args.rate)
    export(networks.encoder, networks.comparer, args.work)


if __name__ == "__main__":
    main()
