"""Which photos a method may learn from, and which it is measured on."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fewpad.data.collection import require_countries
from fewpad.data.photos import LabelledPhoto, by_country, has_both_sides
from fewpad.errors import DataError

Photos = Sequence[LabelledPhoto]


@dataclass(frozen=True)
class Fold:
    """Methods that learn are given `training`, and all are measured on each country of `test`."""

    name: str
    training: list[LabelledPhoto]
    test: list[LabelledPhoto]


def folds_of(
    photos: Photos, train_on: Sequence[str] = (), test_on: Sequence[str] = (), count: int | None = None
) -> list[Fold]:
    """One training on `train_on`, or else one without each of `count` groups of countries: by default, each country.

    The countries are dealt to the groups in the order of their names. All are measured, or only `test_on`.
    With a `count`, countries that lack a side are left out in turn too, so that some fold's model has not seen each.
    """
    require_countries(train_on, photos)
    if both := set(train_on) & set(test_on):
        raise DataError(f"{min(both)} cannot be trained on and also be tested as unseen.")
    names = _measurable([photo for photo in photos if photo.country not in train_on], test_on)
    if train_on:
        return [Fold("trained once", _of(photos, train_on), _of(photos, names))]
    one_sided = [name for name, group in by_country(photos).items() if count and not has_both_sides(group)]
    if (count := len(names) if count is None else count) > len(names):
        raise DataError(f"{len(names)} test countries cannot be split into {count} folds.")
    folds = []
    for number in range(count):
        group = names[number::count]
        name = f"without {group[0]}" if count == len(names) else f"fold-{number + 1}"
        left_out = [*group, *one_sided[number::count]]
        folds.append(Fold(name, [photo for photo in photos if photo.country not in left_out], _of(photos, group)))
    return folds


def matrix_folds(photos: Photos, train_on: Sequence[str] = (), test_on: Sequence[str] = ()) -> list[Fold]:
    """One training on each country alone (or on each of `train_on`), measured on the others (or on `test_on`)."""
    trained, tested = _measurable(photos, train_on), _measurable(photos, test_on)
    folds = [Fold(name, _of(photos, [name]), _of(photos, set(tested) - {name})) for name in trained]
    if not any(fold.test for fold in folds):
        raise DataError("A train-by-test matrix needs two or more countries.")
    return [fold for fold in folds if fold.test]


def with_extra_training(fold: Fold, extra: Photos) -> Fold:
    """Extra photos of a country that the fold tests stay out, or that country would not be unseen."""
    tested = {photo.country.casefold() for photo in fold.test}
    return Fold(fold.name, [*fold.training, *(p for p in extra if p.country.casefold() not in tested)], fold.test)


def _of(photos: Photos, countries: Collection[str]) -> list[LabelledPhoto]:
    return [photo for photo in photos if photo.country in countries]


def _measurable(photos: Photos, names: Sequence[str]) -> list[str]:
    require_countries(names, photos)
    asked = {country: group for country, group in by_country(photos).items() if country in names or not names}
    if not (usable := [country for country, group in asked.items() if has_both_sides(group)]):
        raise DataError("There is no country to test on that has both bona fide photos and attacks.")
    if one_sided := asked.keys() - usable:
        warnings.warn(f"Not measured, for lack of one side: {', '.join(sorted(one_sided))}.", stacklevel=3)
    return usable
