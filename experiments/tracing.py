"""Export the shipped networks by tracing, which gives the small, plain graphs that they were published as."""

import io
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fewpad.errors import ModelError
from fewpad.runtime.networks import Network

TOLERANCE = 1e-2  # as a share of the largest output


@torch.no_grad()
def onnx_of(module: nn.Module, example: dict[str, Tensor], free_axes: list[int]) -> bytes:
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
