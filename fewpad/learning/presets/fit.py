"""`fewpad fit`: from a labelled collection to a model folder."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fewpad.data.collection import read_collection, without
from fewpad.data.fitted_photos import FittedPhotos
from fewpad.data.photos import LabelledPhoto
from fewpad.detector.model import Model
from fewpad.errors import DataError
from fewpad.learning.presets.model_card import OWN_TERMS, model_card
from fewpad.learning.presets.recipes import RECIPES
from fewpad.learning.presets.samples import samples_of
from fewpad.learning.presets.shipped import with_shipped_parts
from fewpad.learning.presets.training import fit_model


def fit(
    collections: Sequence[Path],
    out: Path,
    *,
    recipe: str = "default",
    cropped: bool = False,
    standalone: bool = False,
    leave_out: Sequence[str] = (),
) -> Model:
    """Fit on labelled photos and save the model to `out`.

    Of fewpad's fitted files it uses only the card finder, and with `standalone` not even that.
    """
    if recipe not in RECIPES:
        raise DataError(f"There is no recipe {recipe!r}. Choose from: {', '.join(RECIPES)}.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise DataError(f"{out} exists and is not an empty folder. Choose another, or delete it.")
    kept = without(read_collection(*collections), leave_out)
    return fit_photos(kept, out, recipe=recipe, cropped=cropped, standalone=standalone)


def fit_photos(
    photos: Sequence[LabelledPhoto], out: Path, *, recipe: str, cropped: bool, standalone: bool = False, seed: int = 0
) -> Model:
    out.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out if out.exists() else out.parent).close()  # fail now, not after the long work
    photos = [replace(photo, cropped=photo.cropped or cropped or standalone) for photo in photos]
    model = fit_model(recipe, samples_of(photos, RECIPES[recipe].views), seed=seed)
    model = model if standalone else with_shipped_parts(model)
    model = replace(model, card=model_card(model, OWN_TERMS))
    out.mkdir(exist_ok=True)
    FittedPhotos(photos).write(out)
    model.save(out)
    return model
