"""`fewpad fit`: the recipe of the presets, on the same path as any other `FewShotModel`."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from fewpad.data.collection import read_collection, without
from fewpad.data.episodes import EpisodeSampler
from fewpad.data.photos import LabelledPhoto, by_country
from fewpad.data.reading import PhotoReader
from fewpad.errors import DataError
from fewpad.learning.encoders import PresetEncoder
from fewpad.learning.heads import AdaptivePrototypical
from fewpad.learning.model import FewShotModel
from fewpad.learning.presets.recipes import RECIPES

EPISODES: dict[str, Any] = {
    "shots": (0, 1, 2, 4, 4, 4, 8, 16),
    "attack_shots": (0, 0, 1, 2, 4, 4, 8, 16),
    "cross_domain": 0.3,
    "mixed": 0.1,
    "wrong_labels": 0.1,
}
EPISODES_PER_DOMAIN, MAX_EPISODES, LEARNING_RATE = 100, 2000, 0.02
QUERIES = (12, 4, 1)  # of a class: the most that some domain can give


def fit(
    collections: Sequence[Path],
    out: Path,
    *,
    recipe: str = "default",
    cropped: bool = False,
    standalone: bool = False,
    leave_out: Sequence[str] = (),
) -> FewShotModel:
    """Fit on labelled photos and save the model to `out`.

    Of fewpad's fitted files it uses only the card finder and the composite check, and with `standalone` neither.
    """
    if recipe not in RECIPES:
        raise DataError(f"There is no recipe {recipe!r}. Choose from: {', '.join(RECIPES)}.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise DataError(f"{out} exists and is not an empty folder. Choose another, or delete it.")
    kept = without(read_collection(*collections), leave_out)
    return fit_photos(kept, out, recipe=recipe, cropped=cropped, standalone=standalone)


def fit_photos(
    photos: Sequence[LabelledPhoto], out: Path, *, recipe: str, cropped: bool, standalone: bool = False, seed: int = 0
) -> FewShotModel:
    out.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out if out.exists() else out.parent).close()  # fail now, not after the long work
    photos = [replace(photo, cropped=photo.cropped or cropped or standalone) for photo in photos]
    model = fitted_model(photos, recipe, seed, standalone)
    model.save(out)
    return model


def fitted_model(photos: Sequence[LabelledPhoto], recipe: str, seed: int = 0, standalone: bool = False) -> FewShotModel:
    model = FewShotModel(PresetEncoder.fitted(photos, recipe, seed, standalone), AdaptivePrototypical())
    whole = [photo for photo in model.encoder.cross_fitted if PhotoReader(photo).framing != "patch"]
    if not (_train_head(model, whole, seed) or _train_head(model, list(model.encoder.cross_fitted), seed)):
        raise DataError("Fitting needs a country with both bona fide photos and attacks.")
    return model.cpu()


def _train_head(model: FewShotModel, photos: Sequence[LabelledPhoto], seed: int) -> bool:
    """False if no domain gives episodes. Less data gets fewer and smaller steps, so that the head cannot overfit."""
    for queries in QUERIES:
        if domains := [group for group in by_country(photos).values() if _gives_episodes(group, queries)]:
            length = min(MAX_EPISODES, EPISODES_PER_DOMAIN * len(domains))
            episodes = EpisodeSampler(list(chain(*domains)), queries=queries, length=length, seed=seed, **EPISODES)
            rate = LEARNING_RATE * length / MAX_EPISODES * queries / QUERIES[0]
            model.fit(episodes, learning_rate=rate, schedule="cosine", weight_decay=0, seed=seed)
            return True
    return False


def _gives_episodes(photos: Sequence[LabelledPhoto], queries: int) -> bool:
    with suppress(DataError):
        return bool(EpisodeSampler(photos, shots=0, queries=queries))
    return False
