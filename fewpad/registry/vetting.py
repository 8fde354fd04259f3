"""Check a support set for swapped classes, grey copies and mixed designs. Every new shot goes through this."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from fewpad.classes import BONA_FIDE, COMPOSITE, SPECIMEN, is_attack
from fewpad.detector.composite_check import CompositeCheck
from fewpad.detector.design import Design
from fewpad.detector.embedding import Embedding
from fewpad.detector.enrolment import Enrolment
from fewpad.detector.features import LAYOUT, Features, Support, framing_of
from fewpad.detector.model import Model
from fewpad.errors import SupportError
from fewpad.registry.state import State
from fewpad.registry.support import usable_shots
from fewpad.storage.shots import StoredShot, by_class, support_of

Embedded = Mapping[str, list[Embedding]]

MAX_COMPARED = 16  # shots of a class, when looking for a swap
MAX_NAMED = 10
OTHER_DESIGN = "left out, since it shows another design than the rest. force=True (--force) keeps it."
GREY_COPY = "given as bona fide, but grey where the card has colours. That can let grey prints pass."


class Vetted(NamedTuple):
    shots: list[StoredShot]  # the new ones that are worth storing
    remarks: list[str]
    design: Design


class Swap(NamedTuple):
    sentence: str
    is_certain: bool


def vetted(model: Model, embedded: Embedded, held: Sequence[StoredShot] = (), *, force: bool = False) -> Vetted:
    """Vet new photos together with `held`, the shots that the country has already."""
    known = {
        label: [Embedding(f"shot {shot.id}", "", (), {}, shot.features, shot.subject) for shot in class_shots]
        for label, class_shots in by_class(held).items()
    }
    shots, remarks = usable_shots({c: [*known.get(c, []), *embedded.get(c, [])] for c in sorted({*known, *embedded})})
    if not force and (left_out := _of_other_designs(model, shots, support_of(held))):
        shots[BONA_FIDE] = [shot for shot in shots[BONA_FIDE] if shot not in left_out]
        shots = {label: photos for label, photos in shots.items() if photos}
        remarks += [f"{shot.name}: {OTHER_DESIGN}" for shot in left_out]
    support = _features(shots)
    design, enrolment, swapped_classes = Design(model, support), Enrolment(model, support), swaps(model, support)
    if not force and (certain := [swap.sentence for swap in swapped_classes.values() if swap.is_certain]):
        raise SupportError(f"{certain[0]} If the classes are right, register with force=True (--force).")
    greys = [shots[BONA_FIDE][index] for index in grey_copies(model, support, design, support_of(held))]
    if not force and (names := [shot.name for shot in greys if _is_new(shot)]):
        raise SupportError(f"{_listed(names)}: {GREY_COPY} Give prints as 'print', or pass force=True (--force).")
    remarks += [swap.sentence for swap in swapped_classes.values()]
    remarks += [f"{shot.name}: {GREY_COPY}" for shot in greys]
    strays = (shots[label][index] for label, index in design.strays)
    remarks += [f"{shot.name}: seems to show another design than the rest." for shot in strays if _is_new(shot)]
    remarks += [
        f"The {label} shots score much like the bona fide ones, so such attacks may pass."
        for label, evidence in enrolment.expected.items()
        if is_attack(label)
        and evidence > -enrolment.margins[enrolment.framing]
        and not design.is_grey_copy(support[label])
    ]
    check = CompositeCheck.of(model, support, design)
    if check and COMPOSITE not in enrolment.expected and check.misses_most(support.get(COMPOSITE, [])):
        remarks.append("Most composite shots show no seam, so such attacks may pass.")
    new = [StoredShot.of(label, shot) for label, photos in shots.items() for shot in photos if _is_new(shot)]
    return Vetted(new, remarks, design)


def _is_new(shot: Embedding) -> bool:
    """`vetted` gives held shots no model's fingerprint."""
    return bool(shot.model)


def _of_other_designs(model: Model, shots: Embedded, held: Support) -> list[Embedding]:
    """The new bona fide photos that do not show the country's design.

    Stored, they would make it a country of assorted designs, which has no check for grey copies or composites.
    Patches and assorted photos have no design to begin with, so none of them is left out.
    """
    if not (new := [shot for shot in shots.get(BONA_FIDE, []) if _is_new(shot)]):
        return []
    design = Design(model, held or _features({BONA_FIDE: new}))
    others = [shot for shot in new if not design.fits(shot.features[LAYOUT])]
    typical = [shot for shot in new if shot not in others]
    if held or len(others) < 2 or len(typical) < 2:
        return others if design.is_one_design else []
    first, second = (Design(model, _features({BONA_FIDE: group})) for group in (typical, others))
    if not (first.is_one_design and second.is_one_design and not second.strays):
        return others if first.is_one_design and len(typical) >= max(len(others), 3) else []
    # Two designs: every photo has a vote, the attacks and specimens too.
    lead = sum(
        first.fits(shot.features[LAYOUT]) - second.fits(shot.features[LAYOUT]) for shot in chain(*shots.values())
    )
    if not lead:
        groups = " and ".join(f"({_listed([shot.name for shot in group])})" for group in (typical, others))
        raise SupportError(
            f"The bona fide photos show two designs: {groups}. Register each under a name of its own, or pass "
            "force=True (--force)."
        )
    return others if lead > 0 else typical


def swaps(model: Model, support: Support) -> dict[str, Swap]:
    """The attack species whose folder seems to be swapped with `bona_fide`.

    A head that is given both classes just learns the swap, so each is scored with only the other as support. That is
    a hint, since a prior can point the wrong way on a new camera. Only "bona fide" photos that are grey are proof.
    """
    if not (bona_fide := _spread(support.get(BONA_FIDE, []))):
        return {}
    as_labelled, found = _OneClassJudge(model, bona_fide), {}
    for label, shots in ((label, _spread(shots)) for label, shots in support.items() if is_attack(label)):
        swapped, opening = _OneClassJudge(model, shots), f"The bona_fide and {label} photos seem to be swapped"
        has_lost_colours = not as_labelled.design.has_colours and swapped.design.is_grey_copy(bona_fide)
        if has_lost_colours and 2 * sum(swapped.design.fits(shot[LAYOUT]) for shot in bona_fide) > len(bona_fide):
            found[label] = Swap(f"{opening}: the bona_fide ones are grey copies of the others.", len(shots) > 1)
        elif swapped.refuses_most(bona_fide) and not as_labelled.finds_attack(shots):
            found[label] = Swap(f"{opening}: the {label} ones look the more genuine.", is_certain=False)
    return found


def grey_copies(model: Model, support: Support, design: Design, held: Support | None = None) -> list[int]:
    """The indices of bona fide shots that are grey copies. They dilute the design's colours, so grey prints pass."""
    references = (held or {}, {SPECIMEN: support.get(SPECIMEN, [])}, {BONA_FIDE: design.most_colourful()})
    judges = [Design(model, shots) for shots in references if any(shots.values())]
    shots = enumerate(support.get(BONA_FIDE, []))
    return [index for index, shot in shots if any(judge.would_veto(shot) for judge in judges)]


def confusions(state: State, name: str, design: Design) -> Iterator[str]:
    for other, value in state.nearest(design.both_ways_up).items():
        if other != name and value >= state.min_similarity:
            yield f"It is confusable with {other} (similarity {value:.2f}): a card of one may be taken for the other."


class _OneClassJudge:
    """Scores photos as a country would that had only these shots, all as bona fide."""

    def __init__(self, model: Model, shots: Sequence[Features]) -> None:
        self._enrolment, self.design = Enrolment(model, {BONA_FIDE: shots}), Design(model, {BONA_FIDE: shots})

    def refuses_most(self, shots: Sequence[Features]) -> bool:
        refused = sum(self._enrolment.evidence(shot) < -self._enrolment.margins[framing_of(shot)] for shot in shots)
        return 2 * refused > len(shots)

    def finds_attack(self, shots: Sequence[Features]) -> bool:
        return self.refuses_most(shots) or self.design.is_grey_copy(shots)


def _features(shots: Embedded) -> Support:
    return {label: [shot.features for shot in photos] for label, photos in shots.items()}


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:MAX_NAMED]) + (f" and {len(names) - MAX_NAMED} more" if names[MAX_NAMED:] else "")


def _spread(shots: Sequence[Features]) -> Sequence[Features]:
    """At most MAX_COMPARED of them, evenly spaced."""
    return shots[:: max(1, math.ceil(len(shots) / MAX_COMPARED))]
