"""Read a model of any format: a preset by name, a folder, a Hugging Face id, or a registry's copy."""

import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from fewpad.detector import model as layout
from fewpad.detector.features import TILES
from fewpad.detector.model import FILES, NETWORK_FILE, PRESETS, RUN_FILE, SETTINGS_FILE, WEIGHTS_FILE, Model
from fewpad.detector.parts import TileNetwork
from fewpad.detector.scoring import FittedScoring
from fewpad.detector.settings import FORMAT_VERSION, Settings
from fewpad.errors import ModelError
from fewpad.extras import require
from fewpad.legacy import editions

SHIPPED = (*PRESETS, *editions.EDITIONS)
HUB_ID = re.compile(r"(?P<owner>\w[\w.-]*)/\w[\w.-]*(@[\w.-]+)?")
HUB_FILES = ["*.json", "*.safetensors", "*.onnx", "*.md", "*.txt"]


def load_model(source: str | os.PathLike[str]) -> Model:
    folder = folder_of(source)
    try:
        if not (folder / SETTINGS_FILE).is_file():
            raise ModelError(_why_no_model(source, folder))
        paths = [folder / name for name in FILES]
        if source in PRESETS:
            paths += [layout.SHIPPED_FINDER, *layout.SHIPPED_COMPOSITE]
        elif source in editions.EDITIONS:
            paths += editions.shared_graphs(str(source))
        return model_from_files({path.name: path.read_bytes() for path in paths if path.exists()}, str(folder))
    except OSError as error:
        raise ModelError(f"{error.filename}: cannot be read: {error.strerror}") from error


def model_from_files(files: dict[str, bytes], origin: str) -> Model:
    try:
        stated = json.loads(files[SETTINGS_FILE])
        if stated["format_version"] > FORMAT_VERSION:
            raise ModelError(f"The model in {origin} was saved by a newer fewpad. Upgrade fewpad to use it.")
        arrays = {name: np.asarray(array, np.float32) for name, array in load(files[WEIGHTS_FILE]).items()}
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError(f"{WEIGHTS_FILE} holds values that are not finite")
        if stated["format_version"] == FORMAT_VERSION:
            stated["scoring"] = FittedScoring.model_validate(stated["scoring"])
        else:
            from fewpad.legacy.models import upgraded_settings  # a check with a current model need not load it

            stated = upgraded_settings(stated, arrays, origin)
        graphs = {name: files[name] for name in layout.GRAPH_FILES if name in files}
        model = Model(Settings.model_validate(stated), arrays, graphs, files.get(layout.CARD_FILE, b"").decode())
        _require_parts(model)
    except KeyError as error:
        raise ModelError(f"The model in {origin} lacks {error}.") from error
    except (ValueError, TypeError, SafetensorError) as error:
        raise ModelError(f"The model in {origin} is damaged: {error}") from error
    model.stored_files.update({name: files[name] for name in FILES if name in files})
    return model


def folder_of(source: str | os.PathLike[str]) -> Path:
    """A string such as `acme/pad` is a Hub id only if there is no `acme` here, so a mistyped path stays an error."""
    if source in SHIPPED:
        return (layout.PRESET_FOLDER if source in PRESETS else editions.FOLDER) / source
    if isinstance(source, str) and (match := HUB_ID.fullmatch(source)) and not Path(match["owner"]).exists():
        return _from_hub(source)
    return Path(source).expanduser()


def _from_hub(source: str) -> Path:
    """Once it is in the Hub's cache, nothing touches the network. To update, name a revision: `acme/pad@v2`."""
    require(f"The model {source}, which is no folder here and so taken for a Hugging Face id,", "huggingface_hub")
    from huggingface_hub import snapshot_download

    repository, _, revision = source.partition("@")
    with suppress(OSError):
        cached = Path(snapshot_download(repository, revision=revision or None, local_files_only=True))
        if (cached / ".complete").exists():
            return cached
    print(f"fewpad: downloading the model {source} from Hugging Face. This happens once.", file=sys.stderr)
    try:
        folder = Path(snapshot_download(repository, revision=revision or None, allow_patterns=HUB_FILES))
        (folder / ".complete").touch()
    except Exception as error:  # the hub's client raises its own errors and those of its HTTP library
        raise ModelError(f"{source} is neither a folder nor a model that Hugging Face gives: {error}") from error
    return folder


def _why_no_model(source: str | os.PathLike[str], folder: Path) -> str:
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError):
        if cause := json.loads((folder / NETWORK_FILE).read_bytes())["why_no_registry"]:
            return f"No registry can run {source}, and only `fewpad benchmark` can: {cause}."
    if any((folder / name).is_file() for name in (RUN_FILE, NETWORK_FILE)):
        return f"{source} is unfinished, or holds a system that only `fewpad benchmark` can run."
    return f"{source} is neither 'default', 'fast' nor a folder with a {SETTINGS_FILE}."


def _require_parts(model: Model) -> None:
    """Touch every lazy part, so that a missing one raises a KeyError now and not in a check."""
    _ = model.layout_projection, model.texture_prior, model.priors, model.composite
    scoring = model.settings.scoring
    scoring.enrolled(model.weights, {}).margin("crop")
    if scoring.needed_view == "encoder":
        model.graphs[layout.ENCODER_FILE]
    else:
        model.weights.part(TileNetwork, TILES)
