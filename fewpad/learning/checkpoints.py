"""Everything that a killed run needs to go on, in one safetensors file that is replaced whole."""

from collections import defaultdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from fewpad.errors import ModelError
from fewpad.files import drafted
from fewpad.learning.network import FewShotNetwork
from fewpad.learning.runs import Progress

FILE_NAME = "checkpoint.safetensors"

Weights = dict[str, Tensor]


def save_checkpoint(
    folder: Path, network: FewShotNetwork, optimiser: torch.optim.Optimizer, best: Weights, progress: Progress
) -> None:
    groups = {"network": network.learned(), "best": best, **optimiser.state_dict()["state"]}
    tensors = {f"{group}/{name}": value.contiguous() for group, own in groups.items() for name, value in own.items()}
    with drafted(folder / FILE_NAME) as draft:
        save_file(tensors, draft, {"progress": progress.model_dump_json()})


def resume(folder: Path, network: FewShotNetwork, optimiser: torch.optim.Optimizer) -> tuple[Weights, Progress]:
    """Gives the best weights so far too."""
    path = folder / FILE_NAME
    if not path.exists():
        return {}, Progress()
    groups: dict[str, Weights] = defaultdict(dict)
    try:
        for key, value in load_file(path).items():
            group, _, name = key.partition("/")
            groups[group][name] = value
        with safe_open(path, "pt") as file:
            progress = Progress.model_validate_json(file.metadata()["progress"])
    except SafetensorError as error:
        raise ModelError(f"{path} is damaged ({error}). Delete it to train from the start.") from error
    network.load_state_dict(groups.pop("network"), strict=False)
    best = groups.pop("best", {})
    optimiser.load_state_dict(optimiser.state_dict() | {"state": {int(key): own for key, own in groups.items()}})
    # The fused optimiser reads a weight and its moments in step, so they must lie alike in memory.
    for weight, state in optimiser.state.items():
        state |= {name: torch.empty_like(weight).copy_(value) for name, value in state.items() if value.ndim}
    return best, progress
