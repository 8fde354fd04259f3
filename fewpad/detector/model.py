"""A model folder: `model.json`, `weights.safetensors`, a model card and, optionally, networks as ONNX."""

import hashlib
import json
import os
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from fewpad.decision import Policy
from fewpad.detector.backbones import Backbone
from fewpad.detector.features import ENCODED, TEXTURE, TILE_BATCH, TILE_ODDS, TILES, Features
from fewpad.detector.parts import LayoutProjection, Prior, StandIn, TileNetwork
from fewpad.detector.runtime import load_graph
from fewpad.detector.settings import FORMAT_VERSION, OLDEST_FORMAT, CueSettings, Settings, TrainedSettings
from fewpad.errors import ModelError
from fewpad.imaging.geometry import Floats
from fewpad.imaging.views import Card
from fewpad.parallel import Job

PRESETS = ("default", "fast")
SHIPPED = (*PRESETS, "default-1", "fast-1")  # with earlier editions, since an export holds no model
PRESET_FOLDER = Path(__file__).parent.parent / "presets"
SETTINGS_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
FINDER_FILE = "finder.onnx"
ENCODER_FILE = "encoder.onnx"
HEAD_FILE = "head.onnx"
CARD_FILE = "README.md"
RUN_FILE = "training.json"  # marks a folder as the work of `fewpad train`
FILES = (WEIGHTS_FILE, FINDER_FILE, ENCODER_FILE, HEAD_FILE, CARD_FILE, SETTINGS_FILE)
SHIPPED_FINDER = PRESET_FOLDER / "finder" / FINDER_FILE  # the presets share it

Part = TypeVar("Part", TileNetwork, Prior, LayoutProjection, StandIn)


@dataclass(frozen=True)
class Cues:
    """What is fitted on frozen backbones."""

    settings: CueSettings
    tile_network: TileNetwork
    priors: dict[str, Prior]

    def jobs(self, card: Card) -> list[Job[Features]]:
        tiles, context = self.settings.tiles, self.settings.context
        return [
            Job(lambda: self.read_tiles(tiles.extract(card))),
            Job(lambda: context.extract(card), fills_cores=context.backbone.is_transformer),
        ]

    def read_tiles(self, features: Features) -> Features:
        others = {name: values for name, values in features.items() if name != TILES}
        return others | {TILE_ODDS: self.tile_network(features[TILES])}


@dataclass(frozen=True)
class Trained:
    """What `fewpad train` makes: from pixels to embeddings, and from shots and queries to log-odds."""

    settings: TrainedSettings
    encoder: bytes
    head: bytes
    stand_in: StandIn

    def jobs(self, card: Card) -> list[Job[Features]]:
        return [Job(lambda: self.extract(card), fills_cores=True)]

    def extract(self, card: Card) -> Features:
        views, network = self.settings.view.cut(card), load_graph(self.encoder)
        batches = np.split(views, range(TILE_BATCH, len(views), TILE_BATCH))
        rows = np.vstack([network(batch)[0] for batch in batches])
        return {ENCODED: rows, TEXTURE: rows.mean(axis=0)}


@dataclass(frozen=True)
class Model:
    settings: Settings
    layout_projection: LayoutProjection
    texture_prior: Prior  # names the species
    cues: Cues | None = None
    trained: Trained | None = None
    finder: bytes | None = None
    card: str = ""
    # As they were read. Written anew, a later release's files might differ, and with them the fingerprint.
    _files: dict[str, bytes] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> "Model":
        """A preset by name, or a model folder."""
        folder = folder_of(source)
        if not (folder / SETTINGS_FILE).is_file():
            if (folder / RUN_FILE).is_file():
                raise ModelError(f"{source} is unfinished, or holds a system that only `fewpad benchmark` can run.")
            raise ModelError(f"{source} is neither 'default', 'fast' nor a folder with a {SETTINGS_FILE}.")
        paths = [folder / name for name in FILES]
        if source in SHIPPED:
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
            if stated["format_version"] < OLDEST_FORMAT:
                raise ModelError(f"The model in {origin} is from before the first release. Fit it again.")
            settings = Settings.model_validate(stated | {"format_version": FORMAT_VERSION})
            arrays = load(files[WEIGHTS_FILE])
            if not all(np.isfinite(array).all() for array in arrays.values()):
                raise ValueError(f"{WEIGHTS_FILE} holds values that are not finite")
            cues, trained = None, None
            if settings.cues:
                priors = {name: part(Prior, arrays, name) for name in sorted(settings.cues.photo_cues.keys() - {TILES})}
                cues = Cues(settings.cues, part(TileNetwork, arrays, TILES), priors)
            if settings.trained:
                stand_in = part(StandIn, arrays, "stand_in")
                trained = Trained(settings.trained, files[ENCODER_FILE], files[HEAD_FILE], stand_in)
            layout, texture = part(LayoutProjection, arrays, "layout"), part(Prior, arrays, TEXTURE)
            card = files.get(CARD_FILE, b"").decode()
            model = cls(settings, layout, texture, cues, trained, files.get(FINDER_FILE), card)
            model._files.update({name: files[name] for name in FILES if name in files})
            return model
        except KeyError as error:
            raise ModelError(f"The model in {origin} lacks {error}.") from error
        except (ValueError, TypeError, SafetensorError) as error:
            raise ModelError(f"The model in {origin} is damaged: {error}") from error

    def files(self) -> dict[str, bytes]:
        if self._files:
            return dict(self._files)
        parts: dict[str, object] = {"layout": self.layout_projection, TEXTURE: self.texture_prior}
        files = {CARD_FILE: self.card.encode()} | ({FINDER_FILE: self.finder} if self.finder else {})
        if self.cues:
            parts |= {TILES: self.cues.tile_network, **self.cues.priors}
        if self.trained:
            parts["stand_in"] = self.trained.stand_in
            files |= {ENCODER_FILE: self.trained.encoder, HEAD_FILE: self.trained.head}
        settings = self.settings.model_dump_json(indent=1).encode() + b"\n"
        return files | {WEIGHTS_FILE: save(arrays_of(parts)), SETTINGS_FILE: settings}

    @property
    def policy(self) -> Policy:
        return self.settings.policy

    @property
    def detector(self) -> Cues | Trained:
        detector = self.cues or self.trained
        assert detector
        return detector

    @property
    def backbones(self) -> set[Backbone]:
        """The pretrained networks that it runs."""
        views = (self.cues.settings.tiles, self.cues.settings.context) if self.cues else ()
        for_finder = {self.settings.finder_backbone} if self.finder else set()
        return {view.backbone for view in (*views, self.settings.layout)} | for_finder

    def save(self, folder: Path) -> None:
        """The settings come last, so a folder that has them is whole."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files().items():
            (folder / name).write_bytes(content)

    @cached_property
    def fingerprint(self) -> str:
        """Covers the backbones' pins, the views, the fitted parts and the policy."""
        parts = (content for name, content in sorted(self.files().items()) if name != CARD_FILE)
        return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def folder_of(source: str | os.PathLike[str]) -> Path:
    return PRESET_FOLDER / source if source in SHIPPED else Path(source).expanduser()


def arrays_of(parts: dict[str, object]) -> dict[str, Floats]:
    return {
        f"{name}.{member}": np.ascontiguousarray(array, np.float32)
        for name, fitted in parts.items()
        for member, array in vars(fitted).items()
    }


def part(kind: type[Part], arrays: dict[str, Floats], name: str) -> Part:
    return kind(**{member.name: arrays[f"{name}.{member.name}"] for member in fields(kind)})
