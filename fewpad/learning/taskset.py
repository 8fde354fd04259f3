"""fewpad's episodes as a learn2learn `Taskset`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import TensorDataset

from fewpad.data.episodes import EpisodeSampler
from fewpad.data.photos import in_class_order
from fewpad.extras import require

require("A Taskset", "learn2learn")

from learn2learn.data import MetaDataset, Taskset  # noqa: E402
from learn2learn.data.task_dataset import DataDescription  # noqa: E402


class EpisodeTaskset(Taskset):  # type: ignore[misc]
    """Each task is `(inputs, labels)`: the shots of every class, and then the queries of every class.

    `load` turns a path into a tensor. A label is the class's place in `classes`, in every task, so bona fide is 0.
    """

    def __init__(self, episodes: EpisodeSampler, load: Callable[[Path], Any]) -> None:
        self.classes = in_class_order(photo.label for photo in episodes.photos)
        self._episodes, self._load, self._sampled = episodes, load, 0
        labels = {index: self.classes.index(photo.label) for index, photo in enumerate(episodes.photos)}
        indices = TensorDataset(torch.arange(len(labels)))
        super().__init__(MetaDataset(indices, indices_to_labels=labels), num_tasks=len(episodes))

    def __getitem__(self, number: int) -> Any:
        descriptions = []
        for index in self._episodes[number]:
            descriptions.append(description := DataDescription(index))
            description.transforms.append(self._example)
        return self.get_task(descriptions)

    def sample(self) -> Any:
        """The episodes in turn. learn2learn's own draws from Python's global generator."""
        self._sampled += 1
        return self[(self._sampled - 1) % len(self._episodes)]

    def _example(self, index: int) -> tuple[Any, int]:
        photo = self._episodes.photos[index]
        return self._load(photo.path), self.classes.index(photo.label)
