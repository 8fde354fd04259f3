"""One check, from upload to verdict. Embedding is slow, so it runs outside any transaction."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fewpad import __version__
from fewpad.arrays import Floats, Pixels
from fewpad.cases.photo_hash import photo_hash
from fewpad.cases.references import Sender
from fewpad.decision import Assessment, decide
from fewpad.decision.claims import Match, match_design
from fewpad.decision.clips import deciding_frames
from fewpad.detector.embedding import Embedding, card_finder, embed, embed_pixels
from fewpad.detector.features import LAYOUT, framing_of, measures_of
from fewpad.detector.model import Model
from fewpad.detector.second_look import looked_again
from fewpad.errors import ImageError, UnknownCountryError
from fewpad.imaging.decode import Source, decode, decode_frames, failure_reasons, is_clip, read_source
from fewpad.imaging.geometry import card_size, rectified
from fewpad.registry.state import State
from fewpad.registry.support import AnyImage
from fewpad.results import Identification, Provenance, Verdict
from fewpad.runtime.parallel import delaying_forks, is_worker, mapped
from fewpad.storage.store import normal_name

Upload = Source | Embedding
Claim = str | Iterable[str] | None


def read_once(image: AnyImage) -> Upload:
    return image if isinstance(image, Embedding) else read_source(image)


def claimed_names(claim: object) -> list[str]:
    """An empty list is refused. Treated as "no claim", it would let every design through."""
    if claim is None:
        return []
    names = claim if isinstance(claim, Iterable) and not isinstance(claim, str | bytes) else [claim]
    if not (claims := list(dict.fromkeys(map(normal_name, names)))):
        raise UnknownCountryError("The claim names no country. Give at least one, or None.")
    return claims


def failed_verdict(state: State, image: AnyImage, error: Exception, *, has_its_own_claim: bool) -> Verdict:
    """The verdict for an image of a batch that raised. Errors that would hit every image are raised again."""
    with state.reading():
        provenance = _provenance(state, None, [])
    if has_its_own_claim and isinstance(error, UnknownCountryError):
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
    sender: Sender = field(default_factory=Sender)
    needs_hash: bool = False

    @classmethod
    def of(
        cls,
        state: State,
        claim: Claim,
        cropped: bool = False,
        verify_type: bool = True,
        quad: ArrayLike | None = None,
        *,
        case: str | None = None,
        subject: str | None = None,
    ) -> Self:
        """It raises at once if a claimed country is not registered."""
        if claims := claimed_names(claim):
            with state.store.reading():
                claims = [state.store.country(name).summary.name for name in claims]
        sender = Sender.of(case, subject)
        return cls(state, claims, cropped, verify_type, quad, sender, needs_hash=bool(sender))

    def embeddings(self, model: Model, upload: Upload) -> list[Embedding]:
        """One for a photo. For a clip, one for each sampled frame that counts towards the verdict."""
        if isinstance(upload, Embedding) or not is_clip(upload):
            return [self.still(model, upload)]
        return self._deciding(model, self._sampled(model, upload))

    def still(self, model: Model, upload: Upload) -> Embedding:
        if isinstance(upload, Embedding):
            return embed(model, upload)
        return self._embedded(model, decode(upload, card_finder(model)), upload)

    def frames(self, model: Model, source: Source) -> Iterator[tuple[Pixels, Embedding]]:
        return ((pixels, self._embedded(model, pixels, source)) for pixels in decode_frames(source, card_finder(model)))

    def shown(self, model: Model, source: Source) -> tuple[list[Embedding], Pixels, Embedding]:
        """The frames that count, and the one to draw on. A clip is decoded twice, to keep one frame in memory."""
        if not is_clip(source):
            pixels, embedding = next(self.frames(model, source))
            return [embedding], pixels, embedding
        frames = self._sampled(model, source)
        verdict = self.verdict(model, deciding := self._deciding(model, frames))
        embedding = next(frame for frame in deciding if frame.quad == verdict.quad)
        return deciding, next(islice(decode_frames(source), frames.index(embedding), None)), embedding

    def _sampled(self, model: Model, clip: Source) -> list[Embedding]:
        """Other cores embed a frame while this one decodes the next."""
        each = map if is_worker() else mapped
        return list(each(lambda pixels: self._embedded(model, pixels, clip), decode_frames(clip)))

    def _deciding(self, model: Model, frames: list[Embedding]) -> list[Embedding]:
        return [frames[number] for number in deciding_frames([self.verdict(model, [frame]) for frame in frames])]

    @delaying_forks()
    def verdict(self, model: Model, frames: Sequence[Embedding]) -> Verdict:
        with self.state.reading(model):  # one transaction, so that the index and the support sets agree
            verdict = decide([self._assessed(frame) for frame in frames], model.policy)
            return replace(verdict, provenance=_provenance(self.state, verdict.country, frames))

    def identification(self, model: Model, frames: Sequence[Embedding]) -> Identification:
        best = min(frames, key=_flaw_rank)
        if best.quad is None:
            return Identification(None, reasons=dict(best.flaws))
        with self.state.reading(model):
            nearest = self.state.nearest(best.features[LAYOUT])
            match = self._match(nearest, {})
        return Identification(match.shows, dict(islice(nearest.items(), 3)), best.quad, best.flaws | match.doubts)

    def upright_card(self, model: Model, source: Source) -> Pixels:
        pixels, embedding = min(self.frames(model, source), key=lambda frame: _flaw_rank(frame[1]))
        if embedding.quad is None:
            raise ImageError(f"{source.name}: no card was found in the photo")
        quad = embedding.card_quad
        with self.state.reading():
            name = self.identification(model, [embedding]).country
            if name:
                quad = np.roll(quad, -self.state.assessor(name).design.top_side(embedding.features[LAYOUT]), axis=0)
        length, height = card_size(quad)
        return rectified(pixels, quad, (max(1, round(length)), max(1, round(height))))

    @delaying_forks()
    def _embedded(self, model: Model, pixels: Pixels, source: Source) -> Embedding:
        def similarity(layouts: Floats) -> float:
            """To the nearest design, or to the claimed ones if `verify_type` is off. 1 skips the second look."""
            with self.state.reading():
                if self.state.model.fingerprint != model.fingerprint:  # it has just changed: see `on_one_model`
                    return 1
                if self.verify_type or not self.claims:
                    return max(self.state.nearest(layouts).values(), default=1)
                designs = (self.state.assessor(name).design for name in self.claims)
                return max(design.similarity(layouts) if design.is_one_design else 1 for design in designs)

        cropped, quad = (self.cropped, self.quad) if source.quad is None else (False, source.quad)
        first = embed_pixels(model, pixels, source, cropped=cropped, quad=quad)
        card = looked_again(model, pixels, first, similarity, has_corners=quad is not None)
        if self.needs_hash and card.quad and framing_of(card.features) != "patch":
            return replace(card, features=card.features | photo_hash(pixels, np.array(card.quad, np.float32)))
        return card

    def _assessed(self, embedding: Embedding) -> Assessment:
        if embedding.quad is None:
            return Assessment()
        layouts = embedding.features[LAYOUT]
        claimed = {name: self.state.assessor(name).design.similarity(layouts) for name in self.claims}
        match = self._match(self.state.nearest(layouts) if self.verify_type or not claimed else {}, claimed)
        if match.country is None:
            found = Assessment(embedding.quad, measures_of(embedding.features), embedding.is_mirrored)
        else:
            found = self.state.assessor(match.country).assess(embedding)
        return replace(found, shows=match.shows, doubts=match.doubts)

    def _match(self, nearest: dict[str, float], claimed: dict[str, float]) -> Match:
        return match_design(nearest, claimed, self.state.min_similarity, self.state.model.policy, self.verify_type)


def _provenance(state: State, country: str | None, frames: Sequence[Embedding]) -> Provenance:
    loaded = None if country is None else state.loaded(country)
    return Provenance(
        release=__version__,
        model=state.model.fingerprint,
        policy=state.model.policy.digest,
        refit=state.refit_digest or None,
        country_version=loaded.version if loaded else None,
        images=tuple(dict.fromkeys(frame.digest for frame in frames)),
        kind=next((framing_of(frame.features) for frame in frames if frame.quad), None),
        basis=loaded.basis if loaded else None,
    )


def _flaw_rank(embedding: Embedding) -> tuple[bool, int]:
    return embedding.quad is None, len(embedding.flaws)
