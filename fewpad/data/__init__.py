"""Labelled photos, their splits and their episodes."""

from typing import TYPE_CHECKING

from fewpad.discovery import loaded_on_use

if TYPE_CHECKING:
    from fewpad.data.collection import read_collection
    from fewpad.data.episodes import Episode, EpisodeSampler
    from fewpad.data.photos import LabelledPhoto
    from fewpad.data.splits import split_subjects

__all__ = ["Episode", "EpisodeSampler", "LabelledPhoto", "read_collection", "split_subjects"]
__getattr__ = loaded_on_use(__name__, "photos", "episodes", "splits", "collection")
