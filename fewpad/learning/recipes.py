"""What `default` and `fast` look at and how they weigh it: everything about them that is not fitted."""

from fewpad.detector.backbones import EFFICIENTNET, EFFICIENTNET_TRUNK, SIGLIP
from fewpad.detector.features import ContextView, LayoutView, TileView
from fewpad.detector.settings import Cue, Recipe, ThresholdRule, Thresholds
from fewpad.imaging.views import LEAST_WHOLE_SIDE, Point, TileSet


def _tile_set(card_length: int | None, shift: float) -> TileSet:
    """Twelve tiles. The shift staggers the sets, so they cover more of a card that needs no shrinking."""
    grid = [((column + 0.5 + shift) / 4, (row + 0.5 + shift) / 3) for column in range(4) for row in range(3)]
    along_edges: list[Point] = [
        *(((step + 0.5 + shift) / 2, edge) for step in range(2) for edge in (0, 1)),
        *((edge, 0.5 + shift) for edge in (0, 1)),
    ]
    # The portrait, where composites are made, is at one end or the other.
    inside = [(across + shift / 3, down + shift / 2) for across in (0.2, 0.5, 0.8) for down in (0.32, 0.68)]
    return TileSet(card_length=card_length, on_crop=_rounded(grid), on_frame=_rounded(along_edges + inside))


def _rounded(points: list[Point]) -> tuple[Point, ...]:
    return tuple((round(across, 3), round(down, 3)) for across, down in points)


def _thresholds(crop_allowance: float) -> Thresholds:
    """Chosen on the domains of `docs/accuracy.md`, which says what each rests on."""
    return Thresholds(
        frame=ThresholdRule(allowance=3, allowance_shots=2, gap_share=0.45, least=1.5, most=3.5),
        crop=ThresholdRule(allowance=crop_allowance, allowance_shots=2, gap_share=0.45, least=1.3, most=4),
        patch=ThresholdRule(allowance=1.05, allowance_shots=12, gap_share=0.35, least=0.7, most=1.6),
        specimen_allowance=1.7,
    )


TILE_VIEW = TileView(
    backbone=EFFICIENTNET_TRUNK,
    side=96,
    sets=(_tile_set(None, -0.25), _tile_set(1600, 0.25), _tile_set(1024, 0)),
)
SIGLIP_VIEW = ContextView(
    backbone=SIGLIP, side=224, margin=0.2, least_side=LEAST_WHOLE_SIDE, outputs={"context": (12,), "surface": (3, 7)}
)
EFFICIENTNET_VIEW = ContextView(
    backbone=EFFICIENTNET, side=224, margin=0.2, least_side=LEAST_WHOLE_SIDE, outputs={"context": (0, 1, 2, 3, 4, 5)}
)
LAYOUT_VIEW = LayoutView(backbone=EFFICIENTNET_TRUNK, size=(224, 144), output=3, dimensions=32, least_similarity=0.34)

TILE_CUE = Cue(weight=3, level_shots=1)
TEXTURE_CUE = Cue(weight=1, direction_shots=12)

DEFAULT = Recipe(
    tiles=TILE_VIEW,
    context=SIGLIP_VIEW,
    photo_cues={
        "tiles": TILE_CUE,
        "texture": TEXTURE_CUE,
        # Four shots would teach SigLIP's last layer what the photos show, not how they were made.
        "context": Cue(weight=1.3),
        "surface": Cue(weight=0.7, direction_shots=48),
    },
    patch_cue=Cue(weight=1, level_shots=12),
    thresholds=_thresholds(crop_allowance=2.45),
)
FAST = DEFAULT.model_copy(
    update={
        "context": EFFICIENTNET_VIEW,
        "photo_cues": {"tiles": TILE_CUE, "texture": TEXTURE_CUE, "context": Cue(weight=1, direction_shots=48)},
        "thresholds": _thresholds(crop_allowance=1.5),
    }
)
RECIPES = {"default": DEFAULT, "fast": FAST}
