"""Load the network of a finished run."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from fewpad.errors import ModelError
from fewpad.learning.config_files import changed
from fewpad.learning.network import FewShotNetwork
from fewpad.learning.runs import MERGED_FOLDER, NETWORK_FILE, Run


def load_network(folder: Path) -> FewShotNetwork:
    run = Run.load(folder)
    if run.progress is None:
        raise ModelError(f"The training in {folder} has not finished. Run it again, and it will go on.")
    config, is_merged = run.config, (folder / MERGED_FOLDER).is_dir()
    if is_merged:
        merged = {"backbone.name": str(folder / MERGED_FOLDER), "backbone.training": "frozen"}
        config = changed(config, merged | {"backbone.pretrained": True})
    network = FewShotNetwork(config, run.classes, will_train=False)
    try:
        weights = load_file(folder / NETWORK_FILE)
        network.load_state_dict({name: weights[name] for name in network.learned()}, strict=False)
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise ModelError(f"{folder / NETWORK_FILE} is damaged, or does not fit its backbone: {error!r}") from error
    return network.to("cuda" if torch.cuda.is_available() else "cpu")
