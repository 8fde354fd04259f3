"""`fewpad fit`: from a labelled collection to a model folder."""

import hashlib
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fewpad.classes import SPECIMEN
from fewpad.data.folders import LabelledPhoto, read_collection
from fewpad.detector.embedding import cards_in
from fewpad.detector.features import TEXTURE
from fewpad.detector.model import SHIPPED_FINDER, Model
from fewpad.detector.settings import Recipe
from fewpad.errors import DataError
from fewpad.imaging.decode import decode
from fewpad.imaging.views import Card
from fewpad.learning.feature_cache import cached_features
from fewpad.learning.fitting import Sample, fit_model
from fewpad.learning.model_card import model_card
from fewpad.learning.recipes import RECIPES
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
    """Fit on `<country>/<class>/[<subject>/]` folders and save the model to `out`.

    Of fewpad's fitted files it uses only the card finder, and with `standalone` not even that.
    """
    if recipe not in RECIPES:
        raise DataError(f"There is no recipe {recipe!r}. Choose from: {', '.join(RECIPES)}.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise DataError(f"{out} exists and is not an empty folder. Choose another, or delete it.")
    photos = [photo for root in collections for photo in read_collection(root) if photo.label != SPECIMEN]
    if unknown := set(leave_out) - {photo.country for photo in photos}:
        raise DataError(f"Cannot leave out {', '.join(sorted(unknown))}: the data has no such country.")
    out.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out if out.exists() else out.parent).close()  # fail now, not after the long work
    finder = None if standalone else SHIPPED_FINDER.read_bytes()
    kept = [photo for photo in photos if photo.country not in leave_out]
    model = replace(
        fit_model(RECIPES[recipe], samples_of(kept, RECIPES[recipe], None if cropped else finder)), finder=finder
    )
    model = replace(
        model, card=model_card(model, "The photos belong to whoever fitted this model, who sets its terms.")
    )
    model.save(out)
    return model


def samples_of(photos: Sequence[LabelledPhoto], recipe: Recipe, finder: bytes | None) -> list[Sample]:
    """Each photo's features. Without a finder, or where it finds no card, the whole image is the card."""

    without_card: list[Path] = []

    def locate(path: Path) -> Card:
        pixels = decode(path)
        can_hold_a_card = min(pixels.shape[:2]) >= recipe.context.least_side
        cards = cards_in(pixels, finder) if finder and can_hold_a_card else [Card.whole(pixels)]
        if not cards:
            without_card.append(path)
        return next(iter(cards), Card.whole(pixels))

    located_by = hashlib.sha256(finder).hexdigest() if finder else "cropped"
    samples = []
    seen: dict[bytes, LabelledPhoto] = {}
    for photo in tracked(photos, "Embedding"):
        features = cached_features(photo.path, (recipe.tiles, recipe.context), locate, located_by)
        twin = seen.setdefault(features[TEXTURE].tobytes(), photo)
        if twin.label != photo.label:
            raise DataError(f"{twin.path} and {photo.path} are one photo in two classes.")
        samples.append(Sample(photo.country, photo.label, features))
    if without_card:
        count, first = len(without_card), without_card[0]
        warnings.warn(f"No card was found in {count} photos, such as {first}. Each was taken whole.", stacklevel=2)
    return samples
