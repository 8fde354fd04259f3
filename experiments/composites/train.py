"""Train the composite check's networks: `python -m experiments.composites.train DATA WORK`.

It goes on from the checkpoint in WORK, or else starts from the shipped graphs. It ends by writing the two graphs to
WORK. It trains the grain judge and its encoder. The print judge and its encoder are those of the `fast-2` edition: on
these episodes they learn to overlook overwritten lines. They and the grain encoder's first layers stay as they are.
"""

import argparse
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from experiments.composites.drawing import Array
from experiments.composites.episodes import EDITED, GENUINE, PHOTO, Episodes, real_cards
from experiments.composites.export import export
from experiments.composites.network import FINE_WIDTH, PRINT_WIDTH, RegionComparer, RegionEncoder
from experiments.warm_start import convolutions_in, unfold
from fewpad.detector.composite_networks import levelled
from fewpad.loading import load_model

TRAINING_TYPES = ("alb_id", "esp_id", "grc_passport", "lva_passport", "02", "04", "31", "34")
EPISODES, PHOTOS, SHOTS = 4, GENUINE + 4, 3  # a step. Each photo is a query, and the genuine ones are also the shots
FIRST_EPISODES, NEW_EPISODES = 80, 0.4  # making one costs as much as a step, so each step adds only this many
REPLAYED = 350  # a step draws from this many recent episodes
REGION_NOISE = 0.15  # so that nothing rests on a region's finer values, and they need not be stored
TOP_REGIONS = 4
ENCODED_PHOTO = np.dtype(
    [
        ("prints", np.float16, (PRINT_WIDTH, 16, 25)),
        ("fine", np.float16, (32, 50, FINE_WIDTH)),
        ("is_turned", bool),
        *((name, PHOTO[name]) for name in ("grain", "edited", "sources")),
    ]
)


class Networks(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.comparer = RegionEncoder(), RegionComparer()

    def forward(self, prints: Tensor, fine: Tensor, grains: Tensor, shots: Tensor) -> Tensor:
        """The grain judge's log-odds.

        `shots` holds the rows of each photo's shots. Rows past the last stand for the same photos upside down.
        """
        grain = self.encoder.grain(fine, grains)
        prints, grain = (v + (torch.rand_like(v) - 0.5) * REGION_NOISE * 12**0.5 for v in (prints, grain))
        shot_prints, shot_grains = (torch.cat([values, values.flip(-2, -1)])[shots] for values in (prints, grain))
        return self.comparer.grain_judge(*self.comparer.evidence(prints, grain, shot_prints, shot_grains))

    def start_from_preset(self, photos: Array) -> None:
        shipped = load_model("fast").composite
        assert shipped
        views = torch.from_numpy(np.stack([levelled(view) for view in photos["view"]]))
        grains, shots = torch.tensor(photos["grain"]).float(), torch.randint(len(photos), (len(photos), SHOTS))
        weights = convolutions_in(shipped.encoder) + convolutions_in(shipped.comparer)
        self.comparer.sharpness.data = sharpness_in(shipped.comparer)
        unfold(layers_of(self), weights, lambda: self.comparer(regions := self.encoder(views, grains), regions[shots]))

    @torch.no_grad()
    def encoded(self, rng: Generator, episode: Array) -> Array:
        """Through the first layers. It may be mirrored or in other colours, and some of its cards lie upside down."""
        is_turned, is_mirrored, is_recoloured = rng.random(3) < (0.3, 0.4, 0.3)
        photos = np.zeros(len(episode), ENCODED_PHOTO)
        photos["sources"], photos["is_turned"] = episode["sources"], is_turned ^ (rng.random(len(episode)) < 0.08)
        for source, photo in zip(episode, photos, strict=True):
            axes = tuple(np.flatnonzero([photo["is_turned"], photo["is_turned"] ^ is_mirrored]).tolist())
            view, photo["grain"], photo["edited"] = (np.flip(source[n], axes) for n in ("view", "grain", "edited"))
            view = levelled(np.ascontiguousarray(view[..., ::-1] if is_recoloured else view))
            planes = torch.from_numpy(view)[None].permute(0, 3, 1, 2)
            photo["prints"] = self.encoder.print.eval()(planes)[0].half()
            photo["fine"] = self.encoder.grain.fine.eval()(planes)[0].permute(1, 2, 0).half()
        return photos


def layers_of(module: nn.Module) -> list[nn.Module]:
    """Each convolution, with its normalisation if it has one. They are declared in the order in which they run."""
    children = list(module.children())
    if isinstance(module, nn.Conv2d) or any(isinstance(child, nn.BatchNorm2d) for child in children):
        return [module]
    return [layer for child in children for layer in layers_of(child)]


def sharpness_in(comparer: bytes) -> Tensor:
    """The graph holds its square, as its only weight with three axes."""
    (squares,) = (tensor for tensor in onnx.load_from_string(comparer).graph.initializer if len(tensor.dims) == 3)
    return torch.tensor(onnx.numpy_helper.to_array(squares)).sqrt()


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


def batch_of(step: int, episode: Callable[[int], Array]) -> tuple[list[Tensor], Tensor]:
    """The networks' inputs, and the share of each region that was edited."""
    rng, made = np.random.default_rng([1, step]), FIRST_EPISODES + int(step * NEW_EPISODES)
    photos: list[Array] = []
    shot_rows = []
    for number in rng.integers(max(0, made - REPLAYED), made, EPISODES).tolist():
        records, first_row = episode(number), len(photos)
        count = rng.choice([1, 2, SHOTS], p=[0.15, 0.05, 0.8])
        for index in (*range(GENUINE), *GENUINE + rng.permutation(EDITED)[: PHOTOS - GENUINE]):
            photos.append(photo := records[index])
            others = [shot for shot in rng.permutation(GENUINE) if shot not in photo["sources"]]
            shots = np.resize(others[:count], SHOTS)
            shot_rows.append(first_row + shots + EPISODES * PHOTOS * (records["is_turned"][shots] ^ photo["is_turned"]))
    prints, fine, grains, edited = (
        torch.from_numpy(np.stack([photo[name] for photo in photos])).float()
        for name in ("prints", "fine", "grain", "edited")
    )
    inputs = [prints, fine.permute(0, 3, 1, 2), grains, torch.from_numpy(np.stack(shot_rows))]
    return inputs, edited.permute(0, 3, 1, 2) / 255


@torch.no_grad()
def muon_step(kernel: Tensor, momentum: Tensor, rate: float) -> None:
    """Muon (Jordan et al., 2024) learns far faster than Adam. Torch's works in bfloat16, slowly on many CPUs."""
    assert kernel.grad is not None
    update = kernel.grad.lerp(momentum.lerp_(kernel.grad, 0.1), 0.9).flatten(1)
    update = update / (update.norm() + 1e-7)
    for _ in range(5):  # Newton-Schulz steps towards the nearest orthogonal matrix
        square = update @ update.T
        update = 3.4445 * update + (2.0315 * square @ square - 4.775 * square) @ update
    kernel.mul_(1 - 0.05 * rate).sub_(update.view(kernel.shape), alpha=0.2 * rate * max(update.shape) ** 0.5)


def train(networks: Networks, episode: Callable[[int], Array], checkpoint: Path, steps: range, rate: float) -> None:
    networks.requires_grad_(False)
    networks.comparer.grain_judge.requires_grad_(True)
    networks.encoder.grain.requires_grad_(True).fine.requires_grad_(False)
    weights = [weight for weight in networks.parameters() if weight.requires_grad]
    momenta = {kernel: torch.zeros_like(kernel) for kernel in weights if kernel.ndim == 4 and len(kernel) > 1}
    adam, losses = torch.optim.Adam([weight for weight in weights if weight not in momenta]), []
    for step in steps:
        inputs, edited = batch_of(step, episode)
        networks.zero_grad()
        torch.autograd.backward(loss := loss_of(networks(*inputs), edited))
        adam.param_groups[0]["lr"] = step_rate = rate * min((step + 1 - steps.start) / 20, 1 - step / steps.stop)
        adam.step()
        for kernel, momentum in momenta.items():
            muon_step(kernel, momentum, step_rate)
        losses.append(loss.item())
        if (step + 1) % 50 == 0:
            torch.save((step + 1, networks.state_dict()), checkpoint)
            print(f"step {step + 1}: loss {np.mean(losses[-50:]):.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds dlc2021/, midv500/ and portraits.json")
    parser.add_argument("work", type=Path, help="takes 3 MB an episode")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--rate", type=float, default=0.002)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    networks, episodes = Networks(), cache(lambda: Episodes(real_cards(args.data, TRAINING_TYPES)))
    if (checkpoint := args.work / "checkpoint.pt").exists():
        done, weights = torch.load(checkpoint)
        networks.load_state_dict(weights)
    else:
        done = 0
        networks.start_from_preset(np.concatenate([episodes()[number][::3] for number in range(12)]))

    def episode(number: int) -> Array:
        if not (path := args.work / f"episode-{number}.npy").exists():
            np.save(path, networks.encoded(np.random.default_rng([2, number]), episodes()[number]))
        return np.asarray(np.load(path, mmap_mode="r"))

    train(networks, episode, checkpoint, range(done, args.steps), args.rate)
    export(networks.encoder, networks.comparer, args.work)


if __name__ == "__main__":
    main()
