"""Fit a model's thresholds on held-out episodes, for each framing and each shape of support set."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product

import numpy as np
from scipy.special import expit

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE
from fewpad.data.episodes import Episode, EpisodeSampler
from fewpad.data.photos import LabelledPhoto, by_country, has_both_sides
from fewpad.data.reading import PhotoReader
from fewpad.detector.scoring import ThresholdTable
from fewpad.errors import DataError
from fewpad.imaging.quality import Framing
from fewpad.learning.network import FewShotNetwork
from fewpad.learning.training.holdout import Holdout
from fewpad.learning.training.validation import Photos

COUNTS = (0, 1, 2, 4, 16)  # of shots. A check interpolates between them
EPISODE_SHOTS = (1, 4, 4, 4, 16, 16)  # an episode's first shots also serve for each smaller count
EPISODES_PER_DOMAIN, MAX_EPISODES, MAX_QUERIES = 16, 240, 16
APCER_TO_BPCER = 0.8  # at the threshold: a passed attack costs more than a second try
SOFTNESS = 0.15  # the width of a sigmoid that counts errors. It puts the threshold midway between separable classes
MAX_GAP = 8  # caps the gap between the classes, in deviations, since a few photos can have a tiny spread by chance
CANDIDATES = np.linspace(-3, MAX_GAP, 221)
# A wider margin is shrunk towards 1.5, unless it was fitted on five held-out domains of eight bona fide photos each.
CAUTIOUS_MARGIN, ENOUGH_DOMAINS, ENOUGH_PHOTOS = 1.5, 5, 8

Rows = Mapping[LabelledPhoto, Floats]
Tables = dict[Framing, ThresholdTable]
Sides = list[tuple[Floats, Floats]]  # each episode's log-odds, of its bona fide queries and of its attacks


def fit_thresholds(network: FewShotNetwork, holdout: Holdout, rows: Rows, earlier: Tables) -> Tables:
    """For each framing that has episodes. `rows` are the embeddings of the photos that may be used.

    A few photos move an `earlier` table only a little, if the head's log-odds keep their scale in training.
    """
    by_framing = defaultdict(list)
    for photo in rows:
        by_framing[PhotoReader(photo).framing].append(photo)
    held, tables = set(holdout.held), {}
    for framing, photos in by_framing.items():
        if domains := _usable_domains(photos, held):
            sides = _log_odds(network, holdout, [photo for group in domains for photo in group], rows)
            counts = [sum(photo.label == BONA_FIDE for photo in held.intersection(group)) for group in domains]
            trust = sum(min(1, count / ENOUGH_PHOTOS) for count in counts) / ENOUGH_DOMAINS if holdout.unit else 0
            if sides:
                start = earlier.get(framing) if network.head.keeps_scale else None
                tables[framing] = _table(sides, min(1, trust), start).model_copy(update={"held_out": holdout.unit})
    return tables


def _usable_domains(photos: Photos, held: set[LabelledPhoto]) -> list[list[LabelledPhoto]]:
    usable = []
    for group in by_country(photos).values():
        with suppress(DataError):  # too small for even one shot
            if has_both_sides(held.intersection(group)) and EpisodeSampler(group, shots=1, queries=None):
                usable.append(group)
    return usable


def _episodes(holdout: Holdout, photos: Photos) -> Iterator[Episode]:
    length, trained_on = min(MAX_EPISODES, EPISODES_PER_DOMAIN * len(by_country(photos))), holdout.episodes
    mix = {name: getattr(trained_on, name) for name in ("cross_domain", "mixed", "families") if trained_on}
    return iter(EpisodeSampler(photos, shots=EPISODE_SHOTS, queries=None, length=length, **mix))


def _log_odds(network: FewShotNetwork, holdout: Holdout, photos: Photos, rows: Rows) -> dict[tuple[int, ...], Sides]:
    """By the number of bona fide shots and of attack shots."""
    rng, held, sides = np.random.default_rng(0), set(holdout.held), defaultdict(list)
    for episode in _episodes(holdout, photos):
        groups = (
            [photos[index] for index in rng.permutation(indices) if photos[index] in held][:MAX_QUERIES]
            for indices in episode.queries.values()
        )
        if not has_both_sides(queries := [photo for group in groups for photo in group]):
            continue
        is_bona_fide, available = np.array([p.label == BONA_FIDE for p in queries]), len(episode.support[BONA_FIDE])
        for shape in product([count for count in COUNTS if count <= available], repeat=2):
            shots = {
                label: [rows[photos[index]] for index in indices[: shape[label != BONA_FIDE]]]
                for label, indices in episode.support.items()
            }
            odds = network.log_odds(shots, [rows[photo] for photo in queries])
            sides[shape].append((odds[is_bona_fide], odds[~is_bona_fide]))
    return sides


def _table(sides: dict[tuple[int, ...], Sides], trust: float, start: ThresholdTable | None) -> ThresholdTable:
    counts = [count for count in COUNTS if (count, count) in sides]
    cells = np.array([[_fitted(sides[bona_fide, attacks]) for attacks in counts] for bona_fide in counts])
    if start:
        tables = (start.centres, start.deviations, start.margins)
        before = np.array([[[start.at(table, row, column) for table in tables] for column in counts] for row in counts])
        cells = before + trust * (cells - before)
    centres, deviations, margins = cells.transpose(2, 0, 1)
    margins = np.minimum(margins, CAUTIOUS_MARGIN + trust * (margins - CAUTIOUS_MARGIN))
    # Monotonic: fewer shots never get a wider margin than more shots.
    margins = np.minimum.accumulate(np.minimum.accumulate(margins[::-1, ::-1], axis=0), axis=1)[::-1, ::-1]
    return ThresholdTable(
        counts=tuple(counts),
        centres=centres.tolist(),
        deviations=deviations.tolist(),
        margins=margins.round(3).tolist(),
    )


def _fitted(episodes: Sides) -> tuple[float, float, float]:
    """The centre and deviation of the bona fide log-odds, and the margin at which the error rates balance."""
    bona_fide, attacks = (np.concatenate(side) for side in zip(*episodes, strict=True))
    if not np.isfinite([*bona_fide, *attacks]).all():
        raise DataError("The head gives log-odds that are not finite, so no threshold can be fitted.")
    centre = float(bona_fide.mean())
    deviation = max(float(bona_fide.std()), float(centre - attacks.mean()) / MAX_GAP, 1e-5 * (1 + abs(centre)))
    bpcer, apcer = (
        expit(sign * ((side[:, None] - centre) / deviation + CANDIDATES) / SOFTNESS).mean(axis=0)
        for side, sign in ((bona_fide, -1), (attacks, 1))
    )
    return centre, deviation, float(CANDIDATES[max(0, (apcer <= APCER_TO_BPCER * bpcer).sum() - 1)])
