"""Everything about one country that a check needs. It depends on no other country."""

from collections.abc import Sequence

import numpy as np

from fewpad.classes import BONA_FIDE, SPECIMEN
from fewpad.detector.design import LEAST_COLOUR_KEPT, Design
from fewpad.detector.embedding import Embedding
from fewpad.detector.features import COLOUR, CONDITION, LAYOUT, Features, Support
from fewpad.detector.head import Head, score_of
from fewpad.detector.model import Model
from fewpad.imaging.quality import (
    DETAIL_LENGTH,
    SURFACE_FLAWS,
    TYPICAL_DETAIL,
    TYPICAL_FLATNESS,
    Condition,
    Flaws,
    flaws_beside,
    handicap,
)
from fewpad.registry.species import SpeciesIndex

COLOUR_DEVIATION = 0.05  # of the colour kept by grey copies
# A claim fails against another country that fits this much better, though both pass the least similarity.
CLAIM_SHARE = 0.75
SAME_ARTWORK = 0.98  # no photo through a lens comes this close


class Judge:
    def __init__(self, model: Model, support: Support, name: str, threshold: float) -> None:
        self.name, self.threshold = name, threshold
        self._least_similarity = model.settings.layout.least_similarity
        self._head = Head(model, support)
        self._design = Design(support, self._least_similarity)
        self._species = SpeciesIndex(model, support)
        self._specimens = [shot[LAYOUT][0] for shot in support.get(SPECIMEN, [])]
        shots = support.get(BONA_FIDE) or support[SPECIMEN]
        self._usual = Condition(*np.median([shot[CONDITION] for shot in shots], axis=0).tolist())
        if BONA_FIDE not in support:  # artwork shows the card's shape, but not what to expect of a photo
            self._usual = self._usual._replace(
                length=DETAIL_LENGTH, detail=TYPICAL_DETAIL, flatness=TYPICAL_FLATNESS, glare=0
            )

    def flaws(self, embedding: Embedding, evidence: float) -> Flaws:
        condition = embedding.condition
        flaws = flaws_beside(embedding.flaws, condition, self._usual)
        margin, shortfall = handicap(condition, self._usual)
        if score_of(evidence - margin) < self.threshold <= score_of(evidence):
            flaws = shortfall | flaws
        if any((embedding.features[LAYOUT] @ specimen).max() > SAME_ARTWORK for specimen in self._specimens):
            flaws["specimen"] = "This is the specimen's artwork, not a photo of a card."
        return flaws

    def would_not_judge(self, embedding: Embedding) -> list[str]:
        """Why a low score would not get this photo called an attack, if anything. Empty for a country of patches."""
        if not self._design.is_one_design:
            return []
        flaws = flaws_beside(embedding.flaws, embedding.condition, self._usual)
        return sorted(flaws.keys() & SURFACE_FLAWS) + (
            [] if self.accepts_claim(embedding.features, {}) else ["other_design"]
        )

    def accepts_claim(self, features: Features, nearest: dict[str, float]) -> bool:
        own = float((features[LAYOUT] @ self._design.references.T).max())
        rival = next((similarity for name, similarity in nearest.items() if name != self.name), 0)
        return own >= max(self._least_similarity, CLAIM_SHARE * rival)

    def cues(self, features: Features) -> dict[str, float]:
        shares = self._head.shares(features)
        kept = self._design.colour_kept(features)
        if kept is None:
            return shares
        # Colour only ever counts against a card, since a screen has it too. Its loss outweighs any texture.
        ceiling = (kept - LEAST_COLOUR_KEPT) / COLOUR_DEVIATION - self._head.allowance
        return shares | {COLOUR: min(0.0, ceiling - sum(shares.values()))}

    def is_grey_copy(self, frames: Sequence[Features]) -> bool:
        return self._design.is_grey_copy(frames)

    def species(self, frames: Sequence[Features]) -> str:
        return "print" if self.is_grey_copy(frames) else self._species.likeliest(frames)
