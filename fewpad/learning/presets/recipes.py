"""What `default` and `fast` look at and how they weigh it: everything about them that is not fitted."""

from fewpad.detector.backbones import EFFICIENTNET, MOBILENET, SIGLIP
from fewpad.detector.features import ContextView, LayoutView, TileView
from fewpad.detector.settings import Cue, Recipe, ThresholdRule, Thresholds
from fewpad.imaging.views import MIN_WHOLE_SIDE, Point, TileSet


def _chequered(parity: int, shift: float) -> tuple[Point, ...]:
    """Every other cell of a 4 x 3 grid."""
    cells = ((column, row) for column in range(4) for row in range(3) if (column + row) % 2 == parity)
    return tuple((round((column + 0.5 + shift) / 4, 3), round((row + 0.5 + shift) / 3, 3)) for column, row in cells)


def _thresholds(crop_allowance: float) -> Thresholds:
    """Chosen on the domains of `docs/accuracy.md`, which says what each rests on."""
    return Thresholds(
        frame=ThresholdRule(allowance=3, allowance_shots=2, gap_share=0.45, least=1.5, most=3.5),
        crop=ThresholdRule(allowance=crop_allowance, allowance_shots=2, gap_share=0.45, least=1.3, most=4),
        patch=ThresholdRule(allowance=1.05, allowance_shots=12, gap_share=0.35, least=0.7, most=1.6),
        specimen_allowance=1.7,
    )


FINDER_BACKBONE = MOBILENET  # whose maps the shipped finder reads
TILE_VIEW = TileView(
    backbone=MOBILENET.first(5),
    side=96,
    # The sets are staggered, so they cover more of a card that needs no shrinking. In a frame each has three tiles
    # across the edge and three on the card, one at each end: the portrait, where composites are made, is at one.
    sets=(
        TileSet(
            card_length=None,
            on_crop=_chequered(0, -0.25),
            on_frame=((0.25, 0), (0.6, 1), (1, 0.3), (0.12, 0.3), (0.5, 0.7), (0.75, 0.3)),
        ),
        TileSet(
            card_length=1600,
            on_crop=_chequered(1, 0.25),
            on_frame=((0.75, 0), (0.25, 1), (0, 0.35), (0.25, 0.7), (0.5, 0.3), (0.88, 0.7)),
        ),
        TileSet(
            card_length=1024,
            on_crop=_chequered(0, 0),
            on_frame=((0.5, 0), (0, 0.7), (1, 0.7), (0.2, 0.48), (0.45, 0.5), (0.8, 0.52)),
        ),
    ),
)
SIGLIP_VIEW = ContextView(
    backbone=SIGLIP, side=224, margin=0.2, least_side=MIN_WHOLE_SIDE, outputs={"context": (12,), "surface": (3, 7)}
)
EFFICIENTNET_VIEW = ContextView(
    backbone=EFFICIENTNET, side=224, margin=0.2, least_side=MIN_WHOLE_SIDE, outputs={"context": (0, 1, 2, 3, 4, 5)}
)
LAYOUT_VIEW = LayoutView(backbone=MOBILENET.first(4), size=(224, 144), output=3, dimensions=32, least_similarity=0.35)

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
