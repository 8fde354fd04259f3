"""From embeddings to logits. A head is one file with one subclass of `Head`, which goes by the file's name."""

from collections.abc import Sequence
from importlib import import_module

from torch import Tensor, nn
from torch.nn import functional

from fewpad.learning.backbones import Encoder
from fewpad.learning.config import HeadConfig


class Head(nn.Module):
    """`membership` holds each support row's share in each class. Bona fide is always class 0, in and out."""

    is_episodic = True  # else it is trained on plain batches, with no support
    reads_support = True
    needs_gradient = False  # when a country is registered
    is_binary = False  # it pools the attack species
    holds_encoder = False  # and so is given views, not embeddings

    def __init__(self, config: HeadConfig, encoder: Encoder, classes: Sequence[str]) -> None:
        super().__init__()
        self.config = config

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        raise NotImplementedError

    def loss(self, logits: Tensor, targets: Tensor, weights: Tensor, smoothing: float) -> Tensor:
        """`weights` has one for each query."""
        targets = targets.clamp(max=1) if self.is_binary else targets
        return (weights * functional.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing)).mean()

    def merge_into(self, encoder: Encoder) -> None:
        """For a head whose weights belong in a saved copy of its backbone."""


class BinaryClassifier(Head):
    """Bona fide against attack, whatever the shots."""

    is_episodic = False
    reads_support = False
    is_binary = True


def build_head(config: HeadConfig, encoder: Encoder, classes: Sequence[str]) -> Head:
    module = import_module(f"{__name__}.{config.name.replace('-', '_')}")
    kinds = (kind for kind in vars(module).values() if isinstance(kind, type) and issubclass(kind, Head))
    return next(kind for kind in kinds if kind.__module__ == module.__name__)(config, encoder, classes)


def log_odds(logits: Tensor) -> Tensor:
    """Of bona fide. It ranks as the softmax's probability does, and does not saturate into ties."""
    return logits[:, 0] - logits[:, 1:].logsumexp(dim=1)


def prototypes(support: Tensor, membership: Tensor) -> Tensor:
    return (membership / membership.sum(dim=0)).T @ support


def support_loss(logits: Tensor, membership: Tensor) -> Tensor:
    """Bona fide against attack, the two sides counting alike."""
    odds, real, fake = log_odds(logits), membership[:, 0], membership[:, 1:].sum(dim=1)
    return (functional.softplus(-odds) @ real / real.sum() + functional.softplus(odds) @ fake / fake.sum()) / 2
