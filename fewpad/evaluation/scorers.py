"""Models as a benchmark scores with them: as a check does or, if no registry can run them, in torch."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE
from fewpad.data.fitted_photos import FittedPhotos
from fewpad.data.photos import LabelledPhoto
from fewpad.data.reading import PhotoReader
from fewpad.detector.assessor import Assessor
from fewpad.detector.design import Design
from fewpad.detector.embedding import Embedding
from fewpad.detector.features import LAYOUT
from fewpad.detector.model import Model
from fewpad.errors import ImageError
from fewpad.runtime.parallel import mapped

if TYPE_CHECKING:
    from fewpad.learning.model import FewShotModel


class Answer(NamedTuple):
    score: float = math.nan  # higher for bona fide
    threshold: float = math.nan
    outcome: str = ""  # of a check's rules


class DetectorScorer:
    """The verdicts of a check that claims the country, with `verify_type=False`."""

    no_answer, is_transductive = Answer(outcome="retry"), False

    def __init__(self, model: Model, fitted_photos: FittedPhotos) -> None:
        self.model, self.fitted_photos = model, fitted_photos
        self._photos: dict[Embedding, LabelledPhoto] = {}
        self._second_looks: dict[Embedding, Embedding] = {}

    def embed(self, photos: Iterable[LabelledPhoto]) -> list[Embedding | None]:
        """None for a photo that is unreadable or shows no card. `answers` takes queries of the latest call only."""
        pairs = list(mapped(lambda photo: (_or_none(lambda: PhotoReader(photo).embedding(self.model)), photo), photos))
        self._photos, self._second_looks = {found: photo for found, photo in pairs if found and found.quad}, {}
        return [found if found in self._photos else None for found, _ in pairs]

    def answers(self, shots: Mapping[str, list[Embedding]], queries: list[Embedding]) -> list[Answer]:
        if BONA_FIDE not in shots:
            return [self.no_answer] * len(queries)
        assessor = Assessor(self.model, {label: [shot.features for shot in group] for label, group in shots.items()})
        verdicts = (assessor.verdict(self._as_checked(query, assessor.design)) for query in queries)
        return [
            self.no_answer if v.score is None or v.threshold is None else Answer(v.score, v.threshold, v.outcome)
            for v in verdicts
        ]

    def _as_checked(self, query: Embedding, design: Design) -> Embedding:
        """A card that fits its design badly gets a second look. That is slow, so the first draw's serves for all."""
        if not design.is_one_design or design.similarity(query.features[LAYOUT]) >= self.model.policy.sure_similarity:
            return query
        if query not in self._second_looks:
            self._second_looks[query] = PhotoReader(self._photos[query]).second_look(self.model, query, design)
        return self._second_looks[query]

    def vector(self, embedding: Embedding) -> Floats:
        """For the map of an episode."""
        return self.model.settings.scoring.rows(self.model.weights, [embedding.features])[0].mean(axis=0)


class NetworkScorer:
    """Scores are log-odds with the threshold at 0, and no rule turns a photo away. A draw's queries go in together."""

    no_answer = Answer()

    def __init__(self, model: "FewShotModel") -> None:
        self.model, self.fitted_photos, self.is_transductive = model, model.fitted_photos, model.is_transductive

    def embed(self, photos: Iterable[LabelledPhoto]) -> list[Floats | None]:
        return [_or_none(partial(self._rows, photo)) for photo in photos]

    def _rows(self, photo: LabelledPhoto) -> Floats | None:
        return None if PhotoReader(photo).shows_no_card else self.model.embed([photo])[0]

    def answers(self, shots: Mapping[str, list[Floats]], queries: list[Floats]) -> list[Answer]:
        if self.model.head.reads_support and self.model.head.needs_shots and (BONA_FIDE not in shots or len(shots) < 2):
            return [self.no_answer] * len(queries)
        return [Answer(odds, 0.0) for odds in self.model.log_odds(shots, queries).tolist()]

    def vector(self, embedding: Floats) -> Floats:
        return embedding.mean(axis=0).ravel()


Scorer = DetectorScorer | NetworkScorer


def _or_none(embed: Callable[[], Any]) -> Any:
    try:
        return embed()
    except ImageError as error:
        warnings.warn(f"{error}. It counts as a photo with no answer.", stacklevel=2)
        return None
