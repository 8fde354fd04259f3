"""Find a package's modules and names without loading them all, since some need torch."""

import pkgutil
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from fewpad.extras import naming_extras


def modules_in(package: str) -> dict[str, str]:
    """From each module's short name to its full name. Nothing is imported."""
    folder = Path(__file__).parent.parent.joinpath(*package.split("."))
    return {module.name: f"{package}.{module.name}" for module in pkgutil.iter_modules([str(folder)])}


def loaded_on_use(package: str, *modules: str) -> Callable[[str], Any]:
    """A package's `__getattr__`, which takes each name of its `__all__` from the first of `modules` that has it."""

    def find(name: str) -> Any:
        for module in modules if name in sys.modules[package].__all__ else ():
            with naming_extras(f"{package}.{name}"):
                home = import_module(f"{package}.{module}")
            if hasattr(home, name):
                return getattr(home, name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
