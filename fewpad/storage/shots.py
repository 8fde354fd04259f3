"""A shot as a registry and an export keep it."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from safetensors.numpy import load, save

from fewpad.classes import subject_digest
from fewpad.detector.composite_networks import REGIONS
from fewpad.detector.embedding import Embedding
from fewpad.detector.features import COLOUR, LAYOUT, TILE_BOXES, Features, Support

MAX_SHOTS = 1000  # of one country
HALF_PRECISION = (LAYOUT, COLOUR, REGIONS)  # most of a shot's bytes, and float16 is precise enough for them
HASH, SURROUNDINGS = "hash", "surroundings"  # the photo's fingerprint, which only the search for reuse reads
UNSCORED = (TILE_BOXES, HASH, SURROUNDINGS)


@dataclass(frozen=True)
class StoredShot:
    label: str
    subject: str | None  # see `subject_digest`
    content: bytes
    id: int = 0  # until it is stored

    @classmethod
    def of(cls, label: str, embedding: Embedding) -> "StoredShot":
        arrays = {
            name: np.ascontiguousarray(values, np.float16 if name in HALF_PRECISION else np.float32)
            for name, values in embedding.features.items()
            if name not in UNSCORED
        }
        return cls(label, subject_digest(embedding.subject), save(arrays))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.label.encode() + self.content).hexdigest()[:16]

    @cached_property
    def features(self) -> Features:
        return {name: values.astype(np.float32) for name, values in load(self.content).items()}


def by_class(shots: Iterable[StoredShot]) -> dict[str, list[StoredShot]]:
    classes: dict[str, list[StoredShot]] = {}
    for shot in sorted(shots, key=lambda shot: shot.label):
        classes.setdefault(shot.label, []).append(shot)
    return classes


def support_of(shots: Iterable[StoredShot]) -> Support:
    return {label: [shot.features for shot in class_shots] for label, class_shots in by_class(shots).items()}


def counted(labels: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(labels).items()))
