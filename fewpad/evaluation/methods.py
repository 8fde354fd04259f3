"""The methods that a benchmark can compare. Torch is imported only for those that need it."""

import hashlib
import inspect
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Union

from fewpad.data.fitted_photos import FittedPhotos
from fewpad.data.photos import LabelledPhoto, thinned
from fewpad.detector.model import NETWORK_FILE, PRESETS, RUN_FILE, SETTINGS_FILE
from fewpad.errors import ConfigError, ModelError
from fewpad.evaluation.scorers import DetectorScorer, NetworkScorer, Scorer
from fewpad.learning.config import Config
from fewpad.learning.config_files import BUILT_IN, changed, load_config
from fewpad.loading import folder_of, load_model

if TYPE_CHECKING:
    from fewpad.learning.model import FewShotModel

REFITTED = {f"{name}-refit": name for name in PRESETS}

Photos = Sequence[LabelledPhoto]
Source = Union[str, os.PathLike[str], Config, "FewShotModel", Callable[..., "FewShotModel"]]


@dataclass(frozen=True)
class Method:
    identity: str | None  # changes with anything that changes its scores. None for the user's code, which may be edited
    prepare: Callable[[Photos, Path, int], Scorer]  # trains on the photos with that seed, or resumes from the folder
    is_trained: bool = False  # anew on each fold
    seeds: int = 1


def name_of(source: Source) -> str:
    if not isinstance(source, str | os.PathLike):
        raise ConfigError('Give each method a name, as in {"mine": model}.')
    return Path(source).stem if Path(source).is_file() else Path(source).resolve().name


def method_of(
    source: Source, overrides: Mapping[str, object] | None = None, tunes: bool = False, seeds: int = 1
) -> Method:
    """`overrides` and `tunes` are for configs, and `seeds` for whatever is trained."""
    if isinstance(source, Config):
        # The benchmark's data takes the place of the config's. A zero-shot method stays one, whatever the overrides.
        untrained = {} if source.training.rounds else {"training.rounds": 0}
        config = changed(source, {**(overrides or {}), **untrained, "data.cropped": False, "data.leave_out": ()})
        config.require_installed()
        searches = tunes and bool(config.search.space)
        identity = f"{config.portable().model_dump_json()} {searches and config.search}"
        return Method(identity, partial(_trained, config, searches), not untrained, 1 if untrained else seeds)
    if callable(source):
        return _of_callable(source, seeds)
    if not isinstance(source, str | os.PathLike):
        raise ConfigError(f"A {type(source).__name__} is no method. Give a name, a config, a model or a function.")
    if source in REFITTED:
        from fewpad.learning.presets.recipes import RECIPES

        recipe = REFITTED[str(source)]
        return Method(RECIPES[recipe].model_dump_json(), partial(_refitted, recipe), True, seeds)
    if source in BUILT_IN or (folder := folder_of(source)).is_file():
        return method_of(load_config(source), overrides, tunes, seeds)
    if (folder / SETTINGS_FILE).is_file():
        scorer = _saved(source)
        return Method(scorer.model.fingerprint, lambda *_: scorer)
    if record := next((folder / name for name in (NETWORK_FILE, RUN_FILE) if (folder / name).is_file()), None):
        from fewpad.learning.model import FewShotModel

        identity = hashlib.sha256(record.read_bytes()).hexdigest()
        return Method(identity, lambda *_: NetworkScorer(FewShotModel.load(folder).accelerated()))
    known = ", ".join((*PRESETS, *REFITTED, *BUILT_IN))
    raise ConfigError(f"There is no method {str(source)!r}. Name a config file, a model folder, or one of: {known}.")


def _of_callable(source: "FewShotModel | Callable[..., FewShotModel]", seeds: int) -> Method:
    from fewpad.learning.model import FewShotModel

    if isinstance(source, FewShotModel):
        return Method(None, lambda *_: _scorer_of(source))
    if seeds > 1 and "seed" not in inspect.signature(source).parameters:
        raise ConfigError("With several seeds, a method that is a function needs a parameter `seed`.")

    def prepare(training: Photos, folder: Path, seed: int) -> Scorer:
        model = source(training, seed=seed) if seeds > 1 else source(training)
        if not isinstance(model, FewShotModel):
            raise ConfigError(f"A method that is a function must give a FewShotModel, not {type(model).__name__}.")
        if model.has_detector:
            model.save(folder)
        return _scorer_of(model)

    return Method(None, prepare, True, seeds)


def _scorer_of(model: "FewShotModel") -> Scorer:
    return DetectorScorer(model.detector(), model.fitted_photos) if model.has_detector else NetworkScorer(model)


def _saved(source: str | os.PathLike[str]) -> DetectorScorer:
    model = load_model(source)
    return DetectorScorer(model, FittedPhotos.read(folder_of(source), model.settings.fitted_on))


def _trained(config: Config, searches: bool, training: Photos, folder: Path, seed: int) -> Scorer:
    from fewpad.learning.train import train
    from fewpad.learning.tune import tune

    config = changed(config, {"training.seed": config.training.seed + seed})
    photos = thinned(training, config.data.most_per_class)
    model = tune(config, folder, photos)[0] if searches else train(config, folder, photos)
    return _saved(folder) if (folder / SETTINGS_FILE).exists() else NetworkScorer(model)


def _refitted(recipe: str, training: Photos, folder: Path, seed: int) -> Scorer:
    from fewpad.learning.fit import fit_photos

    try:
        return _saved(folder)
    except ModelError:  # not yet made, or cut short
        shutil.rmtree(folder, ignore_errors=True)
        fit_photos(training, folder, recipe=recipe, cropped=False, seed=seed)
        return _saved(folder)
