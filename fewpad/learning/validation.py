"""How a network does on subjects or countries that its training does not see."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewpad.classes import BONA_FIDE
from fewpad.data.collection import require_countries
from fewpad.data.photos import LabelledPhoto, by_country, has_both_sides, thinned
from fewpad.data.splits import split_subjects
from fewpad.errors import DataError
from fewpad.evaluation.metrics import eer
from fewpad.imaging.geometry import Floats
from fewpad.learning.config import Config
from fewpad.learning.network import VIEWS_AT_ONCE, FewShotNetwork
from fewpad.learning.photo_reader import PhotoReader

DRAWS = 8
POOL_PER_SHOT = 4


@dataclass(frozen=True)
class Split:
    """No subject of the validation queries is among the training photos or the validation shots."""

    training: list[LabelledPhoto]
    shots: list[LabelledPhoto]
    queries: list[LabelledPhoto]

    @classmethod
    def of(cls, photos: Sequence[LabelledPhoto], config: Config) -> "Split":
        settings = config.validation
        require_countries(settings.countries, photos)
        # The split does not follow the seed, so that runs and trials are compared on the same photos.
        if settings.countries:
            training = [photo for photo in photos if photo.country not in settings.countries]
            shots, queries = split_subjects([p for p in photos if p.country in settings.countries], 0.5, seed=0)
        else:
            training, queries = split_subjects(photos, settings.share, seed=0)
            shots = training
        usable = {country for country, own in by_country(queries).items() if has_both_sides(own)}
        if not usable or not has_both_sides(training):
            raise DataError(
                "Training and validation each need bona fide photos and attacks, of different subjects. "
                "Give a country at least two subjects with each."
            )
        return cls(
            training,
            thinned([photo for photo in shots if photo.country in usable], POOL_PER_SHOT * config.episodes.shots),
            thinned([photo for photo in queries if photo.country in usable], settings.most_per_class),
        )


def embedded(network: FewShotNetwork, photos: Sequence[LabelledPhoto], finder: bytes | None) -> list[Floats]:
    rows = []
    for start in range(0, len(photos), VIEWS_AT_ONCE):
        readers = (PhotoReader(photo, finder) for photo in photos[start : start + VIEWS_AT_ONCE])
        rows += network.embed([reader.views(network.config.encoder_view) for reader in readers])
    return rows


def validation_odds(network: FewShotNetwork, split: Split, finder: bytes | None) -> Iterator[tuple[Floats, Floats]]:
    """The log-odds of the bona fide queries and of the attacks, for each country and draw of its shots."""
    rng, pools = np.random.default_rng(0), by_country(split.shots)
    for country, queries in by_country(split.queries).items():
        pool = pools[country] if network.head.reads_support else []
        by_class: dict[str, list[Floats]] = {}
        for photo, shot in zip(pool, embedded(network, pool, finder), strict=True):
            by_class.setdefault(photo.label, []).append(shot)
        rows, is_real = embedded(network, queries, finder), np.array([photo.label == BONA_FIDE for photo in queries])
        for _ in range(DRAWS if pool else 1):
            shots = {
                label: [own[index] for index in rng.permutation(len(own))[: network.config.episodes.shots]]
                for label, own in by_class.items()
            }
            odds = network.log_odds(shots, rows)
            yield odds[is_real], odds[~is_real]


def validate(network: FewShotNetwork, split: Split, finder: bytes | None) -> dict[str, float]:
    network.eval()
    figures = [
        (eer(real, {"attack": fake}), (np.logaddexp(0, -real).mean() + np.logaddexp(0, fake).mean()) / 2)
        for real, fake in validation_odds(network, split, finder)
    ]
    return dict(zip(("eer", "loss"), np.mean(figures, axis=0).tolist(), strict=True))
