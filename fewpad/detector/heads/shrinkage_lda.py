"""The head of fitted models of format 3: priors with fixed weights, moved by a country's shots."""

import math
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE, SPECIMEN, is_attack
from fewpad.detector.features import CONTEXT, TILE_ODDS, TILES, Features, Support, framing_of
from fewpad.detector.model import Model
from fewpad.detector.parts import Prior, unit, worst_third
from fewpad.detector.settings import ShrinkageLdaSettings
from fewpad.imaging.quality import Framing

PATCH: Framing = "patch"


@dataclass(frozen=True)
class Direction:
    """Where a cue looks for bona fide photos, in its prior's whitened space.

    Shots that helped to choose it read better on it than new photos of their class will. The optimisms say by how much.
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


class ShrinkageLdaHead:
    def __init__(self, model: Model, settings: ShrinkageLdaSettings, support: Support) -> None:
        self._priors, self._settings = model.priors, settings
        bona_fide = support.get(BONA_FIDE, [])
        species = {label: shots for label, shots in support.items() if is_attack(label)}
        real = [shot for shot in bona_fide if self._is_photo(shot)]
        fake = [shot for shots in species.values() for shot in shots if self._is_photo(shot)]
        self._directions = {
            name: Direction.adapted(
                model.priors[name], cue.direction_shots, [shot[name] for shot in real], [shot[name] for shot in fake]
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

    def margin(self, kind: Framing) -> tuple[float, str]:
        """How far below 0 this kind of photo is accepted, and why. A class's shots of that kind count, or else all."""
        rules = self._settings
        if not self._shots.get(BONA_FIDE):
            return rules.specimen_margin, "the model's prior alone, since no bona fide photo is registered"
        kind = kind if self._settings.photo_scale else PATCH
        rule = rules.margins[kind]
        species = {c: [e for k, e in own if k == kind] or [e for _, e in own] for c, own in self._shots.items()}
        bona_fide = species.pop(BONA_FIDE)
        if not species:
            return rule.margin, f"the model's prior margin below {len(bona_fide)} bona fide shots"
        nearest = max(species, key=lambda label: fmean(species[label]))
        pairs = _pairs(len(bona_fide), len(species[nearest]))
        own = -((1 - rule.gap_share) * fmean(bona_fide) + rule.gap_share * fmean(species[nearest]))
        blended = (rule.margin_shots * rule.margin + pairs * own) / (rule.margin_shots + pairs)
        return min(max(blended, rule.min), rule.max), (
            f"the gap between {len(bona_fide)} bona fide shots and {len(species[nearest])} of the nearest species, "
            f"{nearest}, blended with the model's prior"
        )


def _pairs(first: int, second: int) -> float:
    """The shots a class at which a balanced support would measure a difference of means as well."""
    return 2 * first * second / (first + second)
