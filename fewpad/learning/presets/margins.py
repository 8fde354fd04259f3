"""Where a head accepts: fitted on episodes of domains that its priors never saw."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from statistics import mode
from typing import get_args

import numpy as np
import torch

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE
from fewpad.data.episodes import EpisodeSampler
from fewpad.data.photos import LabelledPhoto, by_country
from fewpad.detector.settings import Shots
from fewpad.errors import DataError
from fewpad.imaging.quality import FRAMINGS, Framing
from fewpad.learning.heads.adaptive import AdaptivePrototypical
from fewpad.learning.training.batches import EpisodeDataset

Rows = Mapping[LabelledPhoto, Floats]  # a row for each take of the photo
Margins = dict[Framing, dict[Shots, float]]

MARGIN_EPISODES, MARGIN_SHOTS = 12, 4
MARGINS = np.linspace(0.5, 4.5, 201)  # the candidates, in deviations
UNFITTED_MARGINS: Margins = {  # about the presets' own
    kind: dict.fromkeys(get_args(Shots), margin) for kind, margin in zip(FRAMINGS, (2.0, 1.5, 1.0), strict=True)
}
MIN_DOMAINS, MIN_PHOTOS = 5, 8  # with fewer, or fewer bona fide photos in each, a margin moves only part of the way
MIN_DEVIATION = 0.75  # in log-odds. A few photos can be very alike by chance
APCER_TO_BPCER = 0.8  # a passed attack costs more than a second try
# For a kind of photo of which no real attack was seen. With no shots the level is a guess, so it is stricter.
BPCER_WITHOUT_ATTACKS: dict[Shots, float] = {"none": 0.15, "bona_fide": 0.05, "both": 0.05}
SOFTNESS = 0.15  # deviations. Errors are counted softly, so that a margin between parted classes lies half way


def fit_margins(
    head: AdaptivePrototypical,
    rows: Rows,
    kinds: Mapping[LabelledPhoto, Framing],
    start: Margins,
    simulated: Sequence[str] = (),
    deviation: float | None = None,
) -> tuple[float, Margins]:
    """The deviation, and `start` as the photos move it. `simulated` domains count only with their bona fide photos."""
    worth: dict[Framing, float] = defaultdict(float)
    odds: dict[tuple[Framing, Shots], tuple[list[Floats], list[Floats]]] = defaultdict(lambda: ([], []))
    for photos in usable_domains(rows, MARGIN_SHOTS, 1) or usable_domains(rows, 1, 1):
        kind, is_real = mode(kinds[photo] for photo in photos), photos[0].country not in simulated
        worth[kind] += min(1, sum(photo.label == BONA_FIDE for photo in photos) / MIN_PHOTOS) / MIN_DOMAINS
        for shots, bona_fide, attacks in _episodes(head, {photo: rows[photo] for photo in photos}):
            if is_real or shots != "both":
                odds[kind, shots][0].append(bona_fide)
                odds[kind, shots][1].extend([attacks] * is_real)
    # Photos of assorted things vary more than cards of one design do, so the steadiest kind sets the scale.
    spreads = [np.mean([own.var() for own in real]) ** 0.5 for (_, s), (real, _) in odds.items() if s == "bona_fide"]
    deviation = deviation or max(MIN_DEVIATION, float(min(spreads, default=1)))
    margins = {kind: dict(own) for kind, own in start.items()}
    for kind, own in margins.items():
        for shots in own if worth[kind] else ():
            sides = odds.get((kind, shots)) or odds[kind, "bona_fide"]
            real, fake = ([values / deviation for values in side] for side in sides)
            fitted = _margin(real, fake, BPCER_WITHOUT_ATTACKS[shots])
            own[shots] = round(own[shots] + min(1, worth[kind]) * (fitted - own[shots]), 2)
    return deviation, margins


def _episodes(head: AdaptivePrototypical, rows: Rows) -> Iterator[tuple[Shots, Floats, Floats]]:
    """The odds of one domain's bona fide queries and of its attacks."""
    shots = MARGIN_SHOTS if usable_domains(rows, MARGIN_SHOTS, 1) else 1
    episodes = EpisodeDataset(EpisodeSampler(list(rows), shots=shots, queries=None), rows.__getitem__)
    for support, membership, queries, targets in map(episodes.__getitem__, range(MARGIN_EPISODES)):
        for name, count in zip(get_args(Shots), (0, shots, len(support)), strict=True):
            odds = head.evidence(torch.as_tensor(support[:count]), membership[:count], torch.as_tensor(queries))
            yield name, odds[targets == 0].numpy(force=True), odds[targets > 0].numpy(force=True)


def _margin(real: list[Floats], fake: list[Floats], blind_bpcer: float) -> float:
    def share_below(episodes: list[Floats], sign: int) -> Floats:
        distances = (sign * (values[:, None] + MARGINS).astype(float) / SOFTNESS for values in episodes)
        return np.mean([np.exp(-np.logaddexp(0, distance)).mean(axis=0) for distance in distances], axis=0)

    bpcer = share_below(real, 1)
    is_wide_enough = share_below(fake, -1) >= APCER_TO_BPCER * bpcer if fake else bpcer <= blind_bpcer
    return float(MARGINS[is_wide_enough.argmax() if is_wide_enough.any() else -1])


def usable_domains(rows: Rows, shots: int, queries: int) -> list[list[LabelledPhoto]]:
    """The photos of each domain that has enough."""
    usable = []
    for photos in by_country(rows).values():
        with suppress(DataError):
            EpisodeSampler(photos, shots=shots, queries=queries)
            usable.append(photos)
    return usable
