"""From a photo's stored features to the rows that a head reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from fewpad.arrays import Floats
from fewpad.detector.features import ENCODED, TEXTURE, TILE_ODDS, Features
from fewpad.detector.parts import Prior, Section, Weights, unit

SURFACE = "surface"  # the cue of the tile network


class NetworkEncoding(Section):
    """The output of `encoder.onnx`, as it is: a row for each view of the photo."""

    needed_view: ClassVar[str] = "encoder"
    kind: Literal["network"] = "network"

    @property
    def prior_features(self) -> list[str]:
        return []

    def rows(self, weights: Weights, photos: Sequence[Features]) -> list[Floats]:
        return [photo[ENCODED] for photo in photos]


class PriorEncoding(Section):
    """The presets': one row a photo, which `PriorSpace` makes."""

    needed_view: ClassVar[str] = "tiles"
    kind: Literal["priors"] = "priors"
    # By each feature of a whole photo. Both are empty in a model that was fitted on patches alone.
    cues: dict[str, str]  # the cue that a verdict counts it under
    gains: dict[str, float]  # its weight in the discriminant that the priors make together

    @property
    def prior_features(self) -> list[str]:
        return list(self.gains)

    def space(self, weights: Weights) -> "PriorSpace":
        return PriorSpace({name: weights.prior(name) for name in self.gains or [TEXTURE]}, self)

    def rows(self, weights: Weights, photos: Sequence[Features]) -> list[Floats]:
        return list(self.space(weights).rows(photos)[:, None])


@dataclass(frozen=True)
class PriorSpace:
    """A row is `[is whole, is patch, readings, embedding]`.

    A *reading* is a zero-shot score: higher is more bona fide, and the typical bona fide photo reads 0. The
    tile network gives one for patches and one for whole photos, and each prior one more for whole photos. The
    *embedding* is each feature, whitened and of unit length. What a patch lacks is 0.
    """

    priors: Mapping[str, Prior]
    encoding: PriorEncoding

    @property
    def cues(self) -> list[str]:
        """The cue that a verdict counts each reading under."""
        return [SURFACE, SURFACE, *(self.encoding.cues[name] for name in self.encoding.gains)]

    @property
    def widths(self) -> list[int]:
        """The number of values that each feature takes in the embedding."""
        return [len(prior.centre) for prior in self.priors.values()]

    def rows(self, photos: Sequence[Features]) -> Floats:
        gains = self.encoding.gains
        is_whole = np.array([bool(gains) and gains.keys() <= photo.keys() for photo in photos])
        tile_odds = np.array([photo[TILE_ODDS].mean() for photo in photos])
        readings, embeddings = [is_whole, ~is_whole, tile_odds * ~is_whole, tile_odds * is_whole], []
        for name, prior in self.priors.items():
            whitened = prior.whitened(np.array([photo.get(name, prior.centre) for photo in photos], np.float32))
            embeddings.append(unit(whitened))
            if name in gains:
                readings.append(gains[name] * np.vecdot(whitened, unit(prior.step)) * is_whole)
        return np.hstack([np.array(readings, np.float32).T, *embeddings])
