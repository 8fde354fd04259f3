"""Models as a benchmark scores with them: as a check does or, if no registry can run them, in torch."""

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from fewpad.classes import BONA_FIDE
from fewpad.data.photos import LabelledPhoto
from fewpad.data.provenance import Provenance
from fewpad.data.reading import PhotoReader
from fewpad.detector.assessor import Assessor
from fewpad.detector.embedding import Embedding
from fewpad.detector.features import TEXTURE
from fewpad.detector.model import Model
from fewpad.errors import ImageError
from fewpad.imaging.geometry import Floats
from fewpad.parallel import mapped

if TYPE_CHECKING:
    from fewpad.learning.model import FewShotModel


class Answer(NamedTuple):
    score: float = math.nan  # higher for bona fide
    threshold: float = math.nan
    outcome: str = ""  # of a check's rules


class DetectorScorer:
    """The verdicts of a check that claims the country, with `verify_type=False`."""

    no_answer = Answer(outcome="retry")

    def __init__(self, model: Model, provenance: Provenance) -> None:
        self.model, self.provenance = model, provenance

    def embed(self, photos: Iterable[LabelledPhoto]) -> Iterator[Embedding | None]:
        """None for a photo that is unreadable or shows no card."""
        embeddings = mapped(lambda photo: _or_none(lambda: PhotoReader(photo).embedding(self.model)), photos)
        return (embedding if embedding and embedding.quad else None for embedding in embeddings)

    def answers(self, shots: Mapping[str, list[Embedding]], queries: list[Embedding]) -> list[Answer]:
        if BONA_FIDE not in shots:
            return [self.no_answer] * len(queries)
        assessor = Assessor(self.model, {label: [shot.features for shot in own] for label, own in shots.items()})
        return [
            self.no_answer if v.score is None or v.threshold is None else Answer(v.score, v.threshold, v.outcome)
            for v in map(assessor.verdict, queries)
        ]

    def vector(self, embedding: Embedding) -> Floats:
        """For the map of an episode."""
        return embedding.features[TEXTURE]


class NetworkScorer:
    """Scores are log-odds, and even odds are accepted. No rule turns a photo away."""

    no_answer = Answer()

    def __init__(self, model: "FewShotModel") -> None:
        self.model, self.provenance = model, model.provenance

    def embed(self, photos: Iterable[LabelledPhoto]) -> Iterator[Floats | None]:
        def rows(photo: LabelledPhoto) -> Floats | None:
            return _or_none(lambda: None if PhotoReader(photo).shows_no_card else self.model.embed([photo])[0])

        return map(rows, photos)

    def answers(self, shots: Mapping[str, list[Floats]], queries: list[Floats]) -> list[Answer]:
        if self.model.head.reads_support and (BONA_FIDE not in shots or len(shots) < 2):
            return [self.no_answer] * len(queries)
        return [Answer(odds, 0.0) for odds in self.model.log_odds(shots, queries).tolist()]

    def vector(self, embedding: Floats) -> Floats:
        return embedding.mean(axis=0).ravel()


Scorer = DetectorScorer | NetworkScorer


def _or_none(embed: Any) -> Any:
    try:
        return embed()
    except ImageError as error:
        warnings.warn(f"{error}. It counts as a photo with no answer.", stacklevel=2)
        return None
