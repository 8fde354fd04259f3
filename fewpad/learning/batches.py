"""Training batches by number. Photos are read as they are needed, so memory does not grow with the data."""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch.utils.data import Dataset

from fewpad.data.episodes import EpisodeSampler
from fewpad.data.photos import LabelledPhoto, by_country, has_both_sides
from fewpad.errors import DataError
from fewpad.learning.augmentation import augmented
from fewpad.learning.config import Config
from fewpad.learning.heads import Head
from fewpad.learning.network import Batch
from fewpad.learning.photo_reader import PhotoReader


class Batches(Dataset[Batch]):
    """Batch `i` depends only on the photos, the config and `i`."""

    def __init__(self, photos: Sequence[LabelledPhoto], config: Config, finder: bytes | None) -> None:
        self._photos, self._config, self._finder = photos, config, finder
        self.size = config.training.batch_size

    def _views(self, places: Sequence[int], number: int) -> list[torch.Tensor]:
        rng = np.random.default_rng((self._config.training.seed, number, 1))
        choices = (PhotoReader(self._photos[place], self._finder).views(self._config.encoder_view) for place in places)
        return [
            torch.from_numpy(augmented(own[rng.integers(len(own))], self._config.augmentation, rng)) for own in choices
        ]

    @property
    def in_an_epoch(self) -> int:
        return math.ceil(len(self._photos) / self.size)


class Shuffled(Batches):
    def __init__(
        self, photos: Sequence[LabelledPhoto], config: Config, finder: bytes | None, classes: Sequence[str], pools: bool
    ) -> None:
        super().__init__(photos, config, finder)
        self._targets = np.array([classes.index(photo.label) for photo in photos])
        groups = (self._targets.clip(max=1) if pools else self._targets).tolist()
        counts = Counter(groups)
        inverse_frequencies = [len(groups) / (len(counts) * counts[group]) for group in groups]
        self._weights = np.array(inverse_frequencies if config.training.class_weights else [1] * len(groups), "f4")

    def __getitem__(self, number: int) -> Batch:
        seed, count = self._config.training.seed, len(self._photos)
        drawn = range(number * self.size, (number + 1) * self.size)
        places = [int(_order(seed, turn // count, count)[turn % count]) for turn in drawn]
        targets, weights = torch.from_numpy(self._targets[places]), torch.from_numpy(self._weights[places])
        return Batch(self._views(places, number), torch.zeros(0, 2), targets, weights)


class Episodes(Batches):
    def __init__(self, photos: Sequence[LabelledPhoto], config: Config, finder: bytes | None) -> None:
        usable = {country: own for country, own in by_country(photos).items() if has_both_sides(own)}
        if not usable:
            raise DataError("Episodes need a country with both bona fide photos and attacks.")
        if one_sided := by_country(photos).keys() - usable.keys():
            warnings.warn(f"No episodes come from {', '.join(sorted(one_sided))}: a side is missing.", stacklevel=2)
        super().__init__([photo for own in usable.values() for photo in own], config, finder)
        self._sampler = EpisodeSampler(self._photos, **dict(config.episodes), seed=config.training.seed)
        self.size = len(self._sampler[0].support) * (config.episodes.shots + config.episodes.queries)

    def __getitem__(self, number: int) -> Batch:
        episode = self._sampler[number]
        places = [place for side in (episode.support, episode.queries) for own in side.values() for place in own]
        ways, settings = torch.arange(len(episode.support)), self._config.episodes
        membership = torch.eye(len(ways))[ways.repeat_interleave(settings.shots)]
        targets = ways.repeat_interleave(settings.queries)
        return Batch(self._views(places, number), membership, targets, torch.ones(len(targets)))


def batches_for(
    head: Head, photos: Sequence[LabelledPhoto], config: Config, finder: bytes | None, classes: Sequence[str]
) -> Batches:
    if head.is_episodic:
        return Episodes(photos, config, finder)
    return Shuffled(photos, config, finder, classes, head.is_binary)


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng((seed, epoch)).permutation(count)
