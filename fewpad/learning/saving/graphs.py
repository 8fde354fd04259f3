"""Encoders and heads as ONNX, which a registry runs with no torch and none of the user's code."""

import copy
import io
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fewpad.errors import ModelError
from fewpad.learning.heads import Head, log_odds
from fewpad.runtime.sessions import Network

TOLERANCE = 1e-2  # as a share of the largest output


@torch.no_grad()
def onnx_of(module: nn.Module, example: dict[str, Tensor], free_axes: list[int]) -> bytes:
    """Tracing takes seconds, and keeps no source paths in the graph, unlike the dynamo exporter."""
    axes, graph = {name: {axis: f"{name}_{axis}" for axis in free_axes} for name in example}, io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        options: Any = {"input_names": list(example), "dynamic_axes": axes, "opset_version": 18, "dynamo": False}
        torch.onnx.export(module, tuple(example.values()), graph, **options)  # type: ignore[arg-type]
    return graph.getvalue()


@torch.no_grad()
def graph_of(module: nn.Module, example: dict[str, Tensor], *others: dict[str, Tensor], free_axes: list[int]) -> bytes:
    """Tracing fixes whatever Python reads of the example, so the graph is tried on `others`, of other sizes."""
    name = type(getattr(module, "head", module)).__name__
    try:
        network = Network(graph := onnx_of(module.eval(), example, free_axes))
        for inputs in others:
            ours, theirs = module(*inputs.values()).numpy(), network(*(t.numpy() for t in inputs.values()))[0]
            if ours.shape != theirs.shape or not np.abs(ours - theirs).max() <= TOLERANCE * (1 + abs(ours).max()):
                raise ValueError("its graph gives other values. Avoid Python branches and loops over its inputs")
    except Exception as error:  # torch's and ONNX Runtime's errors share no narrower base
        raise ModelError(f"{name} cannot be exported to ONNX for a registry: {error}") from error
    return graph


class _LogOdds(nn.Module):
    def __init__(self, head: Head) -> None:
        super().__init__()
        self.head = copy.deepcopy(head).cpu()

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        # The export would drop the inputs that a head ignores.
        return log_odds(self.head(support, membership, queries)) + 0 * (support.sum() + membership.sum())


def head_graph(head: Head, width: int) -> bytes:
    """From `support`, `membership` and `queries`, of any sizes, to each query's log-odds of bona fide."""
    noise = torch.Generator().manual_seed(0)
    episodes = (
        {
            "support": torch.rand(ways * shots, width, generator=noise),
            "membership": torch.eye(ways).repeat(shots, 1),
            "queries": torch.rand(queries, width, generator=noise),
        }
        for ways, shots, queries in ((3, 2, 5), (2, 1, 1), (4, 5, 2))
    )
    return graph_of(_LogOdds(head), *episodes, free_axes=[0, 1])
