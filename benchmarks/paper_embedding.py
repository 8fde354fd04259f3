"""The few-shot paper's embedding before any training: EfficientNetV2-B0 at 224 px, average and maximum pooled."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch

from experiments.pinned_backbones import pretrained
from fewpad.arrays import Floats
from fewpad.imaging.decode import decode
from fewpad.imaging.geometry import resized
from fewpad.progress import tracked
from fewpad.runtime.backbones import EFFICIENTNET

_network = cache(lambda: pretrained(EFFICIENTNET))


@torch.no_grad()
def paper_embeddings(paths: Sequence[Path]) -> Floats:
    stages, rows = _network(), []
    for path in tracked(paths, "Paper's embedding"):
        last_stage = stages(torch.tensor(resized(decode(path), (224, 224)))[None])[-1]
        maps = stages.network.bn2(stages.network.conv_head(last_stage))[0]
        rows.append(torch.cat([maps.mean((1, 2)), maps.amax((1, 2))]).numpy())
    return np.stack(rows)
