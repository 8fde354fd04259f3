"""Any number of distinct embeddings, made up from a few simulated photos. They prove no accuracy."""

from dataclasses import replace
from functools import cache

import numpy as np

from fewpad.data.drawn_cards import draw_card
from fewpad.data.simulation import Presentation, photograph
from fewpad.detector.embedding import Embedding, embed
from fewpad.detector.features import LAYOUT, TILE_ODDS
from fewpad.detector.model import Model
from fewpad.detector.parts import unit
from fewpad.loading import load_model

SCENES: dict[str, Presentation] = {"bona_fide": "bona_fide", "print": "print", "screen": "screen", "pvc": "print"}


@cache
def fast_model() -> Model:
    return load_model("fast")


@cache
def _template(scene: Presentation) -> Embedding:
    pixels, quad = photograph(draw_card(1), scene, seed=100)
    return embed(fast_model(), pixels, quad=quad)


def made_up(design: int, label: str, seed: int, subject: str | None = None) -> Embedding:
    template, priors = _template(SCENES[label]), fast_model().priors
    rng, shape = np.random.default_rng((design, list(SCENES).index(label), seed)), template.features[LAYOUT].shape
    features = {
        LAYOUT: unit(np.random.default_rng(design).normal(size=shape) + 0.7 * rng.normal(size=shape)),
        TILE_ODDS: template.features[TILE_ODDS] + rng.normal(0, 1),  # about 0.6 deviations of evidence
        **{name: rng.normal(template.features[name], prior.deviation / 2) for name, prior in priors.items()},
    }
    features = template.features | {name: values.astype(np.float32) for name, values in features.items()}
    return replace(template, name=f"{label} {seed}", features=features, subject=subject)


def support(
    design: int, first: int = 0, labels: tuple[str, ...] = ("bona_fide", "screen")
) -> dict[str, list[Embedding]]:
    """Four subjects, named after their design and seed, each with a photo in every class."""
    return {c: [made_up(design, c, seed, f"{design}-{seed}") for seed in range(first, first + 4)] for c in labels}
