"""What a training config may say. `docs/training.md` explains each key."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from fewpad.detector.parts import Section
from fewpad.detector.views import EncoderView
from fewpad.discovery import modules_in
from fewpad.errors import ConfigError
from fewpad.extras import require
from fewpad.learning.parts import IMPORT_NAME, built_in, class_named, parameters_of

Share = Annotated[float, Field(ge=0, lt=1)]
Scalar = bool | int | float | str
Settings = TypeVar("Settings", bound=BaseModel)

LIBRARIES = [name[5:] for name in modules_in("fewpad.learning.backbones") if name.startswith("from_")] + ["smolvlm"]
EXTRAS = {"open_clip": ["open_clip"], "transformers": ["transformers"], "smolvlm": ["transformers", "num2words"]}
LIBRARY_OF_HEAD = {"prompts": "open_clip", "label-tokens": "smolvlm", "label-likelihood": "smolvlm"}


def validated(settings_class: type[Settings], table: Mapping[str, Any], origin: str) -> Settings:
    try:
        return settings_class.model_validate(table)
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, fault['loc']))}: "
            + ("there is no such key" if fault["type"] == "extra_forbidden" else fault["msg"])
            for fault in error.errors()
        )
        raise ConfigError(f"{origin}: " + "; ".join(faults).removeprefix(": ").replace("Value error, ", "")) from None


class DataConfig(Section):
    paths: tuple[Path, ...] = ()
    cropped: bool = False
    leave_out: tuple[str, ...] = ()
    most_per_class: PositiveInt | None = None  # of each country


class BackboneConfig(Section):
    library: str = "timm"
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
        if self.library not in LIBRARIES:
            raise ValueError(f"choose a library from {', '.join(LIBRARIES)}")
        if self.stage is not None and self.library != "timm":
            raise ValueError("only a timm backbone has a stage")
        if self.pooling == "native" and self.library != "open_clip":
            raise ValueError("only an open_clip backbone has native pooling")
        if self.library == "smolvlm" and self.training == "full":
            raise ValueError("SmolVLM2's training is 'frozen' or 'lora'")
        return self

    def require_installed(self) -> None:
        require(f"The backbone {self.name}", *EXTRAS.get(self.library, ()))
        require("LoRA", *(["peft"] if self.training == "lora" else []))


class HeadConfig(Section):
    """Any other key is an argument of the head. Of these, a head gets those that it takes."""

    model_config = ConfigDict(extra="allow")

    name: str = "prototypical"
    hidden: PositiveInt = 256
    dropout: Share = 0
    prior_shots: PositiveFloat = 12
    inner_steps: PositiveInt = 5
    inner_rate: PositiveFloat = 0.01
    prompts: dict[str, str] = Field(default_factory=dict)  # by class

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        if self.name not in built_in("heads") and not IMPORT_NAME.fullmatch(self.name):
            raise ValueError(f"choose from {', '.join(built_in('heads'))}, or name a class as module:Class")
        return self

    def arguments(self, classes: int) -> dict[str, Any]:
        """This imports the head."""
        takes, extra = parameters_of(class_named(self.name, "heads")), self.model_extra or {}
        if (unknown := extra.keys() - takes.keys()) and all(p.kind != p.VAR_KEYWORD for p in takes.values()):
            raise ConfigError(f"head.{min(unknown)}: there is no such key for the head {self.name}")
        shared = self.model_dump(exclude_unset=True, exclude={"name"}) | {"classes": classes}
        return {key: value for key, value in shared.items() if key in takes} | extra


class EpisodeConfig(Section):
    shots: PositiveInt | Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)] = 4
    queries: PositiveInt = 21
    ways: int | None = Field(default=None, ge=2)
    bona_fide_only: Share = 0
    attack_shots: PositiveInt | Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)] | None = None
    cross_domain: float = Field(default=0, ge=0, le=1)
    mixed: Share = 0
    wrong_labels: Share = 0


class AugmentationConfig(Section):
    flip: bool = False
    rotation: float = Field(default=0, ge=0, le=180)  # degrees
    colour: float = Field(default=0, ge=0, le=0.5)
    crop: float = Field(default=1, gt=0, le=1)  # the share of each side that is kept

    @property
    def augments(self) -> bool:
        return bool(self.flip or self.rotation or self.colour or self.crop < 1)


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


class Stopping(Section):
    every: PositiveInt = 1  # rounds between validations
    select_by: Literal["eer", "loss", "last"] = "eer"
    patience: PositiveInt = 10  # validations


class FitSettings(TrainingConfig, AugmentationConfig, Stopping):
    """The keyword arguments of `FewShotModel.fit`."""


class ValidationConfig(Stopping):
    countries: tuple[str, ...] = ()  # held out whole. Without any, a share of each country's subjects is
    share: float = Field(default=0.2, gt=0, lt=1)
    most_per_class: PositiveInt = 200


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
        if head in ("prompts", "label-likelihood") and self.training.rounds:
            raise ValueError(f"the head {head} is zero-shot, so training.rounds must be 0")
        if self.training.batch_size == 1 and (library == "timm" or head == "default"):
            raise ValueError("batch normalisation needs a training.batch_size of 2 or more")
        if self.view.kind == "unwarped" and library != "smolvlm":
            raise ValueError("only SmolVLM2 takes unwarped views, which differ in size")
        if set(self.validation.countries) & set(self.data.leave_out):
            raise ValueError("a country that is left out cannot also serve for validation")
        return self

    def parts(self, classes: int) -> list[tuple[str, dict[str, Any]]]:
        """The name and the arguments of the encoder, and of the head."""
        options = self.backbone.model_dump(exclude={"name"}, exclude_unset=True)
        options |= {"backbone": self.backbone.name, "side": self.view.side, "view": self.view.model_dump()}
        encoder = "smolvlm" if self.backbone.library == "smolvlm" else "pooled"
        return [(encoder, options), (self.head.name, self.head.arguments(classes))]

    def fit_settings(self) -> dict[str, Any]:
        return (
            dict(self.training) | dict(self.augmentation) | self.validation.model_dump(include={*Stopping.model_fields})
        )

    def portable(self) -> Self:
        """Without this machine's paths, and whatever else has no bearing on the result."""
        data, training = self.data.model_copy(update={"paths": ()}), self.training.model_copy(update={"workers": 0})
        return self.model_copy(update={"out": None, "search": SearchConfig(), "data": data, "training": training})

    def require_installed(self) -> None:
        self.backbone.require_installed()
        require(f"The head {self.head.name}", *(["learn2learn"] if self.head.name in ("anil", "maml") else []))
