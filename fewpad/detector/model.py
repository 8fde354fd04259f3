"""A model as a check runs it, and its files. `fewpad.loading` reads one from a preset, a folder or the Hub."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from fewpad.arrays import Floats
from fewpad.decision import Policy
from fewpad.detector.composite_networks import COMPOSITE_FILES, REGIONS_FILE, SEAMS_FILE, CompositeNetworks
from fewpad.detector.features import LAYOUT, TEXTURE, TILES, Features
from fewpad.detector.heads import HEAD_FILE
from fewpad.detector.parts import Arrays, LayoutProjection, Prior, TileNetwork, Weights
from fewpad.detector.settings import Settings
from fewpad.detector.views import AnyView, View
from fewpad.files import write_shared
from fewpad.imaging.views import Card
from fewpad.runtime.backbones import PinnedBackbone
from fewpad.runtime.parallel import Job

PRESETS = ("default", "fast")
PRESET_FOLDER = Path(__file__).parent.parent / "presets"
SETTINGS_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
FINDER_FILE = "finder.onnx"
ENCODER_FILE = "encoder.onnx"
CARD_FILE = "README.md"
RUN_FILE = "training.json"  # marks a folder as the work of `fewpad train`
NETWORK_FILE = "network.json"  # and this as that of `FewShotModel.save`
GRAPH_FILES = (FINDER_FILE, ENCODER_FILE, HEAD_FILE, *COMPOSITE_FILES)
FILES = (WEIGHTS_FILE, *GRAPH_FILES, CARD_FILE, SETTINGS_FILE)
SHIPPED_FINDER = PRESET_FOLDER / "finder" / FINDER_FILE  # the presets share it
SHIPPED_COMPOSITE = tuple(PRESET_FOLDER / "composite" / name for name in COMPOSITE_FILES)  # and these


@dataclass(frozen=True)
class Model:
    """Views of a card, the networks that read them, a head and its thresholds."""

    settings: Settings
    arrays: Arrays  # of the fitted parts, as `<part>.<member>`
    graphs: Mapping[str, bytes] = field(default_factory=dict)  # by file name
    card: str = ""
    refitted: Mapping[str, Prior] = field(default_factory=dict)  # by a registry, which stores them itself
    # The files as they were read. A later release might serialise them differently, which would change the fingerprint.
    stored_files: dict[str, bytes] = field(default_factory=dict, init=False, repr=False)

    def files(self) -> dict[str, bytes]:
        return dict(self.stored_files) or {
            CARD_FILE: self.card.encode(),
            **self.graphs,
            WEIGHTS_FILE: save({name: _compact(array) for name, array in self.arrays.items()}),
            SETTINGS_FILE: self.settings.model_dump_json(indent=1).encode() + b"\n",
        }

    def save(self, folder: Path) -> None:
        """The settings come last, so a folder that has them is whole."""
        for name, content in self.files().items():
            write_shared(folder / name, content)

    @cached_property
    def fingerprint(self) -> str:
        """Covers the backbones' pins, the views, the fitted parts and the policy."""
        parts = (content for name, content in sorted(self.files().items()) if name != CARD_FILE)
        return hashlib.sha256(b"".join(parts)).hexdigest()[:16]

    @cached_property
    def weights(self) -> Weights:
        return Weights(self.arrays, self.graphs, self.refitted)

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
        return self.weights.part(LayoutProjection, LAYOUT)

    @cached_property
    def texture_prior(self) -> Prior:
        """Attack species are named, and copies of a photo found, in its whitened space."""
        return self.weights.part(Prior, TEXTURE)

    @cached_property
    def priors(self) -> dict[str, Prior]:
        """Those that read a whole photo, by their feature. A refit replaces them."""
        return {name: self.weights.prior(name) for name in self.settings.scoring.prior_features}

    @property
    def backbones(self) -> set[PinnedBackbone]:
        """The pretrained networks that it runs."""
        views = [view for view in (*self.settings.views, self.settings.layout) if isinstance(view, View)]
        return {view.backbone for view in views} | ({self.settings.finder_backbone} if self.finder else set())

    def reads_whole(self, features: Features) -> bool:
        """Whether the priors can read this photo. They cannot read a patch."""
        return bool(self.priors) and self.priors.keys() <= features.keys()

    def jobs(self, card: Card) -> list[Job[Features]]:
        """One for each view."""
        return [Job(partial(self._read, view, card), fills_cores=view.fills_cores) for view in self.settings.views]

    def _read(self, view: AnyView, card: Card) -> Features:
        if view.kind == "encoder":
            return view.extract(card, self.graphs[ENCODER_FILE])
        return self.weights.part(TileNetwork, TILES).condensed(view.extract(card))


def _compact(array: Floats) -> Floats:
    """In half precision where that loses nothing."""
    with np.errstate(over="ignore"):
        half = array.astype(np.float16)
    return half if np.array_equal(half, array) else array
