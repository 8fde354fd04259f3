"""From the embeddings of one presentation to its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, median

from fewpad.classes import BONA_FIDE
from fewpad.detector.design import LEAST_COLOUR_KEPT, Design
from fewpad.detector.embedding import Embedding
from fewpad.detector.features import COLOUR, CONTEXT, DETAIL, LAYOUT, Features
from fewpad.detector.head import Head, Support, score_of
from fewpad.detector.model import Model
from fewpad.imaging.quality import SURFACE_FLAWS, Flaws, flaws_beside
from fewpad.registry.indices import SpeciesIndex
from fewpad.results import Outcome, Verdict

COLOUR_DEVIATION = 0.05  # of the colour kept by grey copies
# A claim fails against another country that fits this much better, though both pass the least similarity.
CLAIM_SHARE = 0.75


class Judge:
    """Everything about one country that a check needs. It depends on no other country."""

    def __init__(self, model: Model, support: Support, name: str, threshold: float) -> None:
        self.name, self.threshold = name, threshold
        self._head = Head(model, support)
        self._design = Design(support, model.settings.layout.least_similarity)
        self._species = SpeciesIndex(model, support)
        self._details = [float(shot[DETAIL][0]) for shot in support.get(BONA_FIDE, [])]

    def flaws(self, features: Features) -> Flaws:
        if CONTEXT not in features:
            return {}
        return flaws_beside(float(features[DETAIL][0]), median(self._details or [0]))

    def similarity(self, features: Features) -> float:
        return float((features[LAYOUT] @ self._design.references.T).max())

    def cues(self, features: Features) -> dict[str, float]:
        shares = self._head.shares(features)
        kept = self._design.colour_kept(features)
        if kept is None:
            return shares
        # Colour only ever counts against a card, since a screen has it too. Its loss outweighs any texture.
        ceiling = (kept - LEAST_COLOUR_KEPT) / COLOUR_DEVIATION - self._head.allowance
        return shares | {COLOUR: min(0.0, ceiling - sum(shares.values()))}

    def species(self, frames: Sequence[Features]) -> str:
        kept = [share for features in frames if (share := self._design.colour_kept(features)) is not None]
        return "print" if kept and fmean(kept) < LEAST_COLOUR_KEPT else self._species.likeliest(frames)


@dataclass(frozen=True)
class Frame:
    """One photo after the type step."""

    embedding: Embedding
    judge: Judge | None = None
    type_doubts: dict[str, str] = field(default_factory=dict)
    shows: str | None = None  # the registered design that it was seen to be, whatever was claimed

    @property
    def flaws(self) -> Flaws:
        return (self.judge.flaws(self.embedding.features) if self.judge else {}) | self.embedding.flaws


def claim_doubts(judge: Judge, features: Features, nearest: dict[str, float], least: float) -> dict[str, str]:
    own = judge.similarity(features)
    other, best = next(((name, value) for name, value in nearest.items() if name != judge.name), ("", 0.0))
    if own >= max(least, CLAIM_SHARE * best):
        return {}
    likeness = f" It looks like {other}." if best >= least else ""
    return {"other_design": f"The card is not of the claimed design, {judge.name}.{likeness}"}


def decide(frames: Sequence[Frame]) -> Verdict:
    """Poor frames are set aside if there are better ones, and the evidence of the rest is averaged."""
    with_card = [frame for frame in frames if frame.embedding.quad is not None]
    if not with_card:
        return Verdict("retry", reasons=dict(frames[0].embedding.flaws))
    used = [frame for frame in with_card if not frame.flaws] or with_card
    flaws = {code: sentence for frame in used for code, sentence in frame.flaws.items()}
    type_doubts = {code: sentence for frame in used for code, sentence in frame.type_doubts.items()}
    # A poor frame may fail to match anything. One that matches another design is a second document.
    names = {frame.shows for frame in with_card if frame.shows}
    if len(names) > 1:
        mixed = {"mixed_types": f"The frames show different designs: {', '.join(sorted(names))}."}
        return Verdict("unknown_type", quad=used[0].embedding.quad, reasons=flaws | mixed)

    judge = next((frame.judge for frame in used if frame.judge), None)
    if judge is None:
        return Verdict(_outcome(flaws, True, False), quad=used[0].embedding.quad, reasons=flaws | type_doubts)
    features = [frame.embedding.features for frame in used]
    by_frame = [judge.cues(one) for one in features]
    cues = {name: fmean(shares.get(name, 0) for shares in by_frame) for shares in by_frame for name in shares}
    score = score_of(sum(cues.values()))
    is_low = not score >= judge.threshold
    low = {"below_threshold": "The score is below this country's threshold."} if is_low else {}
    return Verdict(
        _outcome(flaws, bool(type_doubts), is_low),
        score,
        judge.threshold,
        judge.name,
        judge.species(features) if is_low else None,
        used[0].embedding.quad,
        flaws | type_doubts | low,
        cues,
    )


def _outcome(flaws: dict[str, str], is_unknown: bool, is_low: bool) -> Outcome:
    if is_unknown:
        return "retry" if flaws else "unknown_type"  # any flaw can hide a design
    if is_low:
        return "retry" if flaws.keys() & SURFACE_FLAWS else "attack"
    return "retry" if flaws else "bona_fide"
