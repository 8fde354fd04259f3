"""Everything that a killed run needs to resume, in one safetensors file that is replaced whole."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from fewpad.errors import ConfigError, ModelError
from fewpad.files import drafted
from fewpad.learning.training.progress import Progress

FILE_NAME = "checkpoint.safetensors"

Weights = dict[str, Tensor]


def save_checkpoint(folder: Path, groups: Mapping[Any, Weights], progress: Progress, identity: str = "") -> None:
    """`groups` holds the weights of the `network`, the `best` so far, and the optimiser's state by number."""
    tensors = {f"{group}/{name}": value.contiguous() for group, held in groups.items() for name, value in held.items()}
    with drafted(folder / FILE_NAME) as draft:
        save_file(tensors, draft, {"progress": progress.model_dump_json(), "identity": identity})


def resume(folder: Path, model: nn.Module, optimiser: torch.optim.Optimizer, identity: str) -> tuple[Weights, Progress]:
    """Load any checkpoint into the model and the optimiser. Returns the best weights so far, and the progress."""
    if not (path := folder / FILE_NAME).exists():
        return {}, Progress()
    groups: dict[str, Weights] = defaultdict(dict)
    try:
        for key, value in load_file(path).items():
            group, _, name = key.partition("/")
            groups[group][name] = value
        with safe_open(path, "pt") as file:
            stated = file.metadata()
    except SafetensorError as error:
        raise ModelError(f"{path} is damaged ({error}). Delete it to train from the start.") from error
    if stated.get("identity") not in (None, "", identity):
        raise ConfigError(f"{folder} holds a run with another model, photos or settings. Choose another folder.")
    model.load_state_dict(groups.pop("network"), strict=False)
    best = groups.pop("best", {})
    optimiser.load_state_dict(optimiser.state_dict() | {"state": {int(key): held for key, held in groups.items()}})
    # Fused AdamW needs a weight and its moments to have the same strides, as with channels-last weights.
    for weight, state in optimiser.state.items():
        state |= {name: torch.empty_like(weight).copy_(value) for name, value in state.items() if value.ndim}
    return best, Progress.model_validate_json(stated["progress"])
