"""What only loads the model folders of earlier releases into torch. `fewpad.legacy` must not import torch."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fewpad.detector.model import NETWORK_FILE, RUN_FILE, Model
from fewpad.errors import ModelError
from fewpad.learning.encoders import PresetEncoder
from fewpad.learning.heads import Head
from fewpad.learning.parts import PartRecord, built_in
from fewpad.learning.saving.folder import MERGED_FOLDER, NetworkRecord
from fewpad.learning.saving.runs import Run
from fewpad.legacy.prototypical import PrototypicalScoring


class Format4Head(Head):
    """The head of a model that `fewpad fit` made in 0.2.0. It scores as it did, and has nothing left to train."""

    needs_shots = False
    is_binary = True

    def __init__(self, model: Model, scoring: PrototypicalScoring) -> None:
        super().__init__()
        self._weights, self._scoring, self.arguments = model.weights, scoring, {}

    def forward(self, support: Tensor, membership: Tensor, queries: Tensor) -> Tensor:
        arrays = (tensor.numpy(force=True) for tensor in (support, membership, queries))
        odds = self._scoring.trained_log_odds(self._weights, *arrays)
        return queries.new_tensor(np.stack([odds, 0 * odds], axis=1))


def parts_of_format_4(model: Model) -> tuple[PresetEncoder, Head] | None:
    if not isinstance(scoring := model.settings.scoring, PrototypicalScoring):
        return None
    encoder = PresetEncoder(model)
    return encoder, Format4Head(model, scoring)


def network_record(folder: Path) -> NetworkRecord:
    """The folder's `network.json`. A run of 0.1.0 has none, so there it is derived from the config."""
    if (folder / NETWORK_FILE).exists():
        return NetworkRecord.read(folder / NETWORK_FILE)
    if not (folder / RUN_FILE).exists():
        raise ModelError(f"{folder} holds no network to train: it has no {NETWORK_FILE}.")
    if (run := Run.load(folder)).progress is None:
        raise ModelError(f"The training in {folder} has not finished. Run it again, and it will go on.")
    if run.config.head.name not in built_in("heads"):
        raise ModelError(f"{folder} lacks its {NETWORK_FILE}.")
    torch.manual_seed(run.config.training.seed)  # so that frozen weights that were random are drawn again
    encoder, head = (PartRecord(name=name, arguments=given) for name, given in run.config.parts(len(run.classes)))
    if (merged := folder / MERGED_FOLDER).is_dir():  # it kept no adapters beside a merged backbone
        encoder.arguments |= {"backbone": str(merged), "training": "frozen", "pretrained": True}
    return NetworkRecord(encoder=encoder, head=head, fitted_on=run.fitted_on, progress=run.progress)
