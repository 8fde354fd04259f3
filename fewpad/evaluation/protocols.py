"""Which photos a method may learn from, and which it is measured on."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from fewpad.data.collection import require_countries
from fewpad.data.photos import LabelledPhoto, by_country, has_both_sides
from fewpad.errors import DataError


@dataclass(frozen=True)
class Fold:
    """Methods that learn are given `training`, and all are measured on each country of `test`."""

    name: str
    training: list[LabelledPhoto]
    test: list[LabelledPhoto]


def folds_of(photos: Sequence[LabelledPhoto], train_on: Sequence[str] = (), test_on: Sequence[str] = ()) -> list[Fold]:
    """One training on `train_on`, or else one without each country. All the others are measured, or `test_on`."""
    require_countries(train_on, photos)
    if both := set(train_on) & set(test_on):
        raise DataError(f"{min(both)} cannot be trained on and also be tested as unseen.")
    tests = _measurable([photo for photo in photos if photo.country not in train_on], test_on)
    if not train_on:
        return [Fold(f"without {name}", [p for p in photos if p.country != name], tests[name]) for name in tests]
    training = [photo for photo in photos if photo.country in train_on]
    return [Fold("trained once", training, [photo for group in tests.values() for photo in group])]


def _measurable(photos: Sequence[LabelledPhoto], test_on: Sequence[str]) -> dict[str, list[LabelledPhoto]]:
    require_countries(test_on, photos)
    asked = {country: group for country, group in by_country(photos).items() if country in test_on or not test_on}
    usable = {country: group for country, group in asked.items() if has_both_sides(group)}
    if not usable:
        raise DataError("There is no country to test on that has both bona fide photos and attacks.")
    if one_sided := asked.keys() - usable.keys():
        warnings.warn(f"Not measured, for lack of one side: {', '.join(sorted(one_sided))}.", stacklevel=3)
    return usable
