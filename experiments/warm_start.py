"""Fine-tune a shipped network: its ONNX graph is the only checkpoint that is kept."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

KERNEL_RMS = 0.08  # about what training leaves, so that a learning rate means the same as it did


def convolutions_in(graph: bytes) -> list[tuple[Tensor, Tensor]]:
    """Each kernel and bias, in the order in which they run. Batch normalisation is folded into them."""
    model = onnx.load_from_string(graph)
    stored = {tensor.name: numpy_helper.to_array(tensor).astype(np.float32) for tensor in model.graph.initializer}

    def values(name: str) -> Tensor:
        return torch.tensor(stored[name] if name in stored else stored[f"{name}.bytes"] * stored[f"{name}.steps"])

    return [(values(node.input[1]), values(node.input[2])) for node in model.graph.node if node.op_type == "Conv"]


@torch.no_grad()
def unfold(layers: Sequence[nn.Module], weights: Sequence[tuple[Tensor, Tensor]], run: Callable[[], object]) -> None:
    """Give each layer its folded weights. A layer is a convolution, or starts with one and its normalisation.

    `run` passes a typical batch through the network. Its statistics set each normalisation so that it changes nothing.
    """
    hooks = []
    for layer, (kernel, bias) in zip(layers, weights, strict=True):
        if isinstance(layer, nn.Conv2d):
            layer.load_state_dict({"weight": kernel, "bias": bias})
            continue
        convolution, normalisation, *_ = layer.children()
        scale = kernel.square().mean((1, 2, 3)).sqrt() / KERNEL_RMS + 1e-6
        convolution.load_state_dict({"weight": kernel / scale[:, None, None, None]})

        def undo(module: nn.Module, inputs: tuple[Tensor], scale: Tensor = scale, bias: Tensor = bias) -> None:
            variance, mean = torch.var_mean(inputs[0].float(), (0, 2, 3))
            state = {"weight": scale * (variance + 1e-5).sqrt(), "bias": scale * mean + bias}
            module.load_state_dict(state | {"running_mean": mean, "running_var": variance}, strict=False)

        hooks.append(normalisation.register_forward_pre_hook(undo))
    run()
    for hook in hooks:
        hook.remove()
