"""Train the network that reads one tile. Each tile takes its photo's label."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from fewpad.classes import BONA_FIDE
from fewpad.detector.features import TILES
from fewpad.detector.parts import TileNetwork, halved_precision
from fewpad.learning.presets.priors import RELIGHTING, SIMULATED_WORTH
from fewpad.learning.presets.samples import Sample, moves_of

HIDDEN_UNITS = 32
STEPS, BATCH, LEARNING_RATE, WEIGHT_DECAY, DROPOUT, SMOOTHING = 600, 192, 3e-3, 1.0, 0.3, 0.02


def fit_tile_network(samples: Sequence[Sample], seed: int) -> TileNetwork:
    """The domains count alike, and so do their two sides."""
    rng, groups = np.random.default_rng(seed), [(s.domain, s.label == BONA_FIDE) for s in samples]
    sizes, simulated = Counter(groups), {sample.domain for sample in samples if sample.is_simulated}
    chances = np.array([(SIMULATED_WORTH if group[0] in simulated else 1) / sizes[group] for group in groups])
    drawn, places = rng.choice(len(samples), (STEPS, BATCH), p=chances / chances.sum()), rng.random((STEPS, BATCH))
    rows = [sample.features[TILES] for sample in samples]
    targets = torch.tensor([1 - SMOOTHING if is_real else SMOOTHING for _, is_real in groups])

    def batch(step: int) -> torch.Tensor:
        chosen = zip(drawn[step].tolist(), places[step].tolist(), strict=True)
        return torch.from_numpy(np.array([rows[photo][int(place * len(rows[photo]))] for photo, place in chosen]))

    deviation, mean = torch.std_mean(torch.cat([batch(step) for step in range(16)]), dim=0)
    deviation += 1e-3
    # A few masks in turn do as well as new ones, which would take most of the time.
    masks = torch.from_numpy(rng.random((17, BATCH, len(mean)), np.float32) > DROPOUT) / (1 - DROPOUT) / deviation
    # Every tile also gets what light did to some other tile, and more of it, so that those directions say nothing.
    moves = moves_of([s for s in samples if s.is_whole] or samples, TILES, is_relit=True)
    light = torch.from_numpy(np.concatenate([move for _, move in moves]) * np.float32(RELIGHTING))
    lit, signs = rng.integers(len(light), size=(STEPS, BATCH)), (-1) ** torch.arange(BATCH)[:, None]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        hidden, output = nn.Linear(len(mean), HIDDEN_UNITS), nn.Linear(HIDDEN_UNITS, 1)
    network = nn.Sequential(hidden, nn.ReLU(), output)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, STEPS, pct_start=0.1)
    for step in range(STEPS):
        tiles = batch(step) + light[lit[step]] * signs
        odds = network((tiles - mean) * masks[step % len(masks)])[:, 0]
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(odds, targets[drawn[step]]).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
    network.requires_grad_(False)
    weights = halved_precision((hidden.weight / deviation).T.numpy())
    bias = hidden.bias.numpy() - mean.numpy() @ weights
    return TileNetwork(weights, bias, output.weight[0].numpy(), output.bias.numpy())


def averaged(networks: Sequence[TileNetwork]) -> TileNetwork:
    """One network that gives the mean of their odds."""
    return TileNetwork(
        np.hstack([network.hidden_weights for network in networks]),
        np.hstack([network.hidden_bias for network in networks]),
        np.hstack([network.output_weights for network in networks]) / len(networks),
        np.mean([network.output_bias for network in networks], axis=0),
    )
