"""The torch half of a model folder: `network.json` says how to build the network, and safetensors hold its weights."""

import shutil
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save

from fewpad.data.fitted_photos import FittedPhotos
from fewpad.detector.model import FILES, NETWORK_FILE, RUN_FILE
from fewpad.errors import ModelError
from fewpad.files import write_shared
from fewpad.learning.network import FewShotNetwork
from fewpad.learning.parts import PartRecord
from fewpad.learning.saving.runs import Record
from fewpad.learning.training import checkpoints
from fewpad.learning.training.progress import Progress

MERGED_FOLDER = "merged"
WEIGHTS_FILE = "network.safetensors"


class NetworkRecord(Record):
    encoder: PartRecord
    head: PartRecord
    fitted_on: dict[str, dict[str, int]]
    progress: Progress
    why_no_registry: str = ""


def require_ours(folder: Path) -> None:
    names = {path.name for path in folder.glob("[!.]*")}
    if folder.is_file() or (names and not names & {NETWORK_FILE, WEIGHTS_FILE, RUN_FILE, checkpoints.FILE_NAME}):
        raise ModelError(f"{folder} exists, and is not the folder of a saved network. Choose another folder.")


def write_network(model: FewShotNetwork, folder: Path, fitted_photos: FittedPhotos, progress: Progress) -> None:
    """Files derived from the earlier weights are deleted first, so that a crash leaves no mix of two models."""
    record = NetworkRecord(
        encoder=PartRecord.of(model.encoder, "encoders"),
        head=PartRecord.of(model.head, "heads"),
        fitted_on=fitted_photos.fitted_on,
        progress=progress,
        why_no_registry=model.why_no_registry,
    )
    for name in (*reversed(FILES), NETWORK_FILE):
        (folder / name).unlink(missing_ok=True)
    if Path(str(record.encoder.arguments.get("backbone"))).resolve() != (folder / MERGED_FOLDER).resolve():
        shutil.rmtree(folder / MERGED_FOLDER, ignore_errors=True)
    write_shared(folder / WEIGHTS_FILE, save(model.learned()))
    fitted_photos.write(folder)
    record.write(folder / NETWORK_FILE)


def read_weights(model: FewShotNetwork, folder: Path) -> None:
    try:
        missing, extra = model.load_state_dict(load_file(folder / WEIGHTS_FILE), strict=False)
        trainable = {name for name, weight in model.named_parameters() if weight.requires_grad}
        if lacking := set(missing) & (model.learned().keys() if (folder / NETWORK_FILE).exists() else trainable):
            raise RuntimeError(f"it lacks {min(lacking)}")
        if extra:
            raise RuntimeError(f"the network has no {extra[0]}")
    except (OSError, SafetensorError, RuntimeError) as error:
        raise ModelError(f"{folder / WEIGHTS_FILE} is damaged, or does not fit its network: {error}") from error
