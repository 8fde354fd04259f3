"""Error rates after ISO/IEC 30107-3, and benchmarks that compare methods on the same episodes."""

from typing import TYPE_CHECKING

from fewpad.discovery import loaded_on_use
from fewpad.metrics import error_rates

if TYPE_CHECKING:
    from fewpad.evaluation.plots import plot_episode
    from fewpad.evaluation.protocols import Fold
    from fewpad.evaluation.results import Results
    from fewpad.evaluation.runner import benchmark

__all__ = ["Fold", "Results", "benchmark", "error_rates", "plot_episode"]
__getattr__ = loaded_on_use(__name__, "protocols", "plots", "results", "runner")
