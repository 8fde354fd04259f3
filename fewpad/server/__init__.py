"""The HTTP service and its page. It needs the `server` extra."""

from fewpad.server.app import create_app
from fewpad.server.capture.settings import CaptureSettings
from fewpad.server.context import Access
from fewpad.server.limits import Limits

__all__ = ["Access", "CaptureSettings", "Limits", "create_app"]
