"""From assessments to a verdict: a policy that is data, and a pure function that applies it. Start at `rules.py`."""

from fewpad.decision.assessment import Assessment, score_of
from fewpad.decision.policy import Policy
from fewpad.decision.rules import decide

__all__ = ["Assessment", "Policy", "decide", "score_of"]
