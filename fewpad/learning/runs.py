"""A training run's folder: its record, and the weights that it chose."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from fewpad.detector.model import RUN_FILE
from fewpad.errors import ModelError
from fewpad.files import write_whole
from fewpad.learning.config import Config, SearchConfig

NETWORK_FILE = "network.safetensors"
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
    losses: list[float] = []  # since the last validation
    history: list[Validation] = []
    best: Validation | None = None


class Run(BaseModel):
    format_version: int = 1
    config: Config
    classes: tuple[str, ...]
    fitted_on: dict[str, dict[str, int]]  # photos by domain and class, those for validation included
    listing: str  # a digest of the labelled photos
    progress: Progress | None = None  # once it has finished

    @classmethod
    def load(cls, folder: Path) -> "Run":
        try:
            run = cls.model_validate_json((folder / RUN_FILE).read_bytes())
        except (OSError, ValidationError) as error:
            raise ModelError(f"{folder / RUN_FILE} is damaged, or comes from a newer fewpad: {error}") from error
        if run.format_version > 1:
            raise ModelError(f"{folder} was trained by a newer fewpad. Upgrade fewpad to use it.")
        return run

    def save(self, folder: Path) -> None:
        write_whole(folder / RUN_FILE, self.model_dump_json(indent=1).encode() + b"\n")


def portable(config: Config) -> Config:
    """Without this machine's paths, and whatever else has no bearing on the result."""
    return config.model_copy(
        update={
            "out": None,
            "search": SearchConfig(),
            "data": config.data.model_copy(update={"paths": ()}),
            "training": config.training.model_copy(update={"workers": 0}),
        }
    )
