"""Train the composite check's networks: `python -m experiments.composites.train DATA WORK`.

It goes on from the checkpoint in WORK, and ends by writing the two graphs there.
"""

import argparse
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from experiments.composites.captures import VIEW
from experiments.composites.drawing import Array
from experiments.composites.episodes import QUERIES, SHOTS, Episodes, real_cards
from experiments.composites.export import export
from experiments.composites.network import INPUTS, STRIDE, WIDTH, RegionComparer, RegionEncoder
from fewpad.detector.composite.networks import levelled

TRAINING_TYPES = ("alb_id", "esp_id", "grc_passport", "lva_passport", "02", "04", "31", "34")
EPISODES = 4  # a step
REPLAYED = 250  # making an episode costs more than learning from it, so each step draws from this many recent ones
NEW_EPISODES = 0.5  # a step
REGION_NOISE = 0.15  # so that nothing rests on a region's finer values, and they need not be stored
TOP_REGIONS = 4
COLUMNS = 14  # of regions. A step sees only this much of each card, mostly with the portrait, which is the harder part


class Networks(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.comparer = RegionEncoder(), RegionComparer()
        # Reads seams with no shots at all. It gives the encoder a gradient from the first step, and is not shipped.
        self.alone = nn.Conv2d(WIDTH, 1, 3, padding=1)

    def forward(self, pixels: Tensor, is_turned: Tensor, kept: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """`is_turned` says, by episode, query and shot, whether the two lie opposite ways up."""
        with torch.autocast("cpu", torch.bfloat16):
            regions = self.encoder(pixels).unflatten(0, (EPISODES, -1)) + noise
            queries, shots = regions[:, SHOTS:].flatten(0, 1), regions[:, None, :SHOTS]
            shots = torch.where(is_turned[..., None, None, None], shots.flip(-2, -1), shots).flatten(0, 1)
            shots = torch.where(kept[..., None, None, None], shots, shots[:, :1])
            return self.comparer(queries, shots), self.alone(queries)[:, 0].float() - 3


def loss_of(log_odds: Tensor, edited: Tensor, face_weight: float) -> Tensor:
    """Each region counts a little. What counts most is what a check reads: the top regions, on an edit and off it."""
    inside, face = edited > 0.15, edited[:, 0] > 0.98  # a face shows no seam by itself
    clean = functional.max_pool2d(edited.amax(1, keepdim=True), 3, 1, 1)[:, 0] == 0
    weights = (edited.amax(1) == 0) + torch.where(face, face_weight, 2.5 * inside[:, 0]) + 3 * inside[:, 1]
    regions = functional.binary_cross_entropy_with_logits(log_odds, inside.any(1).float(), weights.float())
    off = log_odds.masked_fill(~clean, -20).flatten(1).topk(TOP_REGIONS).values.mean(1)
    on = log_odds[:, None].masked_fill(~inside, -20).flatten(2).topk(TOP_REGIONS).values.mean(2)
    missed = functional.softplus(-on[inside.sum((2, 3)) >= TOP_REGIONS]).sum() / len(off)
    return 2 * regions + 0.5 * functional.softplus(off).mean() + 0.25 * missed


def varied(rng: Generator, views: Array, edited: Array) -> tuple[Array, Array, Array, Array]:
    """An episode that is replayed looks new: cut, mirrored, in other colours, and with some cards upside down."""
    last, swapped = edited.shape[2] - COLUMNS, np.flatnonzero(edited[..., 0].any(axis=(0, 1)))
    start = (
        swapped.mean() - COLUMNS / 2 + rng.normal(0, 1.5)
        if len(swapped) and rng.random() < 0.8
        else rng.uniform(-3, last + 3)
    )
    left = int(np.clip(round(start), 0, last))
    views, edited = views[:, :, STRIDE * left : STRIDE * (left + COLUMNS)], edited[:, :, left : left + COLUMNS]
    turns = (rng.random(len(views)) < 0.12) ^ (rng.random() < 0.3)
    is_mirrored, colours = rng.random() < 0.4, rng.choice([-1, cv2.COLOR_RGB2BGR], p=[0.7, 0.3])

    def flipped(picture: Array, is_turned: bool) -> Array:
        return (
            cv2.flip(picture, (0 if is_mirrored else -1) if is_turned else 1) if is_turned or is_mirrored else picture
        )

    pixels = [
        flipped(view if colours < 0 else cv2.cvtColor(view, colours), t) for view, t in zip(views, turns, strict=True)
    ]
    layers = [flipped(own, t).transpose(2, 0, 1) for own, t in zip(edited, turns[SHOTS:], strict=True)]
    kept = np.arange(SHOTS) < rng.choice([1, 2, SHOTS], (len(layers), 1), p=[0.12, 0.08, 0.8])
    return np.stack(pixels), np.stack(layers), turns[SHOTS:, None] ^ turns[:SHOTS], kept


def schedule(progress: float) -> float:
    return min(1, 1.5 * (1 - progress))


def train(networks: Networks, episodes: Episodes, checkpoint: Path, steps: int, rate: float) -> None:
    """Muon on the inner kernels, which learns in far fewer steps than Adam."""
    kernels = [weight for weight in networks.parameters() if weight.ndim == 4 and len(weight) > 1]
    matrices = [weight.detach().view(len(weight), -1) for weight in kernels]  # the same memory
    others = [weight for weight in networks.parameters() if weight.ndim != 4 or len(weight) == 1]
    muon = torch.optim.Muon(matrices, rate, weight_decay=0.05, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    optimizers = [muon, torch.optim.AdamW(others, rate, weight_decay=0)]
    done, losses = 0, []
    if checkpoint.exists():
        done, weights = torch.load(checkpoint)
        networks.load_state_dict(weights)
    pixels = torch.empty(EPISODES * (SHOTS + QUERIES), VIEW[1], STRIDE * COLUMNS, INPUTS, dtype=torch.bfloat16)
    forward = torch.compile(networks.train(), dynamic=False)

    @lru_cache(REPLAYED + 50)
    def episode(number: int) -> tuple[Array, Array]:
        path = checkpoint.with_name(f"episode-{number}.npz")
        if not path.exists():
            np.savez(path, *episodes[number])
        views, edited = np.load(path).values()
        return views, edited

    for step in range(done, steps):
        rng, made = np.random.default_rng([1, step]), 30 + int(step * NEW_EPISODES)
        batch = [varied(rng, *episode(number)) for number in rng.integers(max(0, made - REPLAYED), made, EPISODES)]
        views, edited, is_turned, kept = (torch.from_numpy(np.stack(part)) for part in zip(*batch, strict=True))
        for slot, view in zip(pixels, views.flatten(0, 1).numpy(), strict=True):
            slot.copy_(torch.from_numpy(levelled(view)))
        noise = torch.from_numpy(rng.random((*views.shape[:2], WIDTH, *edited.shape[-2:]), np.float32) - 0.5)
        together, alone = forward(pixels, is_turned, kept.flatten(0, 1), noise * REGION_NOISE * 12**0.5)
        loss, aside = loss_of(together, edited.flatten(0, 1), 1), loss_of(alone, edited.flatten(0, 1), 0)
        networks.zero_grad()
        torch.autograd.backward(loss + 0.25 * aside)
        for matrix, kernel in zip(matrices, kernels, strict=True):
            assert kernel.grad is not None
            matrix.grad = kernel.grad.reshape(matrix.shape)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate * min((step + 1 - done) / 20, schedule(step / steps))
            optimizer.step()
        losses.append(loss.item())
        if (step + 1) % 50 == 0:
            torch.save((step + 1, networks.state_dict()), checkpoint)
            print(f"step {step + 1}: loss {np.mean(losses[-50:]):.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds dlc2021/, midv500/ and portraits.json")
    parser.add_argument("work", type=Path, help="takes 1.3 MB a step")
    parser.add_argument("--steps", type=int, default=10_000)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    networks = Networks()
    train(networks, Episodes(real_cards(args.data), TRAINING_TYPES), args.work / "checkpoint.pt", args.steps, 0.006)
    export(networks.encoder, networks.comparer, args.work)


if __name__ == "__main__":
    main()
