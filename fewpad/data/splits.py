"""Training and validation photos, with no subject on both sides."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from fewpad.data.photos import LabelledPhoto, by_country


def split_subjects(
    photos: Sequence[LabelledPhoto], share: float, seed: int
) -> tuple[list[LabelledPhoto], list[LabelledPhoto]]:
    """Holds out about `share` of each country's subjects. A class of two or more subjects is on both sides."""
    kept, held = [], []
    for group in by_country(photos).values():
        chosen = _held_subjects(group, share, np.random.default_rng(seed))
        kept += [photo for photo in group if photo.subject not in chosen]
        held += [photo for photo in group if photo.subject in chosen]
    return kept, held


def _held_subjects(photos: Sequence[LabelledPhoto], share: float, rng: np.random.Generator) -> Collection[str]:
    subjects, classes = defaultdict(set), defaultdict(set)
    for photo in photos:
        subjects[photo.label].add(photo.subject)
        classes[photo.subject].add(photo.label)
    order = rng.permutation(sorted(classes)).tolist()
    left = {label: len(group) for label, group in subjects.items()}
    held = set()
    for label in sorted(subjects, key=lambda label: (len(subjects[label]), label)):  # the rarest class chooses first
        stay = len(subjects[label]) - max(1, round(share * len(subjects[label])))
        for subject in filter(subjects[label].__contains__, order):
            if left[label] > stay and subject not in held and all(left[other] > 1 for other in classes[subject]):
                held.add(subject)
                left |= {other: left[other] - 1 for other in classes[subject]}
    return held
