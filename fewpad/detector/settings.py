"""The contents of `model.json`."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from fewpad.decision import Policy
from fewpad.detector.backbones import EFFICIENTNET, Backbone
from fewpad.detector.features import ContextView, EncoderView, LayoutView, TileView

FORMAT_VERSION, OLDEST_FORMAT = 4, 3


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Cue(Section):
    """One kind of evidence. Its value is in deviations from the country's typical bona fide photo."""

    weight: float = Field(gt=0)
    # How many shots the model's idea of the bona fide level is worth against a country's own.
    # At 0 the level differs too much between designs to be guessed, and without shots the cue is silent.
    level_shots: float = Field(default=0, ge=0)
    # The same for the direction of attacks. None: the shots do not turn it.
    direction_shots: float | None = Field(default=None, gt=0)


class Scale(Section):
    """The tile network's output on bona fide images."""

    level: float
    deviation: float = Field(gt=0)


class ThresholdRule(Section):
    """How far below its typical bona fide photo a country still accepts, in deviations."""

    allowance: float = Field(gt=0)  # without attack shots
    allowance_shots: float = Field(gt=0)  # what that is worth against attack shots
    gap_share: float = Field(gt=0, lt=1)  # of the way from the bona fide shots to the nearest species
    least: float = Field(gt=0)
    most: float = Field(gt=0)  # so that glaring attack shots do not open the door to subtler attacks


class Thresholds(Section):
    """A rule for each kind of photo."""

    frame: ThresholdRule
    crop: ThresholdRule
    patch: ThresholdRule
    specimen_allowance: float = Field(gt=0)


class Recipe(Section):
    """What the frozen backbones look at, and how their cues are weighed."""

    tiles: TileView
    context: ContextView
    photo_cues: dict[str, Cue]  # "tiles", or the name of a feature
    patch_cue: Cue  # the only cue of an image too small to have a context
    thresholds: Thresholds

    @model_validator(mode="after")
    def _judges_without_shots(self) -> Self:
        if not self.patch_cue.level_shots or (
            self.photo_cues and not any(c.level_shots for c in self.photo_cues.values())
        ):
            raise ValueError("the patch cue and one photo cue need level_shots above 0")
        return self


class CueSettings(Recipe):
    photo_scale: Scale | None  # None for a model that was fitted on patches alone
    patch_scale: Scale


class TrainedSettings(Section):
    view: EncoderView
    head: str
    deviation: float = Field(gt=0)  # of its log-odds within a class


class Settings(Section):
    """A model has fitted cues or a trained network."""

    format_version: int = FORMAT_VERSION
    name: str
    fitted_on: dict[str, dict[str, int]]  # photos by domain and class
    species: tuple[str, ...] = Field(min_length=1)
    layout: LayoutView
    finder_backbone: Backbone = EFFICIENTNET  # whose maps `finder.onnx` reads
    policy: Policy = Policy()  # format 3 has none
    cues: CueSettings | None = None
    trained: TrainedSettings | None = None

    @model_validator(mode="after")
    def _can_score(self) -> Self:
        if bool(self.cues) == bool(self.trained):
            raise ValueError("it needs either cues or a trained network")
        return self
