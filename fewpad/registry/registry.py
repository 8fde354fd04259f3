"""The registry: countries in, verdicts out."""

import os
import warnings
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import islice
from typing import Self

from numpy.typing import ArrayLike
from PIL import Image

from fewpad.classes import STANDARD_SPECIES
from fewpad.detector.design import Design
from fewpad.detector.embedding import Embedding, embed
from fewpad.detector.features import LAYOUT
from fewpad.detector.head import Head, score_of
from fewpad.detector.model import PRESETS, Model
from fewpad.errors import ImageError, ModelError, RegistryError, SupportError, SupportWarning
from fewpad.explanation import explain
from fewpad.imaging.decode import ImageSource, decode
from fewpad.imaging.geometry import Floats
from fewpad.locations import registry_folder
from fewpad.progress import tracked
from fewpad.registry.decision import Frame, decide
from fewpad.registry.indices import NamedIndex
from fewpad.registry.judge import Judge
from fewpad.registry.store import FILE_NAME, CountryRow, Store
from fewpad.registry.support import (
    AnyImage,
    Images,
    SupportImages,
    country_name,
    each_image,
    embedded_classes,
    images_by_class,
    normal_name,
    remarks_on_fit,
    usable_shots,
)
from fewpad.results import Country, Identification, Verdict

CACHED_COUNTRIES = 256
UNREGISTERED = {"unregistered_design": "The card matches no registered design."}


class Registry:
    """Registered countries and the model that embedded them, in a folder that only its owner can read.

    `model` is `"default"`, `"fast"` or a model folder. A new registry takes `"default"` unless told otherwise;
    an existing one keeps its own. With `create=False` a missing registry is an error.
    """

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
        preset = str(source) if source in PRESETS else None
        named_model = cache(lambda: Model.load(source))
        self._store = Store(self.path, lambda: (preset, named_model().files()))
        try:
            with self._store.reading():
                own_preset = self._store.preset()
                self.model = Model.from_files(self._store.model_files(), str(self._store.path))
            # A preset goes by its name, so that a registry still opens once a release has improved that preset.
            is_same = model is None or (preset is not None and preset == own_preset)
            if not is_same and named_model().fingerprint != self.model.fingerprint:
                raise ModelError(
                    f"The registry in {self.path} uses {own_preset or 'another model'}, not {model}. "
                    "Leave the model out, or choose another folder for a new registry."
                )
        except BaseException:
            self.close()
            raise
        self._type_index = lru_cache(1)(lambda revision: NamedIndex(self._store.layouts()))
        self._judges = lru_cache(CACHED_COUNTRIES)(
            lambda number, name, threshold: Judge(self.model, self._store.support(number), name, threshold)
        )

    @staticmethod
    def exists(path: str | os.PathLike[str] | None = None) -> bool:
        return os.path.exists(registry_folder(path) / FILE_NAME)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    def register_country(
        self, support_images: SupportImages, name: str | None = None, *, cropped: bool = False, replace: bool = False
    ) -> Country:
        """Register one design from a folder of class folders, a mapping from class to images, or bona fide images.

        It happens whole or not at all. What deserves a look, such as a poor photo, comes as a `SupportWarning`.
        """
        name, classes = country_name(name, support_images), images_by_class(support_images)
        with self._store.reading():
            self._require_free(name, replace)
        shots, remarks = usable_shots(embedded_classes(self.model, classes, cropped=cropped))
        support = {label: [shot.features for shot in embeddings] for label, embeddings in shots.items()}
        head, design = Head(self.model, support), Design(support, self._least_similarity)
        remarks += remarks_on_fit(shots, design, head) + self._confusable(name, design)
        if remarks:
            warnings.warn("\n  ".join([f"Registering {name}:", *remarks]), SupportWarning, stacklevel=2)
        with self._store.writing():
            self._require_free(name, replace)
            self._store.delete(name)
            self._store.insert(name, score_of(-head.allowance), head.threshold_source, support, design.references)
            return self._describe(self._store.country(name))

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
        return decide(self._typed([embed(self.model, image, cropped=cropped, quad=quad)], country, verify_type))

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

        return map(verdict_on, each_image(images))

    def check_frames(
        self, images: Images, *, country: str | None = None, cropped: bool = False, verify_type: bool = True
    ) -> Verdict:
        """Judge several frames of one presentation together. Frames of different designs never pass."""
        self._require_registered(country)
        if not (embeddings := self.embed(images, cropped=cropped)):
            raise ImageError("There are no frames to check.")
        return decide(self._typed(embeddings, country, verify_type))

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
        pixels = decode(image)
        embedding = embed(self.model, pixels, cropped=cropped, quad=quad)
        verdict = self.check(embedding, country=country, verify_type=verify_type)
        return verdict, explain(pixels, embedding, verdict, self.model)

    def identify(self, image: AnyImage, *, cropped: bool = False, quad: ArrayLike | None = None) -> Identification:
        """Name the card's design, without judging whether it is an attack."""
        embedding = embed(self.model, image, cropped=cropped, quad=quad)
        if embedding.quad is None:
            return Identification(None, reasons=dict(embedding.flaws))
        with self._store.reading():
            nearest = self._nearest(embedding.features[LAYOUT])
        match = self._match(nearest)
        reasons = embedding.flaws | ({} if match else UNREGISTERED)
        return Identification(match, dict(islice(nearest.items(), 3)), embedding.quad, reasons)

    def embed(
        self, images: Images, *, cropped: bool = False, quads: Iterable[ArrayLike | None] | None = None
    ) -> list[Embedding]:
        """Do the slow part once. The embeddings stand in for their images in every other method."""
        listed = list(each_image(images))
        corners = [None] * len(listed) if quads is None else list(quads)
        if len(corners) != len(listed):
            raise ImageError(f"There are {len(listed)} images, but corners for {len(corners)}.")
        pairs = tracked(list(zip(listed, corners, strict=True)), "Embedding")
        return [embed(self.model, image, cropped=cropped, quad=quad) for image, quad in pairs]

    def countries(self) -> list[Country]:
        with self._store.reading():
            return [self._describe(row) for row in self._store.countries()]

    def country(self, name: str) -> Country:
        with self._store.reading():
            return self._describe(self._store.country(normal_name(name)))

    def remove(self, name: str) -> None:
        with self._store.writing():
            self._store.delete(self._store.country(normal_name(name)).name)

    @property
    def _least_similarity(self) -> float:
        return self.model.settings.layout.least_similarity

    def _require_free(self, name: str, replace: bool) -> None:
        if not replace and self._store.has(name):
            raise SupportError(f"{name!r} is registered already. Pass replace=True (--replace) to replace it.")

    def _require_registered(self, claim: str | None) -> None:
        if claim is not None:
            self.country(claim)

    def _describe(self, row: CountryRow) -> Country:
        covered = {*row.shots, *self.model.settings.species}
        uncovered = tuple(species for species in STANDARD_SPECIES if species not in covered)
        return Country(row.name, row.shots, row.threshold, row.threshold_source, uncovered)

    def _confusable(self, name: str, design: Design) -> list[str]:
        with self._store.reading():
            nearest = self._nearest(design.both_ways_up)
        return [
            f"It is confusable with {other} (similarity {similarity:.2f}): a card of one may be taken for the other."
            for other, similarity in nearest.items()
            if other != name and similarity >= self._least_similarity
        ]

    def _nearest(self, layouts: Floats) -> dict[str, float]:
        return self._type_index(self._store.revision()).nearest(layouts)

    def _match(self, nearest: dict[str, float]) -> str | None:
        return next((name for name, similarity in nearest.items() if similarity >= self._least_similarity), None)

    def _typed(self, embeddings: list[Embedding], claim: str | None, verify_type: bool) -> list[Frame]:
        # One transaction, so that the index and the support sets are of the same moment.
        with self._store.reading():
            return [self._typed_frame(embedding, claim, verify_type) for embedding in embeddings]

    def _typed_frame(self, embedding: Embedding, claim: str | None, verify_type: bool) -> Frame:
        if embedding.quad is None:
            return Frame(embedding)
        if claim is not None and not verify_type:
            return Frame(embedding, self._judge(claim))
        nearest = self._nearest(embedding.features[LAYOUT])
        match = self._match(nearest) if verify_type else next(iter(nearest), None)
        if claim is None:
            return Frame(embedding, self._judge(match), shows=match) if match else Frame(embedding, None, UNREGISTERED)
        judge = self._judge(claim)
        if judge.accepts_claim(embedding.features, nearest):
            return Frame(embedding, judge, shows=judge.name)
        sentence = f"The card is not of the claimed design, {judge.name}." + (
            f" It looks like {match}." if match else ""
        )
        return Frame(embedding, judge, {"other_design": sentence}, shows=match)

    def _judge(self, name: str) -> Judge:
        row = self._store.country(normal_name(name))
        return self._judges(row.id, row.name, row.threshold)
