"""The frozen views and fitted priors of a preset, or of a model that `fewpad fit` made."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from fewpad.arrays import Floats
from fewpad.data.fitted_photos import FittedPhotos
from fewpad.data.photos import LabelledPhoto
from fewpad.detector.encoding import PriorEncoding
from fewpad.detector.features import TEXTURE, TILE_ODDS
from fewpad.detector.heads import HEAD_PART, STAND_IN
from fewpad.detector.model import Model
from fewpad.errors import ConfigError, DataError
from fewpad.imaging.views import Card
from fewpad.learning.encoders.base import BaseEncoder, ExportedEncoder, Views
from fewpad.learning.presets.cross_fitting import fit_priors
from fewpad.loading import folder_of, load_model
from fewpad.runtime.parallel import together


class PresetEncoder(BaseEncoder):
    """A card's row holds each prior's reading, then its whitened features. Nothing in it trains by gradient.

    Args:
        model: `default`, `fast`, or a folder that `fewpad fit` wrote.
    """

    description = (
        "The encoder is frozen backbones on levelled views, with a tile network and a linear prior for each feature."
    )

    def __init__(self, model: Model | str | os.PathLike[str] = "default") -> None:
        super().__init__()
        if not isinstance(model, Model):
            self.fitted_photos = FittedPhotos.read(folder_of(model), load_model(model).settings.fitted_on)
        self.model = self.source = model = model if isinstance(model, Model) else load_model(model)
        scoring = model.settings.scoring
        if scoring.needed_view != "tiles":
            raise ConfigError(f"The model {model.settings.name} has no priors. Use FewShotModel.load(folder).encoder.")
        self.reading, self.arguments = model.fingerprint, {"model": model.fingerprint}
        self._encoding = getattr(scoring, "encoding", None)
        if isinstance(self._encoding, PriorEncoding):
            self.space, self.why_no_registry = self._encoding.space(model.weights), ""
        else:
            self.why_no_registry = "its encoder is from an earlier release. Fit it again with `fewpad fit`"
        typical = {name: prior.centre for name, prior in ({TEXTURE: model.texture_prior} | model.priors).items()}
        self.width = scoring.rows(model.weights, [typical | {TILE_ODDS: np.zeros(1)}])[0].shape[1]
        self._left_out: dict[LabelledPhoto, Floats] = {}

    @classmethod
    def fitted(
        cls, photos: Sequence[LabelledPhoto], recipe: str = "default", seed: int = 0, standalone: bool = False
    ) -> Self:
        """Fit new priors on these photos. With `standalone` the model gets no card finder and no composite check.

        Priors overfit their training photos. So for these the encoder gives out-of-fold rows, from priors that never
        saw the photo's domain (cross-fitting), and a head can train on all of them.
        """
        model, rows = fit_priors(photos, recipe, seed, standalone)
        encoder = cls(model)
        encoder._left_out = encoder.cross_fitted = rows
        encoder.fitted_photos = FittedPhotos(photos)
        return encoder

    def read(self, card: Card) -> NDArray[Any]:
        features = {name: values for some in together(*self.model.jobs(card)) for name, values in some.items()}
        return self.model.settings.scoring.rows(self.model.weights, [features])[0]

    def load(self, photo: LabelledPhoto) -> NDArray[Any]:
        return self._left_out[photo] if photo in self._left_out else super().load(photo)

    def forward(self, views: Views) -> Tensor:
        if not isinstance(views, Tensor):
            raise DataError("This encoder is from an earlier release, and cannot mix whole photos with patches.")
        return views

    def export(self) -> ExportedEncoder:
        assert isinstance(self._encoding, PriorEncoding)
        arrays = {
            name: a for name, a in self.model.arrays.items() if name.partition(".")[0] not in (HEAD_PART, STAND_IN)
        }
        return ExportedEncoder(self.model.settings.views, self._encoding, arrays, {})

    def save_merged(self, folder: Path, head: Any) -> None:
        """No registry can run the model, so this folder keeps the priors for `load`."""
        self.model.save(folder)
