"""A labelled photo, whichever reader it came from."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from fewpad.classes import BONA_FIDE
from fewpad.results import Corners


@dataclass(frozen=True, slots=True)
class LabelledPhoto:
    """A photo with its ID type or camera (`country`), its class (`label`) and whose card it shows."""

    path: Path
    country: str
    label: str
    subject: str  # within its country. Where none is given, each photo is its own subject
    quad: Corners | None = None
    cropped: bool = False  # without corners, the whole image is the card

    def __post_init__(self) -> None:
        if isinstance(self.path, str):
            object.__setattr__(self, "path", Path(self.path))


class Labelled(Protocol):
    @property
    def label(self) -> str: ...


def in_class_order(labels: Iterable[str]) -> tuple[str, ...]:
    """Bona fide is always class 0, and the species follow by name."""
    return tuple(sorted(set(labels), key=lambda label: (label != BONA_FIDE, label)))


def has_both_sides(photos: Iterable[Labelled]) -> bool:
    return len({photo.label == BONA_FIDE for photo in photos}) == 2


def by_country(photos: Iterable[LabelledPhoto]) -> dict[str, list[LabelledPhoto]]:
    groups = defaultdict(list)
    for photo in photos:
        groups[photo.country].append(photo)
    return dict(sorted(groups.items()))


def counts_of(photos: Iterable[LabelledPhoto]) -> dict[str, dict[str, int]]:
    return {name: dict(sorted(Counter(p.label for p in group).items())) for name, group in by_country(photos).items()}


def listing_digest(photos: Sequence[LabelledPhoto]) -> str:
    """A hash of the photos' names, sizes and labels. It leaves out their folder, so that data can be moved."""
    digest = hashlib.sha256()
    for photo in photos:
        size = photo.path.stat().st_size if photo.path.exists() else 0
        digest.update(ascii((photo.path.name, size, photo.country, photo.label, photo.subject, photo.quad)).encode())
    return digest.hexdigest()[:16]


def thinned(photos: Sequence[LabelledPhoto], max_per_class: int | None, seed: int = 0) -> list[LabelledPhoto]:
    """At most `max_per_class` photos of each class in each country, chosen for each country independently."""
    kept = []
    for group in by_country(photos).values():
        taken: Counter[str] = Counter()
        chosen = []
        for index in np.random.default_rng(seed).permutation(len(group)):
            taken[group[index].label] += 1
            if max_per_class is None or taken[group[index].label] <= max_per_class:
                chosen.append(index)
        kept += [group[index] for index in sorted(chosen)]
    return kept
