"""The photos that training must not see, so that thresholds can be fitted on them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fewpad.data.collection import without
from fewpad.data.episodes import EpisodeSampler
from fewpad.data.photos import LabelledPhoto, by_country, has_both_sides
from fewpad.data.splits import split_subjects
from fewpad.errors import DataError
from fewpad.learning.training.validation import Photos

MIN_DOMAINS = 5  # with fewer, a whole domain is too much to spare, and subjects are held out

Data = EpisodeSampler | Sequence[LabelledPhoto]


@dataclass(frozen=True)
class Holdout:
    """Thresholds are fitted on episodes whose queries come from `held`. The shots may come from all `photos`."""

    photos: Photos
    held: Photos
    unit: Literal["domains", "subjects"] | None  # None if training has seen them after all
    episodes: EpisodeSampler | None = None  # of the training, whose mix of domains is kept

    @classmethod
    def of(cls, training: Photos, held: Photos, episodes: EpisodeSampler | None = None) -> "Holdout":
        is_by_domain = by_country(training).keys().isdisjoint(by_country(held))
        return cls([*training, *held], held, "domains" if is_by_domain else "subjects", episodes)


def photos_of(data: Data) -> Photos:
    return data.photos if isinstance(data, EpisodeSampler) else data


def hold_out(data: Data, share: float) -> tuple[Data, Holdout]:
    """What is left to train on, and the rest. If the episodes can spare no photo, nothing is held out."""
    photos, episodes = photos_of(data), data if isinstance(data, EpisodeSampler) else None
    domains = [name for name, group in by_country(photos).items() if has_both_sides(group)]
    if len(domains) >= MIN_DOMAINS:
        chosen = np.random.default_rng(0).permutation(domains)[: math.ceil(share * len(domains))].tolist()
        kept, held = without(photos, chosen), [photo for photo in photos if photo.country in chosen]
    else:
        kept, held = split_subjects(photos, share, seed=0)
    with suppress(DataError):
        if share and any(map(has_both_sides, by_country(held).values())):
            return episodes.on(kept) if episodes else kept, Holdout.of(kept, held, episodes)
    return data, Holdout(photos, photos, None, episodes)
