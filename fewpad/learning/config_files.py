"""Configs as TOML: a file of the user's or a built-in one by name, with any values overridden."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fewpad.errors import ConfigError
from fewpad.learning.config import Config, Range, validated

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.parent.glob("*/configs/*.toml"))}

Table = dict[str, Any]


def load_config(source: str | os.PathLike[str], overrides: Mapping[str, object] | None = None) -> Config:
    """A TOML file or a built-in config. `overrides` has keys such as `"training.rounds"`."""
    table = _with_prompt(_overridden(_table(_located(str(source)), ()), overrides or {}))
    config = validated(Config, table, str(source))
    if config.head.model_extra:
        try:
            config.head.arguments(2)
        except ConfigError as error:
            raise ConfigError(f"{source}: {error}") from None
    for key, choices in config.search.space.items():
        for value in (choices.low, choices.high) if isinstance(choices, Range) else choices:
            changed(config, {key: value}, f"{source}, search.space")
    return config


def changed(config: Config, overrides: Mapping[str, object], origin: str = "config") -> Config:
    return validated(Config, _with_prompt(_overridden(config.model_dump(exclude_unset=True), overrides)), origin)


def parsed_overrides(assignments: Iterable[str]) -> dict[str, object]:
    """From `training.rounds=3`. A value that is not TOML is a string, which spares the shell's quotes."""
    overrides = {}
    for assignment in assignments:
        key, sign, value = assignment.partition("=")
        if not sign:
            raise ConfigError(f"{assignment!r} is not of the form section.key=value.")
        try:
            overrides[key.strip()] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            overrides[key.strip()] = value
    return overrides


def _located(source: str, named_in: Path | None = None) -> Path:
    path = BUILT_IN.get(source) or (named_in.parent if named_in else Path()) / Path(source).expanduser()
    if not path.is_file():
        named = f"{named_in}: extends = {source!r}" if named_in else source
        raise ConfigError(f"{named} is neither a file nor a built-in config: {', '.join(BUILT_IN)}.")
    return path.resolve()


def _text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (UnicodeDecodeError, OSError) as error:
        raise ConfigError(f"{path}: cannot be read as UTF-8 text: {error}") from error


def _table(path: Path, extended_by: tuple[Path, ...]) -> Table:
    if path in extended_by:
        raise ConfigError(f"{path}: it extends itself.")
    try:
        table = tomllib.loads(_text_of(path))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: cannot be read as TOML: {error}") from error
    base = _table(_located(str(table.pop("extends")), path), (*extended_by, path)) if "extends" in table else {}
    _anchor_paths(table, path.parent)
    table = _with_prompt(table)
    return base | {
        name: base[name] | section if isinstance(section, dict) and isinstance(base.get(name), dict) else section
        for name, section in table.items()
    }


def _anchor_paths(table: Table, folder: Path) -> None:
    """A path in a file is relative to that file."""

    def anchored(value: Any) -> Any:
        if isinstance(value, list):
            return [anchored(item) for item in value]
        return folder / Path(value).expanduser() if isinstance(value, str) else value

    for section, key in ((table, "out"), (table.get("data"), "paths"), (table.get("backbone"), "prompt_file")):
        if isinstance(section, dict) and key in section:
            section[key] = anchored(section[key])
    backbone = table.get("backbone")
    if isinstance(backbone, dict) and isinstance(name := backbone.get("name") or None, str) and anchored(name).is_dir():
        backbone["name"] = str(anchored(name))


def _with_prompt(table: Table) -> Table:
    """The prompt's file is read at once, so that a later `prompt` overrides it and a run does not depend on it."""
    if isinstance(backbone := table.get("backbone"), dict) and "prompt_file" in backbone:
        backbone["prompt"] = _text_of(Path(str(backbone.pop("prompt_file"))))
    return table


def _overridden(table: Table, overrides: Mapping[str, object]) -> Table:
    for name, value in overrides.items():
        section, dot, key = name.partition(".")
        if dot:
            inner = table[section] if isinstance(table.get(section), dict) else {}
            # The keys of a search space have dots of their own.
            value = inner | {key: value} if section == "space" else _overridden(inner, {key: value})
        table = table | {section: value}
    return table
