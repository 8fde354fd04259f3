"""The JSON records of a model folder, and that of a run: the config and the photos that it began with."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from fewpad.detector.model import RUN_FILE
from fewpad.errors import ModelError
from fewpad.files import write_shared
from fewpad.learning.config import Config
from fewpad.learning.training.progress import Progress
from fewpad.legacy.records import upgraded_record

FORMAT_VERSION = 2


class Record(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    format_version: int = FORMAT_VERSION

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            record = cls.model_validate(upgraded_record(json.loads(path.read_bytes())))
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise ModelError(f"{path} is damaged, or comes from a newer fewpad: {error}") from error
        if record.format_version > FORMAT_VERSION:
            raise ModelError(f"{path.parent} was trained by a newer fewpad. Upgrade fewpad to use it.")
        return record

    def write(self, path: Path) -> None:
        write_shared(path, self.model_dump_json(indent=1).encode() + b"\n")


class Run(Record):
    config: Config
    classes: tuple[str, ...]
    fitted_on: dict[str, dict[str, int]]  # photos by domain and class, those for validation included
    listing: str  # a digest of the labelled photos
    progress: Progress | None = None  # once it has finished

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.read(folder / RUN_FILE)
