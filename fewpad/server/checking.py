"""The routes that judge photos. Any token will do, but only the admin sees the evidence."""

import base64
import io
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from PIL import Image

from fewpad import explanation
from fewpad.detector.embedding import card_finder
from fewpad.imaging.decode import Source, decode_frames, read_source, sides_in
from fewpad.results import Country, Identification, Verdict
from fewpad.server.context import IsAdmin, Running, Service, authenticate, require_admin
from fewpad.server.parameters import Reference, Subject
from fewpad.server.schemas import (
    ONE_PHOTO,
    PHOTOS,
    PNG,
    UPLOAD_PROBLEMS,
    CheckedDocument,
    CheckedPhoto,
    Display,
    Preview,
    problems,
)
from fewpad.server.shown_cases import without_evidence
from fewpad.server.uploads import Photo

MAX_FRAMES, MAX_SIDES, PREVIEW_SIZE = 16, 4, (320, 320)

Claims = Annotated[list[str] | None, Query(description="The claimed design. Repeat it for any of several.")]

router = APIRouter(dependencies=[Depends(authenticate)], responses=problems(404, *UPLOAD_PROBLEMS))


@router.post("/check", openapi_extra=ONE_PHOTO)
async def check(
    service: Running,
    request: Request,
    is_admin: IsAdmin,
    subject: Subject,
    country: Claims = None,
    cropped: bool = False,
    verify_type: bool = True,
    explain: bool = False,
    display: bool = False,
    case: Reference = None,
) -> CheckedPhoto:
    """Judge one photo, PDF or clip. Never pass the score on to the person being checked."""
    options: dict[str, Any] = {"country": country, "cropped": cropped, "verify_type": verify_type}
    options |= {"case": case, "subject": subject}
    await require_admin(is_admin or not explain)

    def judge(photos: list[Photo]) -> CheckedPhoto:
        if not (explain or display):
            return CheckedPhoto(**vars(_counted(service, service.registry.check(photos[0], **options), is_admin)))
        evidence = service.registry.evidence(photos[0], **options)
        return CheckedPhoto(
            **vars(_counted(service, evidence.verdict, is_admin)),
            explanation=_base64(explanation.picture_of(evidence), "PNG") if explain else None,
            display=_display(evidence, is_admin) if display else None,
        )

    return await service.intake.run(request, judge)


@router.post("/check/frames", openapi_extra=PHOTOS)
async def check_frames(
    service: Running,
    request: Request,
    is_admin: IsAdmin,
    subject: Subject,
    country: Claims = None,
    cropped: bool = False,
    verify_type: bool = True,
    case: Reference = None,
) -> Verdict:
    """Judge several frames of one presentation together."""

    def judge(photos: list[Photo]) -> Verdict:
        verdict = service.registry.check_frames(
            photos, country=country, cropped=cropped, verify_type=verify_type, case=case, subject=subject
        )
        return _counted(service, verdict, is_admin)

    return await service.intake.run(request, judge, MAX_FRAMES)


@router.post("/check/document", openapi_extra=PHOTOS)
async def check_document(
    service: Running,
    request: Request,
    is_admin: IsAdmin,
    subject: Subject,
    country: Claims = None,
    cropped: bool = False,
    display: bool = False,
    case: Reference = None,
) -> CheckedDocument:
    """Judge the sides of one document, in any order. `country` is the name before `-front` and `-back`."""

    def shown(side: Verdict, card: Source) -> Display:
        evidence = service.registry.evidence(card, country=side.country, cropped=cropped)
        return _display(replace(evidence, verdict=side), is_admin)

    def judge(photos: list[Photo]) -> CheckedDocument:
        uploads, finder = list(map(read_source, photos)), card_finder(service.registry.model)
        document = service.registry.check_document(
            uploads, country=country, cropped=cropped, case=case, subject=subject
        )
        cards = (card for upload in uploads for card in sides_in(upload, finder))
        sides = tuple(
            CheckedPhoto(
                **vars(_counted(service, side, is_admin)), display=shown(side, next(cards)) if display else None
            )
            for side in document.sides
        )
        return CheckedDocument(**vars(replace(document, sides=sides)))

    return await service.intake.run(request, judge, MAX_SIDES)


@router.post("/identify", openapi_extra=ONE_PHOTO)
async def identify(service: Running, request: Request, cropped: bool = False) -> Identification:
    """Name the card's design, without judging whether it is an attack."""
    return await service.intake.run(request, lambda photos: service.registry.identify(photos[0], cropped=cropped))


@router.post("/rectify", openapi_extra=ONE_PHOTO, response_class=Response, responses=PNG)
async def rectify(service: Running, request: Request, cropped: bool = False) -> Response:
    """The card alone, flat and upright, for OCR."""

    def card(photos: list[Photo]) -> Response:
        return Response(_encoded(service.registry.rectify(photos[0], cropped=cropped), "PNG"), media_type="image/png")

    return await service.intake.run(request, card)


@router.post("/preview", openapi_extra=ONE_PHOTO)
async def preview(service: Running, request: Request) -> Preview:
    """A thumbnail, for formats that a browser cannot show."""

    def thumbnail(photos: list[Photo]) -> Preview:
        pixels = next(decode_frames(photos[0], card_finder(service.registry.model)))
        (image := Image.fromarray(pixels)).thumbnail(PREVIEW_SIZE)
        return Preview(_data_url(image))

    return await service.intake.run(request, thumbnail)


@router.get("/countries")
def list_countries(service: Running) -> list[Country]:
    return service.registry.countries()


def _counted(service: Service, verdict: Verdict, is_admin: bool) -> Verdict:
    """Count the verdict in the metrics, and strip its evidence unless the caller is the admin."""
    service.metrics.count(verdict)
    return verdict if is_admin else without_evidence(verdict)


def _display(evidence: explanation.Evidence, is_admin: bool) -> Display:
    if not is_admin:
        evidence = explanation.Evidence(without_evidence(evidence.verdict), evidence.pixels)
    return Display(
        explanation.sentence(evidence.verdict),
        explanation.notes(evidence.verdict),
        _data_url(evidence.photo()),
        evidence.caption(),
        {title: _data_url(inset) for title, inset in evidence.insets().items()},
        {cue.title: share for cue, share in explanation.cue_shares(evidence.verdict).items()},
    )


def _encoded(image: Image.Image, form: str) -> bytes:
    image.save(content := io.BytesIO(), form, quality=85, compress_level=1)
    return content.getvalue()


def _base64(image: Image.Image, form: str) -> str:
    return base64.b64encode(_encoded(image, form)).decode()


def _data_url(image: Image.Image) -> str:
    return f"data:image/jpeg;base64,{_base64(image, 'JPEG')}"
