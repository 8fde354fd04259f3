"""The scoring of fitted models of format 3: priors with fixed weights, moved by a country's shots."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE, SPECIMEN, is_attack
from fewpad.detector.features import CONTEXT, TILE_ODDS, TILES, Features, Support, framing_of
from fewpad.detector.parts import Prior, Section, Weights, unit
from fewpad.detector.scoring import Scoring
from fewpad.imaging.quality import Framing
from fewpad.legacy.adaptation import worst_third

PATCH: Framing = "patch"


class LdaCue(Section):
    """One source of evidence. Its value is in deviations from the country's typical bona fide photo."""

    weight: PositiveFloat
    # How many shots the model's idea of the bona fide level is worth against a country's own.
    # At 0 the level differs too much between designs to be guessed, and without shots the cue is silent.
    level_shots: float = Field(default=0, ge=0)
    direction_shots: PositiveFloat | None = None  # the same for the direction of attacks. None: shots do not adapt it


class Scale(Section):
    """The tile network's output on bona fide images."""

    level: float
    deviation: PositiveFloat


class MarginRule(Section):
    """How far below its typical bona fide photo a country still accepts, in deviations."""

    margin: PositiveFloat  # without attack shots
    margin_shots: PositiveFloat  # what that is worth against attack shots
    gap_share: float = Field(gt=0, lt=1)  # of the way from the bona fide shots to the nearest species
    min: PositiveFloat
    max: PositiveFloat


class ShrinkageLdaScoring(Scoring):
    weakness: ClassVar[str] = "is from fewpad 0.1.0, and can be fooled by dimming or tinting a screen"
    photo_cues: dict[str, LdaCue]  # "tiles", or the name of a feature
    patch_cue: LdaCue
    photo_scale: Scale | None  # None for a model that was fitted on patches alone
    patch_scale: Scale
    margins: dict[Framing, MarginRule] = Field(min_length=3)
    specimen_margin: PositiveFloat

    @property
    def prior_features(self) -> list[str]:
        return sorted(self.photo_cues.keys() - {TILES})

    @property
    def resaving_distance(self) -> float:
        return 0.25  # here saving again moves a photo by 0.2, and another photo lies 0.3 away

    def enrolled(self, weights: Weights, support: Support) -> "ShrinkageLdaScorer":
        return ShrinkageLdaScorer({name: weights.prior(name) for name in self.prior_features}, self, support)


@dataclass(frozen=True)
class Direction:
    """Where a cue looks for bona fide photos, in its prior's whitened space.

    The shots that it was fitted on score too well on it. The optimisms estimate that in-sample bias.
    """

    vector: Floats
    bona_fide_optimism: float = 0
    attack_optimism: float = 0

    @classmethod
    def adapted(cls, prior: Prior, prior_shots: float | None, real: list[Floats], fake: list[Floats]) -> "Direction":
        if prior_shots is None or min(len(real), len(fake)) < 2:
            return cls(unit(prior.step))
        sides = [np.stack([prior.whitened(shot) for shot in shots]) for shots in (real, fake)]
        pairs = _pairs(len(real), len(fake))
        step = prior_shots * prior.step + pairs * (sides[0].mean(axis=0) - sides[1].mean(axis=0))
        noises = (side.var(axis=0, ddof=1).sum() / len(side) for side in sides)
        return cls(unit(step), *(float(pairs * noise / (np.linalg.norm(step) + 1e-9)) for noise in noises))


class ShrinkageLdaScorer:
    def __init__(self, priors: dict[str, Prior], settings: ShrinkageLdaScoring, support: Support) -> None:
        self._priors, self._settings = priors, settings
        bona_fide = support.get(BONA_FIDE, [])
        species = {label: shots for label, shots in support.items() if is_attack(label)}
        real = [shot for shot in bona_fide if self._is_photo(shot)]
        fake = [shot for shots in species.values() for shot in shots if self._is_photo(shot)]
        self._directions = {
            name: Direction.adapted(
                priors[name], cue.direction_shots, [shot[name] for shot in real], [shot[name] for shot in fake]
            )
            for name, cue in settings.photo_cues.items()
            if name != TILES
        }
        readings = [self._shot_readings(shot, BONA_FIDE) for shot in bona_fide]
        self._levels = {}
        for name, cue in (settings.photo_cues | {PATCH: settings.patch_cue}).items():
            values = [reading[name] for reading in readings if name in reading]
            if values or cue.level_shots:
                self._levels[name] = sum(values) / (len(values) + cue.level_shots)
        self._shots = {
            label: [(self.framing_of(s), sum(self._shares(self._shot_readings(s, label)).values())) for s in shots]
            for label, shots in support.items()
            if label != SPECIMEN
        }
        # The evidence that new photos of each class are expected to have.
        self.expected = {label: fmean(evidence for _, evidence in shots) for label, shots in self._shots.items()}

    def shares(self, features: Features) -> dict[str, float]:
        """What each cue adds to the evidence."""
        return self._shares(self._readings(features))

    def framing_of(self, features: Features) -> Framing:
        return framing_of(features) if self._is_photo(features) else PATCH

    def _is_photo(self, features: Features) -> bool:
        return CONTEXT in features and self._settings.photo_scale is not None

    def _readings(self, features: Features) -> dict[str, float]:
        """Each cue's value, in deviations from the bona fide photos that the model was fitted on."""
        settings, tile_odds = self._settings, features[TILE_ODDS]
        if settings.photo_scale is None or not self._is_photo(features):
            return {PATCH: (float(tile_odds.mean()) - settings.patch_scale.level) / settings.patch_scale.deviation}
        return {
            name: (worst_third(tile_odds) - settings.photo_scale.level) / settings.photo_scale.deviation
            if name == TILES
            else float(self._priors[name].whitened(features[name]) @ self._directions[name].vector)
            for name in settings.photo_cues
        }

    def _shot_readings(self, shot: Features, label: str) -> dict[str, float]:
        readings = self._readings(shot)
        for name in readings.keys() & self._directions.keys():
            direction = self._directions[name]
            readings[name] += direction.attack_optimism if is_attack(label) else -direction.bona_fide_optimism
        return readings

    def _shares(self, readings: dict[str, float]) -> dict[str, float]:
        weights = {
            name: 1 if name == PATCH else self._settings.photo_cues[name].weight
            for name in readings
            if name in self._levels
        }
        norm = math.hypot(*weights.values())
        return {name: weight * (readings[name] - self._levels[name]) / norm for name, weight in weights.items()}

    def margin(self, framing: Framing) -> tuple[float, str]:
        """How far below 0 this framing is accepted, and why. A class's shots of that framing count, or else all."""
        rules = self._settings
        if not self._shots.get(BONA_FIDE):
            return rules.specimen_margin, "the model's prior alone, since no bona fide photo is registered"
        framing = framing if self._settings.photo_scale else PATCH
        rule = rules.margins[framing]
        species = {
            c: [e for k, e in shots if k == framing] or [e for _, e in shots] for c, shots in self._shots.items()
        }
        bona_fide = species.pop(BONA_FIDE)
        if not species:
            return rule.margin, f"the model's prior margin below {len(bona_fide)} bona fide shots"
        nearest = max(species, key=lambda label: fmean(species[label]))
        pairs = _pairs(len(bona_fide), len(species[nearest]))
        by_gap = -((1 - rule.gap_share) * fmean(bona_fide) + rule.gap_share * fmean(species[nearest]))
        blended = (rule.margin_shots * rule.margin + pairs * by_gap) / (rule.margin_shots + pairs)
        return min(max(blended, rule.min), rule.max), (
            f"the gap between {len(bona_fide)} bona fide shots and {len(species[nearest])} of the nearest species, "
            f"{nearest}, blended with the model's prior"
        )


def _pairs(first: int, second: int) -> float:
    """The harmonic mean: 2 + 6 shots measure a difference of means as well as 3 + 3 do."""
    return 2 * first * second / (first + second)
