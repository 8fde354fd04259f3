"""What a training config may say. `docs/training.md` explains each key."""

import pkgutil
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from fewpad.classes import BONA_FIDE
from fewpad.detector.features import EncoderView
from fewpad.detector.settings import Section
from fewpad.extras import require
from fewpad.learning.presets.recipes import TILE_VIEW

Share = Annotated[float, Field(ge=0, lt=1)]
Scalar = bool | int | float | str

HEADS = sorted(m.name.replace("_", "-") for m in pkgutil.iter_modules([str(Path(__file__).parent / "heads")]))
LIBRARIES = {
    "timm": (),
    "open_clip": ("open_clip",),
    "transformers": ("transformers",),
    "smolvlm": ("transformers", "num2words"),
}
LIBRARY_OF_HEAD = {"prompts": "open_clip", "label-tokens": "smolvlm", "label-likelihood": "smolvlm"}


def _known_head(name: str) -> str:
    if name not in HEADS:
        raise ValueError(f"choose from {', '.join(HEADS)}")
    return name


class DataConfig(Section):
    paths: tuple[Path, ...] = ()
    cropped: bool = False
    leave_out: tuple[str, ...] = ()
    most_per_class: PositiveInt | None = None  # of each country


class BackboneConfig(Section):
    library: Literal["timm", "open_clip", "transformers", "smolvlm"] = "timm"
    name: str = "tf_efficientnetv2_b0.in1k"
    pretrained: bool = True
    stage: NonNegativeInt | None = None  # timm's feature level to stop at
    pooling: Literal["avg+max", "texture", "avg", "native"] = "avg+max"
    training: Literal["frozen", "lora", "full"] = "full"
    lora_rank: PositiveInt = 8
    lora_alpha: PositiveInt = 16
    lora_dropout: Share = 0
    prompt: str | None = Field(default=None, min_length=1)  # a config file may name a `prompt_file` instead
    split_images: bool = True

    @model_validator(mode="after")
    def _fits_its_library(self) -> Self:
        if self.stage is not None and self.library != "timm":
            raise ValueError("only a timm backbone has a stage")
        if self.pooling == "native" and self.library != "open_clip":
            raise ValueError("only an open_clip backbone has native pooling")
        if self.library == "smolvlm" and self.training == "full":
            raise ValueError("SmolVLM2's training is 'frozen' or 'lora'")
        return self


class HeadConfig(Section):
    name: Annotated[str, AfterValidator(_known_head)] = "prototypical"
    hidden: PositiveInt = 256
    dropout: Share = 0
    prior_shots: PositiveFloat = 12
    inner_steps: PositiveInt = 5
    inner_rate: PositiveFloat = 0.01
    prompts: dict[str, str] = Field(default_factory=dict)  # by class


class EpisodeConfig(Section):
    shots: PositiveInt = 4
    queries: PositiveInt = 21
    ways: int | None = Field(default=None, ge=2)


class AugmentationConfig(Section):
    flip: bool = False
    rotation: float = Field(default=0, ge=0, le=180)  # degrees
    colour: float = Field(default=0, ge=0, le=0.5)
    crop: float = Field(default=1, gt=0, le=1)  # the share of each side that is kept

    @property
    def is_off(self) -> bool:
        return self == AugmentationConfig()


class TrainingConfig(Section):
    rounds: NonNegativeInt = 100
    steps: PositiveInt | Literal["epoch"] = 200  # in a round
    batch_size: int = Field(default=32, ge=1)
    accumulation: PositiveInt = 1  # batches or episodes in a step
    learning_rate: PositiveFloat = 5e-4
    head_learning_rate: PositiveFloat | None = None
    weight_decay: NonNegativeFloat = 0.01
    schedule: Literal["constant", "cosine"] = "constant"
    warm_up: Share = 0
    label_smoothing: Share = 0
    class_weights: bool = True
    mixed_precision: bool = True  # on CUDA
    workers: NonNegativeInt = 0
    seed: NonNegativeInt = 0


class ValidationConfig(Section):
    countries: tuple[str, ...] = ()  # held out whole. Without any, a share of each country's subjects is
    share: float = Field(default=0.2, gt=0, lt=1)
    most_per_class: PositiveInt = 200
    every: PositiveInt = 1  # rounds
    select_by: Literal["eer", "loss", "last"] = "eer"
    patience: PositiveInt = 10  # validations


class Range(Section):
    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("low must not exceed high, and on a log scale must be above 0")
        return self


class SearchConfig(Section):
    space: dict[str, Range | Annotated[list[Scalar], Field(min_length=1)]] = Field(default_factory=dict)
    trials: PositiveInt = 20
    runs: PositiveInt = 1  # of each trial, with different seeds
    rounds: PositiveInt | None = None  # in a trial. If given, the best trial is trained again at full length


class Config(Section):
    out: Path | None = None
    data: DataConfig = DataConfig()
    view: EncoderView = EncoderView()
    backbone: BackboneConfig = BackboneConfig()
    head: HeadConfig = HeadConfig()
    episodes: EpisodeConfig = EpisodeConfig()
    augmentation: AugmentationConfig = AugmentationConfig()
    training: TrainingConfig = TrainingConfig()
    validation: ValidationConfig = ValidationConfig()
    search: SearchConfig = SearchConfig()

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        library, head = self.backbone.library, self.head.name
        if LIBRARY_OF_HEAD.get(head, library) != library:
            raise ValueError(f"the head {head} needs a backbone from {LIBRARY_OF_HEAD[head]}")
        if head == "prompts" and (BONA_FIDE not in self.head.prompts or len(self.head.prompts) < 2):
            raise ValueError(f"head.prompts needs a prompt for {BONA_FIDE} and for at least one attack")
        if head == "prompts" and self.backbone.pooling != "native":
            raise ValueError("the head prompts needs native pooling")
        if head in ("prompts", "label-likelihood") and self.training.rounds:
            raise ValueError(f"the head {head} is zero-shot, so training.rounds must be 0")
        if self.training.batch_size == 1 and (library == "timm" or head == "default"):
            raise ValueError("batch normalisation needs a training.batch_size of 2 or more")
        if self.view.kind == "unwarped" and library != "smolvlm":
            raise ValueError("only SmolVLM2 takes unwarped views, which differ in size")
        if head == "maml" and (library == "smolvlm" or self.backbone.training == "frozen"):
            raise ValueError("MAML adapts an image backbone that is not frozen; choose anil instead")
        if set(self.validation.countries) & set(self.data.leave_out):
            raise ValueError("a country that is left out cannot also serve for validation")
        return self

    @property
    def encoder_view(self) -> EncoderView:
        """Tiles lie where the presets' do, unless the config places them."""
        needs_places = self.view.kind == "tiles" and not self.view.sets
        return self.view.model_copy(update={"sets": TILE_VIEW.sets}) if needs_places else self.view

    def require_installed(self) -> None:
        require(f"The backbone {self.backbone.name}", *LIBRARIES[self.backbone.library])
        require("LoRA", *(["peft"] if self.backbone.training == "lora" else []))
        require(f"The head {self.head.name}", *(["learn2learn"] if self.head.name in ("anil", "maml") else []))
