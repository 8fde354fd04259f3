"""Try to rebuild cards from their stored regions: `python -m experiments.composites.rebuild DATA WORK`.

The attacker has the model, and trains a decoder on episodes like those of training. `WORK/rebuilt.png` shows real
cards above what the decoder makes of them.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from experiments.composites.drawing import SIZE, Array, blurred, scaled
from experiments.composites.episodes import GENUINE, Episodes, real_cards
from experiments.composites.network import STRIDE, WIDTH, Residual, layer
from experiments.composites.portraits import RealCard
from experiments.composites.train import TRAINING_TYPES
from fewpad.detector.composite_networks import levelled
from fewpad.loading import load_model

TYPES = ("aze_passport", "est_id", "grc_passport", "rus_internalpassport")  # eight holders each
VIEWS, STEPS, BATCH = 1200, 900, 12


def grey(view: Array) -> Array:
    """With the light divided out, so that the decoder spends itself on what is printed."""
    logs = np.log(view.mean(axis=2, dtype=np.float32) + 12)
    detail = logs - scaled(blurred(scaled(logs, (50, 32)), 4), view.shape[1::-1])
    return detail / detail.std()


def trained_decoder(regions: Tensor, pictures: Tensor) -> nn.Module:
    decoder = nn.Sequential(
        layer(WIDTH, 96, 3), Residual(96), Residual(96), nn.Conv2d(96, STRIDE**2, 1), nn.PixelShuffle(STRIDE)
    )
    optimizer = torch.optim.AdamW(decoder.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.008, total_steps=STEPS)
    for chosen in torch.randint(len(regions), (STEPS, BATCH)):
        guess = decoder(regions[chosen].contiguous(memory_format=torch.channels_last))
        optimizer.zero_grad()
        torch.autograd.backward(functional.mse_loss(guess[:, 0], pictures[chosen].float()))
        optimizer.step()
        schedule.step()
    return decoder.eval()


def linked(cards: list[RealCard], probes: Array, gallery: Array) -> list[bool]:
    """Whether the portrait that is likest to each probe's, among the other frames of its design, is of its holder."""
    (left, top), (right, bottom) = (cards[0].box / SIZE * probes.shape[:1:-1]).astype(int)
    rows = [maps[..., top:bottom, left:right].reshape(len(maps), -1) for maps in (probes, gallery)]
    likeness = np.corrcoef(*(side - side.mean(axis=0) for side in rows))[: len(cards), len(cards) :]
    np.fill_diagonal(likeness, -1)
    return [cards[best].holder == card.holder for card, best in zip(cards, likeness.argmax(axis=1), strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    torch.manual_seed(0)
    networks = load_model("fast").composite
    assert networks
    episodes = Episodes(real_cards(args.data, TRAINING_TYPES))
    known = [photo for number in range(VIEWS // GENUINE) for photo in episodes[number][:GENUINE].copy()]
    grids = [networks.encoded(levelled(photo["view"]), photo["grain"].astype(np.float32)) for photo in known]
    pictures = np.stack([grey(photo["view"]) for photo in known])
    decoder = trained_decoder(torch.from_numpy(np.stack(grids)), torch.from_numpy(pictures))
    cards = real_cards(args.data, TYPES)

    sheet, by_picture, by_regions = [], [], []
    for code in TYPES:
        stored = np.stack([networks.regions(card.pixels) for card in cards[code]])
        true = np.stack([grey(scaled(card.pixels, networks.settings.view)) for card in cards[code]])[:, None]
        rebuilt = decoder(torch.from_numpy(stored)).detach().numpy()
        by_picture += linked(cards[code], rebuilt, true)
        by_regions += linked(cards[code], stored, stored)
        sheet.append(np.vstack([side[index, 0] for index in (0, -1) for side in (true, rebuilt)]))
    cv2.imwrite(str(args.work / "rebuilt.png"), (170 + 45 * np.hstack(sheet)).clip(0, 255).astype(np.uint8))
    chance = np.mean([a.holder == b.holder for code in TYPES for a in cards[code] for b in cards[code] if a is not b])
    print(f"Linked to their holder, of {len(by_picture)} frames: {np.mean(by_picture):.0%} by the rebuilt portrait,")
    print(f"{np.mean(by_regions):.0%} by the regions themselves, {chance:.0%} by chance.")


if __name__ == "__main__":
    main()
