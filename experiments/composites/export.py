"""The trained networks as the two graphs of a model folder."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from experiments.composites.network import GRAINS, INPUTS, RegionComparer, RegionEncoder
from experiments.tracing import graph_of
from fewpad.detector.composite_networks import REGIONS_FILE, SEAMS_FILE
from fewpad.learning.presets.shipped import COMPOSITE_SETTINGS

MIN_PACKED = 2000  # values: the first and last kernels stay exact


def export(encoder: RegionEncoder, comparer: RegionComparer, folder: Path) -> None:
    settings = COMPOSITE_SETTINGS
    width, height = settings.view
    view = {"view": torch.randn(1, height, width, INPUTS), "grain": torch.randn(1, height // 4, width // 4, GRAINS)}
    example, other = (
        {"query": torch.randn(1, *settings.grid), "shots": torch.randn(1, count, *settings.grid)} for count in (4, 1)
    )
    (folder / REGIONS_FILE).write_bytes(packed(graph_of(encoder, view, view, free_axes=[])))
    (folder / SEAMS_FILE).write_bytes(packed(graph_of(comparer, example, other, free_axes=[1])))


def packed(graph: bytes) -> bytes:
    """With its kernels stored as bytes. ONNX Runtime turns them into floats once, when it loads the graph."""
    model = onnx.load_from_string(graph)
    for tensor in list(model.graph.initializer):
        kernel, name = numpy_helper.to_array(tensor), tensor.name
        if kernel.ndim == 4 and kernel.size >= MIN_PACKED:
            steps = (np.abs(kernel).max(axis=(1, 2, 3), keepdims=True) / 127 + 1e-12).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(np.round(kernel / steps).astype(np.int8), f"{name}.bytes"))
            model.graph.initializer.append(numpy_helper.from_array(steps, f"{name}.steps"))
            model.graph.node.insert(0, helper.make_node("Mul", [f"{name}.floats", f"{name}.steps"], [name]))
            model.graph.node.insert(
                0, helper.make_node("Cast", [f"{name}.bytes"], [f"{name}.floats"], to=onnx.TensorProto.FLOAT)
            )
    return model.SerializeToString()
