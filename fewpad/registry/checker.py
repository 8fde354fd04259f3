"""The side of a registry that only reads: photos in, verdicts out."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from itertools import islice
from typing import Self, TypeVar

from numpy.typing import ArrayLike
from PIL import Image

from fewpad.classes import BONA_FIDE
from fewpad.decision import Assessment, decide
from fewpad.detector.embedding import Embedding, embed, embed_pixels
from fewpad.detector.features import LAYOUT, kind_of, measures_of
from fewpad.detector.model import SHIPPED, Model
from fewpad.detector.runtime import NETWORK_FOLDER, use_networks_in
from fewpad.errors import ImageError, ModelError, RegistryError
from fewpad.explanation import Evidence, picture_of
from fewpad.imaging.decode import ImageSource, decode, name_of
from fewpad.locations import registry_folder
from fewpad.parallel import mapped
from fewpad.progress import tracked
from fewpad.registry.database import FILE_NAME
from fewpad.registry.state import ModelChangedError, State
from fewpad.registry.store import Store
from fewpad.registry.support import AnyImage, Images, each_image, normal_name
from fewpad.results import Country, Identification, Provenance, Verdict

Result = TypeVar("Result")

RELEASE = version("fewpad")
UNREGISTERED = {"unregistered_design": "The card matches no registered design."}


def preset_name(model: str | os.PathLike[str]) -> str | None:
    return str(model) if model in SHIPPED else None


def _are_files(images: object) -> bool:
    """Only these are read ahead by other threads. A generator may yield one buffer or open file again and again."""
    listed = images if isinstance(images, list | tuple) else [images]
    return all(isinstance(image, str | os.PathLike | bytes) for image in listed)


class Checker:
    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        model: str | os.PathLike[str] | None = None,
        *,
        create: bool = True,
    ) -> None:
        self.path = registry_folder(path)
        if not create and not self.exists(self.path):
            raise RegistryError(f"There is no registry in {self.path} yet. Register a country first.")
        source = "default" if model is None else model
        preset, named_model = preset_name(source), cache(lambda: Model.load(source))
        self._store = Store(self.path, lambda: (preset, named_model()))
        self._state = State(self._store)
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
    def exists(path: str | os.PathLike[str] | None = None) -> bool:
        return os.path.exists(registry_folder(path) / FILE_NAME)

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
        country: str | None = None,
        cropped: bool = False,
        verify_type: bool = True,
        quad: ArrayLike | None = None,
    ) -> Verdict:
        """Judge one photo. `country` is the customer's claim, and `quad` the card's corners if you have them."""
        self._require_registered(country)
        return self._on_one_model(
            lambda model: self._verdict(model, [embed(model, image, cropped=cropped, quad=quad)], country, verify_type)
        )

    def check_many(
        self, images: Images, *, country: str | None = None, cropped: bool = False, verify_type: bool = True
    ) -> Iterator[Verdict]:
        """Judge each photo apart, in order. An unreadable one gets `retry`, with the cause."""
        self._require_registered(country)

        def verdict_on(image: AnyImage) -> Verdict:
            try:
                return self.check(image, country=country, cropped=cropped, verify_type=verify_type)
            except ImageError as error:
                return Verdict("retry", reasons={"unreadable": str(error)})

        return (mapped if _are_files(images) else map)(verdict_on, each_image(images))

    def check_frames(
        self, images: Images, *, country: str | None = None, cropped: bool = False, verify_type: bool = True
    ) -> Verdict:
        """Judge several frames of one presentation together. Frames of different designs never pass."""
        self._require_registered(country)
        if not (frames := list(each_image(images))):
            raise ImageError("There are no frames to check.")
        return self._on_one_model(
            lambda model: self._verdict(model, self.embed(frames, cropped=cropped), country, verify_type)
        )

    def explain(
        self,
        image: ImageSource,
        *,
        country: str | None = None,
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
        country: str | None = None,
        cropped: bool = False,
        verify_type: bool = True,
        quad: ArrayLike | None = None,
    ) -> Evidence:
        """The parts of `explain`'s picture, for a page of your own."""
        self._require_registered(country)
        pixels = decode(image)

        def explained(model: Model) -> Evidence:
            embedding = embed_pixels(model, pixels, name_of(image), cropped=cropped, quad=quad)
            with self._state.reading():
                verdict = self._verdict(model, [embedding], country, verify_type)
                support = self._state.assessor(verdict.country).support if verdict.country else {}
            return Evidence(verdict, pixels, embedding.features, support.get(BONA_FIDE, ()))

        return self._on_one_model(explained)

    def identify(self, image: AnyImage, *, cropped: bool = False, quad: ArrayLike | None = None) -> Identification:
        """Name the card's design, without judging whether it is an attack."""
        return self._on_one_model(
            lambda model: self._identified(model, embed(model, image, cropped=cropped, quad=quad))
        )

    def embed(
        self, images: Images, *, cropped: bool = False, quads: Iterable[ArrayLike | None] | None = None
    ) -> list[Embedding]:
        """Do the slow part once. The embeddings stand in for their images in every other method."""
        listed = list(each_image(images))
        corners = [None] * len(listed) if quads is None else list(quads)
        if len(corners) != len(listed):
            raise ImageError(f"There are {len(listed)} images, but corners for {len(corners)}.")
        model, each = self.model, mapped if _are_files(listed) else map
        embeddings = each(lambda n: embed(model, listed[n], cropped=cropped, quad=corners[n]), range(len(listed)))
        return list(tracked(embeddings, "Embedding", total=len(listed)))

    def countries(self) -> list[Country]:
        with self._store.reading():
            return [row.summary for row in self._store.countries()]

    def country(self, name: str) -> Country:
        with self._store.reading():
            return self._store.country(normal_name(name)).summary

    def _on_one_model(self, work: Callable[[Model], Result]) -> Result:
        """Photos are embedded outside any transaction. If the model changed meanwhile, it starts again."""
        while True:
            with suppress(ModelChangedError):
                return work(self.model)

    def _require_registered(self, claim: str | None) -> None:
        if claim is not None:
            self.country(claim)

    def _identified(self, model: Model, embedding: Embedding) -> Identification:
        if embedding.quad is None:
            return Identification(None, reasons=dict(embedding.flaws))
        with self._state.reading():
            self._state.require_model(model)
            nearest = self._state.nearest(embedding.features[LAYOUT])
            match = self._match(nearest)
        reasons = embedding.flaws | ({} if match else UNREGISTERED)
        return Identification(match, dict(islice(nearest.items(), 3)), embedding.quad, reasons)

    def _match(self, nearest: dict[str, float]) -> str | None:
        return next((name for name, likeness in nearest.items() if likeness >= self._state.least_similarity), None)

    def _verdict(self, model: Model, embeddings: list[Embedding], claim: str | None, verify_type: bool) -> Verdict:
        # One transaction, so that the index and the support sets are of the same moment.
        with self._state.reading():
            self._state.require_model(model)
            claim = None if claim is None else normal_name(claim)
            verdict = decide([self._assessed(embedding, claim, verify_type) for embedding in embeddings], model.policy)
            number = None if verdict.country is None else self._state.assessor(verdict.country).version
            digests, refit = tuple(embedding.digest for embedding in embeddings), self._state.refit_digest or None
        kind = next((kind_of(embedding.features) for embedding in embeddings if embedding.quad), None)
        provenance = Provenance(RELEASE, model.fingerprint, model.policy.digest, refit, number, digests, kind)
        return replace(verdict, provenance=provenance)

    def _assessed(self, embedding: Embedding, claim: str | None, verify_type: bool) -> Assessment:
        if embedding.quad is None:
            return Assessment()
        if claim is not None and not verify_type:
            return self._state.assessor(claim).assess(embedding)
        nearest = self._state.nearest(embedding.features[LAYOUT])
        match = self._match(nearest) if verify_type else next(iter(nearest), None)
        if (name := claim or match) is None:
            return Assessment(embedding.quad, measures_of(embedding.features), doubts=UNREGISTERED)
        assessor = self._state.assessor(name)
        rival = next((similarity for other, similarity in nearest.items() if other != name), 0)
        if claim is None or assessor.design.fits(embedding.features, rival):
            return assessor.assess(embedding)
        sentence = f"The card is not of the claimed design, {name}." + (f" It looks like {match}." if match else "")
        return replace(assessor.assess(embedding), shows=match, doubts={"other_design": sentence})
