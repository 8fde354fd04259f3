"""Where a head accepts: fitted on episodes of domains that its priors never saw."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import torch

from fewpad.data.episodes import EpisodeSampler
from fewpad.data.photos import LabelledPhoto, by_country
from fewpad.detector.settings import Shots
from fewpad.errors import DataError
from fewpad.imaging.geometry import Floats
from fewpad.imaging.quality import Kind
from fewpad.learning.heads.adaptive import AdaptivePrototypical
from fewpad.learning.training.batches import EpisodeDataset

Rows = Mapping[LabelledPhoto, Floats]  # a row for each take of the photo
Margins = dict[Kind, dict[Shots, float]]

MARGIN_EPISODES, MARGIN_SHOTS = 8, 4
MARGINS = np.linspace(0.5, 4, 176)  # the candidates, in deviations
UNFITTED_MARGIN = 2.0
APCER_TO_BPCER = 0.8  # a passed attack costs more than a second try
BPCER_WITHOUT_ATTACKS = 0.02  # for a kind of photo of which no real attack was seen
SOFTNESS = 0.15  # deviations. Errors are counted softly, so that a margin between parted classes lies half way


def fit_margins(
    head: AdaptivePrototypical,
    rows: Rows,
    kinds: Mapping[LabelledPhoto, Kind],
    simulated: Sequence[str] = (),
    deviation: float | None = None,
) -> tuple[float, Margins]:
    """The deviation of bona fide photos, and the margins of each kind. Simulated attacks have no say."""
    odds: dict[tuple[Kind, Shots, bool], list[Floats]] = defaultdict(list)  # of each episode
    for photos in usable_domains(rows, MARGIN_SHOTS, 1) or usable_domains(rows, 1, 1):
        kind = max(sorted(counts := [kinds[photo] for photo in photos]), key=counts.count)
        shots = MARGIN_SHOTS if usable_domains({photo: rows[photo] for photo in photos}, MARGIN_SHOTS, 1) else 1
        episodes = EpisodeSampler(photos, shots=shots, queries=None, length=MARGIN_EPISODES)
        dataset = EpisodeDataset(episodes, rows.__getitem__)
        for support, membership, queries, targets in map(dataset.__getitem__, range(MARGIN_EPISODES)):
            counts_by_shots: dict[Shots, int] = {"none": 0, "bona_fide": shots, "both": len(support)}
            for name, count in counts_by_shots.items():
                with torch.no_grad():
                    values = head.evidence(support[:count], membership[:count], queries).numpy()  # type: ignore[arg-type]
                odds[kind, name, True].append(values[targets == 0])
                if photos[0].country not in simulated:
                    odds[kind, name, False].append(values[targets > 0])
    spreads = {
        is_real: [values.var() for (kind, name, side), own in odds.items() for values in own
                  if side and name == "bona_fide" and len(values) > 1 and ((kind, name, False) in odds) == is_real]
        for is_real in (True, False)
    }  # fmt: skip
    deviation = deviation or max(1.0, float(np.sqrt(np.mean(spreads[True] or spreads[False] or [1]))))
    margins: Margins = defaultdict(dict)
    for kind, name, _ in list(odds):
        sides = ([values / deviation for values in odds.get((kind, name, side), [])] for side in (True, False))
        margins[kind][name] = _margin(*sides)
    return deviation, dict(margins)


def _margin(real: list[Floats], fake: list[Floats]) -> float:
    def share_below(episodes: list[Floats], sign: int) -> Floats:
        distances = (sign * (values[:, None] + MARGINS).astype(float) / SOFTNESS for values in episodes)
        return np.mean([np.exp(-np.logaddexp(0, distance)).mean(axis=0) for distance in distances], axis=0)

    bpcer = share_below(real, 1)
    is_wide_enough = share_below(fake, -1) >= APCER_TO_BPCER * bpcer if fake else bpcer <= BPCER_WITHOUT_ATTACKS
    return round(float(MARGINS[is_wide_enough.argmax() if is_wide_enough.any() else -1]), 2)


def usable_domains(rows: Rows, shots: int, queries: int) -> list[list[LabelledPhoto]]:
    """The photos of each domain that has enough."""
    usable = []
    for photos in by_country(rows).values():
        with suppress(DataError):
            EpisodeSampler(photos, shots=shots, queries=queries)
            usable.append(photos)
    return usable
