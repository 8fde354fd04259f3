"""What `default` and `fast` look at: everything about them that is not learned."""

from pydantic import Field

from fewpad.detector.features import TEXTURE
from fewpad.detector.parts import Section
from fewpad.detector.views import AliasedView, FrozenView, JigsawView, LayoutView, TileView
from fewpad.imaging.views import TileSet
from fewpad.runtime.backbones import MOBILENET, SIGLIP


class Recipe(Section):
    views: tuple[FrozenView, ...]  # tiles first
    cues: dict[str, str]  # each feature, and the cue that a verdict counts it under
    emphases: dict[str, float] = Field(default_factory=dict)  # scales a feature: above 1, it is regularised less
    edit_penalty: float = 1  # scales how much lower an edited photo is taught to read. Weaker features need more


FINDER_BACKBONE = MOBILENET  # whose maps the shipped finder reads
LAYOUT_VIEW = LayoutView(backbone=MOBILENET.first(4), size=(224, 144), output=3, dimensions=32, min_similarity=0.35)
TILE_VIEW = TileView(
    backbone=MOBILENET.first(5),
    side=96,
    is_levelled=True,
    levels_saturation=True,
    covariances=(1, 2),
    # The sets are staggered, so they cover more of a card that needs no shrinking. In a frame four cross the edge.
    sets=(
        TileSet(
            card_length=None,
            on_crop=((0.1, 0.35), (0.37, 0.9), (0.63, 0.1), (0.9, 0.65)),
            on_frame=((0.3, 0), (0.7, 1), (0.15, 0.65), (0.65, 0.35)),
        ),
        TileSet(
            card_length=1600,
            on_crop=((0.2, 0.1), (0.4, 0.55), (0.65, 0.85), (0.85, 0.3)),
            on_frame=((1, 0.4), (0.12, 0.25), (0.45, 0.75), (0.85, 0.75)),
        ),
        TileSet(
            card_length=800,
            on_crop=((0.15, 0.8), (0.35, 0.25), (0.62, 0.5), (0.85, 0.9)),
            on_frame=((0, 0.55), (0.35, 0.3), (0.6, 0.65), (0.85, 0.25)),
        ),
    ),
)
ALIASED_VIEW = AliasedView(
    backbone=MOBILENET,
    side=288,
    margin=0.03,
    features={"scene": ("moments", (0, 1, 2, 3, 4, 5)), "moire": ("log_covariance", (1, 2, 3))},
    levels_saturation=True,
)
JIGSAW_VIEW = JigsawView(
    backbone=SIGLIP.first(8),
    side=224,
    card_lengths=(None, 700),
    features={"jigsaw": ("token_moments", (3, 5, 7))},
    levels_saturation=True,
)

FAST = Recipe(
    views=(TILE_VIEW, ALIASED_VIEW), cues={TEXTURE: "surface", "moire": "surface", "scene": "scene"}, edit_penalty=1.4
)
DEFAULT = Recipe(views=(*FAST.views, JIGSAW_VIEW), cues=FAST.cues | {"jigsaw": "surface"}, emphases={"jigsaw": 1.6})
RECIPES = {"default": DEFAULT, "fast": FAST}
