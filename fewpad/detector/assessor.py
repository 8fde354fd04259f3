"""From a model and one country's support set to assessments of photos. It needs no store and no other country."""

import numpy as np

from fewpad.calibration.operating_point import DEFAULT_POINT, OperatingPoint
from fewpad.classes import BONA_FIDE, COMPOSITE, SPECIMEN
from fewpad.decision import Assessment, decide
from fewpad.detector.composite_check import SEAMS, CompositeCheck
from fewpad.detector.design import Design
from fewpad.detector.embedding import Embedding, corners_of
from fewpad.detector.enrolment import Enrolment, is_for_composite_check
from fewpad.detector.features import LAYOUT, Support, framing_of, measures_of
from fewpad.detector.model import Model
from fewpad.detector.species import SpeciesIndex
from fewpad.imaging.geometry import ordered, to_photo
from fewpad.imaging.quality import Framing, Measures
from fewpad.results import Corners, Verdict


class Assessor:
    """Measures and scores photos against one country's shots.

    `point` holds any calibrated or manual threshold. `basis` is the digest of the model and shots. If the threshold was
    chosen on another basis it is stale, and can raise the default threshold but not lower it.
    """

    def __init__(
        self, model: Model, support: Support, name: str = "", point: OperatingPoint = DEFAULT_POINT, basis: str = ""
    ) -> None:
        self.model, self.name, self.support, self.review_band = model, name, support, point.review_band
        self.policy, self.enrolment, self.design = model.policy, Enrolment(model, support), Design(model, support)
        self._species, self._usual = SpeciesIndex(model, support), _usual(support)
        self._composite = CompositeCheck.of(model, support, self.design)
        self.thresholds = {
            name: point.threshold(name, margin, basis) for name, margin in self.enrolment.margins.items()
        }
        # Only uncropped photos have a leeway, and only until a user sets or calibrates their threshold.
        self._leeways: dict[Framing, float] = {"frame": self.policy.frame_leeway}
        if point.chosen:
            self._leeways.pop(point.chosen.framing or self.enrolment.framing, None)

    @property
    def covered_species(self) -> set[str]:
        """The classes that the head has shots of or was trained on, and `composite` if the composite check runs."""
        taught = (
            label
            for label, shots in self.support.items()
            if not any(is_for_composite_check(self.model, label, shot) for shot in shots)
        )
        return {*taught, *self.model.settings.species, *([COMPOSITE] if self._composite else [])}

    def assess(self, embedding: Embedding) -> Assessment:
        """Measure and score the card as one of this country's. It makes no type check: see `decision/claims.py`."""
        if embedding.quad is None:
            return Assessment()
        features = embedding.features
        framing, measures = framing_of(features), Measures(measures_of(features) | self.design.measures(features))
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
            cues=self.enrolment.shares(features),
            threshold=self.thresholds[framing],
            leeway=self._leeways.get(framing, 0),
            review_band=self.review_band,
            species=self._species.likeliest([features]),
            regions=regions,
        )

    def verdict(self, *frames: Embedding) -> Verdict:
        """The verdict that a check gives with `verify_type=False`."""
        return decide([self.assess(frame) for frame in frames], self.policy)

    def unscorable_reasons(self, embedding: Embedding) -> list[str]:
        """Why this photo's score means nothing: flaws that hide its surface, such as `blurred`, or `other_design`.

        It is always empty if the shots share no design, as with patches or photos of assorted objects.
        """
        if not self.design.is_one_design:
            return []
        gates, photo = self.policy.gates, self.assess(embedding).measures
        flaws = [code for code in gates.flaws(photo, self._usual) if "surface" in getattr(gates, code).hides]
        return sorted(flaws) + ([] if self.design.fits(embedding.features[LAYOUT]) else ["other_design"])


def _usual(support: Support) -> Measures:
    """The medians of the bona fide shots' measures. A specimen is no photo, so it gives only the aspect ratio."""
    shots = support.get(BONA_FIDE, [])
    rows = [measures_of(s) for s in shots] or [Measures(aspect=measures_of(s)["aspect"]) for s in support[SPECIMEN]]
    medians = {name: float(np.median([row[name] for row in rows if name in row])) for name in set().union(*rows)}
    # For the gate `flat_picture`. A shot without this measure counts as blank if it is a crop or a patch.
    blank = (measures_of(shot).get("blank_surround", framing_of(shot) != "frame") for shot in shots)
    return Measures(medians, shots=len(shots), max_blank_surround=max(blank, default=0))
