"""Torch modules as ONNX, which a registry runs with no torch and none of the user's code."""

import logging
import math
import warnings
from typing import Any

import numpy as np
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass, NameFixPass
from onnxscript import opset18
from torch import Tensor, nn

from fewpad.errors import ModelError
from fewpad.runtime.networks import Network

TOLERANCE = 1e-2  # as a share of the largest output


def _cdist(first: Any, second: Any, p: float = 2.0, compute_mode: int | None = None) -> Any:
    """`torch.cdist`, which most prototypical heads call and torch's exporter cannot translate."""
    op: Any = opset18
    gaps = op.Abs(op.Sub(op.Unsqueeze(first, [-2]), op.Unsqueeze(second, [-3])))
    if math.isinf(p):
        return op.ReduceMax(gaps, [-1], keepdims=0)
    return op.Pow(op.ReduceSum(op.Pow(gaps, float(p)), [-1], keepdims=0), 1 / p)


@torch.no_grad()
def onnx_of(module: nn.Module, example: dict[str, Tensor], free_axes: dict[str, list[int]]) -> bytes:
    """`free_axes` are those of each input whose size may vary."""
    shapes = tuple(dict.fromkeys(free_axes.get(name, []), torch.export.Dim.AUTO) for name in example)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    # Its optimiser would drop `+ 1e-8` as if it were `+ 0`. ONNX Runtime optimises a graph when it loads it.
    with warnings.catch_warnings(action="ignore"):
        program: Any = torch.onnx.export(
            module.eval(),
            tuple(example.values()),
            input_names=list(example),
            dynamic_shapes=shapes,
            custom_translation_table={torch.ops.aten._cdist_forward.default: _cdist},
            verbose=False,
            optimize=False,
        )
    NameFixPass()(program.model)  # or a buffer named `mean` would clash with the operation
    ClearMetadataAndDocStringPass()(program.model)  # it holds the paths of this machine's source files
    return program.model_proto.SerializeToString()


@torch.no_grad()
def checked_onnx(
    name: str, module: nn.Module, examples: list[dict[str, Tensor]], free_axes: dict[str, list[int]]
) -> bytes:
    """Export on the first example, and test on the others, since tracing freezes Python's branches and loops."""
    try:
        network = Network(graph := onnx_of(module, examples[0], free_axes))
        for inputs in examples[1:]:
            ours, theirs = module(*inputs.values()).numpy(), network(*(t.numpy() for t in inputs.values()))[0]
            if ours.shape != theirs.shape or not np.abs(ours - theirs).max() <= TOLERANCE * (1 + abs(ours).max()):
                raise ValueError("its graph gives other values")
    except Exception as error:  # torch's and ONNX Runtime's errors share no narrower base
        cause = str(error.__cause__ or error).strip().splitlines()[0].rstrip(".")
        advice = "Use only operations that ONNX has, `.shape` in place of `len`, and no branch or loop on an input."
        raise ModelError(f"{name} cannot be exported to ONNX for a registry: {cause}. {advice}") from error
    return graph
