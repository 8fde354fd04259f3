"""One call's way from an upload to its answer. Photos are embedded outside any transaction."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fewpad.arrays import Floats, Pixels
from fewpad.detector.embedding import Embedding, embed, embed_pixels
from fewpad.detector.features import LAYOUT
from fewpad.detector.model import Model
from fewpad.detector.second_look import looked_again
from fewpad.errors import ImageError, UnknownCountryError
from fewpad.imaging.decode import Source, decode, decode_frames, failure_reasons, read_source
from fewpad.imaging.geometry import card_size, rectified
from fewpad.registry import matching
from fewpad.registry.state import State
from fewpad.registry.support import AnyImage, normal_name
from fewpad.results import Identification, Verdict
from fewpad.runtime.forking import delaying_forks

Upload = Source | Embedding


def read_once(image: AnyImage) -> Upload:
    return image if isinstance(image, Embedding) else read_source(image)


def claimed_names(claim: object) -> list[str]:
    """An empty list is refused: taken for no claim, it would let every design through."""
    if claim is None:
        return []
    names = claim if isinstance(claim, Iterable) and not isinstance(claim, str | bytes) else [claim]
    if not (claims := list(dict.fromkeys(map(normal_name, names)))):
        raise UnknownCountryError("The claim names no country. Give at least one, or None.")
    return claims


def failed_verdict(state: State, image: AnyImage, error: Exception, *, is_own_claim: bool) -> Verdict:
    """For one image of many. An error that the rest would meet too is raised again."""
    with state.reading():
        provenance = matching.provenance_of(state, None, [])
    if is_own_claim and isinstance(error, UnknownCountryError):
        reasons = {"unregistered_claim": "The claimed design is not registered."}
        return Verdict("unknown_type", reasons=reasons, rule="unknown_design", provenance=provenance)
    reasons = failure_reasons(image, error)
    return Verdict("retry", reasons=reasons, rule=next(iter(reasons)), provenance=provenance)


@dataclass(frozen=True)
class Request:
    state: State
    claims: Sequence[str] = ()
    cropped: bool = False
    verify_type: bool = True
    quad: ArrayLike | None = None

    def embeddings(self, model: Model, upload: Upload) -> list[Embedding]:
        """One for a photo, and a few for a clip."""
        if isinstance(upload, Embedding):
            return [embed(model, upload)]
        return [embedding for _, embedding in self.frames(model, upload)]

    def still(self, model: Model, upload: Upload) -> Embedding:
        return embed(model, upload) if isinstance(upload, Embedding) else self._embedded(model, decode(upload), upload)

    def frames(self, model: Model, source: Source) -> Iterator[tuple[Pixels, Embedding]]:
        return ((pixels, self._embedded(model, pixels, source)) for pixels in decode_frames(source))

    @delaying_forks()
    def verdict(self, model: Model, frames: Sequence[Embedding]) -> Verdict:
        with self.state.reading():  # one transaction, so that the index and the support sets are of the same moment
            self.state.require_model(model)
            return matching.verdict_on(self.state, frames, self.claims, self.verify_type)

    def identification(self, model: Model, frames: Sequence[Embedding]) -> Identification:
        with self.state.reading():
            self.state.require_model(model)
            return matching.identified(self.state, min(frames, key=_poorness))

    def upright_card(self, model: Model, source: Source) -> Pixels:
        pixels, embedding = min(self.frames(model, source), key=lambda frame: _poorness(frame[1]))
        if embedding.quad is None:
            raise ImageError(f"{source.name}: no card was found in the photo")
        quad = embedding.card_quad
        with self.state.reading():
            name = self.identification(model, [embedding]).country
            if name and self.state.assessor(name).design.is_upside_down(embedding.features[LAYOUT]):
                quad = np.roll(quad, 2, axis=0)
        length, height = card_size(quad)
        return rectified(pixels, quad, (max(1, round(length)), max(1, round(height))))

    @delaying_forks()
    def _embedded(self, model: Model, pixels: Pixels, source: Source) -> Embedding:
        def similarity(layouts: Floats) -> float:
            with self.state.reading():
                if self.state.model.fingerprint != model.fingerprint:  # it has just changed: see `require_model`
                    return 1
                return matching.best_similarity(self.state, layouts, () if self.verify_type else self.claims)

        first = embed_pixels(model, pixels, source, cropped=self.cropped, quad=self.quad)
        return looked_again(model, pixels, first, similarity, has_corners=self.quad is not None)


def _poorness(embedding: Embedding) -> tuple[bool, int]:
    return embedding.quad is None, len(embedding.flaws)
