"""From the samples of a recipe's views to a model.

Priors read their own training photos too well. So the head is trained, and its margins are fitted, on rows from priors
that never saw the domain: what it learns to trust is what travels.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE
from fewpad.data.photos import LabelledPhoto, counts_of
from fewpad.detector.adaptation import HeadWeights
from fewpad.detector.features import FRAMED, LAYOUT, TEXTURE, TILES
from fewpad.detector.heads.prototypical import PATCH, Space
from fewpad.detector.model import Model, arrays_of
from fewpad.detector.parts import Prior, TileNetwork
from fewpad.detector.settings import Branch, PrototypicalSettings, Settings
from fewpad.errors import DataError
from fewpad.imaging.quality import Framing
from fewpad.learning.encoders.preset import rows_of
from fewpad.learning.heads.adaptive import AdaptivePrototypical
from fewpad.learning.presets.episodes import train_head
from fewpad.learning.presets.layout import fit_layout_projection
from fewpad.learning.presets.margins import UNFITTED_MARGINS, Rows, fit_margins
from fewpad.learning.presets.priors import fit_prior
from fewpad.learning.presets.recipes import FINDER_BACKBONE, LAYOUT_VIEW, MAX_GAIN, PATCH_CUES, RECIPES
from fewpad.learning.presets.samples import Sample
from fewpad.learning.presets.tile_network import averaged, fit_tile_network
from fewpad.progress import tracked

FOLDS, MIN_PER_CLASS = 4, 2


@dataclass(frozen=True)
class Folds:
    """Each photo's fold, and for each fold a tile network that has not seen it. The recipes can share them."""

    numbers: dict[LabelledPhoto, int]
    networks: list[TileNetwork]

    @classmethod
    def of(cls, samples: Sequence[Sample], seed: int = 0) -> "Folds":
        """Whole domains, of each sort in turn. Where a sort has only one, its subjects."""
        sorts, samples = defaultdict(list), _teaching(samples)
        for sample in samples:
            sorts[sample.is_whole, FRAMED in sample.features].append(sample.photo)
        numbers: dict[LabelledPhoto, int] = {}
        for photos in sorts.values():
            is_alone = len({photo.country for photo in photos}) == 1
            units = {photo: (photo.country, photo.subject if is_alone else "") for photo in photos}
            order = {unit: place % FOLDS for place, unit in enumerate(sorted(set(units.values())))}
            numbers |= {photo: order[unit] for photo, unit in units.items()}
        folds = cls(numbers, [])
        for fold in tracked(range(max(numbers.values()) + 1), "Training the tile network", "fold"):
            folds.networks.append(fit_tile_network(folds.without(samples, fold), seed=FOLDS * seed + fold))
        return folds

    def without(self, samples: Sequence[Sample], fold: int) -> Sequence[Sample]:
        """Or all, if the rest could teach nothing."""
        rest = [sample for sample in samples if self.numbers[sample.photo] != fold]
        return rest if _has_contrast(rest) else samples


def fit_model(name: str, samples: Sequence[Sample], folds: Folds | None = None, seed: int = 0) -> Model:
    """A model of the named recipe, without a finder or a card. The same samples give the same model."""
    samples = _teaching(samples)
    real = [sample for sample in samples if sample.is_as_taken]
    if not _has_contrast(real):
        raise DataError(f"Fitting needs a country with {MIN_PER_CLASS} or more bona fide photos and as many attacks.")
    recipe, folds = RECIPES[name], folds or Folds.of(samples, seed)
    photos, patches = ([sample for sample in samples if sample.is_whole == side] for side in (True, False))
    attacks = Counter(sorted(sample.label for sample in real if sample.label != BONA_FIDE))
    species, parts, branches = tuple(attacks), dict[str, object](), {}
    if _has_contrast(photos):
        priors, parts["head.photo"], branches["photo"] = _fit_branch(photos, recipe.cues, species, folds)
        parts |= priors
    priors, parts["head.patch"], branches[PATCH] = _fit_branch(
        patches if _has_contrast(patches) else samples, PATCH_CUES, species, folds
    )
    parts = {TEXTURE: priors[TEXTURE], **parts, PATCH: priors[TEXTURE], TILES: averaged(folds.networks)}
    head = PrototypicalSettings(
        photo=branches.get("photo"), patch=branches[PATCH], main_species=attacks.most_common(1)[0][0], max_gain=MAX_GAIN
    )
    settings = Settings(
        name=name,
        fitted_on=counts_of(sample.photo for sample in real),
        species=species,
        views=recipe.views if head.photo else recipe.views[:1],
        head=head,
        layout=LAYOUT_VIEW,
        finder_backbone=FINDER_BACKBONE,
    )
    return Model(settings, arrays_of(parts | {LAYOUT: fit_layout_projection(LAYOUT_VIEW)}))


def _fit_branch(
    samples: Sequence[Sample], cues: dict[str, str], species: Sequence[str], folds: Folds
) -> tuple[dict[str, Prior], HeadWeights, Branch]:
    def priors_of(some: Sequence[Sample]) -> dict[str, Prior]:
        return {name: fit_prior(some, name, species) for name in sorted(cues.keys() - {TILES})}

    takes: dict[LabelledPhoto, list[Floats]] = defaultdict(list)
    for fold, network in enumerate(tracked(folds.networks, "Leaving domains out", "fold")):
        if own := [sample for sample in samples if folds.numbers[sample.photo] == fold]:
            space = Space(priors_of(folds.without(samples, fold)))
            for sample, row in zip(own, rows_of(space, [network.condensed(s.features) for s in own]), strict=True):
                if sample.take[0] != BONA_FIDE:  # photographed twice over, it would widen the margins
                    takes[replace(sample.photo, label=sample.label)].append(row)
    rows: Rows = {photo: np.stack(own) for photo, own in takes.items()}
    priors, is_patch = priors_of(samples), cues is PATCH_CUES
    head = AdaptivePrototypical({"own": Space(priors).widths}, MAX_GAIN)
    simulated = sorted({sample.domain for sample in samples if sample.is_simulated})
    train_head(head, {photo: own for photo, own in rows.items() if photo.country not in simulated})
    kinds: dict[LabelledPhoto, Framing] = {
        replace(s.photo, label=s.label): PATCH if is_patch else "frame" if FRAMED in s.features else "crop"
        for s in samples
    }
    start = {kind: own for kind, own in UNFITTED_MARGINS.items() if (kind == PATCH) == is_patch}
    deviation, margins = fit_margins(head, rows, kinds, start, simulated)
    return priors, head.learned("own"), Branch(cues=cues, deviation=deviation, margins=margins)


def _teaching(samples: Sequence[Sample]) -> list[Sample]:
    """Attacks with no bona fide photo beside them would teach only their camera."""
    domains = {sample.domain for sample in samples if sample.label == BONA_FIDE}
    return [sample for sample in samples if sample.domain in domains]


def _has_contrast(samples: Sequence[Sample]) -> bool:
    counts = Counter((sample.domain, sample.label == BONA_FIDE) for sample in samples if sample.is_as_taken)
    return any(min(counts[domain, True], counts[domain, False]) >= MIN_PER_CLASS for domain, _ in counts)
