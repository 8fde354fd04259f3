"""From a target error rate and a sample of labelled scores to a calibration."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from fewpad.calibration.record import CalibrationRecord, Scored
from fewpad.classes import is_attack
from fewpad.decision import score_of
from fewpad.errors import CalibrationError
from fewpad.imaging.quality import Framing


@dataclass
class LabelledScores:
    """Labelled scores, in which a repeated photo counts once, and remarks on what was left out."""

    photos: dict[Hashable, tuple[Scored, Framing]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    def add(self, identity: Hashable, photo: Scored, framing: Framing) -> bool:
        """False if the photo is there already with another label."""
        return self.photos.setdefault(identity, (photo, framing))[0].label == photo.label


@dataclass(frozen=True)
class Target:
    measure: Literal["apcer", "bpcer"]
    rate: float
    confidence: float
    is_forced: bool

    @classmethod
    def of(cls, apcer: float | None, bpcer: float | None, confidence: float, force: bool) -> "Target":
        rate = bpcer if apcer is None else apcer
        if rate is None or None not in (apcer, bpcer) or not (0 < rate <= 0.5 and 0.5 <= confidence < 1):
            raise CalibrationError(
                "Give one target, APCER or BPCER, as a fraction up to 0.5, and a confidence from 0.5 to below 1."
            )
        return cls("bpcer" if apcer is None else "apcer", rate, confidence, force)

    def met_on(
        self,
        sample: LabelledScores,
        basis: str,
        defaults: Mapping[Framing, float],
        expected: Mapping[str, float],
        model_species: Iterable[str],
    ) -> tuple[CalibrationRecord, list[str]]:
        """The calibration, and remarks. Frames and crops score differently, so only the commonest framing is used.

        `defaults` are the country's default thresholds, and `expected` the typical evidence of each class of its shots.
        """
        scored, remarks = sample.photos.values(), list(sample.remarks)
        counts = Counter(framing for photo, framing in scored if is_attack(photo.label) == (self.measure == "apcer"))
        commonest = max([*counts, *(framing for _, framing in scored), *defaults], key=counts.__getitem__)
        photos = tuple(photo for photo, framing in scored if framing == commonest)
        if len(photos) < len(scored):
            remarks.append(f"Left out {len(scored) - len(photos)} photos that are not a {commonest}, as most are.")
        default = defaults[commonest]
        typical = {label: score_of(evidence) for label, evidence in expected.items() if is_attack(label)}
        try:
            record = CalibrationRecord(
                measure=self.measure,
                target=self.rate,
                confidence=self.confidence,
                basis=basis,
                photos=photos,
                kind=commonest,
                least=0 if self.is_forced else default,
                species=tuple(sorted({*typical, *model_species})),
            ).solved()
        except CalibrationError as error:
            raise CalibrationError("\n  ".join([str(error), *remarks[:10]])) from None
        if record.threshold == default and (unmeasured := " or ".join(record.unmeasured_species())):
            remarks.append(
                f"The threshold stays at {default:.3f}, since too few {unmeasured} photos put it to the test."
            )
        let_in = (label for label, score in typical.items() if record.threshold <= score < default)
        return record, remarks + [f"At this threshold its typical {label} shot would pass." for label in let_in]
