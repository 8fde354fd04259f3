"""The facts that the rules ask about: each frame under the policy, and the score of the frames together."""

from collections.abc import Sequence
from statistics import fmean

from fewpad.decision.assessment import Assessment, score_of
from fewpad.decision.policy import Policy
from fewpad.imaging.quality import Measures


class Frame:
    """One photo with a card in it, and what the policy makes of it.

    `flaws` are the quality gates that it fails, and `hidden` what those make unreadable: design, surface or colour.
    `vetoes` are those whose measure is past its limit, and `upheld` the ones among them that no flaw could explain.
    For example, glare bleaches a card: `grey_copy` is then in `vetoes` but, with colour hidden, not in `upheld`.
    """

    def __init__(self, assessment: Assessment, policy: Policy) -> None:
        self.assessment, self.shows, self.doubts = assessment, assessment.shows, assessment.doubts
        self.evidence = sum(assessment.cues.values())
        self.is_below = score_of(self.evidence) < assessment.threshold
        self.is_far_below = score_of(self.evidence + assessment.leeway) < assessment.threshold
        photo = Measures(assessment.measures, unmatched=bool(self.doubts and not self.shows))
        # If the type check failed, the gates do not compare the photo with this country's shots.
        usual = Measures() if self.doubts else assessment.usual

        self.flaws = policy.gates.flaws(photo, usual)
        self.hidden = policy.gates.hidden(self.flaws, photo)
        self.vetoes = {name: veto for name, veto in policy.vetoes if veto.applies(photo)}
        self.upheld = [name for name, veto in self.vetoes.items() if self.hidden.isdisjoint(veto.needs)]
        # A photo that would pass, but by less than its quality margin, gets a flaw and so a retry.
        margin, margin_flaw = policy.quality_margin.of(photo, usual)
        if not (self.vetoes or self.is_below) and score_of(self.evidence - margin) < assessment.threshold:
            self.flaws = margin_flaw | self.flaws


class Presentation:
    """The frames of one card, often a single one, fused into one score.

    `clean` are the frames with no flaw, `scored` those whose mean evidence gives `score`, and `vetoed` those that set
    it to 0.
    """

    def __init__(self, assessments: Sequence[Assessment], policy: Policy) -> None:
        self.frames = [Frame(assessment, policy) for assessment in assessments if assessment.quad is not None]
        self.designs = sorted({frame.shows for frame in self.frames if frame.shows})
        with_score = [frame for frame in self.frames if frame.assessment.country is not None]
        # A forged part stays from frame to frame, while glare or a finger moves. So if half the frames have an
        # `unclear_part`, none counts as clean, or a forgery would pass by its luckiest frame.
        may_be_forged = 2 * sum("unclear_part" in frame.flaws for frame in with_score) >= len(with_score)
        self.clean = [frame for frame in with_score if not (frame.flaws or may_be_forged)]
        # The lower of two means counts: of the clean frames, and of all whose surface is readable. So a flawed frame
        # can lower the score, but never raise it. With no clean frame, the worst frame counts alone.
        readable = [frame for frame in with_score if not frame.flaws or "surface" not in frame.hidden]
        choices = [self.clean, readable] if self.clean else [[frame] for frame in with_score]
        fusions = [(_fused(frames, policy.max_frame_gain), frames) for frames in choices]
        self.cues, self.scored = min(fusions, key=lambda fusion: sum(fusion[0].values()), default=({}, []))
        self.threshold = max((frame.assessment.threshold for frame in self.scored), default=1)
        # An upheld veto in any frame sets the score to 0. Any other veto does so only if no frame is clean.
        self.vetoed = [f for f in with_score if f.upheld] or ([] if self.clean else [f for f in with_score if f.vetoes])
        self.score = 0.0 if self.vetoed else score_of(sum(self.cues.values()))


def _fused(frames: list[Frame], max_gain: float) -> dict[str, float]:
    """Each cue's mean over the frames. The cue `worst_frame` takes off whatever exceeds `Policy.max_frame_gain`."""
    frame_cues = [frame.assessment.cues for frame in frames]
    cues = {name: fmean(each.get(name, 0) for each in frame_cues) for names in frame_cues for name in names}
    excess = sum(cues.values()) - min(frame.evidence for frame in frames) - max_gain
    return cues | ({"worst_frame": -excess} if excess > 0 else {})
