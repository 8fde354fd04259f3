"""Train the network that reads one tile. Each tile takes its photo's label."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from fewpad.classes import BONA_FIDE
from fewpad.detector.features import TILES
from fewpad.detector.parts import TileNetwork, halved_precision
from fewpad.learning.presets.priors import edit_penalties, sample_weights
from fewpad.learning.presets.samples import Sample

HIDDEN_UNITS = 32
PENALTY_LOG_ODDS = 4  # times the penalty of an edit: training adds it to the output, so the network learns to give less
STEPS, BATCH, LEARNING_RATE, WEIGHT_DECAY, DROPOUT, SMOOTHING = 800, 192, 3e-3, 1.0, 0.3, 0.02


def fit_tile_network(samples: Sequence[Sample], seed: int) -> TileNetwork:
    rng, chances = np.random.default_rng(seed), sample_weights(samples).astype(float)
    drawn, places = rng.choice(len(samples), (STEPS, BATCH), p=chances / chances.sum()), rng.random((STEPS, BATCH))
    is_bona_fide = torch.tensor([sample.label == BONA_FIDE for sample in samples])
    penalties = torch.from_numpy(PENALTY_LOG_ODDS * edit_penalties(samples))
    rows = [sample.features[TILES] for sample in samples]
    targets = torch.where(is_bona_fide, 1 - SMOOTHING, SMOOTHING)

    def batch(step: int) -> torch.Tensor:
        chosen = zip(drawn[step].tolist(), places[step].tolist(), strict=True)
        return torch.from_numpy(np.array([rows[photo][int(place * len(rows[photo]))] for photo, place in chosen]))

    deviation, mean = torch.std_mean(torch.cat([batch(step) for step in range(16)]), dim=0)
    deviation += 1e-3
    # Cycling through 17 dropout masks does as well as drawing new ones, which would take most of the time.
    masks = torch.from_numpy(rng.random((17, BATCH, len(mean)), np.float32) > DROPOUT) / (1 - DROPOUT) / deviation
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        hidden, output = nn.Linear(len(mean), HIDDEN_UNITS), nn.Linear(HIDDEN_UNITS, 1)
    network = nn.Sequential(hidden, nn.ReLU(), output)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, STEPS, pct_start=0.1)
    for step in range(STEPS):
        odds = network((batch(step) - mean) * masks[step % len(masks)])[:, 0] + penalties[drawn[step]]
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(odds, targets[drawn[step]]).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
    network.requires_grad_(False)
    # The odds are shifted so that the typical bona fide tile reads 0.
    typical = torch.cat([network((batch(n) - mean) / deviation)[is_bona_fide[drawn[n]]] for n in range(16)]).mean()
    weights = halved_precision((hidden.weight / deviation).T.numpy())
    bias = hidden.bias.numpy() - mean.numpy() @ weights
    return TileNetwork(weights, bias, output.weight[0].numpy(), output.bias.numpy() - typical.numpy())


def averaged(networks: Sequence[TileNetwork]) -> TileNetwork:
    """One network that gives the mean of their odds."""
    return TileNetwork(
        np.hstack([network.hidden_weights for network in networks]),
        np.hstack([network.hidden_bias for network in networks]),
        np.hstack([network.output_weights for network in networks]) / len(networks),
        np.mean([network.output_bias for network in networks], axis=0),
    )
