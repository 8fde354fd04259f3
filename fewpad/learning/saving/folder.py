"""The torch half of a model folder: `network.json` says how to build the network, and safetensors hold its weights."""

import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_jsonable_python
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from fewpad.detector.model import FILES, NETWORK_FILE, RUN_FILE
from fewpad.errors import ModelError
from fewpad.files import drafted
from fewpad.learning.parts import IMPORT_NAME, Part, Role, built_in, class_named, name_of
from fewpad.learning.saving.runs import MERGED_FOLDER, Progress, Record, Run
from fewpad.learning.training import checkpoints

if TYPE_CHECKING:
    from fewpad.learning.model import FewShotModel

WEIGHTS_FILE = "network.safetensors"


class PartRecord(BaseModel):
    name: str
    arguments: dict[str, Any]
    not_saved: list[str] = []  # arguments that JSON cannot hold, such as the user's own module

    @classmethod
    def of(cls, part: Part, role: Role) -> "PartRecord":
        record = cls(name=name_of(type(part), role), arguments={})
        for key, value in part.arguments.items():
            try:
                record.arguments[key] = to_jsonable_python(value, inf_nan_mode="constants")
            except PydanticSerializationError:
                record.not_saved.append(key)
        return record

    def built(self, role: Role, given: Mapping[str, Any], allowed: Collection[Any]) -> Any:
        """No code that a folder names is imported unless the user has allowed it."""
        known = {item if isinstance(item, str) else name_of(item, role): item for item in allowed}
        backbone = "" if given else str(self.arguments.get("backbone"))
        named = [self.name] * (self.name not in built_in(role)) + [backbone] * bool(IMPORT_NAME.fullmatch(backbone))
        if unknown := [name for name in named if name not in known]:
            raise ModelError(f"it needs the code {unknown[0]}. If you trust that, load with allow=[{unknown[0]!r}]")
        if set(self.not_saved) - given.keys():
            wanted = "head" if role == "heads" else "backbone"
            raise ModelError(f"it was made with an object of your own. Load with {wanted}=, and a new one like it")
        kind = known.get(self.name, self.name)
        return (class_named(kind, role) if isinstance(kind, str) else kind)(**self.arguments | dict(given))


class NetworkRecord(Record):
    encoder: PartRecord
    head: PartRecord
    fitted_on: dict[str, dict[str, int]]
    progress: Progress

    @classmethod
    def of(cls, model: "FewShotModel") -> "NetworkRecord":
        encoder, head = PartRecord.of(model.encoder, "encoders"), PartRecord.of(model.head, "heads")
        return cls(encoder=encoder, head=head, fitted_on=model.fitted_photos.fitted_on, progress=model.progress)

    @classmethod
    def in_folder(cls, folder: Path) -> "NetworkRecord":
        if (folder / NETWORK_FILE).exists():
            return cls.read(folder / NETWORK_FILE)
        if not (folder / RUN_FILE).exists():
            raise ModelError(f"{folder} holds no network to train: it has no {NETWORK_FILE}.")
        if (run := Run.load(folder)).progress is None:
            raise ModelError(f"The training in {folder} has not finished. Run it again, and it will go on.")
        # Beside model format 3 there is only the config, and of a merged backbone no adapters.
        if run.config.head.name not in built_in("heads"):
            raise ModelError(f"{folder} lacks its {NETWORK_FILE}.")
        torch.manual_seed(run.config.training.seed)  # and frozen weights that were random are drawn again
        encoder, head = (PartRecord(name=name, arguments=given) for name, given in run.config.parts(len(run.classes)))
        if (merged := folder / MERGED_FOLDER).is_dir():
            encoder.arguments |= {"backbone": str(merged), "training": "frozen", "pretrained": True}
        return cls(encoder=encoder, head=head, fitted_on=run.fitted_on, progress=run.progress)


def require_ours(folder: Path) -> None:
    names = {path.name for path in folder.glob("[!.]*")}
    if folder.is_file() or (names and not names & {NETWORK_FILE, WEIGHTS_FILE, RUN_FILE, checkpoints.FILE_NAME}):
        raise ModelError(f"{folder} exists, and is not the folder of a saved network. Choose another folder.")


def write_network(model: "FewShotModel", folder: Path) -> None:
    """What was made of the earlier weights goes first, so a crash leaves no mix of two models."""
    record = NetworkRecord.of(model)
    for name in (*reversed(FILES), NETWORK_FILE):
        (folder / name).unlink(missing_ok=True)
    if Path(str(record.encoder.arguments.get("backbone"))).resolve() != (folder / MERGED_FOLDER).resolve():
        shutil.rmtree(folder / MERGED_FOLDER, ignore_errors=True)
    with drafted(folder / WEIGHTS_FILE) as draft:
        save_file(model.learned(), draft)
    model.fitted_photos.write(folder)
    record.write(folder / NETWORK_FILE)


def read_weights(model: "FewShotModel", folder: Path) -> None:
    try:
        missing, extra = model.load_state_dict(load_file(folder / WEIGHTS_FILE), strict=False)
        trainable = {name for name, weight in model.named_parameters() if weight.requires_grad}
        if lacking := set(missing) & (model.learned().keys() if (folder / NETWORK_FILE).exists() else trainable):
            raise RuntimeError(f"it lacks {min(lacking)}")
        if extra:
            raise RuntimeError(f"the network has no {extra[0]}")
    except (OSError, SafetensorError, RuntimeError) as error:
        raise ModelError(f"{folder / WEIGHTS_FILE} is damaged, or does not fit its network: {error}") from error
