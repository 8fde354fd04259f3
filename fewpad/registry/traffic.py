"""The end of a check that has a case or a subject: search the earlier cases, and keep this one."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fewpad.cases.keeping import Judged, keep, stored_verdicts
from fewpad.cases.reuse import ReuseSearch
from fewpad.detector.embedding import Embedding
from fewpad.detector.model import Model
from fewpad.registry.request import Request
from fewpad.results import DocumentVerdict, Verdict
from fewpad.storage.twins import photo_key

Frames = Sequence[Embedding]  # of one card


def verdicts_on(
    request: Request,
    model: Model,
    cards: Sequence[Frames],
    as_document: Callable[[list[Verdict]], DocumentVerdict] | None = None,
) -> list[Verdict]:
    """The search and the writing are one transaction, so of two copies that arrive together only one passes."""
    verdicts = [request.verdict(model, frames) for frames in cards]
    state, sender = request.state, request.sender
    if not sender:
        return verdicts
    judged = [_judged(request, model, *each) for each in zip(verdicts, cards, strict=True)]
    store, upload = state.store, _upload_digest(request, cards)
    with store.recording() if sender.reference else store.reading():
        state.require_model(model)
        if not store.has_traffic_tables:
            return verdicts
        if sender.reference and (stored := stored_verdicts(store.cases, sender.reference, upload)):
            return stored
        state.reuse_index.catch_up()
        judged = [_searched(request, card) for card in judged]
        verdicts = [card.verdict for card in judged]
        if sender.reference:
            keep(store.cases, sender, upload, judged, as_document(verdicts).outcome if as_document else None)
    return verdicts


def _judged(request: Request, model: Model, verdict: Verdict, frames: Frames) -> Judged:
    """A case keeps one frame's embedding. This puts first the frame that alone comes nearest the joint verdict."""

    def unlikeness(frame: Embedding) -> tuple[bool, float, int]:
        alone = request.verdict(model, [frame])
        return alone.outcome != verdict.outcome, abs((alone.score or 0) - (verdict.score or 0)), len(frame.flaws)

    with_card = [frame for frame in frames if frame.quad]
    return Judged(verdict, [f.features for f in (sorted(with_card, key=unlikeness) if with_card[1:] else with_card)])


def _searched(request: Request, card: Judged) -> Judged:
    state, verdict = request.state, card.own_verdict
    is_of_design = verdict.country and not verdict.reasons.keys() & {"other_design", "unregistered_design"}
    row = state.store.find(str(verdict.country)) if is_of_design else None
    assessor = state.assessor(row.summary.name) if row else None
    earlier = ReuseSearch(state.store.cases, state.reuse_index, request.sender, assessor).earlier_cases(card.frames)
    return replace(card, country=row.id if row else None, earlier=earlier)


def _upload_digest(request: Request, cards: Sequence[Frames]) -> str:
    """An idempotency key. It covers the options too, so a pass for one claim is not replayed for another."""
    files = [
        sorted({frame.digest or (photo_key(frame.features).hex() if frame.quad else "") for frame in frames})
        for frames in cards
    ]
    quad = None if request.quad is None else np.asarray(request.quad).tolist()
    asked = sorted(request.claims), request.cropped, request.verify_type, quad, request.sender.subject
    return hashlib.sha256(ascii((files, asked)).encode()).hexdigest()[:32]
