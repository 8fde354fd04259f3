"""What `fewpad benchmark --methods` can name."""

import hashlib
import shutil
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from fewpad.data.photos import LabelledPhoto, thinned
from fewpad.detector.model import PRESETS, RUN_FILE, SETTINGS_FILE, Model, folder_of
from fewpad.errors import ConfigError
from fewpad.evaluation.benchmark import Method, Scorer
from fewpad.learning.config_files import BUILT_IN, load_config
from fewpad.learning.photo_reader import finder_for
from fewpad.learning.presets.fit import fit_photos
from fewpad.learning.presets.recipes import RECIPES
from fewpad.learning.runs import Run, portable
from fewpad.learning.scorers import ModelScorer, NetworkScorer

REFITTED = {f"{name}-refit": name for name in PRESETS}


def method_named(
    name: str, *, cropped: bool = False, overrides: Mapping[str, object] | None = None, tunes: bool = False
) -> Method:
    """A preset, a preset's recipe fitted anew, a config or a model folder. `overrides` and `tunes` are for configs."""
    folder, finder = folder_of(name), finder_for(cropped)
    if name in REFITTED:
        identity = f"{RECIPES[REFITTED[name]].model_dump_json()} {cropped}"
        return Method(name, identity, partial(_refitted, REFITTED[name], finder))
    if name in BUILT_IN or folder.is_file():
        return config_method(name, overrides, cropped=cropped, tunes=tunes)
    if (folder / SETTINGS_FILE).is_file():
        model = Model.load(name)
        scorer = ModelScorer(model, folder, finder)
        return Method(folder.resolve().name, f"{model.fingerprint} {cropped}", lambda *_: scorer)
    if (folder / RUN_FILE).is_file():
        Run.load(folder).config.require_installed()
        identity = f"{hashlib.sha256((folder / RUN_FILE).read_bytes()).hexdigest()} {cropped}"
        return Method(folder.resolve().name, identity, lambda *_: NetworkScorer(folder, finder))
    known = ", ".join((*PRESETS, *REFITTED, *BUILT_IN))
    raise ConfigError(f"There is no method {name!r}. Name a config file, a model folder, or one of: {known}.")


def config_method(
    source: str, overrides: Mapping[str, object] | None = None, *, cropped: bool, tunes: bool = False
) -> Method:
    """The benchmark's data takes the place of the config's. A zero-shot method stays one, whatever the overrides."""
    untrained = {} if load_config(source).training.rounds else {"training.rounds": 0}
    config = load_config(source, {**(overrides or {}), **untrained, "data.cropped": cropped, "data.leave_out": ()})
    config.require_installed()
    searches = tunes and bool(config.search.space)

    def learn(training: Sequence[LabelledPhoto], folder: Path) -> Scorer:
        from fewpad.learning.train import train, train_weights
        from fewpad.learning.tune import tune

        photos = thinned(training, config.data.most_per_class)
        if searches:
            best, folder, _ = tune(config, folder, photos)
            if config.backbone.library == "smolvlm":
                train(best, folder, photos)  # it has finished, so this merges its adapters
        else:
            train_weights(config, folder, photos)
        return NetworkScorer(folder, finder_for(cropped))

    return Method(Path(source).stem, f"{portable(config).model_dump_json()} {searches and config.search}", learn)


def _refitted(recipe: str, finder: bytes | None, training: Sequence[LabelledPhoto], folder: Path) -> Scorer:
    if not (folder / SETTINGS_FILE).exists():
        shutil.rmtree(folder, ignore_errors=True)
        fit_photos(training, folder, recipe=recipe, cropped=finder is None)
    return ModelScorer(Model.load(folder), folder, finder)
