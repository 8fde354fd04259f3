"""Fit a recipe's priors, and read each training photo with priors that never saw its domain.

Priors overfit their training photos. A head that trained on in-sample scores would trust the priors too much, and its
thresholds would be too tight. This is cross-fitting, as in stacked generalisation.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from fewpad.arrays import Floats
from fewpad.classes import BONA_FIDE
from fewpad.data.photos import LabelledPhoto, counts_of, thinned
from fewpad.detector.encoding import PriorEncoding, PriorSpace
from fewpad.detector.features import LAYOUT, TEXTURE, TILES
from fewpad.detector.model import Model
from fewpad.detector.parts import arrays_of
from fewpad.detector.scoring import EncodingOnly
from fewpad.detector.settings import Settings
from fewpad.errors import DataError
from fewpad.learning.presets.layout import fit_layout_projection
from fewpad.learning.presets.priors import directed, discriminants, whitening
from fewpad.learning.presets.recipes import FINDER_BACKBONE, LAYOUT_VIEW, RECIPES, Recipe
from fewpad.learning.presets.samples import AS_TAKEN, Sample, samples_of
from fewpad.learning.presets.shipped import with_shipped_parts
from fewpad.learning.presets.tile_network import averaged, fit_tile_network
from fewpad.progress import tracked

FOLDS, MIN_PER_CLASS = 4, 2
MAX_PATCHES = 200  # of a domain's class that get left-out rows. The head and its thresholds need no more


def fit_priors(
    photos: Sequence[LabelledPhoto], name: str, seed: int, standalone: bool
) -> tuple[Model, dict[LabelledPhoto, Floats]]:
    """A model of the named recipe that has no head yet, and the photos' left-out rows."""
    recipe, samples = RECIPES[name], samples_of(photos, RECIPES[name].views)
    with_bona_fide = {sample.domain for sample in samples if sample.label == BONA_FIDE}
    samples = [sample for sample in samples if sample.domain in with_bona_fide]  # the rest would teach only a camera
    if not _has_contrast(samples):
        raise DataError(f"Fitting needs a country with {MIN_PER_CLASS} or more bona fide photos and as many attacks.")
    as_taken = [sample for sample in samples if sample.take == AS_TAKEN]
    attacks = Counter(sorted(sample.label for sample in as_taken if sample.label != BONA_FIDE))

    folds = _folds(as_taken)
    trainings = [_without(samples, folds, fold) for fold in range(max(folds.values()) + 1)]
    networks = [fit_tile_network(some, FOLDS * seed + n) for n, some in enumerate(tracked(trainings, "Tiles", "fold"))]
    *spaces, space = _spaces(recipe, samples, [*trainings, samples], list(attacks))

    read = {sample.photo for sample in as_taken if not sample.is_patch}
    read.update(thinned([sample.photo for sample in as_taken if sample.is_patch], MAX_PATCHES))
    rows = {
        sample.photo: spaces[fold].rows([networks[fold].condensed(sample.features)])
        for sample in as_taken
        if sample.photo in read
        for fold in [folds[sample.photo]]
    }
    settings = Settings(
        name=name,
        fitted_on=counts_of(sample.photo for sample in as_taken),
        species=tuple(attacks),
        views=recipe.views if space.encoding.gains else recipe.views[:1],
        scoring=EncodingOnly(main_species=attacks.most_common(1)[0][0], encoding=space.encoding),
        layout=LAYOUT_VIEW,
        finder_backbone=FINDER_BACKBONE,
    )
    parts = {**space.priors, TILES: averaged(networks), LAYOUT: fit_layout_projection(LAYOUT_VIEW)}
    model = Model(settings, arrays_of(parts))
    return model if standalone else with_shipped_parts(model), rows


def _spaces(
    recipe: Recipe, samples: Sequence[Sample], trainings: Sequence[Sequence[Sample]], species: Sequence[str]
) -> list[PriorSpace]:
    """One for each training set."""
    if not _has_contrast(whole := [sample for sample in samples if not sample.is_patch]):
        encoding = PriorEncoding(cues={}, gains={})
        return [PriorSpace({TEXTURE: whitening(some, TEXTURE, species)}, encoding) for some in trainings]
    trainings = [some if _has_contrast(some := [s for s in each if not s.is_patch]) else whole for each in trainings]
    members = [{sample.photo for sample in some} for some in trainings]
    emphases = {name: recipe.emphases.get(name, 1) for name in recipe.cues}
    solved = discriminants(
        whole, emphases, np.array([[s.photo in photos for photos in members] for s in whole]), recipe.edit_penalty
    )
    spaces = []
    for number, some in enumerate(tracked(trainings, "Priors", "fold")):
        unedited = [sample for sample in some if sample.take.change in (None, "retaken")]
        fitted = {name: directed(whitening(unedited, name, species), solved[name][number]) for name in recipe.cues}
        encoding = PriorEncoding(cues=recipe.cues, gains={name: gain for name, (_, gain) in fitted.items()})
        spaces.append(PriorSpace({name: prior for name, (prior, _) in fitted.items()}, encoding))
    return spaces


def _folds(samples: Sequence[Sample]) -> dict[LabelledPhoto, int]:
    """Whole domains, stratified by whether they have patches and attacks. A lone domain is split by subject."""
    traits = defaultdict(set)
    for sample in samples:
        traits[sample.domain].add((sample.is_patch, sample.label == BONA_FIDE))
    sorts = defaultdict(list)
    for sample in samples:
        sorts[frozenset(traits[sample.domain])].append(sample.photo)
    folds: dict[LabelledPhoto, int] = {}
    for photos in sorts.values():
        is_alone = len({photo.country for photo in photos}) == 1
        units = {photo: photo.subject if is_alone else photo.country for photo in photos}
        order = {unit: place % FOLDS for place, unit in enumerate(sorted(set(units.values())))}
        folds |= {photo: order[unit] for photo, unit in units.items()}
    return folds


def _without(samples: Sequence[Sample], folds: dict[LabelledPhoto, int], fold: int) -> Sequence[Sample]:
    """The samples outside the fold, or all samples if those lack a domain with both bona fide photos and attacks."""
    rest = [sample for sample in samples if folds[sample.photo] != fold]
    return rest if _has_contrast(rest) else samples


def _has_contrast(samples: Sequence[Sample]) -> bool:
    counts = Counter((sample.domain, sample.label == BONA_FIDE) for sample in samples if sample.take == AS_TAKEN)
    return any(min(counts[domain, True], counts[domain, False]) >= MIN_PER_CLASS for domain, _ in counts)
