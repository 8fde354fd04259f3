"""The `Registry` facade, and the parts that register, vet, check and maintain. It decides nothing."""

from typing import TYPE_CHECKING

from fewpad.discovery import loaded_on_use

if TYPE_CHECKING:
    from fewpad.registry.registry import Registry

__all__ = ["Registry"]
__getattr__ = loaded_on_use(__name__, "registry")
