"""Refuse a network that cannot fit, before its weights are fetched."""

import gc
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
import torch
from torch import nn

from fewpad.errors import ModelError
from fewpad.learning.config import BackboneConfig

BYTES_A_WEIGHT = {"frozen": 5, "lora": 6, "full": 18}  # with gradients, AdamW's two moments, and a little room
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_room(config: BackboneConfig, build_without_weights: Callable[[], nn.Module]) -> Any:
    """Gives the network without weights. Under `no_grad` it is taken that it will not be trained."""
    level, training = logging.root.manager.disable, config.training if torch.is_grad_enabled() else "frozen"
    logging.disable(logging.WARNING)  # open_clip would report that the model has no pretrained weights
    try:
        with torch.device("meta"):
            outline = build_without_weights()
    finally:
        logging.disable(level)
    weights = sum(parameter.numel() for parameter in outline.parameters())
    needed, free = weights * BYTES_A_WEIGHT[training], free_memory()
    if needed > free:
        raise ModelError(
            f"{config.name} has {weights / 1e6:,.0f} million weights and needs about {needed / 1e9:.1f} GB with "
            f"training = {training!r}, but {free / 1e9:.1f} GB is free. Choose a smaller model."
        )
    return outline


def free_memory() -> int:
    if torch.cuda.is_available():
        gc.collect()  # an earlier network's memory would count as taken
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info()[0]
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else "max"
    available = psutil.virtual_memory().available
    return available if limit == "max" else min(available, int(limit) - psutil.Process().memory_info().rss)
