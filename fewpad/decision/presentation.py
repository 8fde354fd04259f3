"""The facts that the rules ask about: each frame under the policy, and the score of the frames together."""

from collections.abc import Sequence
from statistics import fmean

from fewpad.decision.assessment import Assessment, score_of
from fewpad.decision.policy import Policy
from fewpad.imaging.quality import Measures


class Frame:
    """One photo with a card in it."""

    def __init__(self, assessment: Assessment, policy: Policy) -> None:
        self.assessment, self.shows, self.doubts = assessment, assessment.shows, assessment.doubts
        self.evidence = sum(assessment.cues.values())
        self.is_below = score_of(self.evidence) < assessment.threshold
        self.is_far_below = score_of(self.evidence + assessment.leeway) < assessment.threshold
        # A card of another design is not held against this country's shots.
        photo = Measures(assessment.measures, unmatched=bool(self.doubts and not self.shows))
        usual = Measures() if self.doubts else assessment.usual

        self.flaws = policy.gates.flaws(photo, usual)
        self.hidden = policy.gates.hidden(self.flaws, photo)
        self.vetoes = {name: veto for name, veto in policy.vetoes if veto.applies(photo)}
        self.upheld = [name for name, veto in self.vetoes.items() if self.hidden.isdisjoint(veto.needs)]
        margin, shortfall = policy.quality_margin.of(photo, usual)
        if not (self.vetoes or self.is_below) and score_of(self.evidence - margin) < assessment.threshold:
            self.flaws = shortfall | self.flaws


class Presentation:
    """The frames of one card, often a single one."""

    def __init__(self, assessments: Sequence[Assessment], policy: Policy) -> None:
        self.frames = [Frame(assessment, policy) for assessment in assessments if assessment.quad is not None]
        self.designs = sorted({frame.shows for frame in self.frames if frame.shows})
        scored = [frame for frame in self.frames if frame.assessment.country is not None]
        # A forged part is in every frame, so one lucky frame does not clear it. Glare or a finger moves on.
        is_doubted = 2 * sum("unclear_part" in frame.flaws for frame in scored) >= len(scored)
        self.clean = [frame for frame in scored if not (frame.flaws or is_doubted)]
        # Flawed frames join the mean only if that lowers it. With no clean frame, the worst one counts.
        readable = [frame for frame in scored if not frame.flaws or "surface" not in frame.hidden]
        choices = [self.clean, readable] if self.clean else [[frame] for frame in scored]
        fusions = [(_fused(frames, policy.max_frame_gain), frames) for frames in choices]
        self.cues, self.scored = min(fusions, key=lambda fusion: sum(fusion[0].values()), default=({}, []))
        self.threshold = max((frame.assessment.threshold for frame in self.scored), default=1)
        # A clean frame overrules a veto that another's flaw explains. A veto that stands fails at any threshold.
        self.vetoed = [f for f in scored if f.upheld] or ([] if self.clean else [f for f in scored if f.vetoes])
        self.score = 0.0 if self.vetoed else score_of(sum(self.cues.values()))


def _fused(frames: list[Frame], max_gain: float) -> dict[str, float]:
    shares = [frame.assessment.cues for frame in frames]
    cues = {name: fmean(share.get(name, 0) for share in shares) for names in shares for name in names}
    excess = sum(cues.values()) - min(frame.evidence for frame in frames) - max_gain
    return cues | ({"worst_frame": -excess} if excess > 0 else {})
