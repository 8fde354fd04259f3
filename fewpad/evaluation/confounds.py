"""Whether a data set gives its classes away without anyone looking at the pictures."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from fewpad.classes import BONA_FIDE
from fewpad.data.photos import LabelledPhoto, by_country, thinned
from fewpad.errors import ImageError
from fewpad.imaging.decode import format_and_size

TELLING_ACCURACY = 0.75
SPLITS = 4
MAX_PER_CLASS = 200


def confounds(photos: Sequence[LabelledPhoto]) -> Iterator[str]:
    """A sentence for each country in which image size or file format alone tells a species from bona fide."""
    for country, group in by_country(thinned(photos, MAX_PER_CLASS)).items():
        rows = []
        for photo in group:
            with suppress(ImageError):  # reported as a photo with no answer
                rows.append((photo.label, *format_and_size(photo.path)))
        labels, formats = (np.array([row[column] for row in rows]) for column in (0, 1))
        clues = {
            "image size": np.array([(*size, size[0] / max(1, size[1])) for _, _, size in rows]),
            "file format": formats[:, None] == np.unique(formats),
        }
        for species in sorted(set(labels.tolist()) - {BONA_FIDE}):
            chosen = np.isin(labels, (BONA_FIDE, species))
            for name, values in clues.items():
                if (accuracy := _accuracy(values[chosen], labels[chosen] == BONA_FIDE)) >= TELLING_ACCURACY:
                    yield (
                        f"In {country}, the {name} alone tells {species} from bona fide {accuracy:.0%} of the time. "
                        "A method can do well there without detecting anything."
                    )


def _accuracy(values: np.ndarray, is_real: np.ndarray) -> float:
    if min(is_real.sum(), (~is_real).sum()) < SPLITS:
        return 0
    tree = DecisionTreeClassifier(max_depth=3, class_weight="balanced", random_state=0)
    splits = StratifiedKFold(SPLITS, shuffle=True, random_state=0)
    return float(cross_val_score(tree, values, is_real, cv=splits, scoring="balanced_accuracy").mean())
