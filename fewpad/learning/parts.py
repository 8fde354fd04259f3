"""Heads and encoders by name. A built-in one is named after its file, and any other is `module:Class`."""

import inspect
import pkgutil
import re
import sys
from collections.abc import Collection, Mapping
from importlib import import_module
from typing import Any, Literal, Self

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_jsonable_python

from fewpad.discovery import modules_in
from fewpad.errors import ConfigError, ModelError

Role = Literal["heads", "encoders"]

IMPORT_NAME = re.compile(r"[\w.]+:[\w.<>]+")


class Part:
    """It remembers its constructor's arguments, from which a model folder builds it again."""

    arguments: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        part = super().__new__(cls)
        part.arguments = dict(zip(parameters_of(cls), args, strict=False)) | kwargs
        return part


def parameters_of(part_class: type[Any]) -> dict[str, inspect.Parameter]:
    return dict(list(inspect.signature(part_class.__init__).parameters.items())[1:])


def built_in(role: Role) -> dict[str, str]:
    """From each built-in part's name to its module."""
    modules = modules_in(f"fewpad.baselines.{role}") | modules_in(f"fewpad.learning.{role}")
    return {name.replace("_", "-"): module for name, module in sorted(modules.items()) if name != "base"}


def name_of(part_class: Any, role: Role) -> str:
    names = {module: name for name, module in built_in(role).items()}
    return names.get(part_class.__module__, f"{part_class.__module__}:{part_class.__qualname__}")


def class_named(name: str, role: Role) -> Any:
    if name not in built_in(role):
        return imported(name)
    members = inspect.getmembers(module := import_module(built_in(role)[name]), inspect.isclass)
    return next(
        part_class
        for _, part_class in members
        if issubclass(part_class, Part) and part_class.__module__ == module.__name__
    )


def imported(name: str) -> Any:
    if "" not in sys.path:
        sys.path.append("")  # unlike `python`, the `fewpad` command does not look in the working folder
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"Cannot import {name}: {error}") from error


class PartRecord(BaseModel):
    """How to build a part again."""

    name: str
    arguments: dict[str, Any]
    not_saved: list[str] = []  # arguments that JSON cannot hold, such as the user's own module

    @classmethod
    def of(cls, part: Part, role: Role) -> "PartRecord":
        record = cls(name=name_of(type(part), role), arguments={})
        for key, value in part.arguments.items():
            try:
                record.arguments[key] = to_jsonable_python(value, inf_nan_mode="constants")
            except PydanticSerializationError:
                record.not_saved.append(key)
        return record

    def built(self, role: Role, given: Mapping[str, Any], allowed: Collection[Any]) -> Any:
        """No code that a folder names is imported unless the user has allowed it."""
        known = {item if isinstance(item, str) else name_of(item, role): item for item in allowed}
        backbone = "" if given else str(self.arguments.get("backbone"))
        named = [self.name] * (self.name not in built_in(role)) + [backbone] * bool(IMPORT_NAME.fullmatch(backbone))
        if unknown := [name for name in named if name not in known]:
            raise ModelError(f"it needs the code {unknown[0]}. If you trust that, load with allow=[{unknown[0]!r}]")
        if set(self.not_saved) - given.keys():
            wanted = "head" if role == "heads" else "backbone"
            raise ModelError(f"it was made with an object of your own. Load with {wanted}=, and a new one like it")
        part_class = known.get(self.name, self.name)
        return (class_named(part_class, role) if isinstance(part_class, str) else part_class)(
            **self.arguments | dict(given)
        )
