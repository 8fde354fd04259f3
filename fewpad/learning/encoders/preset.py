"""The frozen views and fitted priors of a preset, or of a model that `fewpad fit` made."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from fewpad.detector.features import Features
from fewpad.detector.heads.prototypical import Space
from fewpad.detector.model import Model
from fewpad.errors import DataError
from fewpad.imaging.views import Card
from fewpad.learning.encoders.base import BaseEncoder, Views
from fewpad.runtime.parallel import together


class PresetEncoder(BaseEncoder):
    """A card's row holds each prior's reading, then the whitened features. A patch has fewer of both."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model, self.reading, self.arguments = model, model.fingerprint, {"model": model.fingerprint}
        space = Space.of(model, is_photo=bool(model.priors))
        self.width = len(space.readings) + sum(space.widths)

    def read(self, card: Card) -> NDArray[Any]:
        features = {name: values for some in together(*self.model.jobs(card)) for name, values in some.items()}
        return rows_of(Space.of(self.model, self.model.reads_whole(features)), [features])

    def forward(self, views: Views) -> Tensor:
        if not isinstance(views, Tensor):
            raise DataError("An episode mixes whole photos with patches under 192 px. Give each sort its own country.")
        return views

    def save_merged(self, folder: Path, head: nn.Module) -> None:
        """Beside another head than its own, the preset is kept whole."""
        self.model.save(folder)


def rows_of(space: Space, photos: Sequence[Features]) -> NDArray[Any]:
    return np.hstack(space(photos))
