"""Few-shot models in torch: an encoder and a head, trained on episodes and saved for a registry."""

from typing import TYPE_CHECKING

from fewpad.discovery import loaded_on_use

if TYPE_CHECKING:
    from fewpad.learning.config_files import load_config
    from fewpad.learning.encoders import BaseEncoder, Encoder, PresetEncoder
    from fewpad.learning.heads import (
        AdaptivePrototypical,
        Head,
        NearestNeighbours,
        PriorAndShots,
        Prototypical,
        Relation,
        SoftKMeans,
    )
    from fewpad.learning.model import FewShotModel
    from fewpad.learning.taskset import EpisodeTaskset
    from fewpad.learning.training.batches import EpisodeDataset

__all__ = [
    "AdaptivePrototypical",
    "BaseEncoder",
    "Encoder",
    "EpisodeDataset",
    "EpisodeTaskset",
    "FewShotModel",
    "Head",
    "NearestNeighbours",
    "PresetEncoder",
    "PriorAndShots",
    "Prototypical",
    "Relation",
    "SoftKMeans",
    "load_config",
]
__getattr__ = loaded_on_use(__name__, "config_files", "heads", "encoders", "training.batches", "model", "taskset")
