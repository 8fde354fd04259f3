"""From embeddings to a verdict, by way of the registered design that each shows. For use within a reading."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from fewpad import __version__
from fewpad.arrays import Floats
from fewpad.decision import Assessment, decide
from fewpad.detector.embedding import Embedding
from fewpad.detector.features import LAYOUT, framing_of, measures_of
from fewpad.registry.state import State
from fewpad.results import Identification, Provenance, Verdict

UNREGISTERED = {"unregistered_design": "The card matches no registered design."}


def verdict_on(state: State, frames: Sequence[Embedding], claims: Sequence[str], verify_type: bool) -> Verdict:
    verdict = decide([_assessed(state, frame, claims, verify_type) for frame in frames], state.model.policy)
    return replace(verdict, provenance=provenance_of(state, verdict.country, frames))


def provenance_of(state: State, country: str | None, frames: Sequence[Embedding]) -> Provenance:
    return Provenance(
        release=__version__,
        model=state.model.fingerprint,
        policy=state.model.policy.digest,
        refit=state.refit_digest or None,
        country_version=None if country is None else state.assessor(country).version,
        images=tuple(dict.fromkeys(frame.digest for frame in frames)),
        kind=next((framing_of(frame.features) for frame in frames if frame.quad), None),
        basis=None if country is None else state.basis_of(country),
    )


def identified(state: State, embedding: Embedding) -> Identification:
    if embedding.quad is None:
        return Identification(None, reasons=dict(embedding.flaws))
    nearest = state.nearest(embedding.features[LAYOUT])
    match = _match(state, nearest)
    reasons = embedding.flaws | ({} if match else UNREGISTERED)
    return Identification(match, dict(islice(nearest.items(), 3)), embedding.quad, reasons)


def best_similarity(state: State, layouts: Floats, trusted: Sequence[str]) -> float:
    """To any registered design, or to those of a claim that is taken on trust. 1 where there is no design to fit."""
    if not trusted:
        return max(state.nearest(layouts).values(), default=1)
    designs = (state.assessor(name).design for name in trusted)
    return max(design.similarity(layouts) if design.is_one_design else 1 for design in designs)


def _match(state: State, nearest: dict[str, float]) -> str | None:
    return next((name for name, similarity in nearest.items() if similarity >= state.min_similarity), None)


def _assessed(state: State, embedding: Embedding, claims: Sequence[str], verify_type: bool) -> Assessment:
    if embedding.quad is None:
        return Assessment()
    layouts = embedding.features[LAYOUT]
    if not claims:
        nearest = state.nearest(layouts)
        if name := _match(state, nearest) if verify_type else next(iter(nearest), None):
            return state.assessor(name).assess(embedding)
        return Assessment(embedding.quad, measures_of(embedding.features), embedding.is_mirrored, doubts=UNREGISTERED)
    assessor = max(map(state.assessor, claims), key=lambda claimed: claimed.design.similarity(layouts))
    rivals = (
        {name: value for name, value in state.nearest(layouts).items() if name not in claims} if verify_type else {}
    )
    if not verify_type or assessor.design.fits(layouts, max(rivals.values(), default=0)):
        return assessor.assess(embedding)
    match = _match(state, rivals)
    sentence = f"The card is not of the claimed design, {' or '.join(claims)}."
    doubts = {"other_design": f"{sentence} It looks like {match}." if match else sentence}
    return replace(assessor.assess(embedding), shows=match, doubts=doubts)
