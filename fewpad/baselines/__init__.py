"""The comparison systems. `heads.anil`, `heads.maml` and SmolVLM2's parts need extras, and go by their full names."""

from fewpad.baselines.heads.attack_logit import AttackLogit
from fewpad.baselines.heads.fine_tune import FineTune
from fewpad.baselines.heads.prompts import Prompts
from fewpad.baselines.heads.softmax import Softmax
from fewpad.baselines.heads.two_units import TwoUnits

__all__ = ["AttackLogit", "FineTune", "Prompts", "Softmax", "TwoUnits"]
