"""The names of a photo's features, as a registry stores them. A model's views may add others."""

from collections.abc import Mapping, Sequence

from fewpad.arrays import Floats
from fewpad.imaging.quality import Framing, Measures, photo_framing

Features = dict[str, Floats]
Support = Mapping[str, Sequence[Features]]

TILES = "tiles"  # a row for each tile
TILE_ODDS = "tile_odds"  # what the tile network makes of those rows. An embedding keeps only this
TILE_BOXES = "tile_boxes"
TEXTURE = "texture"  # the mean of the tiles that lie on the card
ENCODED = "encoded"  # a trained network's embedding; a row for each of its views
CONTEXT = "context"  # absent from a patch
LAYOUT = "layout"  # a row for each way up
COLOUR = "colour"  # likewise
MEASURE = "measure."  # starts the name of each measure of the photo, which is one value
CONDITION = "condition"  # shots of registry format 2 hold these measures in one array instead:
CONDITION_MEASURES = ("length", "aspect", "detail", "flatness", "glare", "brightness", "shown_length", "shown_height")
FRAMED = "framed"  # present if the card was found within a larger photo


def measures_of(features: Features) -> Measures:
    if CONDITION in features:
        return Measures(zip(CONDITION_MEASURES, features[CONDITION].tolist(), strict=True))
    named = (name for name in features if name.startswith(MEASURE))
    return Measures({name.removeprefix(MEASURE): features[name].item() for name in named})


def framing_of(features: Features) -> Framing:
    return photo_framing(measures_of(features), FRAMED in features)
