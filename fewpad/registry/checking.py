"""The methods of a registry that check: photos in, verdicts out. Only a check with a case writes."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest
from typing import Any

from numpy.typing import ArrayLike
from PIL import Image

from fewpad.classes import BONA_FIDE
from fewpad.decision.documents import decide_document, sides_of
from fewpad.detector.embedding import Embedding, card_finder
from fewpad.detector.model import Model
from fewpad.errors import ImageError
from fewpad.explanation import Evidence, picture_of
from fewpad.imaging.decode import ImageSource, name_of, read_source, sides_in
from fewpad.progress import tracked
from fewpad.registry.editing import countries
from fewpad.registry.request import Claim, Request, Upload, claimed_names, failed_verdict, read_once
from fewpad.registry.state import State
from fewpad.registry.support import AnyImage, Images, each_image, kept_images
from fewpad.registry.traffic import verdicts_on
from fewpad.results import DocumentVerdict, Identification, Verdict
from fewpad.runtime.parallel import mapped

OneOrEach = str | Iterable[str | None] | None


def check(
    state: State,
    image: AnyImage,
    *,
    country: Claim = None,
    cropped: bool = False,
    verify_type: bool = True,
    quad: ArrayLike | None = None,
    case: str | None = None,
    subject: str | None = None,
) -> Verdict:
    """Judge one photo or clip. `country` is the customer's claim: a name, or several of which any will do.

    `quad` is the card's corners, if you have them. With `case`, your own reference, the check is kept as a case.
    With that or `subject`, whose card it is, a photo that another subject has sent before does not pass.
    """
    request = Request.of(state, country, cropped, verify_type, quad, case=case, subject=subject)
    upload = read_once(image)
    return state.on_one_model(lambda model: verdicts_on(request, model, [request.embeddings(model, upload)])[0])


def check_many(
    state: State,
    images: Images,
    *,
    country: Claim = None,
    claims: Iterable[Claim] | None = None,
    cropped: bool = False,
    verify_type: bool = True,
    case: OneOrEach = None,
    subject: OneOrEach = None,
) -> Iterator[Verdict]:
    """A verdict for each photo, in order, with one claim for all or `claims` for each. A bad file gets a `retry`.

    `case` and `subject` are one for all, or a list with one for each photo.
    """
    common = Request.of(state, country).claims
    if claims is not None and (common or isinstance(claims, str | Mapping)):
        raise ImageError("Give either `country`, or `claims` as a list with one entry for each image.")

    def verdict_on(numbered: tuple[int, tuple[AnyImage, dict[str, Any]]]) -> Verdict:
        position, (image, its_own) = numbered
        try:
            verdict = check(state, image, cropped=cropped, verify_type=verify_type, **(for_all | its_own))
        except Exception as error:
            verdict = failed_verdict(state, image, error, has_its_own_claim=claims is not None)
        return replace(verdict, source=name_of(image), position=position)

    for_all: dict[str, Any] = {"country": common or None, "case": case, "subject": subject}
    lists = {name: given for name, given in (for_all | {"country": claims}).items() if _is_list(given)}
    # Cases go in order, since the first to send a photo is its holder, and a reference's last try its latest.
    each = mapped if _are_files(images) and case is None else map
    return each(verdict_on, enumerate(_paired(images, lists)))


def check_frames(
    state: State,
    images: Images,
    *,
    country: Claim = None,
    cropped: bool = False,
    verify_type: bool = True,
    case: str | None = None,
    subject: str | None = None,
) -> Verdict:
    """Judge several frames of one presentation together. They never pass unless one would alone."""
    request = Request.of(state, country, cropped, verify_type, case=case, subject=subject)
    uploads = _read_all(images, "frames")

    def judged(model: Model) -> Verdict:
        return verdicts_on(request, model, [[*chain(*mapped(partial(request.embeddings, model), uploads))]])[0]

    return state.on_one_model(judged)


def check_document(
    state: State,
    images: Images | Sequence[Sequence[AnyImage]],
    *,
    country: Claim = None,
    cropped: bool = False,
    case: str | None = None,
    subject: str | None = None,
) -> DocumentVerdict:
    """Judge the sides of one document, in any order. It passes only if each registered side is there and passes.

    A document's sides are the countries that were registered as such, or that are named like `estonia-front` and
    `estonia-back`. `country` names the claimed documents. In a list of lists, each inner one is a side's frames.
    """
    registered = countries(state)
    sides = [side for claim in claimed_names(country) for side in sides_of(claim, registered) or [claim]]
    request = Request.of(state, sides or None, cropped, case=case, subject=subject)
    groups, as_document = _frames_by_side(images), partial(decide_document, countries=registered)

    def judged(model: Model) -> DocumentVerdict:
        cards = [(n, card) for n, frames in enumerate(groups) for card in _cards_in(model, frames)]
        embedded = list(mapped(lambda card: [e for one in card[1] for e in request.embeddings(model, one)], cards))
        verdicts = zip(verdicts_on(request, model, embedded, as_document), cards, strict=True)
        return as_document([replace(verdict, source=card[0].name, position=n) for verdict, (n, card) in verdicts])

    return state.on_one_model(judged)


def explain(
    state: State,
    image: ImageSource,
    *,
    country: Claim = None,
    cropped: bool = False,
    verify_type: bool = True,
    quad: ArrayLike | None = None,
    case: str | None = None,
    subject: str | None = None,
) -> tuple[Verdict, Image.Image]:
    """Like `check`, with a picture of the evidence. It shows the ID and the score: keep it from the customer."""
    found = evidence(
        state, image, country=country, cropped=cropped, verify_type=verify_type, quad=quad, case=case, subject=subject
    )
    return found.verdict, picture_of(found)


def evidence(
    state: State,
    image: ImageSource,
    *,
    country: Claim = None,
    cropped: bool = False,
    verify_type: bool = True,
    quad: ArrayLike | None = None,
    case: str | None = None,
    subject: str | None = None,
) -> Evidence:
    """The parts of `explain`'s picture, for a page of your own."""
    request = Request.of(state, country, cropped, verify_type, quad, case=case, subject=subject)
    source = read_source(image)

    def explained(model: Model) -> Evidence:
        frames, pixels, embedding = request.shown(model, source)
        (verdict,) = verdicts_on(request, model, [frames])
        with state.reading(model):
            is_registered = verdict.country and state.store.find(verdict.country)  # a kept verdict may be old
            support = state.assessor(str(verdict.country)).support if is_registered else {}
        return Evidence(verdict, pixels, embedding.features, support.get(BONA_FIDE, ()))

    return state.on_one_model(explained)


def identify(state: State, image: AnyImage, *, cropped: bool = False, quad: ArrayLike | None = None) -> Identification:
    """Name the card's design, without judging whether it is an attack."""
    request, upload = Request(state, cropped=cropped, quad=quad), read_once(image)
    return state.on_one_model(lambda model: request.identification(model, request.embeddings(model, upload)))


def rectify(state: State, image: ImageSource, *, cropped: bool = False, quad: ArrayLike | None = None) -> Image.Image:
    """The card at the photo's own scale: flat, upright and not mirrored. For OCR; it judges nothing."""
    request, source = Request(state, cropped=cropped, quad=quad), read_source(image)
    return state.on_one_model(lambda model: Image.fromarray(request.upright_card(model, source)))


def embed(
    state: State, images: Images, *, cropped: bool = False, quads: Iterable[ArrayLike | None] | None = None
) -> list[Embedding]:
    """Do the slow part once. The embeddings stand in for their images in every other method."""
    listed = list(kept_images(images))
    corners = [None] * len(listed) if quads is None else list(quads)
    if len(corners) != len(listed):
        raise ImageError(f"There are {len(listed)} images, but corners for {len(corners)}.")
    with state.store.reading():
        model, each = state.model, mapped if _are_files(listed) else map

    def embedded(n: int) -> Embedding:
        request = Request(state, cropped=cropped, quad=corners[n], needs_hash=True)
        return request.still(model, read_once(listed[n]))

    return list(tracked(each(embedded, range(len(listed))), "Embedding", total=len(listed)))


def _frames_by_side(images: Any) -> list[list[Upload]]:
    if isinstance(images, list | tuple) and images and all(isinstance(side, list | tuple) for side in images):
        return [_read_all(side, "frames") for side in images]
    return [[upload] for upload in _read_all(images, "sides")]


def _cards_in(model: Model, frames: list[Upload]) -> list[list[Upload]]:
    """The frames of each card. One PDF may hold both sides."""
    if frames[1:] or isinstance(frames[0], Embedding):
        return [frames]
    return [[side] for side in sides_in(frames[0], card_finder(model))]


def _are_files(images: object) -> bool:
    """Only these are read ahead by other threads. A generator may yield one buffer or open file again and again."""
    listed = images if isinstance(images, list | tuple) else [images]
    return all(isinstance(image, str | os.PathLike | bytes) for image in listed)


def _is_list(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)


def _read_all(images: Images, what: str) -> list[Upload]:
    if not (uploads := [read_once(image) for image in kept_images(images)]):
        raise ImageError(f"There are no {what} to check.")
    return uploads


def _paired(images: Images, lists: Mapping[str, Any]) -> Iterator[tuple[AnyImage, dict[str, Any]]]:
    """Lists of unequal length raise before any check, so that no photo is judged by another's claim."""
    names = " and one ".join("claim" if name == "country" else name for name in lists)
    uneven = ImageError(f"There must be one {names}, or None, for each image.")
    lengths = {len(each) for each in lists.values() if isinstance(each, Sized)}
    if len(lengths | ({len(images)} if isinstance(images, list | tuple) else set())) > 1:
        raise uneven
    missing: Any = object()
    for image, *values in zip_longest(each_image(images), *lists.values(), fillvalue=missing):
        if any(value is missing for value in (image, *values)):
            raise uneven
        yield image, dict(zip(lists, values, strict=True))
