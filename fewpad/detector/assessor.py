"""From a model and one country's support set to assessments of photos. It needs no store and no other country."""

from collections.abc import Collection

import numpy as np

from fewpad.classes import BONA_FIDE, COMPOSITE, SPECIMEN
from fewpad.decision import Assessment, decide, score_of
from fewpad.detector.composite.check import SEAMS, CompositeCheck
from fewpad.detector.design import Design
from fewpad.detector.embedding import Embedding, corners_of
from fewpad.detector.enrolment import Enrolment
from fewpad.detector.features import LAYOUT, Support, framing_of, measures_of
from fewpad.detector.model import Model
from fewpad.detector.species import SpeciesIndex
from fewpad.imaging.geometry import ordered, to_photo
from fewpad.imaging.quality import Framing, Measures
from fewpad.results import Corners, Verdict


class Assessor:
    """`threshold` is one that was calibrated or set by hand, for `measured_kinds`: by default the shots' own kind.

    Other kinds of photo get the stricter of it and their own.
    """

    def __init__(
        self,
        model: Model,
        support: Support,
        name: str = "",
        threshold: float | None = None,
        *,
        measured_kinds: Collection[Framing] = (),
        review_band: float = 0.0,
        version: int | None = None,
    ) -> None:
        self.name, self.version, self.support, self.review_band = name, version, support, review_band
        self.policy, self.head, self.design = model.policy, Enrolment(model, support), Design(model, support)
        self._species, self._usual, self.framing = SpeciesIndex(model, support), _usual(support), self.head.framing
        self._composite = CompositeCheck.of(model, support, self.design)
        self.thresholds = {kind: score_of(-margin) for kind, margin in self.head.margins.items()}
        head = model.settings.head
        self._leeways: dict[Framing, float] = {"frame": head.frame_leeway} if head.kind == "prototypical" else {}
        if threshold is not None:
            measured = measured_kinds or [self.framing]
            self._leeways = {kind: leeway for kind, leeway in self._leeways.items() if kind not in measured}
            self.thresholds = {k: threshold if k in measured else max(threshold, t) for k, t in self.thresholds.items()}

    def assess(self, embedding: Embedding) -> Assessment:
        """Taking for granted that the card is of this design."""
        if embedding.quad is None:
            return Assessment()
        features = embedding.features
        kind, measures = framing_of(features), Measures(measures_of(features) | self.design.measures(features))
        regions: dict[str, Corners] = {}
        if self._composite and (suspicion := self._composite.suspicion(features)):
            measures[SEAMS] = suspicion.log_odds
            regions[COMPOSITE] = corners_of(ordered(to_photo(suspicion.box, embedding.card_quad)))
        return Assessment(
            embedding.quad,
            measures,
            embedding.is_mirrored,
            shows=self.name,
            country=self.name,
            usual=self._usual,
            cues=self.head.shares(features),
            threshold=self.thresholds[kind],
            leeway=self._leeways.get(kind, 0),
            review_band=self.review_band,
            species=self._species.likeliest([features]),
            regions=regions,
        )

    def verdict(self, *frames: Embedding) -> Verdict:
        """As a check gives it with `verify_type=False`."""
        return decide([self.assess(frame) for frame in frames], self.policy)

    def would_not_judge(self, embedding: Embedding) -> list[str]:
        """Why a low score would not get this photo called an attack, if anything. Empty for a country of patches."""
        if not self.design.is_one_design:
            return []
        gates, photo = self.policy.gates, self.assess(embedding).measures
        flaws = [code for code in gates.flaws(photo, self._usual) if "surface" in getattr(gates, code).hides]
        return sorted(flaws) + ([] if self.design.fits(embedding.features[LAYOUT]) else ["other_design"])


def _usual(support: Support) -> Measures:
    """Artwork shows the card's shape, but not what to expect of a photo."""
    shots = support.get(BONA_FIDE, [])
    rows = [measures_of(s) for s in shots] or [Measures(aspect=measures_of(s)["aspect"]) for s in support[SPECIMEN]]
    medians = {name: float(np.median([row[name] for row in rows if name in row])) for name in set().union(*rows)}
    blank = (measures_of(shot).get("blank_surround", framing_of(shot) != "frame") for shot in shots)
    return Measures(medians, shots=len(shots), max_blank_surround=max(blank, default=0))
