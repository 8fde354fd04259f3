"""From the frames of one presentation, often a single one, to its verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from fewpad.detector.embedding import Embedding
from fewpad.detector.head import score_of
from fewpad.imaging.quality import COLOUR_FLAWS, CUT_OFF, LEAST_BRIGHTNESS_FOR_TYPE, SURFACE_FLAWS, Flaws
from fewpad.registry.judge import Judge
from fewpad.results import Outcome, Verdict

# How far the mean of several frames may lie above the worst, so that genuine frames cannot carry a glaring attack.
MOST_FRAME_GAIN = 3.0
BELOW_THRESHOLD = {"below_threshold": "The score is below this country's threshold."}


@dataclass(frozen=True)
class Frame:
    """One photo after the type step."""

    embedding: Embedding
    judge: Judge | None = None
    type_doubts: dict[str, str] = field(default_factory=dict)
    shows: str | None = None  # the registered design that it was seen to be, whatever was claimed

    @cached_property
    def cues(self) -> dict[str, float]:
        return self.judge.cues(self.embedding.features) if self.judge else {}

    @cached_property
    def flaws(self) -> Flaws:
        if self.judge and not self.type_doubts:
            return self.judge.flaws(self.embedding, sum(self.cues.values()))
        may_be_cut = not self.shows and self.embedding.condition.meets_border
        return self.embedding.flaws | (CUT_OFF if may_be_cut else {})

    @property
    def is_surely_foreign(self) -> bool:
        """A flaw can hide a design, but cannot turn it into another."""
        is_lit = self.embedding.condition.brightness >= LEAST_BRIGHTNESS_FOR_TYPE
        hiding = self.flaws.keys() - ({"too_dark"} if is_lit else set())
        return bool(self.type_doubts) and (self.shows is not None or not hiding)


def decide(all_frames: Sequence[Frame]) -> Verdict:
    frames = [frame for frame in all_frames if frame.embedding.quad is not None]
    if not frames:
        return Verdict("retry", reasons=dict(all_frames[0].embedding.flaws))
    quad = min(frames, key=lambda frame: len(frame.flaws)).embedding.quad
    if len(names := {frame.shows for frame in frames if frame.shows}) > 1:
        mixed = {"mixed_types": f"The frames show different designs: {', '.join(sorted(names))}."}
        return Verdict("unknown_type", quad=quad, reasons=mixed)

    # A clean frame makes up for poor frames of the same card, but not for one that may show another.
    has_clean = any(not frame.flaws for frame in frames)
    flaws = _merged(
        frame.flaws for frame in frames if not has_clean or frame.type_doubts or "several_cards" in frame.flaws
    )
    doubts = _merged(frame.type_doubts for frame in frames)
    outcome: Outcome = "unknown_type" if any(frame.is_surely_foreign for frame in frames) else "retry"
    judge = next((frame.judge for frame in frames if frame.judge), None)
    if judge is None:
        return Verdict(outcome, quad=quad, reasons=flaws | doubts)

    ours = [frame for frame in frames if frame.judge]
    scored = [frame for frame in ours if not frame.flaws.keys() & SURFACE_FLAWS] or ours
    features = [frame.embedding.features for frame in scored]
    cues = _fused([frame.cues for frame in scored])
    score = score_of(sum(cues.values()))
    if score >= judge.threshold:
        outcome = outcome if flaws or doubts else "bona_fide"
        return Verdict(outcome, score, judge.threshold, judge.name, None, quad, flaws | doubts, cues)
    excuses = COLOUR_FLAWS if judge.is_grey_copy(features) else SURFACE_FLAWS
    if not doubts and not all(frame.flaws.keys() & excuses for frame in scored):
        outcome = "attack"
    reasons = flaws | doubts | BELOW_THRESHOLD
    return Verdict(outcome, score, judge.threshold, judge.name, judge.species(features), quad, reasons, cues)


def _merged(reasons: Iterable[dict[str, str]]) -> dict[str, str]:
    return {code: sentence for some in reasons for code, sentence in some.items()}


def _fused(frames: list[dict[str, float]]) -> dict[str, float]:
    cues = {name: fmean(frame.get(name, 0) for frame in frames) for shares in frames for name in shares}
    excess = sum(cues.values()) - min(sum(frame.values()) for frame in frames) - MOST_FRAME_GAIN
    return cues | ({"worst_frame": -excess} if excess > 0 else {})
