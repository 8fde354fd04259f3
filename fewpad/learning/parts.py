"""Heads and encoders by name: a built-in one goes by its file's, and any other as `module:Class`."""

import inspect
import pkgutil
import re
import sys
from importlib import import_module
from typing import Any, Literal, Self

from fewpad.discovery import modules_in
from fewpad.errors import ConfigError

Role = Literal["heads", "encoders"]

IMPORT_NAME = re.compile(r"[\w.]+:[\w.<>]+")


class Part:
    """It remembers its constructor's arguments, from which a model folder builds it again."""

    arguments: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        part = super().__new__(cls)
        part.arguments = dict(zip(parameters_of(cls), args, strict=False)) | kwargs
        return part


def parameters_of(kind: type[Any]) -> dict[str, inspect.Parameter]:
    return dict(list(inspect.signature(kind.__init__).parameters.items())[1:])


def built_in(role: Role) -> dict[str, str]:
    """The module of each."""
    modules = modules_in(f"fewpad.baselines.{role}") | modules_in(f"fewpad.learning.{role}")
    return {name.replace("_", "-"): module for name, module in sorted(modules.items()) if name != "base"}


def name_of(kind: Any, role: Role) -> str:
    names = {module: name for name, module in built_in(role).items()}
    return names.get(kind.__module__, f"{kind.__module__}:{kind.__qualname__}")


def class_named(name: str, role: Role) -> Any:
    if name not in built_in(role):
        return imported(name)
    members = inspect.getmembers(module := import_module(built_in(role)[name]), inspect.isclass)
    return next(kind for _, kind in members if issubclass(kind, Part) and kind.__module__ == module.__name__)


def imported(name: str) -> Any:
    if "" not in sys.path:
        sys.path.append("")  # unlike `python`, the `fewpad` command does not look in the working folder
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"Cannot import {name}: {error}") from error
