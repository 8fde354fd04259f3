"""The contents of `model.json`."""

from typing import Self

from pydantic import Field, SerializeAsAny, model_validator

from fewpad.decision import Policy
from fewpad.detector.composite_networks import CompositeSettings
from fewpad.detector.parts import Section
from fewpad.detector.scoring import Scoring
from fewpad.detector.views import AnyView, LayoutView
from fewpad.runtime.backbones import EFFICIENTNET, PinnedBackbone

FORMAT_VERSION = 5


class Settings(Section):
    format_version: int = FORMAT_VERSION
    name: str
    fitted_on: dict[str, dict[str, int]]  # photos by domain and class
    species: tuple[str, ...] = Field(min_length=1)
    views: tuple[AnyView, ...] = Field(min_length=1)
    scoring: SerializeAsAny[Scoring]
    layout: LayoutView
    finder_backbone: PinnedBackbone = EFFICIENTNET  # whose maps `finder.onnx` reads
    composite: CompositeSettings | None = None  # of the composite check, if it has one
    policy: Policy = Policy()

    @model_validator(mode="after")
    def _views_suit_the_scoring(self) -> Self:
        if self.scoring.needed_view not in {view.kind for view in self.views}:
            raise ValueError(f"its scoring reads a view of the kind {self.scoring.needed_view}, and it has none")
        return self
