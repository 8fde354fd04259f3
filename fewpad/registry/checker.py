"""The side of a registry that only reads: photos in, verdicts out."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain, repeat, zip_longest
from typing import Any, Self, TypeVar

from numpy.typing import ArrayLike
from PIL import Image

from fewpad.classes import BONA_FIDE
from fewpad.decision.documents import decide_document, document_of, sides_of
from fewpad.detector.embedding import Embedding
from fewpad.detector.model import SHIPPED, Model
from fewpad.errors import ImageError, ModelError, RegistryError
from fewpad.explanation import Evidence, picture_of
from fewpad.imaging.decode import ImageSource, name_of, read_source
from fewpad.locations import AnyLocation, registry_location
from fewpad.progress import tracked
from fewpad.registry.backends import backend_of
from fewpad.registry.request import Request, Upload, claimed_names, failed_verdict, read_once
from fewpad.registry.state import ModelChangedError, State
from fewpad.registry.store import Store
from fewpad.registry.support import AnyImage, Images, each_image, kept_images, normal_name
from fewpad.results import Country, DocumentVerdict, Identification, Verdict
from fewpad.runtime.networks import NETWORK_FOLDER, use_networks_in
from fewpad.runtime.parallel import mapped

Result = TypeVar("Result")

Claim = str | Iterable[str] | None


def preset_name(model: str | os.PathLike[str]) -> str | None:
    return str(model) if model in SHIPPED else None


def _are_files(images: object) -> bool:
    """Only these are read ahead by other threads. A generator may yield one buffer or open file again and again."""
    listed = images if isinstance(images, list | tuple) else [images]
    return all(isinstance(image, str | os.PathLike | bytes) for image in listed)


class Checker:
    def __init__(
        self,
        path: AnyLocation | None = None,
        model: str | os.PathLike[str] | None = None,
        *,
        create: bool = True,
    ) -> None:
        self.path = registry_location(path)
        if not create and not self.exists(self.path):
            raise RegistryError(f"There is no registry in {self.path} yet. Register a country first.")
        source = "default" if model is None else model
        preset, named_model = preset_name(source), cache(lambda: Model.load(source))
        self._store = Store(self.path, lambda: (preset, named_model()))
        self._state = State(self._store)
        if isinstance(self.path, os.PathLike):
            use_networks_in(self.path / NETWORK_FOLDER)
        try:
            with self._store.reading():
                own_preset, own_model = self._store.header().preset, self.model
            # A preset goes by its name, so that a registry still opens once a release has improved that preset.
            is_same = model is None or (preset is not None and preset == own_preset)
            if not is_same and named_model().fingerprint != own_model.fingerprint:
                raise ModelError(
                    f"The registry in {self.path} uses {own_preset or 'another model'}, not {model}. "
                    "Leave the model out, or choose another folder for a new registry."
                )
        except BaseException:
            self.close()
            raise

    @property
    def model(self) -> Model:
        with self._store.reading():
            return self._state.model

    @staticmethod
    def exists(path: AnyLocation | None = None) -> bool:
        return backend_of(registry_location(path)).exists()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    def check(
        self,
        image: AnyImage,
        *,
        country: Claim = None,
        cropped: bool = False,
        verify_type: bool = True,
        quad: ArrayLike | None = None,
    ) -> Verdict:
        """Judge one photo or clip. `country` is the customer's claim: a name, or several of which any will do.

        `quad` is the card's corners, if you have them.
        """
        request = self._request(country, cropped, verify_type, quad)
        upload = read_once(image)
        return self._on_one_model(lambda model: request.verdict(model, request.embeddings(model, upload)))

    def check_many(
        self,
        images: Images,
        *,
        country: Claim = None,
        claims: Iterable[Claim] | None = None,
        cropped: bool = False,
        verify_type: bool = True,
    ) -> Iterator[Verdict]:
        """Judge each photo apart, in order, with one claim for all or `claims` for each. No one photo ends the run."""
        common = self._request(country).claims
        if claims is not None and (common or isinstance(claims, str | Mapping)):
            raise ImageError("Give either `country`, or `claims` as a list with one entry for each image.")

        def verdict_on(numbered: tuple[int, tuple[AnyImage, Claim]]) -> Verdict:
            position, (image, claim) = numbered
            try:
                verdict = self.check(image, country=claim, cropped=cropped, verify_type=verify_type)
            except Exception as error:
                verdict = failed_verdict(self._state, image, error, is_own_claim=claims is not None)
            return replace(verdict, source=name_of(image), position=position)

        claimed = zip(each_image(images), repeat(common or None)) if claims is None else _paired(images, claims)
        return (mapped if _are_files(images) else map)(verdict_on, enumerate(claimed))

    def check_frames(
        self, images: Images, *, country: Claim = None, cropped: bool = False, verify_type: bool = True
    ) -> Verdict:
        """Judge several frames of one presentation together. They never pass unless one would alone."""
        request, uploads = self._request(country, cropped, verify_type), _read_all(images, "frames")
        return self._on_one_model(
            lambda model: request.verdict(model, [*chain(*mapped(partial(request.embeddings, model), uploads))])
        )

    def check_document(self, images: Images, *, country: Claim = None, cropped: bool = False) -> DocumentVerdict:
        """Judge the sides of one document, in any order. It passes only if each registered side is there and passes.

        The sides of `estonia` are the countries `estonia-front` and `estonia-back`. `country` names such documents.
        """
        registered, sides = [country.name for country in self.countries()], []
        for document in map(document_of, claimed_names(country)):
            sides += sides_of(document, registered) or [document]
        request, uploads = self._request(sides or None, cropped), _read_all(images, "sides")

        def judged(model: Model) -> DocumentVerdict:
            embedded = enumerate(zip(uploads, mapped(partial(request.embeddings, model), uploads), strict=True))
            verdicts = [replace(request.verdict(model, own), source=u.name, position=n) for n, (u, own) in embedded]
            return decide_document(verdicts, registered)

        return self._on_one_model(judged)

    def explain(
        self,
        image: ImageSource,
        *,
        country: Claim = None,
        cropped: bool = False,
        verify_type: bool = True,
        quad: ArrayLike | None = None,
    ) -> tuple[Verdict, Image.Image]:
        """Like `check`, with a picture of the evidence. It shows the ID and the score: keep it from the customer."""
        evidence = self.evidence(image, country=country, cropped=cropped, verify_type=verify_type, quad=quad)
        return evidence.verdict, picture_of(evidence)

    def evidence(
        self,
        image: ImageSource,
        *,
        country: Claim = None,
        cropped: bool = False,
        verify_type: bool = True,
        quad: ArrayLike | None = None,
    ) -> Evidence:
        """The parts of `explain`'s picture, for a page of your own."""
        request, source = self._request(country, cropped, verify_type, quad), read_source(image)

        def explained(model: Model) -> Evidence:
            frames = list(request.frames(model, source))
            with self._state.reading():
                verdict = request.verdict(model, [embedding for _, embedding in frames])
                support = self._state.assessor(verdict.country).support if verdict.country else {}
            pixels, embedding = next(frame for frame in frames if frame[1].quad == verdict.quad)
            return Evidence(verdict, pixels, embedding.features, support.get(BONA_FIDE, ()))

        return self._on_one_model(explained)

    def identify(self, image: AnyImage, *, cropped: bool = False, quad: ArrayLike | None = None) -> Identification:
        """Name the card's design, without judging whether it is an attack."""
        request, upload = Request(self._state, cropped=cropped, quad=quad), read_once(image)
        return self._on_one_model(lambda model: request.identification(model, request.embeddings(model, upload)))

    def rectify(self, image: ImageSource, *, cropped: bool = False, quad: ArrayLike | None = None) -> Image.Image:
        """The card at the photo's own scale: flat, upright and not mirrored. For OCR; it judges nothing."""
        request, source = Request(self._state, cropped=cropped, quad=quad), read_source(image)
        return self._on_one_model(lambda model: Image.fromarray(request.upright_card(model, source)))

    def embed(
        self, images: Images, *, cropped: bool = False, quads: Iterable[ArrayLike | None] | None = None
    ) -> list[Embedding]:
        """Do the slow part once. The embeddings stand in for their images in every other method."""
        listed = list(kept_images(images))
        corners = [None] * len(listed) if quads is None else list(quads)
        if len(corners) != len(listed):
            raise ImageError(f"There are {len(listed)} images, but corners for {len(corners)}.")
        model, each = self.model, mapped if _are_files(listed) else map

        def embedded(n: int) -> Embedding:
            return Request(self._state, cropped=cropped, quad=corners[n]).still(model, read_once(listed[n]))

        return list(tracked(each(embedded, range(len(listed))), "Embedding", total=len(listed)))

    def countries(self) -> list[Country]:
        with self._store.reading():
            return [self._state.summary(row) for row in self._store.countries()]

    def country(self, name: str) -> Country:
        with self._store.reading():
            return self._state.summary(self._store.country(normal_name(name)))

    def revision(self) -> str:
        """Changes with every write, and is the same on every host."""
        with self._store.reading():
            return str(self._store.header().revision)

    def _on_one_model(self, work: Callable[[Model], Result]) -> Result:
        """Photos are embedded outside any transaction. If the model changed meanwhile, it starts again."""
        while True:
            with suppress(ModelChangedError):
                return work(self.model)

    def _request(
        self, country: Claim, cropped: bool = False, verify_type: bool = True, quad: ArrayLike | None = None
    ) -> Request:
        claims = [self.country(name).name for name in claimed_names(country)]
        return Request(self._state, claims, cropped, verify_type, quad)


def _read_all(images: Images, what: str) -> list[Upload]:
    if not (uploads := [read_once(image) for image in kept_images(images)]):
        raise ImageError(f"There are no {what} to check.")
    return uploads


def _paired(images: Images, claims: Iterable[Claim]) -> Iterator[tuple[AnyImage, Claim]]:
    """Lists are compared at once, so that no photo is judged by another's claim."""
    uneven = ImageError("There must be one claim, or None, for each image.")
    if isinstance(images, list | tuple) and isinstance(claims, Sized) and len(images) != len(claims):
        raise uneven
    missing: Any = object()
    for image, claim in zip_longest(each_image(images), claims, fillvalue=missing):
        if image is missing or claim is missing:
            raise uneven
        yield image, claim
