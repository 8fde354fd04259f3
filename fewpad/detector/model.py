"""A model folder: `model.json`, `weights.safetensors`, a model card and, optionally, networks as ONNX."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from fewpad.arrays import Floats
from fewpad.decision import Policy
from fewpad.detector.adaptation import HeadWeights
from fewpad.detector.composite.networks import COMPOSITE_FILES, REGIONS_FILE, SEAMS_FILE, CompositeNetworks
from fewpad.detector.features import LAYOUT, TEXTURE, TILES, Features
from fewpad.detector.parts import LayoutProjection, Prior, StandIn, TileNetwork
from fewpad.detector.settings import FORMAT_VERSION, OLDEST_FORMAT, Settings
from fewpad.detector.views import AnyView, View
from fewpad.errors import ModelError
from fewpad.imaging.views import Card
from fewpad.legacy import editions
from fewpad.runtime.backbones import PinnedBackbone
from fewpad.runtime.parallel import Job

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

PRESETS = ("default", "fast")
SHIPPED = (*PRESETS, *editions.EDITIONS)
PRESET_FOLDER = Path(__file__).parent.parent / "presets"
SETTINGS_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
FINDER_FILE = "finder.onnx"
ENCODER_FILE = "encoder.onnx"
HEAD_FILE = "head.onnx"
CARD_FILE = "README.md"
RUN_FILE = "training.json"  # marks a folder as the work of `fewpad train`
NETWORK_FILE = "network.json"  # and this as that of `FewShotModel.save`
GRAPH_FILES = (FINDER_FILE, ENCODER_FILE, HEAD_FILE, *COMPOSITE_FILES)
FILES = (WEIGHTS_FILE, *GRAPH_FILES, CARD_FILE, SETTINGS_FILE)
STAND_IN = "stand_in"
SHIPPED_FINDER = PRESET_FOLDER / "finder" / FINDER_FILE  # the presets share it
SHIPPED_COMPOSITE = tuple(PRESET_FOLDER / "composite" / name for name in COMPOSITE_FILES)  # and these

Arrays = dict[str, Floats]
Part = TypeVar("Part", bound="DataclassInstance")


@dataclass(frozen=True)
class Model:
    """Views of a card, the networks that read them, and a head."""

    settings: Settings
    arrays: Arrays  # of the fitted parts, as `<part>.<member>`
    graphs: Mapping[str, bytes] = field(default_factory=dict)  # by file name
    card: str = ""
    refitted: Mapping[str, Prior] = field(default_factory=dict)  # by a registry, which stores them itself
    # As they were read. Written anew, a later release's files might differ, and with them the fingerprint.
    _files: dict[str, bytes] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> "Model":
        """A preset by name, or a model folder."""
        folder = folder_of(source)
        if not (folder / SETTINGS_FILE).is_file():
            if any((folder / name).is_file() for name in (RUN_FILE, NETWORK_FILE)):
                raise ModelError(f"{source} is unfinished, or holds a system that only `fewpad benchmark` can run.")
            raise ModelError(f"{source} is neither 'default', 'fast' nor a folder with a {SETTINGS_FILE}.")
        paths = [folder / name for name in FILES]
        if source in PRESETS:
            paths += [SHIPPED_FINDER, *SHIPPED_COMPOSITE]
        elif source in editions.EDITIONS:
            paths += editions.shared_graphs(str(source))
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
            arrays = {name: np.asarray(array, np.float32) for name, array in load(files[WEIGHTS_FILE]).items()}
            if not all(np.isfinite(array).all() for array in arrays.values()):
                raise ValueError(f"{WEIGHTS_FILE} holds values that are not finite")
            graphs = {name: files[name] for name in GRAPH_FILES if name in files}
            model = cls(Settings.of_any_format(stated), arrays, graphs, files.get(CARD_FILE, b"").decode())
            model._require_parts()
            model._files.update({name: files[name] for name in FILES if name in files})
            return model
        except KeyError as error:
            raise ModelError(f"The model in {origin} lacks {error}.") from error
        except (ValueError, TypeError, SafetensorError) as error:
            raise ModelError(f"The model in {origin} is damaged: {error}") from error

    def _require_parts(self) -> None:
        head = self.settings.head
        needed: list[object] = [self.layout_projection, self.texture_prior, self.priors, self.composite]
        if head.kind == "graph":
            needed += [self.part(StandIn, STAND_IN), self.graphs[ENCODER_FILE], self.graphs[HEAD_FILE]]
        else:
            needed.append(self.tile_network)
        if head.kind == "prototypical":
            needed += [self.part(HeadWeights, f"head.{name}") for name in ("photo", "patch") if getattr(head, name)]

    def files(self) -> dict[str, bytes]:
        settings = self.settings.model_dump_json(indent=1).encode() + b"\n"
        return dict(self._files) or {
            CARD_FILE: self.card.encode(),
            **self.graphs,
            WEIGHTS_FILE: save({name: _compact(array) for name, array in self.arrays.items()}),
            SETTINGS_FILE: settings,
        }

    def part(self, kind: type[Part], name: str) -> Part:
        return kind(**{member.name: self.arrays[f"{name}.{member.name}"] for member in fields(kind)})

    @property
    def policy(self) -> Policy:
        return self.settings.policy

    @property
    def finder(self) -> bytes | None:
        return self.graphs.get(FINDER_FILE)

    @cached_property
    def composite(self) -> CompositeNetworks | None:
        settings = self.settings.composite
        return CompositeNetworks(settings, self.graphs[REGIONS_FILE], self.graphs[SEAMS_FILE]) if settings else None

    @cached_property
    def layout_projection(self) -> LayoutProjection:
        return self.part(LayoutProjection, LAYOUT)

    @cached_property
    def tile_network(self) -> TileNetwork:
        return self.part(TileNetwork, TILES)

    @cached_property
    def texture_prior(self) -> Prior:
        """It names the species."""
        return self.part(Prior, TEXTURE)

    @cached_property
    def priors(self) -> dict[str, Prior]:
        """Those that the head reads of a whole photo, by their feature. A refit replaces them."""
        head = self.settings.head
        if head.kind == "graph":
            return {}
        names = head.photo_cues if head.kind == "shrinkage_lda" else head.photo.cues if head.photo else {}
        return {name: self.refitted.get(name) or self.part(Prior, name) for name in sorted(names.keys() - {TILES})}

    def reads_whole(self, features: Features) -> bool:
        """Whether the priors can read it. They cannot read a patch."""
        return bool(self.priors) and self.priors.keys() <= features.keys()

    def jobs(self, card: Card) -> list[Job[Features]]:
        """One for each view."""
        return [Job(partial(self._read, view, card), fills_cores=view.fills_cores) for view in self.settings.views]

    def _read(self, view: AnyView, card: Card) -> Features:
        if view.kind == "encoder":
            return view.extract(card, self.graphs[ENCODER_FILE])
        return self.tile_network.condensed(view.extract(card))

    @property
    def backbones(self) -> set[PinnedBackbone]:
        """The pretrained networks that it runs."""
        views = [view for view in (*self.settings.views, self.settings.layout) if isinstance(view, View)]
        return {view.backbone for view in views} | ({self.settings.finder_backbone} if self.finder else set())

    def save(self, folder: Path) -> None:
        """The settings come last, so a folder that has them is whole."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files().items():
            (draft := folder / f".{name}").write_bytes(content)
            draft.replace(folder / name)

    @cached_property
    def fingerprint(self) -> str:
        """Covers the backbones' pins, the views, the fitted parts and the policy."""
        parts = (content for name, content in sorted(self.files().items()) if name != CARD_FILE)
        return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def folder_of(source: str | os.PathLike[str]) -> Path:
    if source in SHIPPED:
        return (PRESET_FOLDER if source in PRESETS else editions.FOLDER) / source
    return Path(source).expanduser()


def arrays_of(parts: Mapping[str, object]) -> Arrays:
    return {
        f"{name}.{member}": np.array(array, np.float32, order="C")
        for name, fitted in parts.items()
        for member, array in vars(fitted).items()
    }


def _compact(array: Floats) -> Floats:
    """In half precision where that loses nothing."""
    with np.errstate(over="ignore"):
        half = array.astype(np.float16)
    return half if np.array_equal(half, array) else array
