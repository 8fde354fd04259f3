"""The records of a training: how far it has come, and the config and photos that it began with."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from fewpad.detector.model import RUN_FILE
from fewpad.errors import ModelError
from fewpad.files import write_whole
from fewpad.learning.config import Config

MERGED_FOLDER = "merged"


class Validation(BaseModel):
    round: int
    training_loss: float
    eer: float
    loss: float


class Progress(BaseModel):
    step: int = 0
    processes: int = 1
    seconds: float = 0
    views: int = 0  # that the network has been trained on, repeats included
    losses: list[float] = []  # of each step since the last validation
    history: list[Validation] = []
    best: Validation | None = None


class Record(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    format_version: int = 1

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            record = cls.model_validate_json(path.read_bytes())
        except (OSError, ValidationError) as error:
            raise ModelError(f"{path} is damaged, or comes from a newer fewpad: {error}") from error
        if record.format_version > 1:
            raise ModelError(f"{path.parent} was trained by a newer fewpad. Upgrade fewpad to use it.")
        return record

    def write(self, path: Path) -> None:
        write_whole(path, self.model_dump_json(indent=1).encode() + b"\n")


class Run(Record):
    config: Config
    classes: tuple[str, ...]
    fitted_on: dict[str, dict[str, int]]  # photos by domain and class, those for validation included
    listing: str  # a digest of the labelled photos
    progress: Progress | None = None  # once it has finished

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.read(folder / RUN_FILE)
