"""Train the card finder: `python -m experiments.finder.train DATA --work FOLDER`.

Each round adds scenes and goes on from the last. `held-out.onnx` has seen none of HELD_OUT and is the one to measure;
`finder.onnx` has seen everything and is the one to ship. Finished steps are kept in the work folder and not repeated.
With `--start GRAPH`, only the last round runs, from that graph.
"""

import argparse
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from experiments.annotated_frames import dlc2021_frames, midv500_frames
from experiments.finder.cards import Material
from experiments.finder.network import MaskDecoder
from experiments.finder.scenes import scene
from experiments.tracing import onnx_of
from experiments.warm_start import convolutions_in, unfold
from fewpad.arrays import Pixels
from fewpad.data.drawn_cards import draw_back, draw_card, draw_upright
from fewpad.imaging.decode import decode
from fewpad.imaging.geometry import card_size, rectified, resized
from fewpad.learning.presets.recipes import FINDER_BACKBONE
from fewpad.progress import tracked
from fewpad.runtime.networks import load_backbone

HELD_OUT = ("est_id", "grc_passport", "lva_passport", "04", "22", "43", "camera_b", "camera_d")
DRAWN_DESIGNS = range(100_000, 100_400)  # apart from those of the tests and benchmarks
CARD_SIZE = (256, 168)
BATCH = 16
SAMPLE = np.dtype(
    [
        ("stage2", np.float16, (28, 28, 40)),
        ("stage3", np.float16, (14, 14, 80)),
        ("stage4", np.float16, (14, 14, 112)),
        ("stage5", np.float16, (7, 7, 160)),
        ("mask", np.uint8, (56, 56)),
    ]
)
STAGES = ("stage2", "stage3", "stage4", "stage5")


@dataclass(frozen=True)
class Round:
    name: str
    without: tuple[str, ...]
    hard: bool
    scenes: int
    steps: int
    rate: float
    has_backs: bool = False


ROUNDS = (
    Round("first", HELD_OUT, hard=False, scenes=12_000, steps=7000, rate=4e-3),
    Round("hard", HELD_OUT, hard=True, scenes=8000, steps=4500, rate=2.5e-3),
    Round("held-out", HELD_OUT, hard=True, scenes=18_000, steps=9000, rate=2.5e-3),
    Round("fronts", (), hard=True, scenes=8000, steps=3500, rate=1.2e-3),
    Round("finder", (), hard=True, scenes=5000, steps=1200, rate=7e-4, has_backs=True),
)


def gather(data: Path, plan: Round) -> Material:
    without, more = plan.without, DRAWN_DESIGNS[: 150 * plan.has_backs]
    # MIDV-500 has few frames, and the only cards in colour.
    annotated = dlc2021_frames(data / "dlc2021/clips") + 2 * midv500_frames(data / "midv500")
    frames = []
    for frame in tracked([frame for frame in annotated if frame.country not in without], "Reading frames"):
        photo = Image.open(frame.path)
        scale = 240 / card_size(frame.quad)[0]
        small = resized(np.asarray(photo), (round(photo.width * scale), round(photo.height * scale)))
        frames.append((small, frame.quad * np.float32(scale)))
    others = [path for path in sorted(data.glob("recapture/*/bona_fide/*.jpg")) if path.parts[-3] not in without]
    specimens = [path for path in sorted(data.glob("midv500/*/specimen.jpg")) if path.parent.name not in without]
    artwork = [resized(decode(path), CARD_SIZE) for path in specimens]
    drawn = chain(map(draw_card, DRAWN_DESIGNS), (draw_upright(n).rotate(90, expand=True) for n in more[:50]))
    return Material(
        frames=frames,
        real_cards=[rectified(photo, quad, CARD_SIZE, repeat_border=True) for photo, quad in frames] + 6 * artwork,
        drawn_cards=[np.asarray(card.reduce(3)) for card in tracked(drawn, "Drawing cards")],
        photos_without_cards=[_thumbnail(path) for path in others],
        backs=[np.asarray(draw_back(design).reduce(3)) for design in more],
        hard=plan.hard,
    )


def _thumbnail(path: Path) -> Pixels:
    (photo := Image.open(path)).thumbnail((600, 600), reducing_gap=1)
    return np.asarray(photo)


def cached_scenes(path: Path, data: Path, plan: Round, seed: int) -> NDArray[np.void]:
    """Scenes as the frozen backbone sees them, so that an epoch costs only the decoder."""
    if not path.exists():
        material = gather(data, plan)
        rng, backbone = np.random.default_rng(seed), load_backbone(FINDER_BACKBONE)
        samples = np.lib.format.open_memmap(path.with_suffix(".draft"), "w+", SAMPLE, (plan.scenes,))
        for index in tracked(range(plan.scenes), "Making scenes"):
            view, mask = scene(material, rng)
            samples[index] = (*(maps[0].transpose(1, 2, 0) for maps in backbone(view[None])[2:]), mask)
        samples.flush()
        path.with_suffix(".draft").replace(path)
    scenes: NDArray[np.void] = np.load(path, mmap_mode="r")
    return scenes


def stage_maps(batch: NDArray[np.void]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(batch[name].copy()).float().permute(0, 3, 1, 2) for name in STAGES}


def train(decoder: MaskDecoder, pools: list[NDArray[np.void]], steps: int, rate: float, path: Path) -> None:
    checkpoint = path.with_suffix(".safetensors")
    if not checkpoint.exists():
        rng = np.random.default_rng(0)
        optimizer = torch.optim.AdamW(decoder.train().parameters(), rate, weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps, pct_start=0.1)
        for _ in tracked(range(steps), f"Training {path.stem}", "step"):
            earlier = [pools[rng.integers(len(pools))] for _ in range(BATCH // 2)]  # the newest scenes fill the rest
            batch = np.stack([pool[rng.integers(len(pool))] for pool in earlier + pools[-1:] * (BATCH // 2)])
            mask = torch.from_numpy(batch["mask"] / np.float32(255))
            edge = functional.max_pool2d(mask, 5, 1, 2) + functional.max_pool2d(-mask, 5, 1, 2)
            loss = functional.binary_cross_entropy_with_logits(decoder(**stage_maps(batch)), mask, 1 + 2 * edge)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            schedule.step()
        save_file({name: value.contiguous() for name, value in decoder.state_dict().items()}, checkpoint)
    decoder.load_state_dict(load_file(checkpoint))
    path.write_bytes(onnx_of(decoder.eval(), stage_maps(pools[0][:1]), [0, 2, 3]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds dlc2021/, midv500/ and recapture/")
    parser.add_argument("--work", type=Path, required=True, help="takes 7 GB")
    parser.add_argument("--start", type=Path, help="a finder.onnx to go on from")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    decoder = MaskDecoder()
    pools = []
    for seed, plan in list(enumerate(ROUNDS))[-1 if args.start else 0 :]:
        pools.append(cached_scenes(args.work / f"{plan.name}.npy", args.data, plan, seed))
        if args.start:
            weights = convolutions_in(args.start.read_bytes())
            unfold(decoder.layers(), weights, lambda: decoder(**stage_maps(pools[0][:128])))
        train(decoder, pools, plan.steps, plan.rate, args.work / f"{plan.name}.onnx")


if __name__ == "__main__":
    main()
