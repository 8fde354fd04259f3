"""What a country's card looks like: its layout, which names the type, and its colours."""

from collections.abc import Mapping, Sequence

import numpy as np

from fewpad.classes import is_attack
from fewpad.detector.features import COLOUR, CONDITION, LAYOUT, Features
from fewpad.detector.parts import unit
from fewpad.imaging.geometry import Floats
from fewpad.imaging.quality import Condition
from fewpad.imaging.views import LEAST_WHOLE_SIDE

LEAST_COLOUR_STRENGTH = 0.012  # grey prints reach 0.006 under coloured light, and pale cards start at 0.02
LEAST_COLOUR_KEPT = 0.3  # a genuine card keeps about all of the design's colour pattern, and a grey copy none


class Design:
    def __init__(self, support: Mapping[str, Sequence[Features]], least_similarity: float) -> None:
        keys = [(label, index) for label, shots in support.items() for index in range(len(shots))]
        shots = [support[label][index] for label, index in keys]
        labels = np.array([label for label, _ in keys])
        is_trusted = np.array([not is_attack(label) for label in labels])
        layouts = np.stack([shot[LAYOUT] for shot in shots])

        # The most typical genuine card says which way up the others lie, and which are of its design.
        similarities = (layouts @ layouts[:, 0].T).max(axis=1)
        anchor = int(np.argmax(np.where(is_trusted, similarities[is_trusted].sum(axis=0), -np.inf)))
        core = similarities[:, anchor] >= least_similarity
        core[anchor] = True
        turns = (layouts @ layouts[anchor, 0]).argmax(axis=1)
        self._layout = unit(layouts[core, turns[core]].mean(axis=0))
        turns = (layouts @ self._layout).argmax(axis=1)
        upright = layouts[np.arange(len(shots)), turns]
        belongs = core | (upright @ self._layout >= least_similarity)

        self.strays = [key for key, fits in zip(keys, belongs, strict=True) if not fits]
        # A mean for each class: it keeps the design, and loses the holder.
        self.references = np.stack(
            [unit(upright[belongs & (labels == label)].mean(axis=0)) for label in sorted(set(labels[belongs]))]
        )
        self.both_ways_up = np.stack([self._layout, unit(layouts[belongs, 1 - turns[belongs]].mean(axis=0))])
        genuine = np.flatnonzero(belongs & is_trusted)
        # Patches, and photos of assorted things, have no layout or colours in common.
        self.is_one_design = _is_whole(shots[anchor]) and bool(len(genuine) > is_trusted.sum() / 2)
        colours = np.stack([shots[index][COLOUR][turns[index]] for index in genuine])
        self._colour = _shared_colour(colours) if self.is_one_design else None

    def colour_kept(self, features: Features) -> float | None:
        """The share of the design's colour pattern that a card shows. None where the design has none to lose."""
        if self._colour is None or not _is_whole(features):
            return None
        turn = int(np.argmax(features[LAYOUT] @ self._layout))
        return float(features[COLOUR][turn] @ self._colour / (self._colour @ self._colour))

    def is_grey_copy(self, frames: Sequence[Features]) -> bool:
        kept = [share for features in frames if (share := self.colour_kept(features)) is not None]
        return bool(kept) and float(np.mean(kept)) < LEAST_COLOUR_KEPT


def _is_whole(features: Features) -> bool:
    condition = Condition(*features[CONDITION].tolist())
    return round(condition.length / condition.aspect) >= LEAST_WHOLE_SIDE


def _shared_colour(colours: Floats) -> Floats | None:
    """The mean pattern, if it is strong enough. With several photos only what they share counts as strength."""
    products = colours @ colours.T / colours.shape[1]
    shared = products[np.triu_indices(len(colours), 1)].mean() if len(colours) > 1 else products[0, 0]
    return colours.mean(axis=0) if shared > max(LEAST_COLOUR_STRENGTH**2, np.diag(products).mean() / 3) else None
