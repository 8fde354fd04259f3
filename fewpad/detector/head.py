"""One country's scorer: the model's prior, moved by that country's shots."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from fewpad.classes import BONA_FIDE, is_attack
from fewpad.detector.features import CONTEXT, TILES, Features
from fewpad.detector.model import Model
from fewpad.detector.parts import unit
from fewpad.detector.settings import Cue
from fewpad.imaging.geometry import Floats

Support = Mapping[str, Sequence[Features]]

PATCH = "patch"
TYPICAL_EVIDENCE = 2.0  # how far above a score of one half the typical bona fide photo lies


def score_of(evidence: float) -> float:
    """From deviations to 0..1. The arctangent's tails are slow, so extreme photos do not tie."""
    return 0.5 + math.atan((evidence + TYPICAL_EVIDENCE) / 2) / math.pi


def worst_third(tile_odds: Floats) -> float:
    """Moiré and dot patterns show on only some of a card, so its clean tiles must not outvote them."""
    return float(np.sort(tile_odds)[: math.ceil(len(tile_odds) / 3)].mean())


class Head:
    def __init__(self, model: Model, support: Support) -> None:
        self._model = model
        bona_fide = support.get(BONA_FIDE, [])
        species = {label: shots for label, shots in support.items() if is_attack(label)}
        attacks = [shot for shots in species.values() for shot in shots]
        self._directions = {
            name: self._direction(name, cue, bona_fide, attacks)
            for name, cue in model.settings.photo_cues.items()
            if name != TILES
        }
        readings = [self._readings(shot) for shot in bona_fide]
        self._levels = {}
        for name, cue in (model.settings.photo_cues | {PATCH: model.settings.patch_cue}).items():
            values = [reading[name] for reading in readings if name in reading]
            self._levels[name] = sum(values) / (len(values) + cue.level_shots)
        self.gaps = {label: -float(np.mean([self.evidence(shot) for shot in shots])) for label, shots in species.items()}
        self.allowance, self.threshold_source = self._allowance(bona_fide, species)

    def shares(self, features: Features) -> dict[str, float]:
        """What each cue adds to the evidence."""
        readings = self._readings(features)
        weights = {name: 1 if name == PATCH else self._model.settings.photo_cues[name].weight for name in readings}
        norm = math.hypot(*weights.values())
        return {name: weights[name] * (value - self._levels[name]) / norm for name, value in readings.items()}

    def evidence(self, features: Features) -> float:
        """Deviations from the country's typical bona fide photo. Attacks lie below."""
        return sum(self.shares(features).values())

    def _is_photo(self, features: Features) -> bool:
        return CONTEXT in features and self._model.settings.photo_scale is not None

    def _readings(self, features: Features) -> dict[str, float]:
        """Each cue's value, in deviations from the bona fide photos that the model was fitted on."""
        settings, tile_odds = self._model.settings, self._model.tile_network(features[TILES])
        if settings.photo_scale is None or not self._is_photo(features):
            return {PATCH: (float(tile_odds.mean()) - settings.patch_scale.level) / settings.patch_scale.deviation}
        return {
            name: (worst_third(tile_odds) - settings.photo_scale.level) / settings.photo_scale.deviation
            if name == TILES
            else float(self._model.priors[name].whitened(features[name]) @ self._directions[name])
            for name in settings.photo_cues
        }

    def _direction(self, name: str, cue: Cue, bona_fide: Sequence[Features], attacks: Sequence[Features]) -> Floats:
        prior = self._model.priors[name]
        real, fake = ([shot[name] for shot in shots if self._is_photo(shot)] for shots in (bona_fide, attacks))
        if cue.direction_shots is None or not real or not fake:
            return unit(prior.step)
        own_step = prior.whitened(np.mean(real, axis=0)) - prior.whitened(np.mean(fake, axis=0))
        return unit(cue.direction_shots * prior.step + _pairs(len(real), len(fake)) * own_step)

    def _allowance(self, bona_fide: Sequence[Features], species: Support) -> tuple[float, str]:
        settings = self._model.settings
        from_patches = settings.photo_scale is None or (bool(bona_fide) and not any(map(self._is_photo, bona_fide)))
        rule = settings.patch_threshold if from_patches else settings.photo_threshold
        if not bona_fide:
            return rule.allowance, "the model's prior alone, since no bona fide photo is registered"
        if not species:
            return rule.allowance, f"the model's prior allowance below {len(bona_fide)} bona fide shots"
        nearest = min(self.gaps, key=self.gaps.__getitem__)
        pairs = _pairs(len(bona_fide), len(species[nearest]))
        own_level = float(np.mean([self.evidence(shot) for shot in bona_fide]))
        own = rule.gap_share * (own_level + self.gaps[nearest]) - own_level
        blended = (rule.allowance_shots * rule.allowance + pairs * own) / (rule.allowance_shots + pairs)
        return min(max(blended, rule.least), rule.most), (
            f"the gap between {len(bona_fide)} bona fide shots and {len(species[nearest])} of the nearest species, "
            f"{nearest}, blended with the model's prior"
        )


def _pairs(first: int, second: int) -> float:
    """The shots a class at which a balanced support would measure a difference of means as well."""
    return 2 * first * second / (first + second)
