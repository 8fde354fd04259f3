"""The routes of sessions. Staff open one and read its verdict; the customer's token sends previews and tries."""

import asyncio
import hashlib
import time
from datetime import UTC, datetime

from fastapi import APIRouter, Depends, HTTPException, Request

from fewpad.cases.references import valid_reference
from fewpad.classes import subject_digest
from fewpad.registry.request import claimed_names
from fewpad.server.capture.context import Capturing, Customer
from fewpad.server.capture.delivery import deliver
from fewpad.server.capture.guidance import Guidance
from fewpad.server.capture.judging import claimed_sides, judge
from fewpad.server.capture.schemas import Link, OpenedSession, Reply, SessionReport, SessionRequest
from fewpad.server.capture.sessions import STEP_SECONDS, Session, Sessions, TakenWith
from fewpad.server.context import Running, authenticate
from fewpad.server.schemas import ONE_PHOTO, UPLOAD_PROBLEMS, json_body, problems
from fewpad.server.uploads import Photo

MAX_PHOTOS = 12

STAFF = [Depends(authenticate)]

router = APIRouter(prefix="/sessions", responses=problems(404, 409, 410, *UPLOAD_PROBLEMS))


@router.post("", dependencies=STAFF, openapi_extra=json_body(SessionRequest))
async def open_session(service: Running, capture: Capturing, request: Request) -> OpenedSession:
    """Open a session for one customer. The token is given only here."""

    def opened(asked: SessionRequest) -> OpenedSession:
        claims, case = claimed_names(asked.country), None if asked.case is None else valid_reference(asked.case)
        for name in claimed_sides(claims, service.registry.countries() if claims else []):
            service.registry.country(name)  # raises now, and not at the customer's first try
        subject = subject_digest(asked.subject)
        session, token = capture.sessions.open(claims, subject, case, asked.allow_upload, asked.tries, asked.minutes)
        base = (capture.settings.public_url or str(request.base_url)).rstrip("/")
        # Browsers send a fragment to no server and in no referrer.
        return OpenedSession(session.id, token, f"{base}/capture/#{session.id}.{token}")

    return await capture.openings.run_on_json(request, SessionRequest, opened)


@router.get("/{session_id}", dependencies=STAFF)
def read_session(capture: Capturing, session_id: str) -> SessionReport:
    """Its state and verdict. Never pass these on to the customer."""
    if (session := capture.sessions.find(session_id)) is None:
        raise HTTPException(404, "There is no such session.")
    return _report(capture.sessions, session)


@router.get("/{session_id}/link")
async def read_link(session: Customer) -> Link:
    """With the session's token: what the viewfinder may offer."""
    return Link(session.allow_upload)


@router.post("/{session_id}/previews", openapi_extra=ONE_PHOTO)
async def guide(capture: Capturing, session: Customer, request: Request) -> Guidance:
    """With the session's token: where the card is in a small JPEG, and one thing to mend. It costs no try."""
    with capture.preview_pace.turn(session):
        return await capture.previews.run(request, lambda photos: capture.guide.guidance(photos[0].getvalue()))


@router.post("/{session_id}/photos", openapi_extra=ONE_PHOTO)
async def try_photos(
    service: Running,
    capture: Capturing,
    customer: Customer,
    request: Request,
    taken_with: TakenWith | None = None,
    resent: bool = False,
) -> Reply:
    """With the session's token: one try, of a photo or of several frames of each side.

    With `resent`, as after a lost reply, files that have been judged get their reply again and cost no try.
    """
    if taken_with == "file" and not customer.allow_upload:
        raise HTTPException(403, "This session takes no uploaded files.")
    settings, sessions, begun = capture.settings, capture.sessions, list[Session]()

    def tried(photos: list[Photo]) -> Reply:
        upload = hashlib.sha256(b"".join(hashlib.sha256(photo.getvalue()).digest() for photo in photos)).hexdigest()
        if resent and (code := sessions.advice_on(customer.id, upload)):
            return Reply("retry", settings.texts[code], code)
        with sessions.trying(customer.id) as session:
            begun.append(session)
            verdict, fault = judge(service.registry, session, photos, taken_with)
            session.verdicts.append(verdict)
            session.is_closed = not (fault and sessions.tries_left(session))
            code = session.advice[upload] = "done" if session.is_closed else f"retry_{fault}"
            if settings.deliver_to:
                report = _report(sessions, session).model_dump(mode="json")
                deliver(settings.deliver_to, settings.delivery_secret, report, [photo.getvalue() for photo in photos])
        for side in verdict.sides:
            service.metrics.count(side)
        return Reply("done" if session.is_closed else "retry", settings.texts[code], code)

    with capture.try_pace.turn(customer):
        try:
            return await capture.tries.run(request, tried, MAX_PHOTOS)
        finally:
            await asyncio.sleep(min(begun[0].lease - time.time(), STEP_SECONDS) if begun else 0)


def _report(sessions: Sessions, session: Session) -> SessionReport:
    """For staff an attack ends the session at once, even while its sender is asked for a better photo."""
    state = "done" if session.is_attack or session.is_closed else sessions.state(session)
    return SessionReport(
        id=session.id,
        state=state,
        case=session.case,
        allow_upload=session.allow_upload,
        expires=datetime.fromtimestamp(session.expires, UTC).isoformat(),
        tries_left=sessions.tries_left(session) if state == "open" else 0,
        verdict=session.verdict,
        tries=session.verdicts,
    )
