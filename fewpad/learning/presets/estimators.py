"""Fit a model's parts on the features of labelled photos. None of this needs torch."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
from sklearn.neural_network import MLPClassifier

from fewpad.classes import BONA_FIDE
from fewpad.data.drawn_cards import draw_card
from fewpad.detector.cue_head import worst_third
from fewpad.detector.features import CONTEXT, TEXTURE, TILES, Features, LayoutView
from fewpad.detector.model import Cues, Model
from fewpad.detector.parts import LayoutProjection, Prior, TileNetwork
from fewpad.detector.settings import CueSettings, Scale, Settings
from fewpad.errors import DataError
from fewpad.imaging.geometry import Floats, resized
from fewpad.learning.presets.recipes import FINDER_BACKBONE, LAYOUT_VIEW, RECIPES
from fewpad.progress import tracked

HIDDEN_UNITS = 128
TILE_STEPS = 800
TILE_BATCH = 256
TILE_DROPOUT = 0.3
LAYOUT_DESIGNS = range(200_000, 200_080)  # apart from those of the tests and benchmarks
MIN_PER_CLASS = 2


@dataclass(frozen=True)
class Sample:
    domain: str
    label: str
    features: Features


def fit_model(name: str, samples: Sequence[Sample]) -> Model:
    """A model of the named recipe, without a finder or a card. The same samples give the same model."""
    recipe = RECIPES[name]
    photos = [sample for sample in samples if CONTEXT in sample.features]
    patches = [sample for sample in samples if CONTEXT not in sample.features]
    if not _has_contrast(photos):
        photos, patches = [], list(samples)
    if not _has_contrast(photos or patches):
        raise DataError(f"Fitting needs a country with {MIN_PER_CLASS} or more bona fide photos and as many attacks.")
    species = tuple(sorted({sample.label for sample in samples} - {BONA_FIDE}))
    network = _fit_tile_network([kind for kind in (photos, patches) if kind])
    photo_cues = recipe.photo_cues if photos else {}
    counts = Counter((sample.domain, sample.label) for sample in samples)
    cue_settings = CueSettings(
        **{**dict(recipe), "photo_cues": photo_cues},
        photo_scale=_scale(photos, lambda tiles: [worst_third(network(tiles))]) if photos else None,
        patch_scale=_scale(patches if _has_contrast(patches) else photos, network),
    )
    fitted_on = {domain: {c: n for (d, c), n in sorted(counts.items()) if d == domain} for domain, _ in sorted(counts)}
    settings = Settings(
        name=name,
        fitted_on=fitted_on,
        species=species,
        layout=LAYOUT_VIEW,
        finder_backbone=FINDER_BACKBONE,
        cues=cue_settings,
    )
    priors = {cue: fit_prior(photos or patches, cue, species) for cue in {TEXTURE, *photo_cues} - {TILES}}
    return Model(settings, fit_layout_projection(LAYOUT_VIEW), priors[TEXTURE], Cues(cue_settings, network, priors))


def _grouped(samples: Iterable[Sample], name: str) -> dict[tuple[str, bool], list[Floats]]:
    """One feature, by domain and by whether it is bona fide."""
    groups = defaultdict(list)
    for sample in samples:
        groups[sample.domain, sample.label == BONA_FIDE].append(sample.features[name])
    return dict(groups)


def _has_contrast(samples: Sequence[Sample]) -> bool:
    counts = Counter((sample.domain, sample.label == BONA_FIDE) for sample in samples)
    return any(min(counts[domain, True], counts[domain, False]) >= MIN_PER_CLASS for domain, _ in counts)


def fit_prior(samples: Sequence[Sample], name: str, species: Sequence[str]) -> Prior:
    """Every domain counts alike. Steps are taken within a domain, so that its camera cancels out."""
    groups = {key: np.array(rows, float) for key, rows in _grouped(samples, name).items()}
    means = {key: rows.mean(axis=0) for key, rows in groups.items()}
    residuals = np.concatenate([(rows - means[key]) / np.sqrt(len(rows) * len(groups)) for key, rows in groups.items()])
    centre = np.mean([mean for (_, real), mean in means.items() if real], axis=0)
    space = Prior.whitening(centre, np.linalg.norm(residuals, axis=0) + 1e-4, residuals)

    def step_to(labels: Sequence[str]) -> Floats:
        attacks = _grouped((sample for sample in samples if sample.label in labels), name)
        steps = [
            np.mean(rows, axis=0) - means[domain, True]
            for (domain, _), rows in attacks.items()
            if (domain, True) in means
        ]
        return space.whitened(space.centre + (np.mean(steps, axis=0) if steps else 0)).astype(np.float32)

    return replace(space, step=-step_to(species), species_steps=np.stack([step_to([label]) for label in species]))


def _fit_tile_network(kinds: Sequence[Sequence[Sample]]) -> TileNetwork:
    """Each tile takes its photo's label. Photos and patches count alike, and so do their domains and classes."""
    blocks, labels, chances = [], [], []
    for samples in kinds:
        groups = _grouped(samples, TILES)
        for (_, real), rows in groups.items():
            blocks.append(block := np.concatenate(rows))
            labels += [real] * len(block)
            chances += [1 / (len(block) * sum(other == real for _, other in groups))] * len(block)
    tiles, is_real = np.concatenate(blocks), np.array(labels)
    mean, deviation = tiles.mean(axis=0), tiles.std(axis=0) + 1e-4
    tiles = (tiles - mean) / deviation

    rng = np.random.default_rng(0)
    classifier = MLPClassifier((HIDDEN_UNITS,), alpha=0.1, batch_size=TILE_BATCH, shuffle=False, random_state=0)
    batches = rng.choice(len(tiles), (TILE_STEPS, TILE_BATCH), p=np.divide(chances, sum(chances)))
    totals: list[Floats] = []
    for step, batch in enumerate(tracked(batches, "Fitting the tile network", "step")):
        kept = rng.random((TILE_BATCH, len(mean)), np.float32) > TILE_DROPOUT
        classifier.partial_fit(
            tiles[batch] * kept / np.float32(1 - TILE_DROPOUT), is_real[batch], classes=[False, True]
        )
        if step >= TILE_STEPS // 2:  # the mean of the late steps is steadier than the last
            weights = classifier.coefs_ + classifier.intercepts_
            totals = [total + weight for total, weight in zip(totals or [0 * w for w in weights], weights, strict=True)]
    hidden, output, hidden_bias, output_bias = (total / (TILE_STEPS - TILE_STEPS // 2) for total in totals)
    return TileNetwork(
        hidden / deviation[:, None], hidden_bias - (mean / deviation) @ hidden, output[:, 0], output_bias
    )


def _scale(samples: Sequence[Sample], read: Callable[[Floats], Iterable[float]]) -> Scale:
    groups = {key: [value for tiles in rows for value in read(tiles)] for key, rows in _grouped(samples, TILES).items()}
    real = [values for (_, is_real), values in groups.items() if is_real]
    return Scale(
        level=round(float(np.mean([np.mean(values) for values in real])), 4),
        deviation=round(float(np.sqrt(np.mean([np.var(values) for values in groups.values()]))) + 1e-3, 4),
    )


@cache
def fit_layout_projection(view: LayoutView) -> LayoutProjection:
    """Fitted on drawn cards, so every real design is new to it, and a user's model needs no designs of its own."""
    rng = np.random.default_rng(0)
    cards = (resized(np.asarray(draw_card(design)), view.size) for design in tracked(LAYOUT_DESIGNS, "Drawing", "card"))
    grids = np.stack(
        [view.grids(np.asarray(cv2.GaussianBlur(card, (0, 0), rng.uniform(0.3, 1)), np.uint8)) for card in cards]
    )
    # Both ways up are matched, so the typical card is the mean of both.
    typical = grids.mean(axis=(0, 1))
    variances, directions = np.linalg.eigh(np.cov((grids - typical).reshape(-1, grids.shape[-1]).T))
    projection = directions / np.sqrt(variances + 0.1 * variances.mean())
    return LayoutProjection(typical, projection[:, -view.dimensions :].astype(np.float32))
