"""Training batches by number. Pixels are read as they are needed, so memory does not grow with them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from fewpad.data.episodes import EpisodeSampler
from fewpad.data.photos import LabelledPhoto, in_class_order
from fewpad.learning.config import AugmentationConfig, FitSettings
from fewpad.learning.encoders.base import Views
from fewpad.learning.training.augmentation import augmented

Load = Callable[[LabelledPhoto], NDArray[Any]]


class Batch(NamedTuple):
    support: Views
    membership: Tensor
    queries: Views
    targets: Tensor


class Batches(Dataset[Batch]):
    """Batch `i` depends only on the photos, the settings and `i`."""

    class_weights: Tensor | None = None
    size: int  # photos in a batch

    def __init__(
        self, photos: Sequence[LabelledPhoto], load: Load, augmentation: AugmentationConfig, seed: int
    ) -> None:
        self._photos, self._load, self._augmentation, self._seed = photos, load, augmentation, seed
        self.vectors: dict[int, NDArray[Any]] = {}  # by photo index. Unlike pixels, they are small enough to keep

    def inputs(self, index: int) -> NDArray[Any]:
        if index in self.vectors:
            return self.vectors[index]
        if (views := self._load(self._photos[index])).ndim < 4:
            self.vectors[index] = views
        return views

    def _views(self, indices: Sequence[int], number: int) -> Views:
        """One random view of each photo, augmented if it is pixels."""
        rng = np.random.default_rng((self._seed, number, 1))
        choices = zip(map(self.inputs, indices), rng.random(len(indices)).tolist(), strict=True)
        views = [options[int(chance * len(options))] for options, chance in choices]
        if views[0].ndim == 3:
            views = [augmented(view, self._augmentation, rng) for view in views]
        is_uniform = len({view.shape for view in views}) == 1
        return torch.from_numpy(np.array(views)) if is_uniform else list(map(torch.from_numpy, views))


class EpisodeDataset(Batches):
    """Episodes as `(support, membership, queries, targets)`, for `DataLoader(..., batch_size=None)`.

    `load` gives a photo's views as one array, as an encoder's `load` does. A class with no shots has a column of zeros.
    """

    def __init__(
        self, episodes: EpisodeSampler, load: Load, augmentation: AugmentationConfig | None = None, seed: int = 0
    ) -> None:
        super().__init__(episodes.photos, load, augmentation or AugmentationConfig(), seed)
        self._episodes, self.size = episodes, len(list(episodes[0]))

    def __len__(self) -> int:
        return len(self._episodes)

    def __getitem__(self, number: int) -> Batch:
        episode = self._episodes[number]
        views, ways = self._views(list(episode), number), np.arange(len(episode.support))
        shots, targets = (ways.repeat([*map(len, side.values())]) for side in (episode.support, episode.queries))
        membership = torch.from_numpy(np.eye(len(ways), dtype=np.float32)[shots])
        return Batch(views[: len(shots)], membership, views[len(shots) :], torch.from_numpy(targets))


class Shuffled(Batches):
    """Queries with no shots, for a head that does not train on episodes."""

    def __init__(self, photos: Sequence[LabelledPhoto], load: Load, settings: FitSettings, is_binary: bool) -> None:
        super().__init__(photos, load, settings, settings.seed)
        classes, self.size = in_class_order(photo.label for photo in photos), settings.batch_size
        self._targets = np.array([classes.index(photo.label) for photo in photos])
        if settings.class_weights:
            groups = np.arange(len(classes)).clip(max=1 if is_binary else len(classes))
            counts = np.bincount(groups[self._targets])
            self.class_weights = torch.tensor(len(photos) / (len(counts) * counts[groups]), dtype=torch.float32)

    def __getitem__(self, number: int) -> Batch:
        count, drawn = len(self._photos), range(number * self.size, (number + 1) * self.size)
        indices = [int(_order(self._seed, turn // count, count)[turn % count]) for turn in drawn]
        views = self._views(indices, number)
        return Batch(views[:0], torch.zeros(0, 2), views, torch.from_numpy(self._targets[indices]))


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng((seed, epoch)).permutation(count)
