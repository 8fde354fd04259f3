"""Score each shot of a country with only the other shots."""

from collections.abc import Iterator, Sequence

from fewpad.classes import BONA_FIDE, SPECIMEN
from fewpad.detector.enrolment import Enrolment, is_for_composite_check
from fewpad.detector.features import framing_of
from fewpad.detector.model import Model
from fewpad.storage.shots import StoredShot, support_of

MAX_LEFT_OUT = 32  # folds of one country. With more shots, several are left out at once
MISLABEL_MARGIN = 1.0  # a shot this many deviations on the wrong side of the threshold is probably mislabelled


def left_out_margins(model: Model, shots: Sequence[StoredShot]) -> Iterator[tuple[StoredShot, float]]:
    """Leave-one-out: how far above the threshold each shot scores, in deviations, given only the other shots."""
    for start in range(min(len(shots), MAX_LEFT_OUT)):
        left_out = shots[start::MAX_LEFT_OUT]
        others = [shot for index, shot in enumerate(shots) if index % MAX_LEFT_OUT != start]
        if any(shot.label == BONA_FIDE for shot in others):
            enrolment = Enrolment(model, support_of(others))
            for shot in left_out:
                if shot.label != SPECIMEN and not is_for_composite_check(model, shot.label, shot.features):
                    yield shot, enrolment.evidence(shot.features) + enrolment.margins[framing_of(shot.features)]
