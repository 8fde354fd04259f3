"""An encoder and a head together, in torch: what training changes and measures."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fewpad.arrays import Floats
from fewpad.data.photos import LabelledPhoto
from fewpad.data.reading import PhotoReader
from fewpad.detector.heads import Shots, support_table
from fewpad.detector.parts import StandIn
from fewpad.errors import ConfigError
from fewpad.learning.encoders.base import BaseEncoder, Views, weights_digest
from fewpad.learning.heads import Head, log_odds

ROWS_AT_ONCE = 256


class FewShotNetwork(nn.Module):
    """`FewShotModel` adds training, saving and loading."""

    def __init__(self, encoder: BaseEncoder, head: Head) -> None:
        super().__init__()
        if not isinstance(encoder, BaseEncoder) or not isinstance(head, Head):
            raise ConfigError(
                "A FewShotModel is made of two objects, as in FewShotModel(Encoder(network), Relation())."
            )
        self.encoder, self.head = encoder, head
        head.attach(encoder)
        self.stand_in: StandIn | None = None  # for missing shots. It is fitted with the thresholds
        self.eval()

    def forward(self, support: Views, membership: Tensor, queries: Views, *, is_embedded: bool = False) -> Tensor:
        """`membership` has a row for each shot and a column for each class, with bona fide first."""
        views = torch.cat([support, queries]) if isinstance(support, Tensor) else [*support, *queries]  # type: ignore[list-item]
        rows = views if isinstance(views, Tensor) and (is_embedded or self.head.holds_encoder) else self.encoder(views)
        with torch.autocast(rows.device.type, enabled=False):  # distances need every digit
            return self.head(rows[: len(support)], membership, rows[len(support) :])

    def embed(self, photos: Iterable[LabelledPhoto | NDArray[Any]]) -> list[Floats]:
        """For each photo, or array of views, a row for each view. A frozen backbone's are cached on disk."""
        is_kept = self.encoder.identity and self.encoder.is_frozen and not self.head.holds_encoder
        key = f"{self.encoder.identity} {weights_digest(self.encoder)}" if is_kept else None

        def rows_of(photo: LabelledPhoto | NDArray[Any]) -> Floats:
            if not isinstance(photo, LabelledPhoto):
                views = torch.tensor(photo, device=self.device)
                return (views if self.head.holds_encoder else self.encoder(views)).cpu().numpy()
            if key:
                return PhotoReader(photo).cached(key, lambda card: {"rows": rows_of(self.encoder.read(card))})["rows"]
            return rows_of(self.encoder.load(photo))

        with self._evaluating():
            return list(map(rows_of, photos))

    def log_odds(self, shots: Shots, queries: Sequence[Floats]) -> Floats:
        """Each embedded query's log-odds of bona fide, averaged over its views. `shots` holds embeddings by class."""
        rows = np.concatenate(queries)
        arrays = (*support_table(shots, rows[:0], self.stand_in), rows)
        support, membership, asked = (torch.from_numpy(array).to(self.device) for array in arrays)
        batches = (
            torch.split(asked, ROWS_AT_ONCE) if len(asked) > ROWS_AT_ONCE and not self.is_transductive else [asked]
        )
        with self._evaluating():
            odds = torch.cat([log_odds(self.head(support, membership, batch)) for batch in batches])
        sizes = np.array([len(query) for query in queries])
        return np.add.reduceat(odds.cpu().numpy().astype(float), np.cumsum(sizes) - sizes) / sizes

    @property
    def is_transductive(self) -> bool:
        """Whether a query's score depends on the other queries."""
        with self._evaluating():
            return self.head.reads_other_queries(self.encoder.width)

    @property
    def why_no_registry(self) -> str:
        """Empty if a registry can run it."""
        if self.is_transductive:
            return "its head reads the other queries (it is transductive), and a check scores one photo alone"
        return (
            "its head needs gradients to register a country"
            if self.head.needs_gradient
            else self.encoder.why_no_registry
        )

    def learned(self) -> dict[str, Tensor]:
        """A copy of its weights, without frozen pretrained ones, which can be downloaded again."""
        skipped = {w for w in self.encoder.parameters() if not w.requires_grad} if self.encoder.can_reload else set()
        stored, named = self.state_dict().keys(), chain(self.named_parameters(), self.named_buffers())
        return {n: t.detach().cpu().contiguous().clone() for n, t in named if n in stored and t not in skipped}

    def accelerated(self) -> Self:
        """On the GPU, if there is one."""
        return self.to("cuda" if torch.cuda.is_available() else "cpu")

    @property
    def device(self) -> torch.device:
        return next(chain(self.parameters(), self.buffers()), torch.empty(0)).device

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        if was_training := self.training:
            self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            if was_training:
                self.train()
