"""A backbone and a head together, in torch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fewpad.detector.trained_head import support_table
from fewpad.imaging.geometry import Floats, Pixels
from fewpad.learning.backbones import build_encoder, loading
from fewpad.learning.config import Config
from fewpad.learning.heads import build_head, log_odds

VIEWS_AT_ONCE = 12
ROWS_AT_ONCE = 256


class Batch(NamedTuple):
    """An episode's shots and then its queries, or queries alone."""

    views: list[Tensor]
    membership: Tensor  # of the shots
    targets: Tensor  # of the queries
    weights: Tensor  # likewise


class FewShotNetwork(nn.Module):
    def __init__(self, config: Config, classes: Sequence[str], *, will_train: bool = True) -> None:
        super().__init__()
        config.require_installed()
        torch.manual_seed(config.training.seed)
        self.config = config
        with loading(config.backbone.name):
            self.encoder = build_encoder(config, will_train)
            self.head = build_head(config.head, self.encoder, classes)
        self.eval()

    def forward(self, batch: Batch) -> Tensor:
        """The training loss."""
        rows, shots = self._rows(batch.views), len(batch.membership)
        with torch.autocast(rows.device.type, enabled=False):  # distances need every digit
            logits = self.head(rows[:shots], batch.membership, rows[shots:])
            return self.head.loss(logits, batch.targets, batch.weights, self.config.training.label_smoothing)

    @torch.no_grad()
    def embed(self, photos: Sequence[Pixels]) -> list[Floats]:
        """For each photo, a row for each of its views."""
        views = [torch.tensor(view, device=self.encoder.device) for photo in photos for view in photo]
        batches = (views[start : start + VIEWS_AT_ONCE] for start in range(0, len(views), VIEWS_AT_ONCE))
        rows = np.concatenate([self._rows(batch).cpu().numpy() for batch in batches])
        return np.split(rows, np.cumsum([len(photo) for photo in photos[:-1]], dtype=int))

    @torch.no_grad()
    def log_odds(self, shots: Mapping[str, Sequence[Floats]], queries: Sequence[Floats]) -> Floats:
        """Of bona fide, for each query: the mean over its views."""
        rows = np.concatenate(queries)
        table = support_table(shots) if self.head.reads_support else (rows[:0], np.zeros((0, 2), np.float32))
        support, membership, asked = (torch.from_numpy(array).to(self.encoder.device) for array in (*table, rows))
        odds = torch.cat([log_odds(self.head(support, membership, some)) for some in torch.split(asked, ROWS_AT_ONCE)])
        sizes = np.array([len(query) for query in queries])
        return np.add.reduceat(odds.cpu().numpy().astype(float), np.cumsum(sizes) - sizes) / sizes

    def learned(self) -> dict[str, Tensor]:
        """What training can change. Frozen weights are loaded again from where they came."""
        trainable = {name: weight for name, weight in self.named_parameters() if weight.requires_grad}
        stored = self.state_dict().keys()
        buffers = {name: buffer for name, buffer in self.named_buffers() if name in stored}
        return {name: tensor.detach().cpu().contiguous().clone() for name, tensor in (trainable | buffers).items()}

    def _rows(self, views: Sequence[Tensor]) -> Tensor:
        return torch.stack(list(views)) if self.head.holds_encoder else self.encoder(views)
