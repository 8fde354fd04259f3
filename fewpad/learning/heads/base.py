"""What a `FewShotModel` asks of its head."""

import copy
from itertools import chain
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.parameter import is_lazy

from fewpad.detector.heads import HEAD_FILE, AdaptiveHead, GraphHead
from fewpad.detector.parts import Arrays
from fewpad.learning.parts import Part

# (shots of each class, queries). The head is exported on the first episode, and the graph is tested on the others.
TRIAL_EPISODES = (((3, 2, 2), 5), ((1, 1), 1), ((5, 1, 9, 2), 2))
EPISODES_WITH_GAPS = (((2, 0), 2), ((0, 2), 1), ((0, 0), 1))


class ExportedHead(NamedTuple):
    settings: AdaptiveHead | GraphHead
    arrays: Arrays
    graphs: dict[str, bytes]


class Head(Part, nn.Module):
    """A subclass needs only `forward`. Its constructor's arguments are saved with it, as JSON."""

    is_episodic = True  # else it is trained on plain batches, with no support
    reads_support = True
    needs_shots = True  # of every class. If false, `membership` may have columns of zeros, or no rows
    needs_gradient = False  # when a country is registered
    is_binary = False  # it pools the attack species
    holds_encoder = False  # and so is given views, not embeddings
    keeps_scale = False  # training on hardly changes the scale of its log-odds, so earlier thresholds still count
    is_transductive = False  # a query's logits depend on the other queries, so it is given all of them at once
    _is_built = False

    def __init__(self) -> None:
        super().__init__()

    def build(self, width: int) -> None:
        """Make the layers that depend on the embeddings' width. It is called once, before the first `forward`."""

    def attach(self, encoder: Any) -> None:
        if not self._is_built:
            self._build(encoder.width)
            if any(map(is_lazy, self.parameters())):
                rows = torch.rand(4, encoder.width)
                self.eval()(rows, torch.eye(2).repeat(2, 1), rows)

    def _build(self, width: int) -> None:
        self.build(width)
        self._is_built = True
        self.train(self.training)

    def __call__(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        if not self._is_built:
            self._build(queries.shape[1])
        return super().__call__(support, membership, queries)

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        """A row of logits for each query. `support` and `queries` have a row for each embedding.

        `membership` holds each support row's share in each class. Bona fide is always class 0, in and out.
        """
        raise NotImplementedError

    def loss(self, logits: Tensor, targets: Tensor, weights: Tensor, smoothing: float) -> Tensor:
        """`weights` has one for each query."""
        targets = targets.clamp(max=1) if self.is_binary else targets
        return (weights * functional.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing)).mean()

    def export(self, width: int) -> ExportedHead:
        """As a check runs it: an ONNX graph from `support`, `membership` and `queries` to log-odds."""
        from fewpad.learning.onnx_export import checked_onnx  # slow to load

        shapes = TRIAL_EPISODES + (() if self.needs_shots else EPISODES_WITH_GAPS)
        episodes = [_random_episode(width, *shape) for shape in shapes]
        free_axes = {"support": [0], "membership": [0, 1], "queries": [0]}
        graph = checked_onnx(type(self).__name__, _LogOdds(self), episodes, free_axes)
        return ExportedHead(GraphHead(width=width, needs_shots=self.needs_shots), {}, {HEAD_FILE: graph})

    def reads_other_queries(self, width: int) -> bool:
        """Whether it is transductive: as it declares, or as a trial shows. It must be in evaluation mode."""
        if self.is_transductive or self.needs_gradient:
            return self.is_transductive
        device = next(chain(self.parameters(), self.buffers()), torch.empty(0)).device
        support, membership, queries = (t.to(device) for t in _random_episode(width, (2, 2), 4).values())
        changed = torch.cat([queries[:2], 3 * queries[2:].flip(1)])
        first, second = (self(support, membership, rows)[:2] for rows in (queries, changed))
        return not torch.allclose(first, second, rtol=1e-4, atol=1e-6, equal_nan=True)


class _LogOdds(nn.Module):
    def __init__(self, head: Head) -> None:
        super().__init__()
        self.head = copy.deepcopy(head).cpu()

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        return log_odds(self.head(support, membership, queries))


def _random_episode(width: int, shots: tuple[int, ...], queries: int) -> dict[str, Tensor]:
    noise = torch.Generator().manual_seed(0)
    return {
        "support": torch.rand(sum(shots), width, generator=noise),
        "membership": torch.eye(len(shots)).repeat_interleave(torch.tensor(shots), dim=0),
        "queries": torch.rand(queries, width, generator=noise),
    }


class BinaryClassifier(Head):
    """Bona fide against attack, whatever the shots."""

    is_episodic = False
    reads_support = False
    is_binary = True


def log_odds(logits: Tensor) -> Tensor:
    """The log-odds of bona fide. They rank as the softmax's probability does, and do not saturate into ties."""
    return logits[:, 0] - logits[:, 1:].logsumexp(dim=1)


def prototypes(support: Tensor, membership: Tensor) -> Tensor:
    return (membership / membership.sum(dim=0)).T @ support


def support_loss(logits: Tensor, membership: Tensor) -> Tensor:
    """Bona fide against attack, the two sides counting alike."""
    odds, real, fake = log_odds(logits), membership[:, 0], membership[:, 1:].sum(dim=1)
    return (functional.softplus(-odds) @ real / real.sum() + functional.softplus(odds) @ fake / fake.sum()) / 2
