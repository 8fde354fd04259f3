"""What episodes and training cost: `python -m benchmarks.training_costs DATA`, where DATA is `dlc2021-edges`."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import torch
from easyfsl.datasets import FeaturesDataset
from easyfsl.methods import PrototypicalNetworks
from easyfsl.samplers import TaskSampler
from torch.utils.data import DataLoader, Sampler

from fewpad.data.collection import read_collection
from fewpad.data.episodes import EpisodeSampler
from fewpad.data.photos import LabelledPhoto, in_class_order
from fewpad.learning import Encoder, FewShotModel, Prototypical

EPISODES, SHOTS, QUERIES, WIDTH, ROUNDS = 500, 4, 21, 2560, 5


def episode_times(photos: list[LabelledPhoto]) -> dict[str, float]:
    """Milliseconds to draw an episode of one type, gather its embeddings and classify its queries."""
    classes, embeddings = in_class_order(photo.label for photo in photos), torch.rand(len(photos), WIDTH)
    network = FewShotModel(Encoder(pretrained=False), Prototypical())
    rows = list(embeddings.numpy()[:, None])

    def ours() -> None:
        for episode in EpisodeSampler(photos, shots=SHOTS, queries=QUERIES, length=EPISODES):
            shots = {label: [rows[place] for place in places] for label, places in episode.support.items()}
            network.log_odds(shots, [rows[place] for places in episode.queries.values() for place in places])

    @torch.no_grad()
    def theirs() -> None:
        dataset = FeaturesDataset([classes.index(photo.label) for photo in photos], embeddings, list(classes))
        with patch.object(Sampler, "__init__", return_value=None):  # easyfsl passes an argument that torch has dropped
            sampler, method = TaskSampler(dataset, len(classes), SHOTS, QUERIES, EPISODES), PrototypicalNetworks()
        for support, labels, queries, *_ in DataLoader(
            dataset, batch_sampler=sampler, collate_fn=sampler.episodic_collate_fn
        ):
            method.process_support_set(support, labels)
            method(queries)

    def timed(run: Callable[[], None]) -> float:
        start = time.process_time()
        run()
        return 1000 * (time.process_time() - start) / EPISODES

    rounds = [(timed(ours), timed(theirs)) for _ in range(ROUNDS)]
    return {"fewpad": min(times[0] for times in rounds), "easyfsl": min(times[1] for times in rounds)}


def peak_megabytes(data: Path, most_per_class: int) -> float:
    """Of a whole `fewpad train`, export included."""
    settings = (f"data.most_per_class={most_per_class}", "training.rounds=1", "training.steps=20")
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "fewpad", "train", "patches", "--data", str(data), "--cropped", "--out", out]
        child = subprocess.Popen([*command, *(f"--set={setting}" for setting in settings)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit("The training failed.")
    return usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    photos = read_collection(data)
    for most in (50, 500):
        print(f"Training on {most} photos a class and type: a peak of {peak_megabytes(data, most):.0f} MB", flush=True)
    for name, milliseconds in episode_times([p for p in photos if p.country == photos[0].country]).items():
        print(f"An episode on cached embeddings, {name}: {milliseconds:.2f} ms")


if __name__ == "__main__":
    main()
