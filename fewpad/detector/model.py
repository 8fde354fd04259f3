"""A model folder: `model.json`, `weights.safetensors`, a model card and, optionally, a card finder."""

import hashlib
import json
import os
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from fewpad.detector.features import TEXTURE, TILES
from fewpad.detector.parts import LayoutProjection, Prior, TileNetwork
from fewpad.detector.settings import FORMAT_VERSION, Settings
from fewpad.errors import ModelError
from fewpad.imaging.geometry import Floats

PRESETS = ("default", "fast")
PRESET_FOLDER = Path(__file__).parent.parent / "presets"
SETTINGS_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
FINDER_FILE = "finder.onnx"
CARD_FILE = "README.md"
SHIPPED_FINDER = PRESET_FOLDER / "finder" / FINDER_FILE  # the presets share it

Part = TypeVar("Part", TileNetwork, Prior, LayoutProjection)


@dataclass(frozen=True)
class Model:
    settings: Settings
    tile_network: TileNetwork
    priors: dict[str, Prior]
    layout_projection: LayoutProjection
    finder: bytes | None
    card: str

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> "Model":
        """A preset by name, or a model folder."""
        folder = PRESET_FOLDER / source if source in PRESETS else Path(source).expanduser()
        if not (folder / SETTINGS_FILE).is_file():
            raise ModelError(f"{source} is neither 'default', 'fast' nor a folder with a {SETTINGS_FILE}.")
        paths = [folder / name for name in (SETTINGS_FILE, WEIGHTS_FILE, FINDER_FILE, CARD_FILE)]
        if source in PRESETS:
            paths.append(SHIPPED_FINDER)
        try:
            return cls.from_files({path.name: path.read_bytes() for path in paths if path.exists()}, str(folder))
        except OSError as error:
            raise ModelError(f"{error.filename}: cannot be read: {error.strerror}") from error

    @classmethod
    def from_files(cls, files: dict[str, bytes], origin: str) -> "Model":
        try:
            stated = json.loads(files[SETTINGS_FILE])
            if stated["format_version"] > FORMAT_VERSION:
                raise ModelError(f"The model in {origin} was saved by a newer fewpad. Upgrade fewpad to use it.")
            settings, arrays = Settings.model_validate(stated), load(files[WEIGHTS_FILE])
            if not all(np.isfinite(array).all() for array in arrays.values()):
                raise ValueError(f"{WEIGHTS_FILE} holds values that are not finite")
            return cls(
                settings,
                _part(TileNetwork, arrays, TILES),
                {name: _part(Prior, arrays, name) for name in sorted({TEXTURE, *settings.photo_cues} - {TILES})},
                _part(LayoutProjection, arrays, "layout"),
                files.get(FINDER_FILE),
                files.get(CARD_FILE, b"").decode(),
            )
        except KeyError as error:
            raise ModelError(f"The model in {origin} lacks {error}.") from error
        except (ValueError, TypeError, SafetensorError) as error:
            raise ModelError(f"The model in {origin} is damaged: {error}") from error

    def files(self) -> dict[str, bytes]:
        parts = {TILES: self.tile_network, "layout": self.layout_projection, **self.priors}
        arrays = {
            f"{name}.{field}": np.ascontiguousarray(array, np.float32)
            for name, part in parts.items()
            for field, array in vars(part).items()
        }
        files = {
            SETTINGS_FILE: self.settings.model_dump_json(indent=1).encode() + b"\n",
            WEIGHTS_FILE: save(arrays),
            CARD_FILE: self.card.encode(),
        }
        return files | ({FINDER_FILE: self.finder} if self.finder else {})

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files().items():
            (folder / name).write_bytes(content)

    @cached_property
    def fingerprint(self) -> str:
        """Covers the backbones' pins, the views and the fitted parts: all that a score depends on."""
        files = self.files()
        parts = (files.get(name, b"") for name in (SETTINGS_FILE, WEIGHTS_FILE, FINDER_FILE))
        return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def _part(kind: type[Part], arrays: dict[str, Floats], name: str) -> Part:
    return kind(**{field.name: arrays[f"{name}.{field.name}"] for field in fields(kind)})
