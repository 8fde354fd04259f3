"""From a card to embeddings. A built-in encoder is one file here with one subclass of `BaseEncoder`."""

from fewpad.learning.encoders.base import BaseEncoder
from fewpad.learning.encoders.pooled import Encoder
from fewpad.learning.encoders.preset import PresetEncoder

__all__ = ["BaseEncoder", "Encoder", "PresetEncoder"]
