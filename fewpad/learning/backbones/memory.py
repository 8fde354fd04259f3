"""Refuse a network that cannot fit, before its weights are fetched."""

import gc
from collections.abc import Callable
from pathlib import Path

import psutil
import torch
from torch import nn

from fewpad.errors import ModelError

BYTES_A_WEIGHT = {"frozen": 5, "lora": 6, "full": 18}  # with gradients, AdamW's two moments, and a little room
RoomCheck = Callable[[Callable[[], nn.Module]], None]

CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_room(name: str, training: str, build_without_weights: Callable[[], nn.Module]) -> None:
    with torch.device("meta"):
        weights = sum(parameter.numel() for parameter in build_without_weights().parameters())
    needed, free = weights * BYTES_A_WEIGHT[training], free_memory()
    if needed > free:
        raise ModelError(
            f"{name} has {weights / 1e6:,.0f} million weights and needs about {needed / 1e9:.1f} GB with "
            f"training = {training!r}, but {free / 1e9:.1f} GB is free. Choose a smaller model."
        )


def free_memory() -> int:
    if torch.cuda.is_available():
        gc.collect()  # an earlier network's memory would count as taken
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info()[0]
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else "max"
    available = psutil.virtual_memory().available
    return available if limit == "max" else min(available, int(limit) - psutil.Process().memory_info().rss)
