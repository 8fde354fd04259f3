"""The contents of `model.json`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from fewpad.decision import Policy
from fewpad.detector.composite.networks import CompositeSettings
from fewpad.detector.views import AnyView, LayoutView
from fewpad.imaging.quality import Framing
from fewpad.runtime.backbones import EFFICIENTNET, PinnedBackbone

FORMAT_VERSION, OLDEST_FORMAT = 4, 3

Shots = Literal["none", "bona_fide", "both"]  # what a country has, of photos like the one that it judges


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Branch(Section):
    """How the prototypical head judges either whole photos or patches. Its weights are in the weights file."""

    cues: dict[str, str]  # each prior that it reads, and the cue that a verdict counts it under
    deviation: PositiveFloat  # of its log-odds among one domain's bona fide photos
    margins: dict[Framing, dict[Shots, PositiveFloat]]  # in deviations, fitted on left-out domains


class PrototypicalSettings(Section):
    kind: Literal["prototypical"] = "prototypical"
    photo: Branch | None  # None for a model that was fitted on patches alone
    patch: Branch
    main_species: str  # the commonest in the fit. Shots of other species never make it easier to pass
    # In log-odds: the most that attack shots may add to a photo, so that glaring ones let in no subtler attack.
    max_gain: PositiveFloat
    # Deviations below a frame's threshold in which real cards of a new design still lie: a retry, not an attack.
    frame_leeway: float = Field(default=1.5, ge=0)


class GraphSettings(Section):
    """A head that was trained in torch, as `head.onnx`."""

    kind: Literal["graph"] = "graph"
    name: str
    deviation: PositiveFloat  # of its log-odds within a class


class LdaCue(Section):
    """One kind of evidence. Its value is in deviations from the country's typical bona fide photo."""

    weight: PositiveFloat
    # How many shots the model's idea of the bona fide level is worth against a country's own.
    # At 0 the level differs too much between designs to be guessed, and without shots the cue is silent.
    level_shots: float = Field(default=0, ge=0)
    direction_shots: PositiveFloat | None = None  # the same for the direction of attacks. None: shots do not adapt it


class Scale(Section):
    """The tile network's output on bona fide images."""

    level: float
    deviation: PositiveFloat


class MarginRule(Section):
    """How far below its typical bona fide photo a country still accepts, in deviations."""

    margin: PositiveFloat  # without attack shots
    margin_shots: PositiveFloat  # what that is worth against attack shots
    gap_share: float = Field(gt=0, lt=1)  # of the way from the bona fide shots to the nearest species
    min: PositiveFloat
    max: PositiveFloat


class ShrinkageLdaSettings(Section):
    """Priors with fixed weights, as models of format 3 have them."""

    kind: Literal["shrinkage_lda"] = "shrinkage_lda"
    photo_cues: dict[str, LdaCue]  # "tiles", or the name of a feature
    patch_cue: LdaCue
    photo_scale: Scale | None  # None for a model that was fitted on patches alone
    patch_scale: Scale
    margins: dict[Framing, MarginRule] = Field(min_length=3)
    specimen_margin: PositiveFloat


class Settings(Section):
    format_version: int = FORMAT_VERSION
    name: str
    fitted_on: dict[str, dict[str, int]]  # photos by domain and class
    species: tuple[str, ...] = Field(min_length=1)
    views: tuple[AnyView, ...] = Field(min_length=1)
    head: Annotated[PrototypicalSettings | GraphSettings | ShrinkageLdaSettings, Field(discriminator="kind")]
    layout: LayoutView
    finder_backbone: PinnedBackbone = EFFICIENTNET  # whose maps `finder.onnx` reads
    composite: CompositeSettings | None = None  # of the composite check, if it has one
    policy: Policy = Policy()

    @classmethod
    def of_any_format(cls, stated: dict[str, Any]) -> Self:
        return cls.model_validate(_from_format_3(stated) if stated["format_version"] == OLDEST_FORMAT else stated)

    @model_validator(mode="after")
    def _head_fits_views(self) -> Self:
        kinds = {view.kind for view in self.views}
        if ("encoder" if self.head.kind == "graph" else "tiles") not in kinds:
            raise ValueError(f"a {self.head.kind} head cannot read the views {', '.join(sorted(kinds))}")
        return self


def _from_format_3(stated: dict[str, Any]) -> dict[str, Any]:
    """It has either `cues` or `trained`, each with its own views, and no policy."""
    settings: dict[str, Any] = _renamed(stated, least_similarity="min_similarity") | {"format_version": FORMAT_VERSION}
    cues, trained = settings.pop("cues", None), settings.pop("trained", None)
    if trained:
        head = {"kind": "graph", "name": trained["head"], "deviation": trained["deviation"]}
        return settings | {"views": [{"kind": "encoder", "view": trained["view"]}], "head": head}
    cues = _renamed(cues, least_side="min_side", outputs="features", allowance="margin", allowance_shots="margin_shots")
    views = [cues.pop(kind) | {"kind": kind} for kind in ("tiles", "context")]
    margins = _renamed(cues.pop("thresholds"), least="min", most="max")
    head = {"kind": "shrinkage_lda", "specimen_margin": margins.pop("specimen_allowance"), "margins": margins}
    return settings | {"views": views, "head": cues | head}


def _renamed(table: dict[str, Any], **names: str) -> dict[str, Any]:
    return {names.get(k, k): _renamed(v, **names) if isinstance(v, dict) else v for k, v in dict(table).items()}
