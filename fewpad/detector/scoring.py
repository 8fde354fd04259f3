"""From a support set and a query's features to evidence: an encoding, a head, and fitted thresholds."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from statistics import fmean
from typing import Annotated, ClassVar, Literal, Protocol, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE, SPECIMEN
from fewpad.detector.encoding import NetworkEncoding, PriorEncoding
from fewpad.detector.features import TEXTURE, Features, Support, framing_of
from fewpad.detector.heads import AdaptiveHead, GraphHead
from fewpad.detector.parts import Section, Weights
from fewpad.imaging.quality import Framing

MAX_LEFT_OUT = 8  # leave-one-out runs for each class. Each enrols the support set again


class ThresholdTable(Section):
    """How held-out bona fide photos scored. Rows go by the number of bona fide shots, and columns by attack shots.

    For example, with 4 + 4 shots they might have log-odds of 3.0 (centre) give or take 1.5 (deviation), and the error
    rates balance 1.4 deviations lower (margin). Then a photo is accepted from 3.0 - 1.4 * 1.5 = 0.9.
    """

    counts: tuple[int, ...] = Field(min_length=1)
    centres: list[list[float]]
    deviations: list[list[PositiveFloat]]
    margins: list[list[float]]
    held_out: Literal["domains", "subjects"] | None = None  # None: it was not fitted on held-out photos

    def at(self, table: list[list[float]], bona_fide: int, attacks: int) -> float:
        by_row = [np.interp(attacks, self.counts, row) for row in table]
        return float(np.interp(bona_fide, self.counts, by_row))

    @model_validator(mode="after")
    def _is_square(self) -> Self:
        if {np.shape(table) for table in (self.centres, self.deviations, self.margins)} != {(len(self.counts),) * 2}:
            raise ValueError("a threshold table needs a row and a column for each count")
        return self


class CountryScorer(Protocol):
    """A model with one country's shots. Evidence is in deviations from the typical bona fide photo."""

    @property
    def expected(self) -> dict[str, float]:
        """The evidence that new photos of each class are expected to have."""

    def framing_of(self, features: Features) -> Framing:
        """The framing whose margin holds for this photo."""

    def shares(self, features: Features) -> dict[str, float]:
        """What each cue adds to the evidence."""

    def margin(self, framing: Framing) -> tuple[float, str]:
        """How far below 0 the evidence may lie, and a sentence on where that comes from."""


class Scoring(Section):
    """New models have a `FittedScoring`. `fewpad.legacy` has those of earlier formats."""

    weakness: ClassVar[str | None] = None  # why a registry should move to a newer model
    main_species: str | None = None  # the commonest in the fit

    @property
    def needed_view(self) -> str:
        return "tiles"

    @property
    def prior_features(self) -> list[str]:
        """The features of a whole photo that have a prior."""
        raise NotImplementedError

    @property
    def resaving_distance(self) -> float:
        """Shots whose whitened textures lie closer than this are probably one photo, saved twice.

        On MIDV-500 frames, saving a photo again at JPEG quality 85 or more moves it by 0.15 to 0.45, and another frame
        of the card lies 0.49 or more away. At quality 60 the two overlap.
        """
        return 0.48 if self.needed_view == "tiles" else 0.25

    def rows(self, weights: Weights, photos: Sequence[Features]) -> list[Floats]:
        """What the head reads of each photo."""
        return [photo[TEXTURE][None] for photo in photos]

    def enrolled(self, weights: Weights, support: Support) -> CountryScorer:
        raise NotImplementedError


class EncodingOnly(Scoring):
    """The scoring of a model whose head is not trained yet. It makes rows, but cannot enrol."""

    encoding: Annotated[PriorEncoding | NetworkEncoding, Field(discriminator="kind")]

    @property
    def needed_view(self) -> str:
        return self.encoding.needed_view

    @property
    def prior_features(self) -> list[str]:
        return self.encoding.prior_features

    def rows(self, weights: Weights, photos: Sequence[Features]) -> list[Floats]:
        return self.encoding.rows(weights, photos)


class FittedScoring(EncodingOnly):
    head: Annotated[AdaptiveHead | GraphHead, Field(discriminator="kind")]
    thresholds: dict[Framing, ThresholdTable] = Field(min_length=3)

    def enrolled(self, weights: Weights, support: Support) -> "FittedScorer":
        return FittedScorer(self, weights, support)


class FittedScorer:
    def __init__(self, scoring: FittedScoring, weights: Weights, support: Support) -> None:
        self._scoring, self._weights = scoring, weights
        self._support = {label: shots for label, shots in support.items() if shots and label != SPECIMEN}
        self._rows = {label: scoring.rows(weights, shots) for label, shots in self._support.items()}
        self._head = scoring.head.enrolled(weights, self._rows)

    def framing_of(self, features: Features) -> Framing:
        return framing_of(features)

    def log_odds(self, features: Features) -> dict[str, float]:
        """The log-odds of bona fide, split by cue. They sum to what the head gives in torch."""
        return self._head(self._scoring.rows(self._weights, [features])[0])

    def shares(self, features: Features) -> dict[str, float]:
        framing = framing_of(features)
        return self._standardised(self.log_odds(features), framing, self._counts[framing])

    def margin(self, framing: Framing) -> tuple[float, str]:
        table, counts = self._scoring.thresholds[framing], self._counts[framing]
        # Shots of prints say nothing about screens, so only the main species' shots earn a wider margin.
        bona_fide, attacks = counts.get(BONA_FIDE, 0), counts.get(self._scoring.main_species or "", 0)
        shots = f"{bona_fide} bona fide shots"
        shots += f" and {attacks} {self._scoring.main_species} shots" if attacks else ""
        fitted = f", fitted on left-out {table.held_out}" if table.held_out else ""
        return table.at(table.margins, bona_fide, attacks), f"the model's margin for {shots}{fitted}"

    @cached_property
    def expected(self) -> dict[str, float]:
        """Each class's mean evidence, by leave-one-out, since a shot that is in the support set scores too well."""

        def left_out(label: str, place: int) -> float:
            rows, framing = self._rows[label], framing_of(self._support[label][place])
            head = self._scoring.head.enrolled(self._weights, self._rows | {label: rows[:place] + rows[place + 1 :]})
            counts = self._counts[framing] | {label: self._counts[framing][label] - 1}
            return sum(self._standardised(head(rows[place]), framing, counts).values())

        return {
            label: fmean(left_out(label, place) for place in range(0, len(rows), -(-len(rows) // MAX_LEFT_OUT)))
            for label, rows in self._rows.items()
        }

    @cached_property
    def _counts(self) -> dict[Framing, dict[str, int]]:
        """How many shots of each class affect a query of each framing. Under priors, patches affect only patches."""

        def bears_on(shot: Features, framing: Framing) -> bool:
            return not self._scoring.prior_features or (framing_of(shot) == "patch") == (framing == "patch")

        return {
            framing: {label: sum(bears_on(shot, framing) for shot in shots) for label, shots in self._support.items()}
            for framing in self._scoring.thresholds
        }

    def _standardised(
        self, log_odds: Mapping[str, float], framing: Framing, counts: dict[str, int]
    ) -> dict[str, float]:
        table = self._scoring.thresholds[framing]
        shape = counts.get(BONA_FIDE, 0), self._scoring.head.attack_shots(counts, self._scoring.main_species)
        *_, last = log_odds  # a head puts its bias in its last cue, so the centre is taken from that one
        centred = {**log_odds, last: log_odds[last] - table.at(table.centres, *shape)}
        return {cue: value / table.at(table.deviations, *shape) for cue, value in centred.items()}
