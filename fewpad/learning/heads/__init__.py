"""From embeddings to logits. A built-in head is one file here with one subclass of `Head`."""

from fewpad.learning.heads.adaptive import AdaptivePrototypical
from fewpad.learning.heads.base import BinaryClassifier, Head, log_odds, prototypes, support_loss
from fewpad.learning.heads.default import PriorAndShots
from fewpad.learning.heads.nearest_neighbours import NearestNeighbours
from fewpad.learning.heads.prototypical import Prototypical
from fewpad.learning.heads.relation import Relation
from fewpad.learning.heads.soft_k_means import SoftKMeans

__all__ = [
    "AdaptivePrototypical",
    "BinaryClassifier",
    "Head",
    "NearestNeighbours",
    "PriorAndShots",
    "Prototypical",
    "Relation",
    "SoftKMeans",
    "log_odds",
    "prototypes",
    "support_loss",
]
