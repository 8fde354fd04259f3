"""Train the head on episodes, one domain each."""

from typing import Any

import torch
from numpy.typing import NDArray

from fewpad.data.episodes import EpisodeSampler
from fewpad.data.photos import LabelledPhoto
from fewpad.learning.encoders.base import BaseEncoder, Views
from fewpad.learning.heads.adaptive import AdaptivePrototypical
from fewpad.learning.model import FewShotModel
from fewpad.learning.presets.margins import Rows, usable_domains

EPISODES_PER_DOMAIN, MAX_EPISODES, LEARNING_RATE = 200, 1600, 0.04
QUERIES = (12, 4, 1)  # of a class: the most that a domain can give
SHOTS, BONA_FIDE_ONLY = (0, 1, 2, 4, 4, 4, 8, 16), 0.3


class Embedded(BaseEncoder):
    """Rows that are made already, each by priors that never saw its domain."""

    def __init__(self, rows: Rows) -> None:
        super().__init__()
        self.rows, self.width, self.arguments = rows, next(iter(rows.values())).shape[1], {}

    def load(self, photo: LabelledPhoto) -> NDArray[Any]:
        return self.rows[photo]

    def forward(self, views: Views) -> torch.Tensor:
        return torch.as_tensor(views)


def train_head(head: AdaptivePrototypical, rows: Rows) -> None:
    """Few domains and photos get few and small steps, and so leave it near its even start."""
    for queries in QUERIES:
        if usable := usable_domains(rows, 0, queries):
            length = min(MAX_EPISODES, EPISODES_PER_DOMAIN * len(usable))
            photos = [photo for own in usable for photo in own]
            episodes = EpisodeSampler(
                photos, shots=SHOTS, queries=queries, bona_fide_only=BONA_FIDE_ONLY, length=length
            )
            rate = LEARNING_RATE * length / MAX_EPISODES * queries / QUERIES[0]
            FewShotModel(Embedded(rows), head).fit(episodes, learning_rate=rate, schedule="cosine").cpu()
            return
