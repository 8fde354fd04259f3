"""Models as a benchmark scores with them: on ONNX Runtime as a registry would, or in torch."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from fewpad.classes import BONA_FIDE
from fewpad.data.photos import LabelledPhoto
from fewpad.data.provenance import has_seen
from fewpad.detector.features import Features
from fewpad.detector.head import Head, score_of
from fewpad.detector.model import Cues, Model
from fewpad.imaging.geometry import Floats
from fewpad.learning.photo_reader import PhotoReader
from fewpad.learning.runs import Run


class ModelScorer:
    """The scores that a registry gives, before its colour cue and its quality gates."""

    def __init__(self, model: Model, folder: Path, finder: bytes | None) -> None:
        self._model, self._folder, self._finder = model, folder, finder

    def has_seen(self, photos: Sequence[LabelledPhoto]) -> bool:
        return has_seen(self._folder, self._model.settings.fitted_on, photos)

    def embed(self, photo: LabelledPhoto) -> Features | None:
        reader, part = PhotoReader(photo, self._finder), self._model.detector
        if reader.shows_no_card:
            return None
        return (
            part.read_tiles(reader.cue_features(part.settings))
            if isinstance(part, Cues)
            else reader.trained_features(part)
        )

    def score(self, shots: Mapping[str, list[Features]], queries: list[Features]) -> tuple[list[float], float]:
        if BONA_FIDE not in shots:
            return [math.nan] * len(queries), math.nan
        head = Head(self._model, shots)
        return [score_of(head.evidence(query)) for query in queries], score_of(-head.allowance)


class NetworkScorer:
    """Scores are log-odds, and even odds are accepted."""

    def __init__(self, folder: Path, finder: bytes | None) -> None:
        from fewpad.learning.saved_network import load_network

        self._folder, self._finder = folder, finder
        self._domains, self._network = Run.load(folder).fitted_on, load_network(folder)

    def has_seen(self, photos: Sequence[LabelledPhoto]) -> bool:
        return has_seen(self._folder, self._domains, photos)

    def embed(self, photo: LabelledPhoto) -> Floats | None:
        reader = PhotoReader(photo, self._finder)
        return (
            None if reader.shows_no_card else self._network.embed([reader.views(self._network.config.encoder_view)])[0]
        )

    def score(self, shots: Mapping[str, list[Floats]], queries: list[Floats]) -> tuple[list[float], float]:
        if self._network.head.reads_support and (BONA_FIDE not in shots or len(shots) < 2):
            return [math.nan] * len(queries), math.nan
        return self._network.log_odds(shots, queries).tolist(), 0.0
