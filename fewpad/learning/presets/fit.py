"""`fewpad fit`: from a labelled collection to a model folder."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fewpad.data.collection import read_collection, without
from fewpad.data.photos import LabelledPhoto
from fewpad.data.provenance import Provenance
from fewpad.data.reading import PhotoReader, warn_of_missing_cards
from fewpad.detector.features import TEXTURE
from fewpad.detector.model import SHIPPED_FINDER, Model
from fewpad.errors import DataError
from fewpad.learning.presets.estimators import Sample, fit_model
from fewpad.learning.presets.model_card import OWN_TERMS, model_card
from fewpad.learning.presets.recipes import RECIPES
from fewpad.progress import tracked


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
    photos: Sequence[LabelledPhoto], out: Path, *, recipe: str, cropped: bool, standalone: bool = False
) -> Model:
    out.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out if out.exists() else out.parent).close()  # fail now, not after the long work
    finder = None if standalone else SHIPPED_FINDER.read_bytes()
    model = replace(fit_model(recipe, samples_of(photos, recipe, None if cropped else finder)), finder=finder)
    model = replace(model, card=model_card(model, OWN_TERMS))
    out.mkdir(exist_ok=True)
    Provenance(photos).write(out)
    model.save(out)
    return model


def samples_of(photos: Sequence[LabelledPhoto], recipe: str, finder: bytes | None) -> list[Sample]:
    samples = []
    seen: dict[bytes, LabelledPhoto] = {}
    photos = [replace(photo, cropped=photo.cropped or finder is None) for photo in photos]
    for photo in tracked(photos, "Embedding"):
        reader, views = PhotoReader(photo), (RECIPES[recipe].tiles, RECIPES[recipe].context)
        features = {k: v for view in views for k, v in reader.cached(view.model_dump_json(), view.extract).items()}
        twin = seen.setdefault(features[TEXTURE].tobytes(), photo)
        if twin.label != photo.label:
            raise DataError(f"{twin.path} and {photo.path} are one photo in two classes.")
        samples.append(Sample(photo.country, photo.label, features))
    warn_of_missing_cards(photos)
    return samples
