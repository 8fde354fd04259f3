"""A model folder on ONNX Runtime: it embeds a photo, enrols a support set and scores a query."""

from typing import TYPE_CHECKING

from fewpad.discovery import loaded_on_use

if TYPE_CHECKING:
    from fewpad.detector.assessor import Assessor
    from fewpad.detector.embedding import Embedding, embed
    from fewpad.detector.model import Model

__all__ = ["Assessor", "Embedding", "Model", "embed"]
__getattr__ = loaded_on_use(__name__, "model", "embedding", "assessor")
