"""Cases as the service answers them: with a sentence for staff, and a link to the operator's own copy of the photo."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Depends

from fewpad import Case, Proposal, Rate, Verdict, explanation
from fewpad.results import Outcome
from fewpad.server.context import IsAdmin, Running


@dataclass(frozen=True, kw_only=True)
class ShownCase(Case):
    sentence: str
    photo_url: str | None


@dataclass(frozen=True)
class ShownFlip:
    case: ShownCase
    before: Outcome
    after: Outcome


@dataclass(frozen=True)
class ShownLeftOut:
    case: ShownCase
    reason: str


@dataclass(frozen=True)
class ShownProposal:
    """The fields are those of `fewpad.Proposal`."""

    country: str
    version: int
    digest: str
    added: dict[str, int]
    removed: tuple[int, ...]
    thresholds: tuple[float, float]
    before: dict[str, Rate]
    after: dict[str, Rate]
    compared: int
    remarks: tuple[str, ...]
    cases: list[ShownCase]
    left_out: list[ShownLeftOut]
    flips: list[ShownFlip]


@dataclass(frozen=True)
class ShownGroup:
    id: int
    size: int
    labels: dict[str, int]
    candidates: list[ShownCase]


def without_evidence(verdict: Verdict) -> Verdict:
    """What a caller without the admin token gets."""
    return replace(verdict, cues={}, region=None)


def photo_url(template: str | None, reference: str) -> str | None:
    """A browser would read a reference of dots as a step in the path, however it is escaped."""
    return template.replace("{case}", quote(reference, safe="")) if template and reference.strip(".") else None


CaseFormatter = Callable[[Case], ShownCase]


async def _shower(service: Running, is_admin: IsAdmin) -> CaseFormatter:
    def shown(case: Case) -> ShownCase:
        verdict = case.verdict if is_admin else without_evidence(case.verdict)
        link = photo_url(service.photo_url, case.reference)
        return ShownCase(**vars(replace(case, verdict=verdict)), sentence=explanation.sentence(verdict), photo_url=link)

    return shown


Show = Annotated[CaseFormatter, Depends(_shower)]


def shown_proposal(proposal: Proposal, show: CaseFormatter) -> ShownProposal:
    with_cases: dict[str, Any] = {
        "cases": list(map(show, proposal.cases)),
        "left_out": [ShownLeftOut(show(left.case), left.reason) for left in proposal.left_out],
        "flips": [ShownFlip(show(flip.case), flip.before, flip.after) for flip in proposal.flips],
    }
    return ShownProposal(**{field.name: getattr(proposal, field.name) for field in fields(ShownProposal)} | with_cases)
