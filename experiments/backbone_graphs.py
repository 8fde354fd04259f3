"""Write each backbone's graph without its weights, and the blueprint that makes those again without torch.

Every weight of torch's export must be matched by one that the blueprint makes, so the two networks are the same.
"""

import argparse
import hashlib
import json
import os
import tempfile
import zlib
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import external_data_helper, numpy_helper

from experiments.pinned_backbones import pinned_file, pretrained, write_backbone
from fewpad.runtime.backbones import EFFICIENTNET, MOBILENET, SIGLIP, PinnedBackbone
from fewpad.runtime.weights import GRAPH_FOLDER, OPERATIONS, Blueprint, Place, aligned, read_tensor

BATCH_NORM = ("weight", "bias", "running_mean", "running_var")


def possible_steps(backbone: PinnedBackbone) -> Iterator[tuple[str, list[str]]]:
    state = pretrained(backbone).network.state_dict()
    for name, following in pairwise([*state, ""]):
        norm = [following.removesuffix("weight") + part for part in BATCH_NORM]
        if norm[-1] in state:
            yield "fold_tensorflow" if backbone.architecture.startswith("tf_") else "fold", [name, *norm]
        elif backbone.is_int8 and state[name].ndim == 2:
            yield "quantise", [name]
        elif state[name].is_floating_point():
            yield "copy", [name]


def is_same(ours: NDArray[Any], torchs: NDArray[Any]) -> bool:
    """But for the last bit, in which torch's square root varies with the processor."""
    return (ours.shape, ours.dtype) == (torchs.shape, torchs.dtype) and np.allclose(ours, torchs, 1e-6, 1e-5)


def by_stage(model: onnx.ModelProto) -> list[bytes]:
    """Protocol buffers that follow each other are read as one, so the first few of these are a network too."""
    graph, weights = model.graph, {tensor.name: tensor for tensor in model.graph.initializer}
    parts, left = [], list(graph.node)
    for output in graph.output:
        needed, nodes, later = {output.name}, list[onnx.NodeProto](), list[onnx.NodeProto]()
        for node in reversed(left):
            if is_needed := not needed.isdisjoint(node.output):
                needed.update(node.input)
            (nodes if is_needed else later).insert(0, node)
        left = later
        stage_weights = [weights.pop(name) for node in nodes for name in node.input if name in weights]
        parts.append(onnx.ModelProto(graph=onnx.GraphProto(node=nodes, initializer=stage_weights, output=[output])))
    inputs = onnx.GraphProto(name=graph.name, input=graph.input, value_info=graph.value_info)
    parts[0].MergeFrom(onnx.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import, graph=inputs))
    return [part.SerializeToString() for part in parts]


def write_graph(backbone: PinnedBackbone, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_backbone(backbone, path := Path(scratch, "whole.onnx"))
        model = onnx.load(path)
    wanted = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    offsets: dict[str, int] = {}
    steps, weights = [], bytearray()
    with pinned_file(backbone).open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data_start, size = file.tell(), file.seek(0, os.SEEK_END)
        for operation, names in possible_steps(backbone):
            entries = [header[backbone.prefix + name] for name in names]
            places: list[Place] = [(size - data_start - entry["data_offsets"][0], entry["shape"]) for entry in entries]
            arrays = OPERATIONS[operation](*(read_tensor(file, *place) for place in places))
            matches = [[name for name in wanted if is_same(array, wanted[name])] for array in arrays]
            if all(matches):
                steps.append((operation, places))
                for array, matched in zip(arrays, matches, strict=True):
                    offsets |= dict.fromkeys(matched, len(weights))
                    weights += aligned(array)
        tail_size = max(offset for _, places in steps for offset, _ in places) if backbone.prefix else size
        tail_start = file.seek(size - tail_size)
        tail_sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    file_name = f"{backbone.architecture}-{hashlib.sha256(weights).hexdigest()[:16]}.weights"
    for tensor in model.graph.initializer:
        if tensor.name not in ("mean", "deviation"):
            array = wanted[tensor.name]
            tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
            external_data_helper.set_external_data(tensor, file_name, offsets[tensor.name], array.nbytes)
            tensor.ClearField("raw_data")
    stages = by_stage(model)
    blueprint = Blueprint(
        backbone=backbone,
        tail_start=tail_start,
        tail_size=tail_size,
        tail_sha256=tail_sha256,
        steps=steps,
        file_name=file_name,
        file_crc32=zlib.crc32(weights),
        stage_ends=list(accumulate(map(len, stages))),
    )
    (folder / f"{backbone.architecture}.onnx").write_bytes(b"".join(stages))
    (folder / f"{backbone.architecture}.json").write_text(blueprint.model_dump_json() + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=GRAPH_FOLDER)
    out = parser.parse_args().out
    for pinned in (MOBILENET, EFFICIENTNET, SIGLIP):
        write_graph(pinned, out)
