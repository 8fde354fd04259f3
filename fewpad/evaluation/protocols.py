"""Which photos a method may learn from, and which it is measured on."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from fewpad.data.collection import require_countries
from fewpad.data.photos import LabelledPhoto, by_country, has_both_sides
from fewpad.errors import DataError


@dataclass(frozen=True)
class Fold:
    name: str
    training: list[LabelledPhoto]
    test: list[LabelledPhoto]


def leave_one_out(photos: Sequence[LabelledPhoto], test_on: Sequence[str] = ()) -> list[Fold]:
    """Each country in turn, or each of `test_on`, is measured after training on all the others."""
    return [
        Fold(f"without {country}", [photo for photo in photos if photo.country != country], own)
        for country, own in _measurable(photos, test_on).items()
    ]


def train_on(photos: Sequence[LabelledPhoto], countries: Sequence[str], test_on: Sequence[str] = ()) -> list[Fold]:
    """One training, on `countries`. The others are measured, or those of `test_on`."""
    require_countries(countries, photos)
    if both := set(countries) & set(test_on):
        raise DataError(f"{min(both)} cannot be trained on and also be tested as unseen.")
    others = _measurable([photo for photo in photos if photo.country not in countries], test_on)
    training = [photo for photo in photos if photo.country in countries]
    return [Fold("trained once", training, [photo for own in others.values() for photo in own])]


def _measurable(photos: Sequence[LabelledPhoto], test_on: Sequence[str]) -> dict[str, list[LabelledPhoto]]:
    require_countries(test_on, photos)
    asked = {country: own for country, own in by_country(photos).items() if country in test_on or not test_on}
    usable = {country: own for country, own in asked.items() if has_both_sides(own)}
    if not usable:
        raise DataError("There is no country to test on that has both bona fide photos and attacks.")
    if one_sided := asked.keys() - usable.keys():
        warnings.warn(f"Not measured, for lack of one side: {', '.join(sorted(one_sided))}.", stacklevel=3)
    return usable
