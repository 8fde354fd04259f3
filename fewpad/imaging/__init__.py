"""From bytes to a card, its views and its measures."""

from typing import TYPE_CHECKING

from fewpad.discovery import loaded_on_use

if TYPE_CHECKING:
    from fewpad.imaging.quality import Measures
    from fewpad.imaging.sources import ImageSource, read_source
    from fewpad.imaging.views import Card

__all__ = ["Card", "ImageSource", "Measures", "read_source"]
__getattr__ = loaded_on_use(__name__, "sources", "views", "quality")
