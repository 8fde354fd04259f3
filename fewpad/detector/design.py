"""What a country's card looks like: its layout, which names the type, and its colours."""

from collections.abc import Sequence

import numpy as np

from fewpad.arrays import Floats
from fewpad.classes import SPECIMEN, is_attack
from fewpad.decision import Policy
from fewpad.detector.features import COLOUR, LAYOUT, Features, Support, framing_of, measures_of
from fewpad.detector.model import Model
from fewpad.detector.parts import unit
from fewpad.imaging.measures import SWAP_RED_AND_BLUE
from fewpad.imaging.quality import Measures

TOP_SIDE = "top_side"  # the measure that says which side of the flat card is uppermost in the image: 0 to 3, clockwise


class Design:
    def __init__(self, model: Model, support: Support) -> None:
        self._policy, self._min_similarity = model.policy, model.settings.layout.min_similarity
        self._specimens = [shot[LAYOUT][0] for shot in support.get(SPECIMEN, [])]
        keys = [(label, index) for label, shots in support.items() for index in range(len(shots))]
        shots = [support[label][index] for label, index in keys]
        labels = np.array([label for label, _ in keys])
        is_trusted = np.array([not is_attack(label) for label in labels])
        layouts = np.stack([shot[LAYOUT] for shot in shots])

        # Each layout has two rows: the card as it lies, and turned by 180 degrees. `turns` picks the upright one.
        # The anchor is the medoid of the bona fide shots and specimens. The shots that match it are averaged into the
        # design's layout, and every shot is then matched against that. Those that match neither are strays.
        trusted = layouts[is_trusted]
        similarities = np.tensordot(trusted, trusted[:, 0], axes=(2, 1)).max(axis=1)  # `@` is slow on a stack
        anchor = int(np.flatnonzero(is_trusted)[similarities.sum(axis=0).argmax()])
        core = (layouts @ layouts[anchor, 0]).max(axis=1) >= self._min_similarity
        core[anchor] = True
        turns = (layouts @ layouts[anchor, 0]).argmax(axis=1)
        self._layout = unit(layouts[core, turns[core]].mean(axis=0))
        turns = (layouts @ self._layout).argmax(axis=1)
        upright = layouts[np.arange(len(shots)), turns]
        belongs = core | (upright @ self._layout >= self._min_similarity)

        self.strays = [key for key, fits in zip(keys, belongs, strict=True) if not fits]
        # A mean for each class: it keeps the design, and loses the holder.
        self.references = np.stack(
            [unit(upright[belongs & (labels == label)].mean(axis=0)) for label in sorted(set(labels[belongs]))]
        )
        self.both_ways_up = np.stack([self._layout, unit(layouts[belongs, 1 - turns[belongs]].mean(axis=0))])
        genuine = np.flatnonzero(belongs & is_trusted)
        models = [index for index in genuine if labels[index] == SPECIMEN] or list(genuine)
        # A camera may be held any way, so only a specimen can tell that a design stands on its short side.
        tops = [measures_of(shots[n]).get(TOP_SIDE, 0) * (labels[n] == SPECIMEN) + 2 * turns[n] for n in models]
        self._top_side = int(np.bincount(np.array(tops, int) % 4).argmax())
        # Patches, and photos of assorted things, have no layout or colours in common.
        self.is_one_design = framing_of(shots[anchor]) != "patch" and bool(len(genuine) > is_trusted.sum() / 2)
        colours = np.stack([shots[index][COLOUR][turns[index]] for index in genuine])
        self._genuine, self._colours = [shots[index] for index in genuine], colours
        self._colour = _shared_colour(colours, self._policy) if self.is_one_design else None

    @property
    def has_colours(self) -> bool:
        return self._colour is not None

    def similarity(self, layouts: Floats) -> float:
        return float((layouts @ self.references.T).max())

    def fits(self, layouts: Floats, rival: float = 0) -> bool:
        """`rival` is the card's similarity to the nearest other design."""
        return self.similarity(layouts) >= max(self._min_similarity, self._policy.min_claim_share * rival)

    def top_side(self, layouts: Floats) -> int:
        """Which side of a card's quad is the design's top: as on the specimens, or else on most bona fide shots."""
        return (self._top_side + 2 * int(np.argmax(layouts @ self._layout))) % 4

    def measures(self, features: Features) -> Measures:
        """Of a card against this design.

        If that has a colour pattern to lose, `colour_kept` is the share that shows, and `colour_match` the cosine.
        """
        found = Measures()
        if self._specimens:
            found["specimen_similarity"] = float((features[LAYOUT] @ np.transpose(self._specimens)).max())
        if self._colour is not None and framing_of(features) != "patch":
            colour = features[COLOUR][np.argmax(features[LAYOUT] @ self._layout)]
            both = np.stack([colour, (colour.reshape(-1, 2) @ SWAP_RED_AND_BLUE).ravel()])
            found["colour_kept"] = float(colour @ self._colour / (self._colour @ self._colour))
            found["colour_match"], found["swapped_colour_match"] = (unit(both) @ unit(self._colour)).tolist()
        return found

    def most_colourful(self) -> list[Features]:
        """The two genuine shots that share the most colour, if any do. In one alone it may be a finger's."""
        products, directions = self._colours @ self._colours.T, unit(self._colours)
        shared = np.triu(products * (directions @ directions.T >= self._policy.min_pair_match), 1)
        return [self._genuine[n] for n in divmod(int(shared.argmax()), len(shared))] if shared.any() else []

    def would_veto(self, shot: Features) -> bool:
        """Whether the shot is of this design and fails the veto `grey_copy`. A merely washed-out card does not."""
        found, gate = self.measures(shot), self._policy.gates.unclear_colours
        is_grey = self._policy.vetoes.grey_copy.applies(found) and not gate.flaw(found, Measures())
        return is_grey and self.fits(shot[LAYOUT])

    def is_grey_copy(self, shots: Sequence[Features]) -> bool:
        """Whether more than half of the shots fail the veto `grey_copy`."""
        return 2 * sum(self._policy.vetoes.grey_copy.applies(self.measures(shot)) for shot in shots) > len(shots)


def _shared_colour(colours: Floats, policy: Policy) -> Floats | None:
    """The mean pattern, if it is strong enough. With several photos only what they share counts as strength."""
    products = colours @ colours.T / colours.shape[1]
    shared = products[np.triu_indices(len(colours), 1)].mean() if len(colours) > 1 else products[0, 0]
    needed = max(policy.min_colour_strength**2, policy.min_shared_colour * np.diag(products).mean())
    return colours.mean(axis=0) if shared > needed else None
